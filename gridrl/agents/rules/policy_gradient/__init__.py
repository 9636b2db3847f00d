"""Rules that change a stochastic policy directly. The table holds its preferences, and not values."""
