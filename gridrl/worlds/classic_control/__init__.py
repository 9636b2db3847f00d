"""Gymnasium's worlds whose state is a few real numbers."""
