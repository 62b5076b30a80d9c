"""What a cascade sees of a face: its crop, HOG around its points, and its starting shapes."""
