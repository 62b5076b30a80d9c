"""Hard shadows for synthetic training faces. Without them a cascade takes a half-lit face for a profile."""

from dataclasses import replace

import cv2
import numpy as np

from ..features.crops import CROP_SIZE
from ..features.faces import CroppedFaces
from ..render.scene import Backdrops

STRENGTH = 0.5
"""The strongest pattern's deviation, in the logarithm of brightness. Most are much weaker."""
_FLAT = 10


def with_shadows(faces: CroppedFaces, rng: np.random.Generator) -> CroppedFaces:
    """The same faces, each multiplied by a random pattern of light and dark."""
    scenes, crops = Backdrops(), []
    for crop in faces.crops:
        pattern = scenes.draw(CROP_SIZE, rng)[..., 1].astype(np.float32)
        mean, deviation = (value.item() for value in cv2.meanStdDev(pattern))
        gain = cv2.exp((pattern - mean) * (STRENGTH * rng.random() ** 2 / (deviation + _FLAT)))
        crops.append(crop._replace(pixels=cv2.multiply(crop.pixels, gain, dtype=cv2.CV_8U)))
    return replace(faces, crops=crops)
