"""Tensor decomposition and completion. Nothing here knows of faces."""
