"""A last, close look at each eye, which sets how far it is open.

Closed eyes are rare and small, so a linear cascade finds them half open. Here a classifier tells closed from
open, and a regressor measures the open ones. An eye's *ratio* is its opening over its width.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..geometry.schemes import Scheme
from ..geometry.similarity import as_complex, as_pairs
from .features.cropped_faces import CroppedFaces
from .features.crops import Crop
from .features.shape_indexed import ShapeFeatures, ShapeFrame
from .regression.logistic import solve_logistic
from .regression.ridge import Moments, Regressor, solve_ridge

_IBUG_PARTS = [([36], [39], [37, 38], [40, 41]), ([42], [45], [43, 44], [46, 47])]
"""For each eye: its corner on the image's left, that on the right, its upper lid and its lower lid."""
_ON_PART = 0.6
"""A point of a scheme lies on a part if so much of its weight does."""
_LID_REACH = 0.4
"""Points move with the lids if they are this near the line between the corners, in eye widths."""
_FACE_WIDTH = 150
_SITES = np.array([-4 - 3j, 4 - 3j, -4 + 3j, 4 + 3j], np.complex64) / _FACE_WIDTH
_FEATURES = ShapeFeatures(_FACE_WIDTH, np.arange(len(_SITES)).repeat(2).reshape(-1, 2))
"""Four descriptors around an eye's centre. They do not move with its lids, so they cannot copy them."""
_LEAST_WIDTH = 0.65
"""An eye that is narrower than this share of a frontal one is turned too far away, and is left alone."""
_CLOSED_BELOW, _SHUT_RATIO = 0.13, 0.04
"""The classifier's border between closed and open, and the ratio that a closed eye is given."""
_CLOSED_ODDS, _MOST_BOOST = 1 / 3, 8
"""Closed eyes are weighted up toward these odds, by at most this factor."""
_SHARPNESS = 1.5
"""A factor on the log odds. Halfway between open and closed is wrong either way."""
_UPPER_SHARE = 0.6
"""The upper lid's share of a change."""
_OPENING_RIDGE, _CLOSED_RIDGE = 18.0, 0.7
"""Times the features' variance, over the root of the number of eyes."""
_JITTER = 0.011, 0.05, 0.04
"""The cascade's errors, which training imitates: in face widths, log size and radians."""
_VIEWS, _MOST_VIEWS_PER_FACE = 5000, 8
"""How many views of faces each source gives."""
_LEAST_OPEN_EYES = 20
_NEVER = -20
"""The log odds of a closed eye where training saw none."""


