"""Fitting the shape model to landmarks, and learning how a dataset places its points."""
