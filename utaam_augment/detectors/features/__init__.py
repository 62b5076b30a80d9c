"""The inputs of a cascade: the crop of a face, HOG features around its points, and starting shapes."""
