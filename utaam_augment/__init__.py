"""New head poses with exact labels, for training facial landmark detectors."""
