"""The ranges of yaw that get regressors of their own. One linear stage cannot serve every pose."""

import numpy as np

from ..pose.fit import ShapeFitter
from ..sample.sequences import spaced_indices
from .landmark_space import LandmarkSpace

YAW_EDGES = (18, 33, 48, 63)
"""The yaws, in degrees, at which one range ends and the next begins."""
NEIGHBOUR_SHARE = 0.3
"""A training row's weight in a neighbouring range's regressor. It falls by this factor with each range."""
MIN_FACES = 400
"""A range is merged into the one before unless this many faces lie in it or beyond it."""
_FITTED_FACES = 1500
_NEAREST_FACES = 30


def yaw_edges(space: LandmarkSpace, fitter: ShapeFitter, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose the `YAW_EDGES` that enough of the (M, N, 2) ``shapes`` turn beyond.

    Returns the edges in degrees, and the same edges in the unit of `LandmarkSpace.turns`.
    """
    some = shapes[spaced_indices(len(shapes), _FITTED_FACES)]
    yaws = np.abs(fitter.poses(some)[:, 0])
    turns = space.turns(some)
    degrees = [edge for edge in YAW_EDGES if np.mean(yaws > edge) * len(shapes) >= MIN_FACES]
    edges = [np.median(turns[np.abs(yaws - edge).argsort()[:_NEAREST_FACES]]) for edge in degrees]
    return np.array(degrees, float), np.sort(np.array(edges, np.float32))


def overlap(edges: np.ndarray) -> np.ndarray:
    """Return the (ranges, ranges) weight of each range's rows in each regressor, for `train_cascade`."""
    ranges = np.arange(len(edges) + 1)
    return NEIGHBOUR_SHARE ** np.abs(ranges[:, None] - ranges)