@dataclass(frozen=True)
class _Eyes:
    """Where the eyes are: (2, 4, N) ``parts`` average the points of each of `_IBUG_PARTS`.

    ``moves`` is (2, N): how far each point goes down as an eye opens by 1.
    """

    frame: ShapeFrame
    parts: np.ndarray
    moves: np.ndarray

    def measure(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For (B, N) complex shapes, (B, 2) each: centres, axes from corner to corner, ratios, if shown."""
        centres, axes, openings = self._readers @ shapes.T
        shown = abs(axes) > self._least_widths * abs(self.frame.factors(shapes))
        return centres.T, axes.T, (openings / (axes + 1e-9)).imag.T, shown.T

    @cached_property
    def _readers(self) -> np.ndarray:
        left, right, upper, lower = self.parts.astype(np.complex64).swapaxes(0, 1)
        return np.stack([(left + right + 2 * (upper + lower)) / 6, right - left, lower - upper])

    @cached_property
    def _least_widths(self) -> np.ndarray:
        return _LEAST_WIDTH * abs(self._readers[1] @ as_complex(self.frame.reference))[:, None]


def _describe(crops: Sequence[Crop], centres: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """(B, 2, D) features of the eyes at (B, 2) centres. The second is mirrored, so one model serves both."""
    views = [crop._replace(mirrored=crop.mirrored != second) for crop in crops for second in (False, True)]
    sites = centres[..., None].astype(np.complex64)
    sites[:, 1] = len(crops[0].pixels) - 1 - sites[:, 1].conj()
    factors = factors.astype(np.complex64).repeat(2)
    factors[1::2] = factors[1::2].conj()
    sites = sites.reshape(-1, 1) + factors[:, None] * _SITES
    return _FEATURES(views, sites, factors).reshape(len(crops), 2, -1)


def _find_eyes(frame: ShapeFrame, scheme: Scheme) -> _Eyes | None:
    """None if the scheme lacks a corner or a lid."""
    weights = np.array([[scheme.weights[:, part].sum(axis=1) for part in eye] for eye in _IBUG_PARTS])
    parts = (weights > _ON_PART) & scheme.anchored
    if not parts.any(axis=2).all():
        return None
    parts = parts / parts.sum(axis=2, keepdims=True)
    # A scheme may place a brow by the lids' points, but a brow does not blink.
    points = as_complex(frame.reference)
    left, right = (parts[:, corner, None] @ points for corner in (0, 1))
    places = (points - left) / (right - left)
    near = (abs(places.real - 0.5) < 0.5) & (abs(places.imag) < _LID_REACH) | (parts[:, 2:] > 0).any(axis=1)
    moves = near * ((1 - _UPPER_SHARE) * weights[:, 3] - _UPPER_SHARE * weights[:, 2])
    moves /= ((parts[:, 3] - parts[:, 2]) * moves).sum(axis=1, keepdims=True)
    return _Eyes(frame, parts.astype(np.float32), moves.astype(np.float32))


@dataclass(frozen=True)
class Eyelids:
    """``regressor`` gives an eye's ratio if it is open, and the log odds that it is closed."""

    eyes: _Eyes
    regressor: Regressor

    @classmethod
    def train(
        cls,
        frame: ShapeFrame,
        scheme: Scheme | None,
        sources: Sequence[CroppedFaces],
        source_weights: Sequence[float],
        rng: np.random.Generator,
    ) -> "Eyelids | None":
        """None unless a scheme outlines the eyes, and enough of them show."""
        if scheme is None or (eyes := _find_eyes(frame, scheme)) is None:
            return None
        examples = [
            _examples(eyes, faces, weight, rng)
            for faces, weight in zip(sources, source_weights, strict=True)
            if weight and len(faces)
        ]
        # Synthetic eyes teach what closed looks like, but only real labels say where an open lid lies.
        teacher = next((each for each in examples if each.n_open >= _LEAST_OPEN_EYES), None)
        if teacher is None:
            return None
        regressors = [
            _opening(teacher),
            _closing(_Examples(*map(np.concatenate, zip(*examples, strict=True)))),
        ]
        matrices, biases = zip(*((each.matrix, each.bias) for each in regressors), strict=True)
        return cls(eyes, Regressor(np.hstack(matrices), np.hstack(biases)))

    def __call__(self, crop: Crop, state: np.ndarray) -> np.ndarray:
        """One (1, N, 2) shape with its lids moved."""
        shape = as_complex(state)
        centres, axes, found, shown = self.eyes.measure(shape)
        measured, odds = self.regressor(_describe([crop], centres, self.eyes.frame.factors(shape)))[0].T
        # The cascade and the close look err apart, so their mean beats both.
        ratios = np.maximum((found + measured) / 2, _SHUT_RATIO)
        ratios += expit(_SHARPNESS * odds) * (_SHUT_RATIO - ratios)
        return as_pairs(shape + (1j * axes * (ratios - found) * shown) @ self.eyes.moves)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Named arrays, for an archive."""
        return {"parts": self.eyes.parts, "moves": self.eyes.moves} | vars(self.regressor)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], frame: ShapeFrame) -> "Eyelids":
        """The inverse of ``to_arrays``. Raises a ValueError if they do not fit the frame's points."""
        n_points = len(frame.reference)
        shapes = {
            "parts": (2, 4, n_points),
            "moves": (2, n_points),
            "matrix": (_FEATURES.size, 2),
            "bias": (2,),
        }
        if any(arrays[name].shape != shape for name, shape in shapes.items()):
            raise ValueError("its eyelids do not match its points")
        parts, moves, matrix, bias = (arrays[name].astype(np.float32) for name in shapes)
        return cls(_Eyes(frame, parts, moves), Regressor(matrix, bias))


class _Examples(NamedTuple):
    """A row for each view of an eye. An eye's views share its weight."""

    features: np.ndarray
    ratios: np.ndarray
    weights: np.ndarray

    @property
    def closed(self) -> np.ndarray:
        return self.ratios < _CLOSED_BELOW

    @property
    def n_open(self) -> float:
        return float(self.weights[~self.closed].sum())

    @property
    def ridge(self) -> float:
        return float((self.features.var(axis=0).mean() + 1e-6) / self.weights.sum() ** 0.5)


def _examples(eyes: _Eyes, faces: CroppedFaces, weight: float, rng: np.random.Generator) -> _Examples:
    count = min(_VIEWS, _MOST_VIEWS_PER_FACE * len(faces))
    crops, points = faces.views(np.arange(len(faces)), count, None, rng)
    shapes = as_complex(points)
    centres, _, ratios, shown = eyes.measure(shapes)
    shift, scale, roll = _JITTER
    factors = eyes.frame.factors(shapes) * np.exp(
        rng.normal(0, scale, count) + 1j * rng.normal(0, roll, count)
    )
    centres += factors[:, None] * (rng.normal(0, shift, (count, 2, 2)) @ (1, 1j))
    features = _describe(crops, centres, factors)
    return _Examples(features[shown], ratios[shown], np.full(shown.sum(), weight * len(faces) / count))


def _opening(examples: _Examples) -> Regressor:
    moments = Moments(examples.features.mean(axis=0), 1)
    moments.add(examples.features[~examples.closed], examples.ratios[~examples.closed, None])
    return solve_ridge([moments], [1], _OPENING_RIDGE * examples.ridge)


def _closing(examples: _Examples) -> Regressor:
    features, closed, weights = examples.features, examples.closed, examples.weights
    if not closed.any():
        return Regressor(np.zeros((features.shape[1], 1), np.float32), np.array([_NEVER], np.float32))
    boost = np.clip(_CLOSED_ODDS * examples.n_open / weights[closed].sum(), 1, _MOST_BOOST)
    return solve_logistic(
        features, closed, np.where(closed, boost, 1) * weights, _CLOSED_RIDGE * examples.ridge
    )
