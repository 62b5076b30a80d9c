"""Rounding off the silhouette of a coarse mesh, whose corners show when it is drawn large."""

import numpy as np

_ALONG = np.linspace(0, 1, 5)
"""Where each arc is sampled, from the start of its edge to the end."""
_MAX_SLOPE = 0.5


def rounding_triangles(points: np.ndarray, facing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Make thin triangles that round off the silhouette of the ``facing`` triangles of (V, 2) ``points``.

    Returns their (T, 3, 2) corners, and (T, 3, V) weights that mix each corner's value from its edge's ends.
    """
    starts, ends = facing.ravel(), facing[:, [1, 2, 0]].ravel()
    unshared = ~np.isin(starts * len(points) + ends, ends * len(points) + starts)
    starts, ends = starts[unshared], ends[unshared]
    places = points[:, 0] + 1j * points[:, 1]
    chords = places[ends] - places[starts]
    tangents = np.zeros(len(points), complex)
    np.add.at(tangents, np.r_[starts, ends], np.tile(chords / np.abs(chords), 2))
    # A cubic leaves each end along the silhouette's tangent there. Only its outward part is drawn.
    leaving, arriving = (
        np.angle(tangents[end] / chords).clip(-_MAX_SLOPE, _MAX_SLOPE)[:, None] for end in (starts, ends)
    )
    bulges = _ALONG * (1 - _ALONG) * (leaving * (1 - _ALONG) - arriving * _ALONG)
    arcs = places[starts, None] + chords[:, None] * (_ALONG + 1j * np.minimum(bulges, 0))
    vertices = np.eye(len(points))
    weights = vertices[starts, None] * (1 - _ALONG[:, None]) + vertices[ends, None] * _ALONG[:, None]
    fan = [(0, k, k + 1) for k in range(1, len(_ALONG) - 1)]
    corners = np.stack([arcs.real, arcs.imag], axis=-1)[:, fan]
    return corners.reshape(-1, 3, 2), weights[:, fan].reshape(-1, 3, len(points))
