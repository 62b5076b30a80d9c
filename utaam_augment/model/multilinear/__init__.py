"""The shape and texture tensors of faces, and their modes. Nothing here draws or fits."""
