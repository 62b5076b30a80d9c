"""Filling what a turn toward the front reveals with the face's other side."""

import numpy as np
from numba import njit

from ..geometry.warp import areas, planes
from .light import white_of
from .warp import FaceWarp

_STRETCH = (1.6, 2.8)
"""The stretch at which the other side starts to show, and at which it shows alone."""


def fill_from_other_side(out: np.ndarray, window: np.ndarray, warp: FaceWarp) -> None:
    """Blend the mirror image of ``window`` into its warp ``out``, in place, where the warp stretches it.

    The pixels under a label that showed in the photo stay the photo's own.
    """
    mesh, source, target = warp.face.model.mesh, warp.source, warp.target
    side = np.sign(source.yaw)
    if mesh.mirror is None or abs(source.yaw) < 15 or side * (source.yaw - target.yaw) < 5:
        return
    corners = mesh.face_triangles.ravel()
    before, after = (
        np.bincount(corners, np.repeat(areas(posed.vertices, mesh.face_triangles).clip(0), 3), mesh.n_face)
        + 1e-4
        for posed in (source, target)
    )
    weights = np.clip((after / before - _STRETCH[0]) / (_STRETCH[1] - _STRETCH[0]), 0, 1)
    weights *= before[mesh.mirror] > 1.5 * before
    # Evened out over each vertex's triangles, the fill has no spikes.
    around = np.bincount(corners, np.repeat(weights[mesh.face_triangles].mean(axis=1), 3), mesh.n_face)
    weights = np.minimum(1.3 * around / np.maximum(np.bincount(corners, minlength=mesh.n_face), 1), 1)
    if warp.face.on_nose.any():
        # In a near profile, the nose and lips stand in front of the whole far side.
        far = side * (mesh.reference[: mesh.n_face, 0] - mesh.reference[mesh.mirror, 0]) > 1
        weights = np.maximum(weights, far * np.clip((abs(source.yaw) - 45) / 10, 0, 1) * (after > before))
    on_outline = np.isin(np.arange(mesh.n_points), mesh.outline)
    weights[: mesh.n_points] *= np.where(
        on_outline, warp.face.on_nose | (abs(source.yaw) > 55), source.hidden
    )
    if not weights.any():
        return
    values = np.column_stack([warp.before[mesh.mirror], weights])
    active = weights[mesh.face_triangles].any(axis=1)
    inland = ~np.isin(mesh.face_triangles, mesh.outline).any(axis=1)
    _blend(
        out,
        window,
        warp.index,
        planes(warp.after, values, mesh.face_triangles),
        active,
        inland,
        white_of(window),
    )


@njit(cache=True, fastmath=True)
def _blend(
    out: np.ndarray,
    window: np.ndarray,
    index: np.ndarray,
    fields: np.ndarray,
    active: np.ndarray,
    inland: np.ndarray,
    top: float,
) -> None:
    height, width, channels = out.shape
    own, borrowed, gain = np.full(channels, 1e-6), np.full(channels, 1e-6), np.ones(channels)
    # The two sides are seldom lit alike: the first pass compares them where they meet, away from the outline.
    for blending in False, True:
        stride = 1 if blending else 2
        for y in range(0, height, stride):
            for x in range(0, width, stride):
                t = index[y, x]
                if t < 0 or t >= len(active) or not active[t]:
                    continue
                share = min((fields[t, 2, 0] * x + fields[t, 2, 1] * y + fields[t, 2, 2] - 0.2) / 0.5, 1.0)
                u = fields[t, 0, 0] * x + fields[t, 0, 1] * y + fields[t, 0, 2]
                v = fields[t, 1, 0] * x + fields[t, 1, 1] * y + fields[t, 1, 2]
                if share <= 0 or not (0 <= u < width - 1 and 0 <= v < height - 1):
                    continue
                column, row = int(u), int(v)
                u, v = u - column, v - row
                for c in range(channels):
                    upper = (1 - u) * window[row, column, c] + u * window[row, column + 1, c]
                    lower = (1 - u) * window[row + 1, column, c] + u * window[row + 1, column + 1, c]
                    value = upper + v * (lower - upper)
                    if blending:
                        out[y, x, c] = out[y, x, c] + share * (min(gain[c] * value, top) - out[y, x, c])
                    elif inland[t]:
                        own[c] += (1.01 - share) * out[y, x, c]
                        borrowed[c] += (1.01 - share) * value
        overall = min(max(own.sum() / borrowed.sum(), 0.5), 1.6)
        for c in range(channels):
            gain[c] = min(max(own[c] / borrowed[c], 0.93 * overall), 1.07 * overall)
