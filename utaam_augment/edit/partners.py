"""Choosing a partner to blend a face with: another face, or its mirror image, of a similar shape."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.scheme_recognition import mirror_image
from ..geometry.similarity import as_complex
from ..sample.sample import Sample

_LEAST_LABELLED = 1 / 3
"""A face with a smaller share of its points labelled has too little shape to blend."""
_LEAST_SHARED = 0.9
"""The share of a face's labelled points that its partner must have too."""
_LEAST_PIXELS = 2
"""A face must be about this many pixels across in its narrowest direction."""
_NEAREST = 16
"""A random partner is one of this many nearest faces."""
_SAME_FACE, _TOO_UNLIKE = 0.005, 0.18
"""Distances between aligned shapes, in units of their RMS radius.

Shapes nearer than the first are the same face. Past the second, a blend shows two outlines.
"""


class Partner(NamedTuple):
    face: int
    mirrored: bool
    distance: float


def can_blend(shape: np.ndarray) -> bool:
    """Return whether the labelled points of an (N, 2) shape span a face, and not just a line or a speck."""
    labelled = shape[np.isfinite(shape).all(axis=1)]
    if len(labelled) < max(3, _LEAST_LABELLED * len(shape)):
        return False
    least_variance = np.linalg.eigvalsh(np.cov(labelled.T, bias=True))[0]
    return bool(least_variance >= (_LEAST_PIXELS / 2) ** 2)


class Partners:
    """The faces that another face may be blended with.

    Parameters
    ----------
    shapes : mapping of int to (N, 2) ndarray
        The points of each face, by its index. Each must pass `can_blend`.
    read : callable
        Returns a face's sample from its index.
    mirror : (N,) ndarray or None
        The points' mirror order. If it is given, mirror images are partners too.
    """

    def __init__(
        self, shapes: Mapping[int, np.ndarray], read: Callable[[int], Sample], mirror: np.ndarray | None
    ) -> None:
        self._read = read
        self._mirror = mirror
        self._count = len(shapes)
        stack = np.stack(list(shapes.values()))
        if mirror is not None:
            stack = np.concatenate([stack, mirror_image(stack, mirror)])
        self._faces = np.resize(list(shapes), len(stack))
        self._labelled, self._points = _centred(stack)
        self._squares = np.abs(self._points) ** 2

    def nearest(self, shape: np.ndarray, count: int, own: int | None = None) -> list[Partner]:
        """Find at most ``count`` partners for a face, nearest first. ``own`` is its own index, if known."""
        if not can_blend(shape):
            return []
        labelled, points = _centred(shape)
        # The Procrustes distance to every stored shape, over the points that both have labelled.
        shared = self._labelled @ labelled
        spreads = self._squares @ labelled - np.abs(self._points @ labelled) ** 2 / np.maximum(shared, 1)
        likeness = np.abs(self._points @ points.conj()) ** 2 / (spreads * np.vdot(points, points).real + 1e-9)
        distances = np.sqrt(np.maximum(1 - likeness, 0))
        itself = self._faces[distances < _SAME_FACE] if own is None else own
        usable = np.flatnonzero(~np.isin(self._faces, itself) & (shared >= _LEAST_SHARED * labelled.sum()))
        rows = usable[np.argsort(distances[usable])[:count]].tolist()
        return [Partner(int(self._faces[row]), row >= self._count, float(distances[row])) for row in rows]

    def draw(self, shape: np.ndarray, rng: np.random.Generator, own: int | None = None) -> Sample | None:
        """Return the sample of a random partner that resembles this face, or None if there is none."""
        alike = [one for one in self.nearest(shape, _NEAREST, own) if one.distance < _TOO_UNLIKE]
        return self.sample(alike[rng.integers(len(alike))]) if alike else None

    def sample(self, partner: Partner) -> Sample:
        """Read a partner's ``image``, ``keypoints`` and ``visible``, mirrored if need be."""
        sample = self._read(partner.face)
        if not partner.mirrored or self._mirror is None:
            return sample
        points = mirror_image(sample["keypoints"], self._mirror)
        points[:, 0] += sample["image"].shape[1] - 1
        visible = sample["visible"][self._mirror]
        return {"image": cv2.flip(sample["image"], 1), "keypoints": points, "visible": visible}


def _centred(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a 0/1 mask of the labelled points of (..., N, 2) shapes, and the centred points as complex."""
    points = as_complex(shapes)
    centred = points - np.nanmean(points, axis=-1, keepdims=True)
    return np.isfinite(points).astype(np.float32), np.nan_to_num(centred)
