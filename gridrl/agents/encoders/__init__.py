"""Between a world's observations and actions, and a table's states and columns."""
