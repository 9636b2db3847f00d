"""Floor plans: the `Layout`, the files it is read from, and generators."""
