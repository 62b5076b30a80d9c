"""The ICT head, thinned to the model's vertices, and its fit to one person's photos.

Lengths are in centimetres, with x right, y down and z forward, from the point that the head turns about.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.geometry.similarity import fit_similarity, invert, transform_points
from utaam_augment.model.multilinear.rigid import rotation

from .london import Photo

PIVOT = np.array([0.0, 0.0, 2.0])

# Further vertices, by their x and height in the front view of the ICT head. Those with x > 0 get a twin.
_NOSE = [(0.9, 2.9), (1.2, 1.5), (1.75, 0.0), (0.8, 0.3), (0, -0.45)]
_CHEEK = [
    *[(2.3, 1.6), (3.8, 1.8), (5.3, 2.2), (5.6, 3.7), (6.6, 3.6), (6.4, 1.3), (2.3, -0.9), (3.3, 0.0)],
    *[(4.7, 0.1), (6.0, -0.8), (3.5, -2.0), (4.7, -2.0), (5.6, -2.6), (3.8, -3.8), (4.7, -4.2)],
    *[(1.7, -5.4), (3.1, -5.5), (0, -5.3), (0, -6.5), (1.4, -6.5)],
]
_FOREHEAD = [
    *[(0, 5.0), (0, 8.0), (2.3, 8.2), (4.4, 8.0), (6.2, 7.4), (6.9, 5.5)],
    *[(0, 10.6), (2.4, 10.6), (4.7, 10.0), (0, 12.7), (2.6, 12.3)],
]
_CROWN = [(7.45, 6.5), (6.8, 9.3), (5.3, 11.8), (2.9, 13.5), (0, 14.1)]

ADDED_EXPRESSIONS = {
    "open_mouth": {"jawOpen": 0.65, "mouthLowerDown": 0.3, "mouthUpperUp": 0.25},
    "closed_eyes": {},
    "raised_brows": {"browInnerUp": 0.9, "browOuterUp": 0.9},
    "frowning": {"browDown": 0.9, "mouthFrown": 0.6},
    "pursed_lips": {"mouthPucker": 0.6},
    "yawning": {
        **{"jawOpen": 1.1, "mouthLowerDown": 0.3, "mouthUpperUp": 0.4, "mouthFunnel": 0.25},
        **{"eyeSquint": 0.8, "cheekSquint": 0.4, "browInnerUp": 0.5},
    },
}
"""Mixes of ICT's expression shapes. Eyes are closed later, by each person's own opening."""


class Head:
    """``neutral + identity + expression`` at the 68 landmarks and the further vertices."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as data:
            dense, self.dense_triangles = data["neutral"].astype(np.float64), data["triangles"]
            chosen, mirror = list(data["landmarks68"]), list(resolve_scheme("68").mirror)
            for x, height in _NOSE + _CHEEK + _FOREHEAD + _CROWN:
                twins = [_front_vertex(dense, x, height)]
                if x:
                    twins.append(int(np.argmin(np.linalg.norm(dense - dense[twins[0]] * (-1, 1, 1), axis=1))))
                mirror += range(len(chosen) + len(twins) - 1, len(chosen) - 1, -1)
                chosen += twins
            flip = np.array([1.0, -1.0, 1.0])
            self.dense = dense * flip - PIVOT
            self.neutral = self.dense[chosen]
            self.identity, self.expression = (
                data["identity"][:, chosen] * flip,
                data["expression"][:, chosen] * flip,
            )
            self.names = [name.split("_")[0] for name in data["expression_names"]]
        self.mirror = np.array(mirror)
        self.nose = np.r_[27:36, 68 : 68 + sum(2 if x else 1 for x, _ in _NOSE)]
        boundary = np.r_[0:17, len(chosen) - (2 * len(_CROWN) - 1) : len(chosen)]
        self.outline = boundary[np.argsort(np.arctan2(self.neutral[boundary, 1], self.neutral[boundary, 0]))]

    def offsets(self, mix: dict[str, float]) -> np.ndarray:
        """What a mix of named expression shapes, on both sides of the face, adds to the vertices."""
        return np.tensordot([mix.get(name, 0.0) for name in self.names], self.expression, 1)


def _front_vertex(dense: np.ndarray, x: float, height: float) -> int:
    distance = np.linalg.norm(dense[:, :2] - (x, height), axis=1) + (x == 0) * 10 * np.abs(dense[:, 0])
    near = np.flatnonzero((distance < 0.45) & (dense[:, 2] > 2))
    front = near[
        dense[near, 2] > dense[near, 2].max() - (3.0 if height > 4 and (x, height) in _CROWN else 0.9)
    ]
    return int(front[np.argmin(distance[front])])


@dataclass(frozen=True)
class View:
    yaw: float
    pitch: float
    placement: np.ndarray
    """From the turned head's x and y to the photo."""


def fit_view(landmarks: np.ndarray, photo: Photo) -> View:
    """The pose that projects (68, 3) landmarks onto those that the photo shows."""
    solid, flat = landmarks[~photo.hidden], photo.points[~photo.hidden]

    def misses(angles: np.ndarray) -> np.ndarray:
        projected = solid @ rotation(*angles)[:2].T
        miss = transform_points(fit_similarity(projected, flat), projected) - flat
        # A profile alone says little of its pitch; the sitters all faced a level camera.
        return np.append(miss, 0.5 * angles[1])

    yaw, pitch = least_squares(misses, [photo.yaw, 0.0], method="lm", xtol=1e-3).x
    return View(yaw, pitch, fit_similarity(solid @ rotation(yaw, pitch)[:2].T, flat))


def fit_person(
    head: Head, photos: dict[tuple[int, int], Photo]
) -> tuple[np.ndarray, dict[tuple[int, int], View]]:
    """The (2, V, 3) neutral and smiling vertices of a person, and the pose of each photo."""
    absent = np.zeros_like(head.expression)
    bases = np.stack([np.concatenate([head.identity, smile]) for smile in (absent, head.expression)])
    prior = np.diag(np.r_[np.full(len(head.identity), 1.0), np.full(len(absent), 1 / 0.3**2)]) * 0.45**2
    vertices = np.stack([head.neutral] * 2)
    for _ in range(3):
        normal, right = prior.copy(), np.zeros(len(prior))
        for (_, expression), photo in photos.items():
            view = fit_view(vertices[expression, :68], photo)
            project, shown = rotation(view.yaw, view.pitch)[:2].T, np.flatnonzero(~photo.hidden)
            design = (bases[expression][:, shown] @ project).reshape(len(prior), -1)
            target = (
                transform_points(invert(view.placement), photo.points[shown]) - head.neutral[shown] @ project
            )
            normal += design @ design.T
            right += design @ target.ravel()
        vertices = head.neutral + np.tensordot(np.linalg.solve(normal, right), bases, (0, 1))
    return vertices, {cell: fit_view(vertices[cell[1], :68], photo) for cell, photo in photos.items()}
