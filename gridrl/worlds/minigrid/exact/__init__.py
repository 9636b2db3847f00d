"""Exact answers for one layout: its table, and its shortest plan."""
