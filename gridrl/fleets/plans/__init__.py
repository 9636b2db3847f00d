"""One plan that takes every robot from its start to its goal."""
