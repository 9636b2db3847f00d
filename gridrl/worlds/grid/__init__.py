"""Vehicles that drive between the cells of a layout."""
