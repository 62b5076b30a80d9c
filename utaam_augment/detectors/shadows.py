"""Hard shadows for synthetic training faces. Without them a cascade takes a half-lit face for a profile."""

import cv2
import numpy as np

from ..model.render.scene import Backdrops
from .features.crops import CROP_SIZE, Crop

STRENGTH = 0.5
"""The strongest pattern's deviation, in the logarithm of brightness. Most are much weaker."""
_FLAT = 10


def add_shadows(crops: list[Crop], rng: np.random.Generator) -> None:
    """Multiply each face by a random pattern of light and dark. It replaces them in turn, to save memory."""
    scenes = Backdrops()
    for index, crop in enumerate(crops):
        pattern = scenes.draw(CROP_SIZE, rng)[..., 1].astype(np.float32)
        mean, deviation = (value.item() for value in cv2.meanStdDev(pattern))
        gain = cv2.exp((pattern - mean) * (STRENGTH * rng.random() ** 2 / (deviation + _FLAT)))
        crops[index] = crop._replace(pixels=cv2.multiply(crop.pixels, gain, dtype=cv2.CV_8U))
