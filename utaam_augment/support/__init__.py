"""Argument checks, numba kernels and other plumbing that knows nothing of faces."""
