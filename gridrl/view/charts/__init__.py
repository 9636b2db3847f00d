"""Figures of learning curves and values."""
