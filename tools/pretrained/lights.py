"""The illumination mode: the ICT head shaded, with cast shadows, under lights that are fixed to the head."""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from utaam_augment.geometry.mesh import spreading_weights
from utaam_augment.geometry.warp import OUTSIDE, interpolate
from utaam_augment.model.multilinear.regions import landmark_hull, spread, texel_triangles

from .head import Head, rotation
from .layout import Layout

LIGHTS = {
    "left": (-55, 10, 0.3),
    "right": (55, 10, 0.3),
    "above": (0, 50, 0.3),
    "below": (0, -40, 0.35),
    "above_left": (-35, 35, 0.25),
    "above_right": (35, 35, 0.25),
    "hard_left": (-70, 15, 0.07),
    "hard_right": (70, 15, 0.07),
    "hard_above": (10, 58, 0.1),
    "hard_above_left": (-45, 42, 0.08),
    "hard_above_right": (45, 42, 0.08),
}
"""Where each light stands, as a yaw and a pitch, and its share of ambient light."""

_SIDE, _SCALE = 512, 12.0


def _draw(head: Head, turn: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two values for each dense vertex, as seen along ``turn``'s z; and the mask of the head."""
    turned, triangles = head.dense @ turn.T, head.dense_triangles
    far_first = triangles[np.argsort(turned[triangles, 2].sum(axis=1))]
    image = interpolate(turned[:, :2] * _SCALE + _SIDE / 2, values, far_first, (_SIDE, _SIDE))
    return image, image[..., 0] != OUTSIDE


def _brightness(head: Head, normals: np.ndarray, yaw: float, pitch: float, ambient: float) -> np.ndarray:
    toward = rotation(0, -pitch) @ rotation(-yaw, 0)
    turned = head.dense @ toward.T
    nearest = _draw(head, toward, turned[:, [2, 2]])[0][..., 0]
    x, y = np.rint(turned[:, :2] * _SCALE + _SIDE / 2).astype(int).T
    lit = np.clip(1.6 - (nearest[y, x] - turned[:, 2]) / 0.4, 0, 1)
    return ambient + (1 - ambient) * lit * np.clip(normals @ toward[2], 0, 1)


def shading(head: Head, layout: Layout) -> np.ndarray:
    """(1 + lights, H / 2, W / 2) gains on gamma-encoded values, the first all ones."""
    corners = head.dense[head.dense_triangles]
    normals = np.zeros_like(head.dense)
    np.add.at(
        normals,
        head.dense_triangles,
        np.cross(corners[:, 2] - corners[:, 0], corners[:, 1] - corners[:, 0])[:, None],
    )
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)

    mesh = layout.mesh
    front = layout.with_rings(head.neutral, head.neutral, 0, 0)[:, :2]
    # The brows of the 68 lie lower in the reference than on the ICT head; follow the eyes instead.
    steady = np.r_[0:17, 27 : mesh.n_face]
    front[17:27] = spreading_weights(mesh.reference[steady], mesh.reference[17:27]) @ front[steady]
    where = spread(mesh, front * _SCALE + _SIDE / 2)
    where = where[tuple(distance_transform_edt(texel_triangles(mesh) < 0, return_indices=True)[1])]
    gains = [np.ones(mesh.size, np.float32)]
    for yaw, pitch, ambient in LIGHTS.values():
        values = _brightness(head, normals, yaw, pitch, ambient) ** (1 / 2.0)
        image, drawn = _draw(head, np.eye(3), np.column_stack([values, values]))
        inside = cv2.erode(drawn.astype(np.uint8), np.ones((5, 5)))
        image = image[..., 0][tuple(distance_transform_edt(inside == 0, return_indices=True)[1])]
        image = np.where(inside, image, cv2.GaussianBlur(image, (0, 0), 10))
        gain = cv2.remap(cv2.GaussianBlur(image, (0, 0), 1.2 + 6 * ambient), where, None, cv2.INTER_LINEAR)
        gains.append(gain * 1.08 / np.quantile(gain[landmark_hull(mesh) > 0], 0.8))
    return np.stack([cv2.resize(gain, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for gain in gains])
