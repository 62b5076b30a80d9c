"""A labelled face in a photo, and the shapes that it takes when its mode weights move."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..geometry.mesh import covered
from ..geometry.similarity import invert, transform_points
from ..model.multilinear.anatomy import CLOSED_EYES
from ..model.multilinear.hidden_points import place_landmarks
from ..pose.annotation_bias import offset_at
from ..pose.fit import ShapeFitter, UnfittableShape

_NOSE_REACH = 0.1
"""A label that the outline moves farther than this from its vertex lies on the nose or lips."""
_MOSTLY_SHOWN = 0.3


@dataclass(frozen=True)
class Edit:
    """Changes to a face. Angles are in degrees, as the image shows them."""

    yaw: float = 0.0
    pitch: float = 0.0
    expression: np.ndarray | None = None
    """What to add to the weight of each expression after the first."""
    illumination: np.ndarray | None = None
    """Mixture weights of the light to add."""
    look: float = 0.5
    """From 0 to 1: which teeth and lashes a new expression shows."""

    def __bool__(self) -> bool:
        return self.moves or self.illumination is not None

    @property
    def moves(self) -> bool:
        return bool(self.yaw or self.pitch or self.expression is not None)

    def halved(self) -> "Edit":
        expression = None if self.expression is None else self.expression / 2
        return replace(self, yaw=self.yaw / 2, pitch=self.pitch / 2, expression=expression)


@dataclass(frozen=True)
class Posed:
    """The mesh of a face at one pose, in the model's frame."""

    vertices: np.ndarray
    """(V, 3)"""
    hidden: np.ndarray
    """(N,) bool: the landmarks that lie behind the outline."""
    yaw: float
    pitch: float
    coefficients: np.ndarray


