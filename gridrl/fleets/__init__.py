"""Many robots on one floor: collision-free plans, endless work, and traffic rules that are learned."""
