"""Geometry of points, meshes and warps, independent of any face model."""
