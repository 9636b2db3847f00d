"""Endless work, in which a robot that reaches its goal is given another."""
