"""HOG, ridge regression and the cascade. Nothing here knows about faces."""
