"""Bring the shapes of all views to one scale and roll."""

import numpy as np

from ...geometry.similarity import procrustes


def frontal_view(angles: np.ndarray) -> int:
    """Find the index of the view nearest to the front, among (P, 2) yaws and pitches."""
    return int(np.abs(angles).sum(axis=1).argmin())


def align_views(shapes: np.ndarray, views: np.ndarray, angles: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Align (M, N, 2) shapes by similarities, so that the frontal mean is centred and of RMS radius 1.

    Procrustes analysis aligns the shapes within each view. Between views it would enlarge and tilt a narrow
    profile to cover the front view. A turn does keep distances along its own axis (heights, for a yaw), so
    each view gets the scale and roll at which those distances agree with the front view's.

    Parameters
    ----------
    views : (M,) ndarray of int
        The view of each shape.
    angles : (P, 2) ndarray
        Each view's yaw and pitch, in degrees.
    hidden : (P, N) ndarray
        The share of each view's shapes in which each point is self-occluded.
    """
    aligned = np.empty(shapes.shape)
    for view in range(len(angles)):
        own = procrustes(shapes[views == view].astype(np.float64))[0]
        # Equal heights keep a long-faced person the same size from every side.
        heights = own[..., 1].std(axis=1)
        aligned[views == view] = own * (heights.mean() / heights)[:, None, None]
    front = frontal_view(angles)
    frontal = aligned[views == front].mean(axis=0)
    aligned /= np.sqrt(np.square(frontal).sum(axis=1).mean())
    frontal = aligned[views == front].mean(axis=0)
    for view in set(range(len(angles))) - {front}:
        mean = aligned[views == view].mean(axis=0)
        trust = 1 - 0.7 * np.maximum(hidden[view], hidden[front])
        aligned[views == view] @= _match_along_axis(mean, frontal, angles[view] - angles[front], trust).T
    return aligned


def _match_along_axis(
    shape: np.ndarray, frontal: np.ndarray, turn: np.ndarray, trust: np.ndarray
) -> np.ndarray:
    """Find the 2 x 2 scale and roll for ``shape``, which is ``frontal`` after a ``turn`` in yaw and pitch."""
    yaw, pitch = np.radians(turn)
    level = abs(turn[1]) < 5
    axis = np.array([0.0, 1.0] if level else [np.sin(pitch), np.sin(yaw) * np.cos(pitch)])
    axis /= np.linalg.norm(axis)
    design = np.column_stack([shape, np.ones(len(shape))])
    along = np.linalg.lstsq(design * trust[:, None], frontal @ axis * trust, rcond=None)[0][:2]
    if not level:
        # Keep the photos' roll: the true one depends on whether the head nodded or the camera rose.
        return np.linalg.norm(along) * np.eye(2)
    return np.array([[along[1], -along[0]], along])
