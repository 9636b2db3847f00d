"""Where a vehicle of some width fits, and what is in its way where it does not."""
