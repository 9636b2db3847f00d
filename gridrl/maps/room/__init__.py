"""Where a vehicle can move, where one of some width fits, and what is in its way where it does not."""
