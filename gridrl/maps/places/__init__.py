"""Named places, and the cell at which a vehicle stops for each."""
