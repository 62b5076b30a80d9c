"""Changing the face in a photo: turn, fill, light, expression and swap."""
