"""The batched step and learn kernels, and running them on threads or a GPU."""
