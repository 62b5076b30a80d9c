"""Decide which labels are probably wrong, and why, from how far they lie from a second opinion."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import median_abs_deviation

from ..geometry.boxes import box_size, tight_box

CROSSED = "left and right are crossed"
OFF_THE_PHOTO = "the points span no face on the photo"
NO_FACE = "the points do not form a face"

_UNUSUAL = 3.0
"""A face is a suspect if the logarithm of its error is this many robust deviations above the median."""
_LEAST_ERROR = 0.004
"""No point's typical error is taken to be less than this, in face sizes."""
_LEAST_DEVIATION = 0.15
_FAR_OFF = 5.0
"""A point is far off at this many times its typical error."""
_MOST_STRAYS = 0.1
"""The largest share of a face's points that count as strays, rather than as a misfit of the whole."""
_STANDING_OUT = 2.0
"""A stray point's relative error is this many times that of any point that is no stray."""
_EXPLAINED = 0.5
"""A reason holds if undoing it leaves no more than this share of the error."""


def suspects(labels: np.ndarray, found: np.ndarray) -> dict[int, str]:
    """Rank the faces whose (M, N, 2) ``labels`` are unusually far from the points ``found`` for them.

    A face is judged by its mean error and by its worst point's, each point relative to its own median error.
    The result maps the index of each suspect, worst first, to the reason.
    """
    sizes = box_size(tight_box(found))[:, None, None]
    labels, found = labels / sizes, found / sizes
    errors = np.ma.masked_invalid(np.linalg.norm(labels - found, axis=2))
    typical = np.ma.median(errors, axis=0).filled(0).clip(_LEAST_ERROR)
    relative = errors / typical
    scores = np.maximum(_deviations(relative.mean(axis=1).data), _deviations(relative.max(axis=1).data))
    ranked = np.argsort(-scores)[: np.count_nonzero(scores > _UNUSUAL)]
    return {face: _reason(labels[face], found[face], typical) for face in ranked.tolist()}


def _deviations(errors: np.ndarray) -> np.ndarray:
    logarithms = np.log(errors + 1e-6)
    deviation = max(median_abs_deviation(logarithms, scale="normal"), _LEAST_DEVIATION)
    return (logarithms - np.median(logarithms)) / deviation


def _reason(labels: np.ndarray, found: np.ndarray, typical: np.ndarray) -> str:
    """Name the simplest mistake that would turn the (N, 2) points ``found`` into these ``labels``."""
    numbers = np.flatnonzero(np.isfinite(labels).all(axis=1))
    labels, found, typical = labels[numbers], found[numbers], typical[numbers]
    gaps = labels - found
    errors = np.linalg.norm(gaps, axis=1)
    relative = errors / typical
    is_far = relative > _FAR_OFF
    worst = numbers[relative.argmax()]

    distances = cdist(labels, found)
    reordered = distances[linear_sum_assignment(distances**2)]
    if is_far.sum() > 1 and reordered[is_far].mean() < _EXPLAINED * errors[is_far].mean():
        return f"points are out of order, such as point {worst}"
    if relative.max() > _STANDING_OUT * np.quantile(relative, 1 - _MOST_STRAYS, method="lower"):
        return f"point {worst} is astray"
    unshifted = np.linalg.norm(gaps - np.median(gaps, axis=0), axis=1)
    if unshifted.mean() < _EXPLAINED * min(errors.mean(), _FAR_OFF * typical.mean()):
        return "the points are shifted"
    return "the points do not match: another photo's, or a very hard face"
