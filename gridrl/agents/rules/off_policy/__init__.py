"""Rules that learn a target policy's values while acting by another, and correct for the difference."""
