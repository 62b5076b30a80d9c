"""Lips and lids of the 68 points: keeping them from crossing, and painting what parted lips reveal."""

import numpy as np
from numba import njit

from ..geometry.warp import planes

_LIDS = np.array([37, 38, 43, 44]), np.array([41, 40, 47, 46])
_LIPS = np.array([61, 62, 63]), np.array([67, 66, 65])
OPEN_MOUTH = "open_mouth"
"""The label of the expression that has no photo of the inside of a mouth."""


def lip_gap(vertices: np.ndarray) -> float:
    return float(vertices[66, 1] - vertices[62, 1])


def uncross(vertices: np.ndarray, at_rest: np.ndarray | None = None) -> None:
    """Stop, in place, an upper lid at the lower one and a lower lip at the upper one.

    Points that already cross in ``at_rest``, as a labeller may have left them, cross no further.
    """
    for (upper, lower), moved, sign in (_LIDS, _LIDS[0], -1), (_LIPS, _LIPS[1], 1):
        least = 0.006 if at_rest is None else np.minimum(at_rest[lower, 1] - at_rest[upper, 1], 0.006)
        vertices[moved, 1] += sign * np.maximum(least - (vertices[lower, 1] - vertices[upper, 1]), 0)


def paint_mouth(
    image: np.ndarray,
    index: np.ndarray,
    triangles: np.ndarray,
    pixels: np.ndarray,
    unit: float,
    opened: float,
    teeth: float,
) -> None:
    """Paint teeth and darkness, in place, between lips that have been parted.

    Parameters
    ----------
    image : (H, W, C), any dtype. Channels past the third are left alone.
    index, triangles : the triangle at each pixel, from `rasterize`, and the mesh's triangles.
    pixels : (V, 2) vertices in ``image``.
    unit : pixels to the model's unit.
    opened : by how much the lips have parted, in the model's unit.
    teeth : 0 to 1, how far the upper teeth show.
    """
    gaps = np.linalg.norm(pixels[_LIPS[1]] - pixels[_LIPS[0]], axis=1) / unit
    strength = float(np.clip(3 * opened / max(gaps[1], 0.06) - 0.6, 0, 1))
    if strength == 0:
        return
    # For points 60 to 67: the place from corner to corner, and the distances to the upper and lower lip.
    places = np.zeros((8, 3))
    places[:, 0] = -1, -0.42, 0, 0.42, 1, 0.42, 0, -0.42
    places[_LIPS[1] - 60, 1] = places[_LIPS[0] - 60, 2] = gaps
    inside = (triangles.min(axis=1) >= 60) & (triangles.max(axis=1) < 68)
    corners = np.ascontiguousarray(pixels[60:68])
    limits = np.array(image.shape[1::-1]) - 1
    cheeks = np.clip(np.rint((pixels[[31, 35, 30]] + pixels[[48, 54, 29]]) / 2), 0, limits).astype(int)
    brightness = float(np.median(image[cheeks[:, 1], cheeks[:, 0], :3].max(axis=1)))
    left, top = np.maximum(np.floor(corners.min(axis=0)).astype(int), 0)
    right, bottom = np.maximum(np.ceil(corners.max(axis=0)).astype(int) + 1, 0)
    fields = planes(corners - (left, top), places, np.where(inside[:, None], triangles - 60, 0))
    window = np.s_[top:bottom, left:right]
    _paint(image[window], index[window], inside, fields, unit, strength, 0.15 * teeth, brightness)


@njit(cache=True, fastmath=True)
def _paint(
    image: np.ndarray,
    index: np.ndarray,
    inside: np.ndarray,
    fields: np.ndarray,
    unit: float,
    strength: float,
    tooth_length: float,
    brightness: float,
) -> None:
    dark, tongue, enamel = (0.16, 0.07, 0.07), (0.55, 0.25, 0.26), (1.0, 0.95, 0.88)
    channels = min(image.shape[2], 3)
    for y in range(index.shape[0]):
        for x in range(index.shape[1]):
            t = index[y, x]
            if t < 0 or not inside[t]:
                continue
            across = fields[t, 0, 0] * x + fields[t, 0, 1] * y + fields[t, 0, 2]
            below = fields[t, 1, 0] * x + fields[t, 1, 1] * y + fields[t, 1, 2]
            above = fields[t, 2, 0] * x + fields[t, 2, 1] * y + fields[t, 2, 2]
            middle = max(1 - across * across, 0.0)
            cleft = abs(np.sin(4.5 * np.pi * np.arcsin(min(abs(across), 1.0)) / 1.3)) ** 0.25
            tooth = min(max((tooth_length * (0.8 + 0.2 * cleft) - below) * unit * 0.7, 0.0), 1.0)
            tooth *= middle * (0.75 + 0.25 * cleft)
            fleshy = middle * max(min(1.3 - above / 0.16, (below - 0.12) / 0.15, 1.0), 0.0)
            cover = strength * min(max(min(below, above), 0.0) * unit * 0.8 + 0.3, 1.0)
            for c in range(channels):
                k = c if channels == 3 else 1
                colour = dark[k] + fleshy * (tongue[k] - dark[k])
                colour = brightness * (colour + tooth * (enamel[k] - colour))
                image[y, x, c] = image[y, x, c] + cover * (colour - image[y, x, c])
