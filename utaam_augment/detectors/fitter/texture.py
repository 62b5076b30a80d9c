"""Estimate the UT-AAM's texture parameters q for a face whose points are known (Algorithm 1, line 7)."""

import cv2
import numpy as np
from scipy.optimize import nnls

from ...geometry.mesh import locate
from ...geometry.warp import areas, triangulate, warp
from ...model.multilinear.texture_vector import planes_of
from ...model.multilinear.weights import FaceWeights
from ...model.utaam import UTAAM
from .shape import mixing_matrix

_PROBES = 250
_IDENTITY_RANK = 24
_NOISE = 25.0
"""The assumed noise, in grey levels. It exceeds one texel's error, since neighbours err together."""
_GREY = np.array([0, 128, 128], np.float32)


class TextureEstimator:
    """A least-squares fit of light, expression and identity, at the pose that the shape gives.

    A few dozen weights need no more than a few hundred texels, spread evenly over the face.
    """

    def __init__(self, model: UTAAM) -> None:
        self.model = model
        reference = np.ascontiguousarray(model.reference_shape)
        triangles = triangulate(reference)
        self._triangles = triangles[areas(reference, triangles) > 1e-6]
        self._areas = areas(reference, self._triangles)
        spacing = max(1.0, np.sqrt(self._areas.sum() / _PROBES))
        height, width = model.mesh.size
        texels = np.mgrid[0:width:spacing, 0:height:spacing].reshape(2, -1).T // 1
        found, mixes = locate(reference, self._triangles, texels)
        on_face = found >= 0
        self._found = found[on_face]
        self._mixes = mixes[on_face, None]
        x, y = texels[on_face].astype(int).T

        fine, coarse = planes_of(np.arange(len(model.texture.mean)), model.mesh.size)
        columns = np.column_stack([fine[y, x], *coarse[:2, y // 2, x // 2]])
        probed = model.texture.slices[..., columns] - _GREY
        self._people = mixing_matrix(probed.reshape(len(probed), -1), _IDENTITY_RANK)
        probed = np.tensordot(self._people.astype(np.float32), probed, 1)
        gains = np.stack([model.lights.split(light)[1] for light in np.eye(len(model.illuminations))])
        probed = probed * gains[:, None, y // 2, x // 2, None]
        self._core = np.ascontiguousarray(probed.reshape(*probed.shape[:4], -1).transpose(1, 0, 2, 3, 4))
        """(views, 1 + identity coefficients, lights, expressions, values)"""

    def estimate(
        self, image: np.ndarray, points: np.ndarray, yaw: float, pitch: float
    ) -> dict[str, np.ndarray]:
        """Estimate each mode's weights, which sum to 1, from an RGB image and the model's points in it."""
        points = points.astype(np.float64)
        places = (self._mixes @ points[self._triangles[self._found]]).astype(np.float32)
        pixels = cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        # A triangle that the pose squeezes flat shows the outline, not its own part of the face.
        shrink = areas(points, self._triangles)[self._found] / self._areas[self._found]
        trust = np.clip(shrink / max(shrink.mean(), 1e-9) - 0.2, 0.01, 0.5).repeat(3).astype(np.float32) * 2
        target = (cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb) - _GREY).ravel() * trust

        pose = self.model.texture.views.weights(yaw, pitch)
        views = [(np.float32(pose[view]), self._core[view]) for view in np.flatnonzero(pose)]

        def people_under(condition: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Return the mean person with the identity directions, and their inverse Gram matrix."""
            by_view = (condition.ravel() @ core.reshape(len(core), condition.size, -1) for _, core in views)
            people = sum(share * part for (share, _), part in zip(views, by_view, strict=True))
            people = people * trust
            gram = people[1:] @ people[1:].T + _NOISE**2 * np.eye(len(people) - 1, dtype=np.float32)
            return people, np.linalg.inv(gram)

        # Dark skin and dim light look alike, so a condition is judged by what no identity could explain.
        errors = sum(share * core[0] for share, core in views) * trust - target
        n_conditions = errors.shape[0] * errors.shape[1]
        people, inverse = people_under(np.full(n_conditions, 1 / n_conditions, np.float32))
        coefficients = errors @ people[1:].T @ inverse
        errors = np.concatenate([errors - coefficients @ people[1:], _NOISE * coefficients], axis=2)
        light = _mixture(errors.mean(axis=1))
        expression = _mixture(np.tensordot(light, errors, 1))
        people, inverse = people_under(np.outer(light, expression))
        identity = np.append(1, inverse @ (people[1:] @ (target - people[0])))
        weights = dict(identity=identity @ self._people, pose=pose, illumination=light, expression=expression)
        return {f"texture_{mode}": value for mode, value in weights.items()}

    def draw(
        self, parameters: dict[str, np.ndarray], points: np.ndarray, shape: tuple[int, int]
    ) -> np.ndarray:
        """Draw the texture of ``parameters``, warped onto the model's ``points``, as (H, W, 3) uint8."""
        model = self.model
        expression = np.zeros(len(model.expressions))
        states, first = np.unique(model.expression_textures, return_index=True)
        expression[first] = parameters["texture_expression"][states]
        face = FaceWeights(
            shape_identity=parameters["shape_identity"],
            texture_identity=parameters["texture_identity"],
            yaw=float(parameters["yaw"]),
            pitch=float(parameters["pitch"]),
            expression=expression,
            illumination=parameters["texture_illumination"],
        )
        picture = cv2.cvtColor(model.renderer.appearance.picture(face), cv2.COLOR_RGBA2RGB)
        return warp(picture, model.reference_shape, points, self._triangles, shape)


def _mixture(errors: np.ndarray) -> np.ndarray:
    """Find the non-negative weights, summing to 1, that mix the rows of ``errors`` to the shortest vector."""
    # Scaling the weights scales the error alike, so a soft equation for their sum changes only their scale.
    system = np.ones((errors.shape[1] + 1, len(errors)))
    system[:-1] = errors.T / (_NOISE * np.sqrt(errors.shape[1]))
    wanted = np.append(np.zeros(errors.shape[1]), 1)
    weights = nnls(system, wanted)[0]
    return (weights / weights.sum()).astype(np.float32)
