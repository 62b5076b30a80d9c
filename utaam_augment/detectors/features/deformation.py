"""Smooth random warps of training faces, whose points move with their pixels."""

from dataclasses import replace

import cv2
import numpy as np

from ...geometry.warp import identity_map, resample
from .cropped_faces import CroppedFaces
from .crops import CROP_SIZE, FACE_SIZE

_KNOTS = 8
"""The warp is interpolated between this many random shifts along each side of the crop."""
_SHIFT = 0.02 * FACE_SIZE
"""The standard deviation of those shifts, in pixels."""
_INVERSION_STEPS = 4


def deformed(faces: CroppedFaces, copies: int, rng: np.random.Generator) -> CroppedFaces:
    """Make ``copies`` of each face, each with its own warp.

    Labels that a detector made hold only the shapes that it can already find. A warp adds a change of shape
    whose labels are exact, so the next detector has to follow the picture more closely.
    """
    chosen = np.tile(np.arange(len(faces)), copies)
    pixels = identity_map(CROP_SIZE, CROP_SIZE)
    crops = []
    shapes = faces.shapes[chosen]
    for shape, face in zip(shapes, chosen.tolist(), strict=True):
        knots = _SHIFT * rng.standard_normal((_KNOTS, _KNOTS, 2), np.float32)
        shifts = cv2.resize(knots, (CROP_SIZE, CROP_SIZE), interpolation=cv2.INTER_CUBIC)
        crop = faces.crops[face]
        crops.append(crop._replace(pixels=resample(crop.pixels, pixels + shifts)))
        # A new pixel shows the old one at its place plus its shift, so a point moves by the inverse of that.
        for _ in range(_INVERSION_STEPS):
            shape[:] = faces.shapes[face] - resample(shifts, shape[None])[0]
    return replace(
        faces, indices=faces.indices[chosen], crops=crops, shapes=shapes, boxes=faces.boxes[chosen]
    )
