"""A new person from two photos: both are warped to a shape between theirs, and mixed there.

This is the model's identity mode on the user's own faces. It needs no model, and so works in any scheme.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.boxes import face_size
from ..geometry.crop import crop_image, square_around
from ..geometry.similarity import fit_similarity, transform_points
from ..geometry.warp import identity_map, rasterize, resample, triangulate
from .blend import single_hue

_RING = 0.9 * np.exp(2j * np.pi * np.arange(10) / 10)
"""In face sizes from the face's centre. The first photo stays still from here on."""
_COARSE = 32
"""The side of the maps of shading and weight."""
_SHADING_BLUR, _EDGE_BLUR = 0.09, 0.04
_FIELD_CELLS, _FIELD_SPREAD = 4, 0.25
_BLACK = 6.0
"""Added to the shading, so that the detail of a dark patch is not mostly noise."""


class Mix(NamedTuple):
    """How much of each aspect is the second face's, from 0 to 1."""

    shape: float
    shading: float
    detail: np.ndarray
    """A coarse field over the picture, so that the eyes may be one person's and the mouth the other's."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Mix":
        shape, shading, detail = rng.uniform((0.1, 0, 0.2), (0.9, 0.7, 0.8)).tolist()
        return cls(shape, shading, rng.normal(detail, _FIELD_SPREAD, (_FIELD_CELLS,) * 2).clip(0, 1))


def morph(
    images: tuple[np.ndarray, np.ndarray],
    shapes: tuple[np.ndarray, np.ndarray],
    mix: Mix,
    size: int,
    margin: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A ``size`` px crop of the blend of two RGB photos, in the surroundings of the first.

    Returns
    -------
    The crop; its (N, 2) points, NaN where either shape has none; and the matrix from the first photo to it.
    """
    both = np.isfinite(shapes[0] + shapes[1]).all(axis=1)
    own, other = (shape[both].astype(np.float64) for shape in shapes)
    between = own + mix.shape * (transform_points(fit_similarity(other, own), other) - own)
    into_crop = square_around(between, images[0].shape, size, margin)
    target = transform_points(into_crop, between)
    side = float(face_size(target))
    ring = target.mean(axis=0) + side * np.column_stack([_RING.real, _RING.imag])
    triangles = triangulate(np.vstack([target, ring]))
    corners = np.vstack([target, ring])[triangles]

    # The second photo is cropped at the first's scale, with room for its roll.
    wide = int(2 * side) + 2
    crops = [
        (into_crop, size),
        (square_around(other, images[1].shape, wide, (wide / np.ptp(target, axis=0).max() - 1) / 2), wide),
    ]
    warped = []
    for number, (image, points, (matrix, extent)) in enumerate(zip(images, (own, other), crops, strict=True)):
        places = transform_points(matrix, points)
        to_crop = fit_similarity(target, places) if number else np.eye(2, 3)
        sources = cv2.transform(identity_map(size, size), to_crop) if number else identity_map(size, size)
        rasterize(corners, np.vstack([places, transform_points(to_crop, ring)])[triangles], sources)
        border = cv2.BORDER_REPLICATE if number else cv2.BORDER_CONSTANT
        warped.append(resample(crop_image(image, matrix, extent, border), sources))

    points = np.full(shapes[0].shape, np.nan)
    points[both] = target
    return (
        _mixed(warped[0], warped[1], mix, target * (_COARSE / size), side * _COARSE / size),
        points,
        into_crop,
    )


def _mixed(first: np.ndarray, second: np.ndarray, mix: Mix, points: np.ndarray, side: float) -> np.ndarray:
    """Shading is mixed geometrically, and detail, a picture over its shading, inside the ``points`` alone."""
    small = [cv2.resize(image, (_COARSE,) * 2, interpolation=cv2.INTER_LINEAR) for image in (first, second)]
    if single_hue(small[0]) is not None:
        second, small[1] = (
            cv2.cvtColor(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) for x in (second, small[1])
        )
    inside = cv2.fillConvexPoly(
        np.zeros((_COARSE,) * 2, np.float32), cv2.convexHull(np.rint(points - 0.5).astype(np.int32)), 1
    )
    # Taken over the face alone, the shading has no halo of the backgrounds.
    weights = inside[..., None] + np.float32(1e-3)
    own, other = (_blurred(image * weights, _SHADING_BLUR * side) for image in small)
    total = _blurred(weights, _SHADING_BLUR * side)[..., None]
    own, other = own / total + _BLACK, other / total + _BLACK
    around = np.clip(3 * total, 0, 1)
    shading = own * (other / own) ** (mix.shading * around)
    field = cv2.resize(mix.detail.astype(np.float32), (_COARSE,) * 2, interpolation=cv2.INTER_CUBIC).clip(
        0, 1
    )
    share = (field * _blurred(inside, _EDGE_BLUR * side))[..., None]
    gains = (
        cv2.resize(gain, first.shape[1::-1])
        for gain in ((1 - share) * shading / own, share * shading / other)
    )
    return cv2.add(
        *(
            cv2.multiply(image, gain, dtype=cv2.CV_8U)
            for image, gain in zip((first, second), gains, strict=True)
        )
    )


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)
