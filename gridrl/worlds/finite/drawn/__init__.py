"""How a finite world is laid out and drawn."""
