"""A model's instance: the texture warped onto the shape (paper, III-A), with its labels."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numba import njit

from ..geometry.mesh import covered
from ..geometry.outline import mesh_landmarks
from ..geometry.schemes import SchemeLike
from ..geometry.similarity import similarity, transform_points
from ..geometry.warp import pixel_map, planes, rasterize, soften_seams
from ..multilinear.points import PointMap, point_map
from ..multilinear.weights import FaceWeights
from ..sample import Sample, make_sample
from .appearance import Appearance
from .mouth import OPEN_MOUTH, lip_gap, paint_mouth, uncross

if TYPE_CHECKING:
    from ..model.utaam import UTAAM

MAX_SIZE = 4096
"""The longest side of a virtual face's image, in pixels."""


@dataclass(frozen=True)
class Head:
    """A posed mesh in the model's frame."""

    vertices: np.ndarray
    """(V, 3)"""
    order: np.ndarray
    """The triangles to draw, in order."""
    points: np.ndarray
    """(N, 2) uniform landmarks."""
    visible: np.ndarray
    """(N,) bool"""

    def labels(self, points: PointMap) -> tuple[np.ndarray, np.ndarray]:
        """The points and their visibility in a user's scheme."""
        points.check_complete()
        return points.weights @ self.points, points.shares @ self.visible >= 0.5


def check_size(size: int) -> None:
    if not isinstance(size, int | np.integer) or not 8 <= size <= MAX_SIZE:
        raise ValueError(f"size must be a whole number of pixels from 8 to {MAX_SIZE}, not {size!r}")


def check_margin(margin: float) -> float:
    if not 0 <= margin <= 10:
        raise ValueError(f"margin must be from 0 to 10, not {margin!r}")
    return margin


def framing(points: np.ndarray, size: int, roll: float = 0.0, margin: float = 0.3) -> np.ndarray:
    """The similarity that rolls points and centres them in a square image, with ``margin`` on each side."""
    matrix = similarity(1.0, roll)
    rolled = points @ matrix[:, :2].T
    low, high = rolled.min(axis=0), rolled.max(axis=0)
    scale = size / ((high - low).max() * (1 + 2 * margin))
    matrix *= scale
    matrix[:, 2] = (size - 1) / 2 - scale * (low + high) / 2
    return matrix


class Renderer:
    """Draws the faces of one model."""

    def __init__(self, model: "UTAAM") -> None:
        self.model = model
        self.appearance = Appearance(model)
        frontal = model.reference_shape - model.reference_shape.mean(axis=0)
        self._texels_per_unit = np.sqrt((frontal**2).sum(axis=1).mean())
        paints = model.standard and model.shading is not None and OPEN_MOUTH in model.expressions
        self.open_mouth = model.expressions.index(OPEN_MOUTH) if paints else None
        """The index of the expression whose inside of the mouth has to be painted."""

    def head(self, face: FaceWeights) -> Head:
        model, mesh = self.model, self.model.mesh
        yaw = -face.yaw if face.mirrored else face.yaw
        pose = model.shape.views.weights(yaw, face.pitch, rigid=True)
        vertices = model.shape.instance(face.shape_identity, pose, face.expression)
        if self.open_mouth is not None:
            uncross(vertices)
        hidden = pose @ model.shape.hidden > 0.5
        order = mesh.order(vertices)
        visible = ~(hidden | covered(vertices, mesh.triangles, order, vertices[: mesh.n_points]))
        head = Head(vertices, order, mesh_landmarks(vertices, mesh.edges, hidden, yaw), visible)
        if face.mirrored:
            points = head.points[model.mirror] * (-1, 1)
            return replace(head, vertices=vertices * (-1, 1, 1), points=points, visible=visible[model.mirror])
        return head

    def layer(
        self,
        face: FaceWeights,
        head: Head,
        placement: np.ndarray,
        shape: tuple[int, int],
        face_only: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The head as an RGBA image of ``shape``, moved there by the 2 x 3 ``placement``.

        Also returns the texel of each pixel. With ``face_only``, alpha fades out at the jaw.
        """
        mesh = self.model.mesh
        unit = np.hypot(placement[0, 0], placement[1, 0])
        texture, texels = self.appearance.picture(face), mesh.reference
        if face_only:
            texture[..., 3] = 255 * self.appearance.face_mask
        while unit < 0.6 * self._texels_per_unit * len(texture) / mesh.size[0] and len(texture) % 2 == 0:
            texture = cv2.resize(texture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            texels = (texels - 0.5) / 2
        pixels = transform_points(placement, head.vertices[:, :2])
        index = rasterize(pixels, mesh.triangles, head.order, *shape)
        coordinates = pixel_map(index, planes(pixels, texels, mesh.triangles), False)
        layer = cv2.remap(texture, coordinates, None, cv2.INTER_LINEAR)
        if self.open_mouth is not None and (amount := face.expression[self.open_mouth]) > 0:
            opened = min(0.45 * amount, lip_gap(head.vertices))
            teeth = (1.0, 0.75, 0.4)[face.texture_identity.argmax() % 3]
            paint_mouth(layer, index, mesh.triangles, pixels, unit, opened, teeth)
        return layer, coordinates

    def draw(self, face: FaceWeights, head: Head, placement: np.ndarray, canvas: np.ndarray) -> None:
        """Draw the head over an (H, W, 3) uint8 ``canvas``, in place."""
        layer, coordinates = self.layer(face, head, placement, canvas.shape[:2])
        _over(layer.reshape(-1), canvas.reshape(-1))
        soften_seams(canvas, coordinates, 3.0 * max(1.0, self._texels_per_unit / np.hypot(*placement[:, 0])))

    def portrait(
        self, face: FaceWeights, size: int, roll: float = 0.0, margin: float = 0.3, scheme: SchemeLike = None
    ) -> Sample:
        """The face as a sample, centred on plain grey."""
        check_size(size)
        check_margin(margin)
        if not np.isfinite(roll):
            raise ValueError(f"roll must be a number of degrees, not {roll!r}")
        head = self.head(face)
        points, visible = head.labels(point_map(self.model, scheme))
        placement = framing(head.points, size, roll, margin)
        canvas = np.full((size, size, 3), 205, np.uint8)
        self.draw(face, head, placement, canvas)
        return make_sample(canvas, transform_points(placement, points), visible=visible, synthetic=True)


@njit(cache=True)
def _over(layer: np.ndarray, canvas: np.ndarray) -> None:
    for i in range(len(layer) // 4):
        alpha = np.uint32(layer[4 * i + 3])
        rest = np.uint32(255) - alpha
        for c in range(3):
            mixed = alpha * np.uint32(layer[4 * i + c]) + rest * np.uint32(canvas[3 * i + c]) + np.uint32(128)
            canvas[3 * i + c] = (mixed + (mixed >> np.uint32(8))) >> np.uint32(8)
