"""Points, meshes and warps. Nothing here knows of a model."""
