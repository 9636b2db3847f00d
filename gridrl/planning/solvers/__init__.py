"""The numerical methods: sparse MDPs, their Markov chains, and their optimal values under each criterion."""
