"""Drawing a face from its mode weights by warping the texture onto the shape (paper, III-A)."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...geometry.crop import MARGIN, square_around
from ...geometry.mesh import covered
from ...geometry.schemes import SchemeLike
from ...geometry.similarity import similarity, transform_points
from ...geometry.warp import interpolate, soften_seams
from ...sample.sample import Sample, make_sample
from ...support.arguments import check_margin, check_size
from ...support.compiled import kernel
from ..multilinear.anatomy import CLOSED_EYES, EYES, OPEN_MOUTH, YAWNING
from ..multilinear.hidden_points import place_landmarks
from ..multilinear.model import MultilinearModel
from ..multilinear.point_map import point_map
from ..multilinear.weights import FaceWeights
from .appearance import Appearance
from .lids import Lid, lid_shifts
from .mouth import paint_mouth

_BACKDROP_GREY = 205
_LEAST_PIXELS_PER_TEXEL = 0.6
"""Below this the texture is halved first, or it would alias."""
_SEAM_TEXELS = 3.0
_LIP_GAPS = {OPEN_MOUTH: 0.45, YAWNING: 0.8}
"""How far each of these expressions parts the lips, in the model's unit."""
_GOLDEN_RATIO = 1.618
"""Its multiples, modulo 1, spread the people evenly over the styles of teeth and lashes."""


@dataclass(frozen=True)
class Head:
    """A posed mesh in the model's frame."""

    vertices: np.ndarray
    """(V, 3) mesh vertices."""
    drawn: np.ndarray
    """The triangles to draw, in order."""
    points: np.ndarray
    """(N, 2) landmarks."""
    visible: np.ndarray
    """(N,) bool: which landmarks are visible."""


def placed_in_square(points: np.ndarray, size: int, roll: float = 0.0, margin: float = MARGIN) -> np.ndarray:
    """Find the similarity that rolls points and centres them in a square image, with ``margin`` around."""
    rotation = similarity(1.0, roll)[:, :2]
    matrix = square_around(points @ rotation.T, (size, size), size, margin)
    matrix[:, :2] = matrix[0, 0] * rotation
    return matrix


