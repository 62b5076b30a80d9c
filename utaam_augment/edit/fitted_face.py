"""The model fitted to a labelled face in a photo, and that face's shape in other poses and expressions."""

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
from ..sample.images import on_image
from .colours import colour_at

_NOSE_REACH = 0.1
"""A hidden label farther than this from its vertex, in model units, has moved onto the nose or lips."""
_SCALP_PROBES = np.array([0.9, 0.94, 0.98])[:, None, None]
"""Hair is read at these shares of the way from the face's centre to the outline of the skull."""
_UNSEEN_HAIR = 0.3
_MOSTLY_SHOWN = 0.3
"""A point counts as visible if less than this share of the landmarks that it mixes are hidden."""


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
    """A number from 0 to 1 that picks the teeth and lashes that a new expression shows."""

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
    """The (V, 3) mesh of a face at one pose, in the model's frame."""

    vertices: np.ndarray
    hidden: np.ndarray
    """(N,) bool: the landmarks that lie behind the outline."""
    yaw: float
    pitch: float
    coefficients: np.ndarray


class PhotoFace:
    """The model fitted to the (n, 2) points of a face. Raises `UnfittableShape` if they form no face.

    The residual of the fit is added to every new shape of the face. So the user's annotation bias survives
    an edit, and an empty edit returns the given points. That bias also depends on the pose: jaw points slide
    along the contour. Given an ``offset`` from `learn_offset`, they slide in a turn, and their pixels follow.
    """

    def __init__(self, fitter: ShapeFitter, points: np.ndarray, offset: np.ndarray | None = None) -> None:
        self.fitter = fitter
        self.model = fitter.model
        self.points = points
        self.offset = offset
        self.fit = fit = fitter.fit(points)
        self.unit = float(np.hypot(fit.placement[0, 0], fit.placement[1, 0]))
        """The length of one model unit, in pixels."""
        self.given = transform_points(invert(fit.placement), points)
        """The points in the model's frame."""
        self.labelled = np.isfinite(points[:, 0] + points[:, 1])

        vertices, hidden = fitter.shapes.at(fit.yaw, fit.pitch, fit.coefficients)
        landmarks = vertices[: len(hidden), :2]
        labels = place_landmarks(self.model.mesh, vertices, hidden, fit.yaw, fit.pitch)
        self.on_nose = np.abs(labels[:, 0] - landmarks[:, 0]) > _NOSE_REACH
        """(N,) bool: hidden landmarks whose label lies on the nose or lips, far from their vertex."""
        expected = fitter.points.weights @ np.where(self.on_nose[:, None], labels, landmarks)
        used = fitter.points.anchored & self.labelled
        if fitter.points.projected:
            # The mesh's hidden vertices are not where these labels are.
            used &= fitter.points.shares @ hidden < _MOSTLY_SHOWN
        self._residual = fitter.spreading(used) @ (self.given - expected)[used]
        vertices[:, :2] += self._residual
        self.rest = Posed(vertices, hidden, fit.yaw, fit.pitch, fit.coefficients)
        """The face as the photo shows it."""

    @cached_property
    def has_outline(self) -> bool:
        """Whether the mesh's boundary is known to lie on the real face's edge."""
        mesh = self.model.mesh
        vertex = self.fitter.points.vertex
        labelled = np.zeros(mesh.n_face, bool)
        labelled[vertex[self.labelled & (vertex >= 0)]] = True
        return bool(mesh.n_face > mesh.n_points and labelled[mesh.outline].mean() > 0.5)

    @property
    def self_occluded(self) -> np.ndarray:
        """(n,) bool: the points that lie behind the outline or the nose."""
        vertices = self.rest.vertices
        behind = covered(vertices, self.model.mesh.drawn(vertices), vertices[: self.model.n_points])
        return self.fitter.points.shares @ (behind | self.rest.hidden) > 0.5

    def angles(self, edit: Edit) -> tuple[float, float]:
        """Return the yaw and pitch after ``edit``, in the model's frame and clipped to the model's range."""
        left, right = self.model.yaw_range
        down, up = self.model.pitch_range
        yaw = self.fit.yaw + (-edit.yaw if self.fit.mirrored else edit.yaw)
        return min(max(yaw, left), right), min(max(self.fit.pitch + edit.pitch, down), up)

    def shown_angles(self, edit: Edit) -> tuple[float, float]:
        """Return the yaw and pitch after ``edit``, as the image shows them."""
        yaw, pitch = self.angles(edit)
        return -yaw if self.fit.mirrored else yaw, pitch

    def describe(self, edit: Edit) -> str:
        """Say in a few words what ``edit`` makes of this face."""
        words = (
            ["yaw {:.0f}, pitch {:.0f}".format(*self.shown_angles(edit))] if edit.yaw or edit.pitch else []
        )
        if edit.expression is not None:
            strongest = int(np.abs(edit.expression).argmax())
            name = self.model.expressions[1 + strongest].replace("_", " ")
            words.append(name if edit.expression[strongest] >= 0 else f"less {name}")
        if edit.illumination is not None:
            words.append("light")
        return ", ".join(words)

    @cached_property
    def lids(self) -> int | None:
        """The index of closed eyes in `Edit.expression`, or None if the eyelids cannot be painted."""
        names = self.model.expressions[1:]
        outlined = self.has_labels_at(self.model.anatomy.eyes)
        return names.index(CLOSED_EYES) if outlined and CLOSED_EYES in names else None

    def has_labels_at(self, landmarks: np.ndarray) -> bool:
        """Tell whether a label lies at or near each of the model's ``landmarks``, of which there are some."""
        mixes = self.fitter.points
        anchors = mixes.shares[mixes.anchored & self.labelled]
        return bool(len(landmarks) and (anchors[:, landmarks].max(axis=0, initial=0) > 0.5).all())

    def closing(self, edit: Edit) -> float:
        """Return the share of the eyes' opening that painted eyelids cover after ``edit``."""
        if edit.expression is None or self.lids is None:
            return 0.0
        return float(np.clip(edit.expression[self.lids], 0, 1))

    def expression(self, edit: Edit) -> np.ndarray:
        """Return the shape's weight for each expression after the first, once ``edit`` is applied."""
        own = self.fit.coefficients[self.fitter.shapes.n_identity :]
        if edit.expression is None:
            return own
        weights = own + edit.expression
        if self.closing(edit):  # Painted eyelids close the eyes, so the mesh must not.
            weights[self.lids] = own[self.lids]
        return weights

    def posed(self, edit: Edit) -> Posed:
        """Compute the face's mesh after ``edit``."""
        if not edit.moves:
            return self.rest
        yaw, pitch = self.angles(edit)
        identity = self.fit.coefficients[: self.fitter.shapes.n_identity]
        coefficients = np.concatenate([identity, self.expression(edit)])
        vertices, hidden = self.fitter.shapes.at(yaw, pitch, coefficients)
        # The horizontal residual is a width, which a turn foreshortens.
        turn = min(abs(yaw - self.fit.yaw), 90)
        vertices[:, :2] += self._residual * (math.cos(math.radians(turn)), 1)
        if self.offset is not None:
            anchored = self.fitter.points.anchored
            slide = offset_at(self.offset, yaw) - offset_at(self.offset, self.fit.yaw)
            vertices[:, :2] += self.fitter.spreading(anchored) @ slide[anchored]
        self.model.anatomy.uncross(vertices, self.rest.vertices)
        return Posed(vertices, hidden, yaw, pitch, coefficients)

    def rigid(self, posed: Posed) -> np.ndarray:
        """Return the model's (N, 3) landmarks at their true places in space, hidden or not."""
        return self.fitter.shapes.rigid(posed.yaw, posed.pitch, posed.coefficients)

    def in_space(self) -> np.ndarray:
        """Return the (N, 3) landmarks of the face as the photo shows it. Visible ones lie on their labels."""
        shown = self.rest.vertices[: self.model.n_points]
        return (
            np.where(self.rest.hidden[:, None], self.rigid(self.rest), shown)
            if self.rest.hidden.any()
            else shown
        )

    def hair_colour(self, image: np.ndarray, corner: np.ndarray, skin: np.ndarray) -> np.ndarray:
        """Measure the (3,) colour of the scalp in an image whose top left pixel is the photo's ``corner``.

        If the scalp lies off the image, or the model has none, the hair is a darker shade of the ``skin``.
        """
        mesh = self.model.mesh
        scalp = self.rest.vertices[mesh.outline[mesh.outline >= mesh.n_points], :2]
        centre = self.rest.vertices[: mesh.n_points, :2].mean(axis=0)
        places = transform_points(self.fit.placement, centre + _SCALP_PROBES * (scalp - centre)) - corner
        places = places.reshape(-1, 2)
        places = places[on_image(places, image.shape)]
        if not len(places):
            return _UNSEEN_HAIR * skin
        # A high forehead reaches some of those places, so the half that is least like the skin is taken.
        x, y = (places + 0.5).astype(np.intp).T
        unlikeness = np.abs(image[y, x, :3] - skin[: image.shape[2]]).sum(axis=1)
        return colour_at(image, places[unlikeness.argsort()[len(places) // 2 :]])

    def labels(self, posed: Posed) -> np.ndarray:
        """Return the model's (N, 2) landmarks, with hidden ones placed as this face's scheme places them."""
        frontal = self.fitter.frontal(posed.coefficients)
        if frontal is not None:
            frontal[:, :2] += self._residual
        return place_landmarks(self.model.mesh, posed.vertices, posed.hidden, posed.yaw, posed.pitch, frontal)

    def depths(self, given: np.ndarray, target: Posed) -> np.ndarray:
        """Update the points' (n,) ``given`` depths for the pose ``target``, keeping their unit and sign."""
        mixes = self.fitter.points
        before, after = (mixes.weights @ self.rigid(posed)[:, 2] for posed in (self.rest, target))
        known = mixes.known & self.labelled & np.isfinite(given)
        if known.sum() < 3 or not np.ptp(given[known]):
            return given
        scale = np.polyfit(before[known], given[known], 1)[0]
        change = scale * (after - before)
        if not mixes.known.all():
            # A turn is linear in x, y and z, so the known points predict the change of the others.
            places = np.column_stack([self.given, given, np.ones(len(given))])
            slopes = np.linalg.lstsq(places[known], change[known], rcond=None)[0]
            change = np.where(known, change, places @ slopes)
        return np.where(self.labelled, given + change - change[known].mean(), given)


def self_occluded(fitter: ShapeFitter, points: np.ndarray) -> np.ndarray:
    """Find which of a face's (n, 2) points its pose hides. If they form no face, none is hidden."""
    try:
        return PhotoFace(fitter, points).self_occluded
    except UnfittableShape:
        return np.zeros(len(points), bool)
