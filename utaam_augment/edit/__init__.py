"""Edits of the face in a photo: its pose, lighting, expression and identity."""
