"""Running the transform that a user gives to a Dataset, so that the labels stay right."""
