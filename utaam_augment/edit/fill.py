"""Filling what a turn reveals, which the warp would smear: from the face's other side, else the model."""

import cv2
import numpy as np
from numba import njit

from ..geometry.warp import areas, pixel_map, planes
from ..multilinear.texture_vector import unpack
from .blend import blend_matched
from .light import white_of
from .warp import FaceWarp

_MIRROR_STRETCH, _MODEL_STRETCH = (1.6, 2.8), (2.2, 3.6)
"""The stretch at which a fill starts to show, and at which it shows alone."""
_MODEL_TURN = (35.0, 45.0)
"""The same for the change of yaw. Below it, a cheek's own stretched pixels look better than the model's."""


def fill_revealed(out: np.ndarray, window: np.ndarray, warp: FaceWarp) -> None:
    """Fill, in place, the parts of ``out`` that its warp from ``window`` has stretched."""
    model, mesh, source, target = warp.face.model, warp.face.model.mesh, warp.source, warp.target
    toward_front = abs(source.yaw) > 15 and np.sign(source.yaw) * (source.yaw - target.yaw) > 5
    from_model = float(_ramp(abs(source.yaw - target.yaw), _MODEL_TURN))
    if not (toward_front or from_model):
        return
    before, after = (
        _around(warp, areas(posed.vertices, mesh.face_triangles).clip(0)) + 1e-5 for posed in (source, target)
    )
    mirrored = np.zeros(mesh.n_face)
    if toward_front and mesh.mirror is not None:
        mirrored = _evened(
            warp, _ramp(after / before, _MIRROR_STRETCH) * (before[mesh.mirror] > 1.5 * before)
        )
        if warp.face.on_nose.any():
            # In a near profile, the nose and lips stand in front of the whole far side.
            far = source.yaw * (mesh.reference[: mesh.n_face, 0] - mesh.reference[mesh.mirror, 0]) > 1
            mirrored = np.maximum(mirrored, far * _ramp(abs(source.yaw), (45, 55)) * (after > before))
        mirrored[: mesh.n_points] *= source.hidden
        # Hair lines are not symmetric, and the face's edge must blend into what lies beside it.
        mirrored *= mesh.reference[: mesh.n_face, 1] >= model.reference_shape[:, 1].min()
        mirrored[mesh.outline] *= 0.3
        fields = planes(
            warp.after, np.column_stack([warp.before[mesh.mirror], mirrored]), mesh.face_triangles
        )
        inland = ~np.isin(mesh.face_triangles, mesh.outline).any(axis=1)
        _blend_mirrored(
            out,
            window,
            warp.index,
            fields,
            mirrored[mesh.face_triangles].any(axis=1),
            inland,
            white_of(window),
        )
    if from_model:
        weights = from_model * (1 - mirrored) * _evened(warp, _ramp(after / before, _MODEL_STRETCH))
        weights[mesh.outline] = 0
        weights[: mesh.n_points] *= source.hidden
        _blend_mean_texture(out, warp, weights)


def _ramp(value: np.ndarray | float, ends: tuple[float, float]) -> np.ndarray:
    return np.clip((value - ends[0]) / (ends[1] - ends[0]), 0, 1)


def _around(warp: FaceWarp, values: np.ndarray) -> np.ndarray:
    """For each of the face's vertices, the mean of its triangles' values."""
    mesh = warp.face.model.mesh
    corners = mesh.face_triangles.ravel()
    return np.bincount(corners, np.repeat(values, 3), mesh.n_face) / np.bincount(
        corners, minlength=mesh.n_face
    ).clip(1)


def _evened(warp: FaceWarp, weights: np.ndarray) -> np.ndarray:
    """Vertex weights without the spikes of single vertices."""
    return np.minimum(1.3 * _around(warp, weights[warp.face.model.mesh.face_triangles].mean(axis=1)), 1)


def _blend_mean_texture(out: np.ndarray, warp: FaceWarp, weights: np.ndarray) -> None:
    model, triangles = warp.face.model, warp.face.model.mesh.face_triangles
    if "mean_texture" not in model.derived:
        model.derived["mean_texture"] = unpack(model.texture.mean, model.mesh.size)
    index = np.where(warp.index < len(triangles), warp.index, np.int16(-1))
    texels = pixel_map(index, planes(warp.after, model.mesh.reference, triangles), False)
    layer = cv2.remap(model.derived["mean_texture"], texels, None, cv2.INTER_LINEAR)
    shares = pixel_map(index, planes(warp.after, np.column_stack([weights, weights]), triangles), False)
    layer[..., 3] = 255 * _ramp(shares[..., 0], (0.15, 0.6))
    blend_matched(out, layer, 0.15 * warp.face.unit)


@njit(cache=True, fastmath=True)
def _blend_mirrored(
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
