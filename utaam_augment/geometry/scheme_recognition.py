"""Recognising the scheme that faces are labelled in from where the points lie, not just from their count."""

import numpy as np

from .boxes import face_size
from .scheme_tables import SKETCH_68
from .schemes import Scheme, schemes_for_count, sides_swapped
from .similarity import align, procrustes

_MOST_SHAPES = 1000
_SKETCH_SLACK = 0.25
"""How far a frontal mean shape may lie from the schematic face, in RMS radii."""


def upright_mean(shapes: np.ndarray) -> np.ndarray:
    """Compute the (N, 2) mean of (M, N, 2) shapes, centred and turned to their mean roll."""
    shapes = shapes[:: 1 + len(shapes) // _MOST_SHAPES].astype(np.float64)
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    unaligned_mean = (centred / face_size(shapes)[:, None, None]).mean(axis=0)
    _, aligned_mean = procrustes(shapes, iterations=2)
    return align(aligned_mean, unaligned_mean)


def mirror_image(shape: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """Reflect an (..., N, 2) ``shape`` about x = 0, and swap its left and right points."""
    return shape[..., mirror, :] * np.array([-1, 1], shape.dtype)


def asymmetry(shape: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """Measure how far each point lies from its twin in the shape's mirror image, in RMS radii."""
    return _distances(mirror_image(shape, mirror), shape)


def bears_out(mean_shape: np.ndarray, scheme: Scheme, tolerance: float) -> bool:
    """Return whether a mean shape agrees with a scheme's anchors and mirror order, within ``tolerance``."""
    if _misfit(mean_shape, scheme) > _SKETCH_SLACK + tolerance:
        return False
    return scheme.mirror is None or bool(asymmetry(mean_shape, scheme.mirror).max() <= tolerance)


def recognise_scheme(mean_shape: np.ndarray, tolerance: float = 0.75) -> Scheme | None:
    """Find the built-in scheme that fits ``mean_shape`` best, or None if none fits.

    Each scheme is also tried with left and right swapped. The default ``tolerance`` accepts a dataset whose
    faces mostly turn one way.
    """
    candidates = schemes_for_count(len(mean_shape))
    candidates += [sides_swapped(scheme) for scheme in candidates]
    borne_out = [scheme for scheme in candidates if bears_out(mean_shape, scheme, tolerance)]
    return min(borne_out, key=lambda scheme: _misfit(mean_shape, scheme), default=None)


def _misfit(mean_shape: np.ndarray, scheme: Scheme) -> float:
    expected = scheme.weights[scheme.anchored] @ SKETCH_68
    return float(_distances(expected, mean_shape[scheme.anchored]).max())


def _distances(shape: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.linalg.norm(align(shape, target) - target, axis=1) / np.sqrt(target.var(axis=0).sum())