class PhotoFace:
    """The model fitted to (n, 2) points. Raises `UnfittableShape` if they are no face.

    Every shape of the face is the model's plus what the model missed of the given points, so the user's
    annotation bias survives and no change gives the given points back. That bias changes with the pose,
    too: jaw points slide along the contour. With an ``offset`` from `learn_offset` they do so in a turn,
    and take their pixels along.
    """

    def __init__(self, fitter: ShapeFitter, points: np.ndarray, offset: np.ndarray | None = None) -> None:
        self.fitter, self.model, self.points, self.offset = fitter, fitter.model, points, offset
        self.fit = fit = fitter.fit(points)
        self.unit = float(np.hypot(fit.placement[0, 0], fit.placement[1, 0]))
        """Pixels to the model's unit."""
        self.given = transform_points(invert(fit.placement), points)
        """The points in the model's frame."""
        self.labelled = np.isfinite(points[:, 0] + points[:, 1])

        vertices, hidden = fitter.shapes.at(fit.yaw, fit.pitch, fit.coefficients)
        landmarks = vertices[: len(hidden), :2]
        labels = place_landmarks(self.model.mesh, vertices, hidden, fit.yaw, fit.pitch)
        self.on_nose = np.abs(labels[:, 0] - landmarks[:, 0]) > _NOSE_REACH
        """(N,) bool: hidden landmarks whose label says nothing of where their vertex is."""
        expected = fitter.points.weights @ np.where(self.on_nose[:, None], labels, landmarks)
        used = fitter.points.anchored & self.labelled
        if fitter.points.projected:
            # The mesh's hidden vertices are not where these labels are.
            used &= fitter.points.shares @ hidden < _MOSTLY_SHOWN
        self._missed = fitter.spreading(used) @ (self.given - expected)[used]
        vertices[:, :2] += self._missed
        self.rest = Posed(vertices, hidden, fit.yaw, fit.pitch, fit.coefficients)

    @cached_property
    def has_outline(self) -> bool:
        """Whether the mesh's boundary is known to lie on the real face's edge."""
        mesh, vertex = self.model.mesh, self.fitter.points.vertex
        labelled = np.zeros(mesh.n_face, bool)
        labelled[vertex[self.labelled & (vertex >= 0)]] = True
        return bool(mesh.n_face > mesh.n_points and labelled[mesh.outline].mean() > 0.5)

    @property
    def self_occluded(self) -> np.ndarray:
        """(n,) bool: the points that lie behind the outline or the nose."""
        mesh, vertices = self.model.mesh, self.rest.vertices
        behind = covered(vertices, mesh.drawn(vertices), vertices[: mesh.n_points])
        return self.fitter.points.shares @ (behind | self.rest.hidden) > 0.5

    def angles(self, edit: Edit) -> tuple[float, float]:
        """Yaw and pitch in the model's frame after ``edit``, as far as the model reaches."""
        (left, right), (down, up) = self.model.yaw_range, self.model.pitch_range
        yaw = self.fit.yaw + (-edit.yaw if self.fit.mirrored else edit.yaw)
        return min(max(yaw, left), right), min(max(self.fit.pitch + edit.pitch, down), up)

    def shown_angles(self, edit: Edit) -> tuple[float, float]:
        """Yaw and pitch after ``edit``, as the image shows them."""
        yaw, pitch = self.angles(edit)
        return -yaw if self.fit.mirrored else yaw, pitch

    @cached_property
    def lids(self) -> int | None:
        """The place of closed eyes among the expressions after the first, if the lids can be painted."""
        mixes, names = self.fitter.points, self.model.expressions
        anchors = mixes.shares[mixes.anchored & self.labelled]
        eyes = self.model.anatomy.eyes
        outlined = len(eyes) and (anchors[:, eyes].max(axis=0, initial=0) > 0.5).all()
        return names.index(CLOSED_EYES) - 1 if outlined and CLOSED_EYES in names[1:] else None

    def closing(self, edit: Edit) -> float:
        """The share of the eyes' opening that painted lids cover."""
        if edit.expression is None or self.lids is None:
            return 0.0
        return float(np.clip(edit.expression[self.lids], 0, 1))

    def expression(self, edit: Edit) -> np.ndarray:
        """The weight of each expression after the first, in the shape after ``edit``."""
        own = self.fit.coefficients[self.fitter.shapes.n_identity :]
        if edit.expression is None:
            return own
        weights = own + edit.expression
        if self.closing(edit):
            weights[self.lids] = own[self.lids]
        return weights

    def posed(self, edit: Edit) -> Posed:
        if not edit.moves:
            return self.rest
        shapes, (yaw, pitch) = self.fitter.shapes, self.angles(edit)
        identity = self.fit.coefficients[: shapes.n_identity]
        coefficients = np.concatenate([identity, self.expression(edit)])
        vertices, hidden = shapes.at(yaw, pitch, coefficients)
        # What the fit misses sideways is a width, which a turn foreshortens.
        vertices[:, :2] += self._missed * (math.cos(math.radians(min(abs(yaw - self.fit.yaw), 90))), 1)
        if self.offset is not None:
            anchored = self.fitter.points.anchored
            slide = offset_at(self.offset, yaw) - offset_at(self.offset, self.fit.yaw)
            vertices[:, :2] += self.fitter.spreading(anchored) @ slide[anchored]
        self.model.anatomy.uncross(vertices, self.rest.vertices)
        return Posed(vertices, hidden, yaw, pitch, coefficients)

    def rigid(self, posed: Posed) -> np.ndarray:
        """(N, 3): the model's landmarks at their true places in space, hidden or not."""
        return self.fitter.shapes.rigid(posed.yaw, posed.pitch, posed.coefficients)

    def labels(self, posed: Posed) -> np.ndarray:
        """(N, 2): the model's landmarks in the convention of this face's scheme."""
        if (frontal := self.fitter.frontal(posed.coefficients)) is not None:
            frontal[:, :2] += self._missed
        return place_landmarks(self.model.mesh, posed.vertices, posed.hidden, posed.yaw, posed.pitch, frontal)

    def depths(self, given: np.ndarray, target: Posed) -> np.ndarray:
        """The (n,) ``given`` depths of the points, in whatever unit and sign they have, after the change."""
        mixes = self.fitter.points
        before, after = (mixes.weights @ self.rigid(posed)[:, 2] for posed in (self.rest, target))
        known = mixes.known & self.labelled & np.isfinite(given)
        if known.sum() < 3 or not np.ptp(given[known]):
            return given
        change = np.polyfit(before[known], given[known], 1)[0] * (after - before)
        if not mixes.known.all():
            # A turn is linear in space, so other points change as their neighbours there do.
            places = np.column_stack([self.given, given, np.ones(len(given))])
            change = np.where(
                known, change, places @ np.linalg.lstsq(places[known], change[known], rcond=None)[0]
            )
        return np.where(self.labelled, given + change - change[known].mean(), given)


def self_occluded(fitter: ShapeFitter, points: np.ndarray) -> np.ndarray:
    """Which of a face's (n, 2) points its pose hides; none if the points are no face."""
    try:
        return PhotoFace(fitter, points).self_occluded
    except UnfittableShape:
        return np.zeros(len(points), bool)
