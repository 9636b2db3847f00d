"""Gymnasium environments. Importing this package compiles nothing, and doesn't import Numba."""
