"""Hard shadows for synthetic training faces. Without them a cascade takes a half-lit face for a profile."""

from dataclasses import replace

import cv2
import numpy as np

from ..model.render.scene import Backdrops
from .features.cropped_faces import CroppedFaces
from .features.crops import CROP_SIZE

STRENGTH = 0.5
"""The standard deviation of log brightness in the strongest shadow. Most are much weaker."""
_CONTRAST_FLOOR = 10  # In grey levels. It keeps a flat pattern from being amplified.


def with_shadows(faces: CroppedFaces, rng: np.random.Generator) -> CroppedFaces:
    """Return the faces, each multiplied by a random pattern of light and dark unless it is already."""
    if faces.has_shadows:
        return faces
    scenes = Backdrops()
    crops = []
    for crop in faces.crops:
        pattern = scenes.draw(CROP_SIZE, rng)[..., 1].astype(np.float32)
        mean, deviation = (value.item() for value in cv2.meanStdDev(pattern))
        strength = STRENGTH * rng.random() ** 2
        gain = cv2.exp((pattern - mean) * (strength / (deviation + _CONTRAST_FLOOR)))
        crops.append(crop._replace(pixels=cv2.multiply(crop.pixels, gain, dtype=cv2.CV_8U)))
    return replace(faces, crops=crops, has_shadows=True)
