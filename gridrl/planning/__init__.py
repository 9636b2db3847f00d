"""Exact answers from a world's model. They judge what was learned, and never supply it."""
