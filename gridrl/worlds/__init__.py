"""Worlds: what can happen, and nothing about batching, time keeping, learning or drawing."""
