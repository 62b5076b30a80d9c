"""Set how far each eye is open, from a close look at it after the cascade has run.

Closed eyes are rare and small, so a linear cascade finds them half open. Here a classifier tells closed from
open, and a regressor measures the open ones. An eye's *ratio* is its opening over its width.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..geometry.schemes import Scheme
from ..geometry.similarity import as_complex
from ..support.compiled import kernel
from .features.cropped_faces import CroppedFaces
from .features.crops import Crop
from .features.shape_indexed import ShapeFeatures, ShapeFrame, describe_shape
from .landmark_space import dot
from .regression.logistic import solve_logistic
from .regression.ridge import Moments, Regressor, solve_ridge

_IBUG_PARTS = [([36], [39], [37, 38], [40, 41]), ([42], [45], [43, 44], [46, 47])]
"""For each eye: its corner on the image's left, that on the right, its upper lid and its lower lid."""
_ON_PART = 0.6
"""A scheme's point belongs to a part if more than this share of its weight is on that part's iBUG points."""
_LID_REACH = 0.4
"""Points move with the lids if they are this near the line between the corners, in eye widths."""
_FACE_WIDTH = 150.0
_OFFSETS = np.array([-4 - 3j, 4 - 3j, -4 + 3j, 4 + 3j], np.complex64) / np.float32(_FACE_WIDTH)
"""Four descriptors around an eye's centre. They do not move with its lids, so they cannot copy them."""
_SITES = np.arange(len(_OFFSETS)).repeat(2).reshape(-1, 2)
_N_FEATURES = ShapeFeatures(_FACE_WIDTH, _SITES).size
_LEAST_WIDTH = 0.65
"""An eye that is narrower than this share of a frontal one is turned too far away, and is left alone."""
_CLOSED_BELOW = 0.13
"""The classifier is taught that an eye with a lower ratio is closed."""
_SHUT_RATIO = 0.04
"""The ratio that a closed eye is given."""
# Closed eyes are weighted up toward these odds, by at most this factor.
_CLOSED_ODDS = 1 / 3
_MOST_BOOST = 8
_SHARPNESS = 1.5
"""A factor on the log odds, because a result halfway between open and closed is wrong either way."""
_UPPER_SHARE = 0.6
"""The upper lid's share of a change in the opening."""
# Each ridge is a factor on `_Examples.ridge_unit`.
_OPENING_RIDGE = 18.0
_CLOSED_RIDGE = 0.7
# Training imitates the cascade's errors with these standard deviations.
_JITTER_SHIFT = 0.011  # In face widths.
_JITTER_SCALE = 0.05  # In log size.
_JITTER_ROLL = 0.04  # In radians.
_VIEWS_PER_SOURCE = 5000
_MOST_VIEWS_PER_FACE = 8
_LEAST_OPEN_EYES = 20
_NEVER = -20
"""The log odds of a closed eye if training saw none."""


