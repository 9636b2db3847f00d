"""MiniGrid (Chevalier-Boisvert et al. 2023), as the package minigrid 3.4.0 plays it, seed for seed."""
