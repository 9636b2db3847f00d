"""Frames of environments, and the films and windows that show them."""
