"""Worlds whose states and outcomes can all be listed."""
