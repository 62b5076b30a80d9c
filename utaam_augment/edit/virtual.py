"""Virtual people: drawing one at random, and putting one in the place of the head in a photo."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..geometry.schemes import SchemeLike
from ..geometry.similarity import transform_points
from ..model.multilinear.point_map import point_map
from ..model.multilinear.weights import FaceWeights, pose_ranges, random_face
from ..model.render.renderer import Head
from ..model.render.scene import photograph
from ..model.utaam import UTAAM
from ..pose.annotation_bias import offset_at
from ..sample.images import on_image
from ..support.arguments import Range, check_min_yaw
from .change import FaceChange, window_around
from .colours import colour_match, is_monochrome, lay_over, skin_colour, white_of
from .erase import erase
from .fitted_face import PhotoFace
from .framing import chained, in_place

_HEAD_REACH = 0.25
"""The old head is painted out up to this share of the way from the mesh's inner ring to its outer one."""


class Person(NamedTuple):
    """A virtual face in the model's frame.

    ``points`` are (n, 2), in the user's scheme. ``labels`` are those points plus the annotation bias.
    """

    weights: FaceWeights
    head: Head
    points: np.ndarray
    labels: np.ndarray
    visible: np.ndarray


class People:
    """Draws virtual people in a range of poses. See `VirtualFaceDataset` for the arguments.

    ``offset`` is the annotation bias that their labels follow, from `learn_offset`.
    """

    def __init__(
        self,
        model: UTAAM,
        scheme: SchemeLike,
        yaw: float | Range | None,
        pitch: float | Range | None,
        max_yaw: float,
        min_yaw: float,
        offset: np.ndarray | None,
    ) -> None:
        self.model = model
        self.offset = offset
        self.points = point_map(model, scheme)
        self.points.check_complete()
        (left, right), self._pitches = pose_ranges(model, yaw, pitch, max_yaw)
        self._sides = [(left, right)]
        if check_min_yaw(min_yaw, max(-left, right), yaw):
            self._sides = [(low, high) for low, high in [(left, -min_yaw), (min_yaw, right)] if low <= high]

    def draw(self, rng: np.random.Generator) -> Person:
        yaws = self._sides[rng.integers(len(self._sides))]
        weights = random_face(self.model, rng, (yaws, self._pitches))
        head = self.model.renderer.head(weights, self.points.projected)
        points, visible = self.points.convert(head.points, head.visible)
        labels = points if self.offset is None else points + offset_at(self.offset, weights.yaw)
        return Person(weights, head, points, labels, visible)


class Replacement(FaceChange):
    """A change that puts one of ``people`` in the place of ``face``, in an image of ``shape``.

    The old head is painted out. The new one takes its place, size and roll, and the photo's colours.
    """

    virtual = True

    def __init__(
        self, people: People, face: PhotoFace, shape: tuple[int, ...], rng: np.random.Generator
    ) -> None:
        self.given = face.points
        self._face = face
        self._shape = shape
        self._person = people.draw(rng)
        self.description = (
            f"virtual, yaw {self._person.weights.yaw:.0f}, pitch {self._person.weights.pitch:.0f}"
        )
        self._seed = int(rng.integers(2**62))
        self._placement = face.fit.placement
        if (matrix := in_place(face.points, self.landmarks, shape)) is not None:
            self._placement = chained(self._placement, matrix)
        mesh = face.model.mesh
        vertices = face.rest.vertices[:, :2]
        inner, outer = vertices[mesh.inner_ring], vertices[mesh.outer_ring]
        old_head = np.vstack([vertices[: mesh.n_face], inner + _HEAD_REACH * (outer - inner)])
        self._old_head = transform_points(face.fit.placement, old_head)
        old_reach = transform_points(face.fit.placement, outer)
        new_reach = transform_points(self._placement, self._person.head.vertices[:, :2])
        self.window, self._corner, self._size = window_around(np.vstack([old_reach, new_reach]), shape)

    @property
    def landmarks(self) -> np.ndarray:
        points = transform_points(self._placement, self._person.labels)
        return np.where(self._face.labelled[:, None], points, self.given)

    def facing_given(self, before: np.ndarray) -> np.ndarray:
        return self._person.visible & on_image(self.landmarks, self._shape)

    @cached_property
    def _layer(self) -> tuple[np.ndarray, np.ndarray]:
        """The new head as an RGBA picture of the window, and the colour of its skin there."""
        person = self._person
        rng = np.random.default_rng(self._seed)
        placement = self._placement - np.column_stack([np.zeros((2, 2)), self._corner])
        landmarks = transform_points(placement, person.head.points)
        layer = self._face.model.renderer.cutout(person.weights, person.head, placement, self._size)
        layer = photograph(layer, rng, np.ptp(landmarks, axis=0).max())
        return layer, skin_colour(layer, landmarks)

    def painted(self, window: np.ndarray) -> np.ndarray:
        layer, own_skin = self._layer
        skin = skin_colour(window, self.given - self._corner)
        out = erase(window, self._old_head - self._corner)
        match = colour_match(own_skin, skin, is_monochrome(window))
        lay_over(out, layer, match, np.float32(white_of(window)))
        return out
