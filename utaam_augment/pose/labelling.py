"""The offset between two ways of labelling the same face: a user's, and the model's."""

from collections.abc import Iterable

import numpy as np

from ..geometry.similarity import invert, transform_points
from ..sample import Samples, labels_of
from .fit import ShapeFitter, UnfittableShape

_MOST_FACES = 1000
_PRIOR_FACES = 5.0
"""The offset is shrunk as if this many faces had shown none, since a few faces' own shapes are no habit."""
_KNOTS = np.array([-40.0, 0.0, 40.0])


def _hats(yaw: float) -> np.ndarray:
    return np.maximum(1 - np.abs(min(max(yaw, _KNOTS[0]), _KNOTS[-1]) - _KNOTS) / (_KNOTS[1] - _KNOTS[0]), 0)


def spaced_labels(samples: Samples, most: int = _MOST_FACES) -> list[np.ndarray]:
    """The points of at most ``most`` samples, evenly spaced."""
    return [labels_of(samples, int(i)) for i in np.linspace(0, len(samples) - 1, min(len(samples), most))]


def learn_offset(fitter: ShapeFitter, shapes: Iterable[np.ndarray]) -> np.ndarray:
    """(3, n, 2): what labellers add to the model's points at a left, a frontal and a right yaw, in its unit.

    The mean face is fitted to each of the real (n, 2) ``shapes``, with pose and expression free. People's
    own shapes average out of what remains, and labelling habits, on the brows and the jaw above all, do not.
    """
    n_points = fitter.points.n_points
    normal, right = np.zeros((n_points, 3, 3)), np.zeros((n_points, 3, 2))
    for points in shapes:
        if not len(points):
            continue
        try:
            fit = fitter.fit(points, rigid=True)
        except UnfittableShape:
            continue
        miss = transform_points(invert(fit.placement), points) - fitter.labels(fit)
        present, hats = np.isfinite(miss).all(axis=1) & fitter.points.known, _hats(fit.yaw)
        normal[present] += np.outer(hats, hats)
        right[present] += hats[:, None] * miss[present, None]
    steps = np.diff(np.eye(3), axis=0)
    # With few turned faces, the frontal offset holds at the sides too.
    prior = _PRIOR_FACES * (np.diag([0.0, 1.0, 0.0]) + 4 * steps.T @ steps)
    offset = np.linalg.solve(normal + prior, right).transpose(1, 0, 2)
    if fitter.points.mirror is not None:
        # Turned faces are few, and what a turn does to the labels is the same to either side.
        change = offset - offset[1]
        offset = offset[1] + (change + change[::-1, fitter.points.mirror] * (-1, 1)) / 2
    return offset


def offset_at(offset: np.ndarray, yaw: float) -> np.ndarray:
    """(n, 2) from the result of `learn_offset`, for a face at this yaw."""
    return (_hats(yaw) @ offset.reshape(len(offset), -1)).reshape(-1, 2)
