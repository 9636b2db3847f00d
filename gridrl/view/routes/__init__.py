"""The pieces that pictures of routes are made of."""
