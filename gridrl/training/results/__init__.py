"""What training returns, and what can be asked of it."""
