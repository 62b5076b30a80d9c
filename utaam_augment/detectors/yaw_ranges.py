"""The ranges of yaw that get regressors of their own. One linear stage cannot serve every pose."""

from collections.abc import Sequence

import numpy as np

from ..pose.fit import ShapeFitter
from ..sample.sequences import spaced_indices
from .landmark_space import LandmarkSpace

YAW_EDGES = (18, 33, 48, 63)
"""Degrees at which one range ends and the next begins."""
NEIGHBOUR_SHARE = 0.3
"""What a row counts for in the next range's regressor. It falls by this factor again with each range."""
MIN_FACES = 400
"""A range with fewer faces in and past it joins the one before."""
_FITTED_FACES = 1500
_NEAREST_FACES = 30


def yaw_edges(space: LandmarkSpace, fitter: ShapeFitter, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of `YAW_EDGES` that the (M, N, 2) ``shapes`` reach past, in degrees and as ``space.edges``."""
    some = shapes[spaced_indices(len(shapes), _FITTED_FACES)]
    yaws, turns = np.abs(fitter.poses(some)[:, 0]), space.turns(some)
    degrees = [edge for edge in YAW_EDGES if np.mean(yaws > edge) * len(shapes) >= MIN_FACES]
    edges = [np.median(turns[np.abs(yaws - edge).argsort()[:_NEAREST_FACES]]) for edge in degrees]
    return np.array(degrees, float), np.sort(np.array(edges, np.float32))


def overlap(edges: Sequence[float] | np.ndarray) -> np.ndarray:
    """The ranges' overlap, for `train_cascade`."""
    ranges = np.arange(len(edges) + 1)
    return NEIGHBOUR_SHARE ** np.abs(ranges[:, None] - ranges)
