"""Hard shadows for synthetic training faces. Without them a cascade takes a half-lit face for a profile."""

import cv2
import numpy as np

from ..model.render.scene import Backdrops
from .features.crops import CROP_SIZE, Crop

STRENGTH = 0.5
"""The standard deviation of log brightness in the strongest shadow. Most are much weaker."""
_CONTRAST_FLOOR = 10  # In grey levels. It keeps a flat pattern from being amplified.


def add_shadows(crops: list[Crop], rng: np.random.Generator) -> None:
    """Multiply each crop by a random pattern of light and dark. It works in place to save memory."""
    scenes = Backdrops()
    for index, crop in enumerate(crops):
        pattern = scenes.draw(CROP_SIZE, rng)[..., 1].astype(np.float32)
        mean, deviation = (value.item() for value in cv2.meanStdDev(pattern))
        strength = STRENGTH * rng.random() ** 2
        gain = cv2.exp((pattern - mean) * (strength / (deviation + _CONTRAST_FLOOR)))
        crops[index] = crop._replace(pixels=cv2.multiply(crop.pixels, gain, dtype=cv2.CV_8U))
