"""`gridrl fleet`."""