class Renderer:
    """Draws the faces of one model."""

    def __init__(self, model: MultilinearModel) -> None:
        self.model = model
        self.appearance = Appearance(model)
        self._texels_per_unit = np.sqrt(model.reference_shape.var(axis=0).sum())
        self._painted = {name: k for k, name in enumerate(model.expressions) if name in model.anatomy.painted}

    def _amount(self, face: FaceWeights, expression: str) -> float:
        """Get the weight of a painted expression, or 0 if this model does not paint it."""
        return float(face.expression[self._painted[expression]]) if expression in self._painted else 0.0

    def _closing(self, face: FaceWeights) -> float:
        return min(max(self._amount(face, CLOSED_EYES), 0), 1)

    def head(self, face: FaceWeights, projected: bool = False) -> Head:
        """Pose the mesh of a face and label it. With ``projected``, hidden points stay behind the face."""
        model = self.model
        yaw = -face.yaw if face.mirrored else face.yaw
        pose = model.shape.views.weights(yaw, face.pitch, rigid=True)
        expression = face.expression.copy()
        closing = self._closing(face)
        if closing:
            # Lids are painted, so the mesh keeps its eyes open.
            expression[0] += self._amount(face, CLOSED_EYES)
            expression[self._painted[CLOSED_EYES]] = 0
        vertices = model.shape.instance(face.shape_identity, pose, expression)
        if self._painted:
            model.anatomy.uncross(vertices)
        hidden = pose @ model.shape.hidden > 0.5
        drawn = model.mesh.drawn(vertices)
        visible = ~(hidden | covered(vertices, drawn, vertices[: model.n_points]))
        frontal = None
        if projected and hidden.any():
            front_view = model.shape.views.weights(0, 0, rigid=True)
            frontal = model.shape.instance(face.shape_identity, front_view, expression)
        points = place_landmarks(model.mesh, vertices, hidden, yaw, face.pitch, frontal)
        points += model.anatomy.jaw_shifts(yaw)[: model.n_points]
        if closing:
            points += lid_shifts(points, closing)
        if face.mirrored:
            return Head(vertices * (-1, 1, 1), drawn, points[model.mirror] * (-1, 1), visible[model.mirror])
        return Head(vertices, drawn, points, visible)

    def layer(
        self,
        face: FaceWeights,
        head: Head,
        placement: np.ndarray,
        shape: tuple[int, ...],
        face_only: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the head into an RGBA image of ``shape``, where the 2 x 3 ``placement`` puts it.

        Returns the image and the texel of each pixel. With ``face_only``, alpha fades out at the jaw.
        """
        unit = np.hypot(placement[0, 0], placement[1, 0])
        texture = self.appearance.picture(face)
        look = face.texture_identity.argmax() * _GOLDEN_RATIO % 1
        if closing := self._closing(face):
            for eye in self.model.reference_shape[EYES]:
                Lid(eye, closing, texture.shape).paint(texture, look)
        if face_only:
            texture[..., 3] = 255 * self.appearance.face_mask
        pixels = transform_points(placement, head.vertices[:, :2])
        layer, sources = self.warp_texture(texture, pixels, head.drawn, unit, shape)
        opened = sum(gap * self._amount(face, name) for name, gap in _LIP_GAPS.items())
        if opened > 0:
            opened = min(opened, self.model.anatomy.lip_gap(head.vertices))
            paint_mouth(layer, head.drawn, pixels, unit, opened, look)
        return layer, sources

    def warp_texture(
        self, texture: np.ndarray, pixels: np.ndarray, drawn: np.ndarray, unit: float, shape: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Warp an RGBA texture onto the mesh at (V, 2) ``pixels``. Also return each pixel's texel."""
        texels = self.model.mesh.reference
        pixels_per_texel = unit / self._texels_per_unit
        while pixels_per_texel < _LEAST_PIXELS_PER_TEXEL and len(texture) % 2 == 0:
            texture = cv2.resize(texture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            texels = (texels - 0.5) / 2
            pixels_per_texel *= 2
        sources = interpolate(pixels, texels, drawn, shape)
        return cv2.remap(texture, sources, None, cv2.INTER_LINEAR), sources

    def draw(self, face: FaceWeights, head: Head, placement: np.ndarray, canvas: np.ndarray) -> None:
        """Draw the head over an (H, W, 3) uint8 ``canvas``, in place."""
        layer, sources = self.layer(face, head, placement, canvas.shape)
        _lay_over(layer.reshape(-1), canvas.reshape(-1))
        self._soften(canvas, sources, placement)

    def cutout(
        self, face: FaceWeights, head: Head, placement: np.ndarray, shape: tuple[int, ...]
    ) -> np.ndarray:
        """Draw the head, with softened seams, as an RGBA image of ``shape`` to lay over a photo."""
        layer, sources = self.layer(face, head, placement, shape)
        self._soften(layer, sources, placement)
        return layer

    def _soften(self, image: np.ndarray, sources: np.ndarray, placement: np.ndarray) -> None:
        texels_per_pixel = self._texels_per_unit / np.hypot(*placement[:, 0])
        soften_seams(image, sources, _SEAM_TEXELS * max(1.0, texels_per_pixel))

    def portrait(
        self,
        face: FaceWeights,
        size: int,
        roll: float = 0.0,
        margin: float = MARGIN,
        scheme: SchemeLike = None,
    ) -> Sample:
        """Draw the face centred on plain grey, and return it as a sample."""
        if not np.isfinite(roll):
            raise ValueError(f"roll must be a number of degrees, not {roll!r}")
        mapping = point_map(self.model, scheme)
        head = self.head(face, mapping.projected)
        mapping.check_complete()
        points, visible = mapping.convert(head.points, head.visible)
        placement = placed_in_square(
            np.vstack([head.points, points]), check_size(size), roll, check_margin(margin)
        )
        canvas = np.full((size, size, 3), _BACKDROP_GREY, np.uint8)
        self.draw(face, head, placement, canvas)
        return make_sample(canvas, transform_points(placement, points), visible=visible, virtual=True)


@kernel()
def _lay_over(layer: np.ndarray, canvas: np.ndarray) -> None:
    """Alpha-blend a flat RGBA ``layer`` over a flat RGB ``canvas``, in place."""
    for i in range(len(layer) // 4):
        alpha = np.uint32(layer[4 * i + 3])
        rest = np.uint32(255) - alpha
        for c in range(3):
            mixed = alpha * np.uint32(layer[4 * i + c]) + rest * np.uint32(canvas[3 * i + c]) + np.uint32(128)
            canvas[3 * i + c] = (mixed + (mixed >> np.uint32(8))) >> np.uint32(8)  # Divides by 255.
