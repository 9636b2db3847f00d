"""The command `gridrl train`."""
