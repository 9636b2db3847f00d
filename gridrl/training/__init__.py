"""Training, results, evaluation, sweeps and saving."""
