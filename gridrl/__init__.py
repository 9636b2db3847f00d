"""Fast, checked tabular reinforcement learning."""

__version__ = "0.1.0"
