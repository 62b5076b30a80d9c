"""Painting a head out of a photo with what lies around it."""

import cv2
import numpy as np

from ..geometry.mesh import band
from ..geometry.warp import identity_map, rasterize, resample

_COARSE_HEAD = 12
"""The head's size in pixels in the shrunken image on which the smooth fill is computed."""
_FILL_BLURS = ((1.0, 1.0), (4.0, 1e-2))
"""The sigma and the weight of each blur that spreads the surroundings inward: a near one, then a far one."""
_CLEARANCE = 2.5
"""The mirroring starts this many pixels outside the smooth fill, whose edge would show as a line."""
_MIRROR_DEPTH = 0.9
"""The surroundings are mirrored inward by this share of the way to the head's centre."""


def erase(image: np.ndarray, head: np.ndarray) -> np.ndarray:
    """Return a copy of an (H, W, C) image with the convex hull of the points ``head`` painted out.

    The hull is filled smoothly, and its surroundings are then mirrored into it to give it their texture.
    Where the surroundings lie off the image, the smooth fill shows instead.
    """
    outline = cv2.convexHull(head.astype(np.float32))[:, 0].astype(np.float64)
    filled = _filled_smoothly(image, outline)
    outward = outline - outline.mean(axis=0)
    outline = outline + _CLEARANCE * outward / np.linalg.norm(outward, axis=1, keepdims=True)
    inward = -_MIRROR_DEPTH * outward
    triangles = band(np.arange(len(outline)), len(outline) + np.arange(len(outline)))
    places = np.vstack([outline + inward, outline])[triangles]
    sources = np.vstack([outline - inward, outline])[triangles]
    mirrored = rasterize(places, sources, identity_map(*image.shape[:2]))
    # Clipping and padding change no pixel, but OpenCV takes five times as long for a place off the image.
    height, width = image.shape[:2]
    rows = mirrored.reshape(height, -1)
    np.minimum(
        np.maximum(rows, 0, out=rows), np.tile(np.array([width - 1, height - 1], np.float32), width), out=rows
    )
    padded = cv2.copyMakeBorder(filled, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    return resample(padded.reshape(height + 1, width + 1, -1), mirrored)


def _filled_smoothly(image: np.ndarray, outline: np.ndarray) -> np.ndarray:
    hole = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), np.rint(outline).astype(np.int32), 1)
    step = max(int(np.ptp(outline, axis=0).max() / _COARSE_HEAD), 1)
    known = 1 - hole[::step, ::step, None].astype(np.float32)
    colours = image[::step, ::step].astype(np.float32)
    # A head that fills the whole image leaves only its own mean colour.
    sums = 1e-6 * colours.mean(axis=(0, 1))
    weights = np.float32(1e-6)
    for sigma, weight in _FILL_BLURS:
        sums = sums + weight * cv2.GaussianBlur(colours * known, (0, 0), sigma).reshape(colours.shape)
        weights = weights + weight * cv2.GaussianBlur(known, (0, 0), sigma).reshape(known.shape)
    fill = cv2.resize((sums / weights).astype(image.dtype), image.shape[1::-1])
    return cv2.copyTo(fill, hole, image.copy()).reshape(image.shape)
