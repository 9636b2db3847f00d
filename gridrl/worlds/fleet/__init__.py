"""Many robots with goals and a view of what is near, as in POGEMA."""