@dataclass(frozen=True)
class _Eyes:
    """The places of the eyes among a scheme's N points.

    ``parts`` is (2, 4, N): for each eye, the weights that average the points of each of `_IBUG_PARTS`.
    ``moves`` is (2, N): how far each point moves down when that eye opens by 1.
    """

    frame: ShapeFrame
    parts: np.ndarray
    moves: np.ndarray

    @cached_property
    def gauges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The arguments of `_measure` that follow the shape."""
        left, right, upper, lower = self.parts.swapaxes(0, 1)
        readers = np.stack([(left + right + 2 * (upper + lower)) / 6, right - left, lower - upper])
        least_widths = _LEAST_WIDTH * abs(readers[1] @ as_complex(self.frame.reference))
        return readers, least_widths, self.frame.projector


@kernel()
def _measure(
    shape: np.ndarray, readers: np.ndarray, least_widths: np.ndarray, projector: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, complex]:
    """Measure both eyes of an (N,) complex shape.

    ``readers`` are the (3, 2, N) weights on the points that give each eye's centre, axis and opening. Returns
    four (2,) arrays: the centres, the axes from corner to corner, the ratios, and whether each eye faces the
    camera enough to be judged. Last comes the face's scale and roll.
    """
    factor = dot(shape, projector)
    centres, axes = np.empty(2, np.complex64), np.empty(2, np.complex64)
    ratios, shown = np.empty(2, np.float32), np.empty(2, np.bool_)
    for eye in range(2):
        centres[eye], axes[eye] = dot(shape, readers[0, eye]), dot(shape, readers[1, eye])
        shown[eye] = abs(axes[eye]) > least_widths[eye] * abs(factor)
        ratios[eye] = (dot(shape, readers[2, eye]) / axes[eye]).imag if shown[eye] else 0
    return centres, axes, ratios, shown, factor


@kernel()
def _describe(pixels: np.ndarray, centres: np.ndarray, factor: complex) -> np.ndarray:
    """Compute (2, D) features at the two eyes' centres. One eye is mirrored, so one model serves both."""
    features = np.empty((2, _N_FEATURES), np.float32)
    points = np.empty(len(_OFFSETS), np.complex64)
    for eye in range(2):
        is_mirrored = eye == 1
        centre = len(pixels) - 1 - centres[eye].conjugate() if is_mirrored else centres[eye]
        own_factor = np.complex64(factor.conjugate() if is_mirrored else factor)
        for n in range(len(points)):
            points[n] = centre + own_factor * _OFFSETS[n]
        describe_shape(
            pixels, pixels, points, own_factor, _SITES.copy(), _FACE_WIDTH, is_mirrored, features[eye]
        )
    return features


@kernel(fastmath=True)
def _corrected(
    shape: np.ndarray,
    pixels: np.ndarray,
    matrix: np.ndarray,
    bias: np.ndarray,
    moves: np.ndarray,
    readers: np.ndarray,
    least_widths: np.ndarray,
    projector: np.ndarray,
) -> np.ndarray:
    centres, axes, found, shown, factor = _measure(shape, readers, least_widths, projector)
    features = _describe(pixels, centres, factor)
    out = shape.copy()
    for eye in range(2):
        if not shown[eye]:
            continue
        measured, odds = bias[0], bias[1]
        for d in range(len(matrix)):
            measured += features[eye, d] * matrix[d, 0]
            odds += features[eye, d] * matrix[d, 1]
        # The cascade and the regressor make independent errors, so their mean beats both.
        ratio = max((found[eye] + measured) / 2, _SHUT_RATIO)
        ratio += (0.5 + 0.5 * math.tanh(_SHARPNESS * odds / 2)) * (_SHUT_RATIO - ratio)
        for n in range(len(out)):
            out[n] += 1j * axes[eye] * (ratio - found[eye]) * moves[eye, n]
    return out


def _find_eyes(frame: ShapeFrame, scheme: Scheme) -> _Eyes | None:
    """Find the eyes among a scheme's points, or return None if it lacks a corner or a lid."""
    weights = np.array([[scheme.weights[:, part].sum(axis=1) for part in eye] for eye in _IBUG_PARTS])
    parts = (weights > _ON_PART) & scheme.anchored
    if not parts.any(axis=2).all():
        return None
    parts = parts / parts.sum(axis=2, keepdims=True)
    # A scheme may place a brow by the lids' points, but a brow does not blink.
    points = as_complex(frame.reference)
    left, right = (parts[:, corner, None] @ points for corner in (0, 1))
    places = (points - left) / (right - left)
    between_corners = (abs(places.real - 0.5) < 0.5) & (abs(places.imag) < _LID_REACH)
    on_a_lid = (parts[:, 2:] > 0).any(axis=1)
    moves = (between_corners | on_a_lid) * ((1 - _UPPER_SHARE) * weights[:, 3] - _UPPER_SHARE * weights[:, 2])
    moves /= ((parts[:, 3] - parts[:, 2]) * moves).sum(axis=1, keepdims=True)
    return _Eyes(frame, parts.astype(np.float32), moves.astype(np.float32))


