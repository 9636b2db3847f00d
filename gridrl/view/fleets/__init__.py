"""Pictures of fleets."""
