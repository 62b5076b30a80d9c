"""The sample, a dict that holds one labelled face, and the forms in which users give it."""
