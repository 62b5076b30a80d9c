"""The grid of shapes: each person's fitted head at every pose, corrected to their real landmarks."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from tqdm import tqdm

from utaam_augment.geometry.mesh import spreading_weights
from utaam_augment.geometry.outline import mesh_landmarks
from utaam_augment.geometry.similarity import invert, transform_points
from utaam_augment.model.multilinear.modes import Views
from utaam_augment.model.multilinear.shape import ShapeTensor
from utaam_augment.tensor.completion import complete

from .head import ADDED_EXPRESSIONS, Head, View, fit_person, rotation
from .layout import Layout
from .london import VIEWS, Photo

_YAWS = np.linspace(-85, 85, 21)
POSES = np.array([*product(_YAWS, np.linspace(-25, 25, 7)), *product(_YAWS, (-45, -35, 35, 45))])
"""The steep poses come last, so that the states of fitters saved without their model keep their meaning."""
_RANKS = (40, 34, 8, 140)
STRANGERS = 50
"""Random ICT identities, which widen the range of shapes past the London Set's."""


@dataclass
class People:
    """The fitted heads. Arrays run over person, view and expression, in that order."""

    layout: Layout
    solids: np.ndarray
    """(I, 2, V, 3)"""
    views: list[dict[tuple[int, int], View]]
    corrections: np.ndarray
    """(I, 5, 2, V, 2): from the projected head to the photo's landmarks, spread over the face."""
    yaws: np.ndarray
    """(5,) the views' median yaws, made symmetric."""

    def photo_vertices(self, person: int, cell: tuple[int, int]) -> np.ndarray:
        """The mesh as one photo shows it, before its placement."""
        view, solid = self.views[person][cell], self.solids[person, cell[1]]
        face = self.layout.face(solid, view.yaw, view.pitch)
        face[:, :2] += self.corrections[person][cell]
        return self.layout.with_rings(face, solid, view.yaw, view.pitch)


def fit_people(head: Head, people: list[dict[tuple[int, int], Photo]]) -> People:
    fits = [fit_person(head, photos) for photos in tqdm(people, "Fitting heads")]
    solids, views = np.stack([solid for solid, _ in fits]), [view for _, view in fits]
    fronts = []
    for solid, view, photos in zip(solids, views, people, strict=True):
        for expression in range(2):
            front = view[2, expression]
            projected = solid[expression] @ rotation(front.yaw, front.pitch)[:2].T
            miss = transform_points(invert(front.placement), photos[2, expression].points) - projected[:68]
            fronts.append(solid[expression, :, :2] + spreading_weights(projected[:68], projected) @ miss)
    layout = Layout(head, np.mean(fronts, axis=0))

    corrections = np.zeros((len(people), len(VIEWS), 2, len(head.neutral), 2))
    observed = np.zeros(corrections.shape[:3], bool)
    reference = layout.mesh.reference[: layout.mesh.n_face]
    for person, photos in enumerate(people):
        for cell, photo in photos.items():
            view = views[person][cell]
            face = layout.face(solids[person, cell[1]], view.yaw, view.pitch)
            labels = mesh_landmarks(face, layout.mesh.edges, photo.hidden, view.yaw)
            # A label on the outline of the nose says nothing of the cheek behind it.
            known = np.flatnonzero(
                ~photo.hidden | ((np.abs(labels - face[:68, :2])[:, 0] < 0.3) & (abs(view.yaw) < 60))
            )
            miss = transform_points(invert(view.placement), photo.points[known]) - face[known, :2]
            corrections[person][cell] = spreading_weights(reference[known], reference) @ miss
            observed[person][cell] = True
    corrections = complete(corrections.reshape(*observed.shape, -1), observed).reshape(corrections.shape)
    yaws = np.array([np.median([v[k, 0].yaw for v in views if (k, 0) in v]) for k in range(len(VIEWS))])
    return People(layout, solids, views, corrections, (yaws - yaws[::-1]) / 2)


def _nearest_pose(yaw: float, pitch: float) -> int:
    return int(np.abs(POSES - (yaw, pitch)).sum(axis=1).argmin())


def shape_tensor(head: Head, people: People, n_strangers: int = STRANGERS) -> ShapeTensor:
    layout, mirror = people.layout, head.mirror
    # What the labels do on one side and not the other is the labeller's bias, not the face's.
    mean = people.corrections.mean(axis=0)
    even = (mean + mean[::-1][:, :, mirror] * (-1, 1)) / 2
    mean_solid = people.solids.mean(axis=0)
    even_solid = (mean_solid + mean_solid[:, mirror] * (-1, 1, 1)) / 2
    strangers = np.tensordot(np.random.default_rng(0).normal(size=(n_strangers, 100)), head.identity, 1)
    solids = np.concatenate([people.solids - mean_solid, np.stack([strangers] * 2, axis=1)]) + even_solid
    corrections = np.concatenate([people.corrections - mean, np.zeros((n_strangers, *mean.shape))]) + even

    photographed = Views(np.column_stack([people.yaws, np.zeros(len(VIEWS))]))
    blends = np.array([photographed.weights(yaw, 0) for yaw, _ in POSES])
    added = [head.offsets(mix) for mix in ADDED_EXPRESSIONS.values()]
    shapes = np.empty((len(solids), len(POSES), 2 + len(added), len(layout.mesh.reference), 3), np.float32)
    hidden = np.zeros((len(POSES), 68))
    for person, (neutral, smiling) in enumerate(tqdm(solids, "Posing heads")):
        by_pose = np.tensordot(blends, corrections[person], 1)
        for state, solid in enumerate([neutral, smiling, *(neutral + offsets for offsets in added)]):
            for pose, (yaw, pitch) in enumerate(POSES):
                face = layout.face(solid, yaw, pitch)
                face[:, :2] += by_pose[pose, int(state == 1)]
                shapes[person, pose, state] = layout.posed(face, solid, yaw, pitch)
        hidden += np.array([layout.hidden(neutral, *pose) for pose in POSES]) / len(solids)
    mirrored_poses = [_nearest_pose(-yaw, pitch) for yaw, pitch in POSES]
    hidden = (hidden + hidden[mirrored_poses][:, mirror[:68]]) / 2

    closed = shapes[:, :, 2 + list(ADDED_EXPRESSIONS).index("closed_eyes")]
    upper, lower = [37, 38, 43, 44], [41, 40, 47, 46]
    closed[..., upper, 1] = closed[..., lower, 1] = 0.1 * closed[..., upper, 1] + 0.9 * closed[..., lower, 1]

    frontal = shapes[:, _nearest_pose(0, 0), :2, :68, :2].mean(axis=(0, 1))
    shapes /= np.sqrt(((frontal - frontal.mean(axis=0)) ** 2).sum(axis=1).mean())
    return ShapeTensor.from_samples(shapes, Views(POSES), hidden, _RANKS)
