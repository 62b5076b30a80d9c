"""Filling the cheek that a turn toward the front reveals, which the warp would smear, from the other cheek.

A pair of numbers is a ramp: the value at which something starts to count, and that at which it counts fully.
"""

import cv2
import numpy as np

from ..geometry.warp import areas, resample
from ..model.utaam import UTAAM
from .colours import white_of
from .warp import FaceWarp

_TURNED_YAW, _FRONTWARD_TURN = 15, 5
"""A face past the first yaw that turns frontward by more than the second is filled from its other side."""
_MIRROR_STRETCH, _MIRROR_WEIGHT = (1.6, 2.8), (0.2, 0.7)
_BETTER_SEEN = 1.5
"""How much larger a vertex's twin must be in the photo to lend its pixels."""
_PROFILE_YAW = (45, 55)
"""In a near profile, the nose and lips stand in front of the whole far side."""
_OUTLINE_WEIGHT = 0.3
_GAIN_RANGE, _TINT_RANGE = (0.5, 1.6), (0.93, 1.07)
"""The limits of the brightness and the colour by which one side is matched to the other."""
_EVENING_GAIN = 1.3


class Filler:
    def __init__(self, model: UTAAM) -> None:
        self.model, self.mesh = model, model.mesh

    def __call__(self, out: np.ndarray, window: np.ndarray, warp: FaceWarp) -> None:
        """Fill, in place, the parts of ``out`` that its warp from ``window`` has stretched."""
        mesh, source, target = self.mesh, warp.face.rest, warp.target
        toward_front = np.sign(source.yaw) * (source.yaw - target.yaw)
        if mesh.mirror is None or abs(source.yaw) <= _TURNED_YAW or toward_front <= _FRONTWARD_TURN:
            return
        before = self._at_vertices(areas(source.vertices, mesh.face_triangles).clip(0)) + 1e-5
        after = self._at_vertices(areas(target.vertices, mesh.face_triangles).clip(0)) + 1e-5
        fillable = np.ones(mesh.n_face)
        fillable[: mesh.n_points] = source.hidden
        self._blend_other_side(out, window, warp, fillable * self._mirror_weights(warp, before, after))

    def _mirror_weights(self, warp: FaceWarp, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """How much each vertex takes from its twin, given the areas around it before and after."""
        mesh, yaw = self.mesh, warp.face.rest.yaw
        x, y = mesh.reference[: mesh.n_face].T
        better_seen = before[mesh.mirror] > _BETTER_SEEN * before
        weights = self._evened(_ramp(after / before, _MIRROR_STRETCH) * better_seen)
        if warp.face.on_nose.any():
            far = yaw * (x - x[mesh.mirror]) > 1
            weights = np.maximum(weights, far * _ramp(abs(yaw), _PROFILE_YAW) * (after > before))
        # Hair lines are not symmetric, and the face's edge must blend into what lies beside it.
        weights[y < self.model.reference_shape[:, 1].min()] = 0
        weights[mesh.outline] *= _OUTLINE_WEIGHT
        return weights

    def _blend_other_side(
        self, out: np.ndarray, window: np.ndarray, warp: FaceWarp, weights: np.ndarray
    ) -> None:
        inland = ~np.isin(np.arange(self.mesh.n_face), self.mesh.outline)
        weight, depth_inland = cv2.split(warp.spread(np.column_stack([weights, inland]), face_only=True))
        twins = warp.spread(warp.before[self.mesh.mirror], face_only=True)
        chosen = (weight > _MIRROR_WEIGHT[0]) & cv2.inRange(twins, (0, 0), warp.size[::-1]).astype(bool)
        own, borrowed = out[chosen].astype(np.float32), resample(window, twins)[chosen]
        share = _ramp(weight[chosen], _MIRROR_WEIGHT)
        # The two sides are seldom lit alike: compare them where they meet, away from the outline.
        meeting = (1.01 - share) * (depth_inland[chosen] > 0.999)
        own_sum, borrowed_sum = meeting @ own + 1e-6, meeting @ borrowed + 1e-6
        overall = np.clip(own_sum.sum() / borrowed_sum.sum(), *_GAIN_RANGE)
        gain = np.clip(own_sum / borrowed_sum, *np.multiply(overall, _TINT_RANGE))
        out[chosen] = own + share[:, None] * (np.minimum(gain * borrowed, white_of(window)) - own)

    def _at_vertices(self, values: np.ndarray) -> np.ndarray:
        """For each of the face's vertices, the mean of its triangles' values."""
        corners, count = self.mesh.face_triangles.ravel(), self.mesh.n_face
        n_triangles = np.bincount(corners, minlength=count).clip(1)
        return np.bincount(corners, np.repeat(values, 3), count) / n_triangles

    def _evened(self, weights: np.ndarray) -> np.ndarray:
        """Vertex weights without the spikes of single vertices."""
        by_triangle = weights[self.mesh.face_triangles].mean(axis=1)
        return np.minimum(_EVENING_GAIN * self._at_vertices(by_triangle), 1)


def _ramp(value: np.ndarray | float, ends: tuple[float, float]) -> np.ndarray:
    return np.clip((value - ends[0]) / (ends[1] - ends[0]), 0, 1)
