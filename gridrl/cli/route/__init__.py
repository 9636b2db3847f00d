"""The commands `gridrl route` and `gridrl distances`."""
