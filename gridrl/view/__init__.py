"""Frames, pictures and plots. Nothing here is on the stepping path."""