@dataclass(frozen=True)
class Eyelids:
    """The eyelid correction. ``regressor`` gives an open eye's ratio, and the log odds of a closed eye."""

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
        """Learn the correction, or return None if no scheme outlines the eyes or too few open eyes show."""
        eyes = None if scheme is None else _find_eyes(frame, scheme)
        if eyes is None:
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
        opening = _fit_opening(teacher)
        pooled = _Examples(*map(np.concatenate, zip(*examples, strict=True)))
        closing = _fit_closing(pooled)
        matrix = np.hstack([opening.matrix, closing.matrix])
        return cls(eyes, Regressor(matrix, np.hstack([opening.bias, closing.bias])))

    def __call__(self, crop: Crop, shape: np.ndarray) -> np.ndarray:
        """Return one (N,) complex shape with its lids corrected."""
        regressor = self.regressor
        return _corrected(
            shape, crop.pixels, regressor.matrix, regressor.bias, self.eyes.moves, *self.eyes.gauges
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the named arrays to save."""
        return {"parts": self.eyes.parts, "moves": self.eyes.moves} | vars(self.regressor)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], frame: ShapeFrame) -> "Eyelids":
        """Rebuild the correction from `to_arrays`. Raises a ValueError if it does not fit ``frame``."""
        n_points = len(frame.reference)
        shapes = {
            "parts": (2, 4, n_points),
            "moves": (2, n_points),
            "matrix": (_N_FEATURES, 2),
            "bias": (2,),
        }
        if any(arrays[name].shape != shape for name, shape in shapes.items()):
            raise ValueError("its eyelids do not match its points")
        parts, moves, matrix, bias = (arrays[name].astype(np.float32) for name in shapes)
        return cls(_Eyes(frame, parts, moves), Regressor(matrix, bias))


class _Examples(NamedTuple):
    """Training rows, one for each view of an eye. The views of one eye share its weight."""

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
    def ridge_unit(self) -> float:
        """The features' variance divided by the square root of the number of eyes."""
        return float((self.features.var(axis=0).mean() + 1e-6) / self.weights.sum() ** 0.5)


def _examples(eyes: _Eyes, faces: CroppedFaces, weight: float, rng: np.random.Generator) -> _Examples:
    count = min(_VIEWS_PER_SOURCE, _MOST_VIEWS_PER_FACE * len(faces))
    crops, points = faces.views(np.arange(len(faces)), count, None, rng)
    measured = [_measure(shape, *eyes.gauges) for shape in as_complex(points)]
    centres, _, ratios, shown, factors = map(np.array, zip(*measured, strict=True))
    scales = rng.normal(0, _JITTER_SCALE, count)
    rolls = rng.normal(0, _JITTER_ROLL, count)
    shifts = rng.normal(0, _JITTER_SHIFT, (count, 2, 2)) @ (1, 1j)
    factors = (factors * np.exp(scales + 1j * rolls)).astype(np.complex64)
    centres += factors[:, None] * shifts
    pixels = (crop.pixels for crop in crops)
    features = np.array(list(map(_describe, pixels, centres, factors)))
    return _Examples(features[shown], ratios[shown], np.full(shown.sum(), weight * len(faces) / count))


def _fit_opening(examples: _Examples) -> Regressor:
    moments = Moments(examples.features.mean(axis=0), 1)
    moments.add(examples.features[~examples.closed], examples.ratios[~examples.closed, None])
    return solve_ridge([moments], [1], _OPENING_RIDGE * examples.ridge_unit)


def _fit_closing(examples: _Examples) -> Regressor:
    features, _, weights = examples
    closed = examples.closed
    if not closed.any():
        return Regressor(np.zeros((features.shape[1], 1), np.float32), np.array([_NEVER], np.float32))
    boost = np.clip(_CLOSED_ODDS * examples.n_open / weights[closed].sum(), 1, _MOST_BOOST)
    boosted = np.where(closed, boost, 1) * weights
    return solve_logistic(features, closed, boosted, _CLOSED_RIDGE * examples.ridge_unit)
