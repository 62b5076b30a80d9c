"""The side of a head that a wide turn brings into view.

A frontal photo shows the ear edge-on, and nothing of the skull behind it or of the nape. Their form comes
from the side view of one of the model's short-haired people, and their colours from the photo's own skin and
hair. The rest of the hair, a hat and the clothes stay the photo's. So does hair that hangs over the ear.
"""

from functools import cached_property

import cv2
import numpy as np

from ..model.multilinear.regions import texel_triangles
from ..model.multilinear.texture_vector import unpack
from ..model.utaam import UTAAM
from .change import window_around
from .colours import LUMA, colour_at, lay_over, skin_colour, white_of
from .warp import FaceWarp

_DONORS = 6
_FULL = 160
"""In a donor's picture, this value stands for the whole of the photo's skin or hair colour."""
_SKIN_LEVELS = (0.42, 0.62)
"""A donor's texel turns from hair to skin between these shares of their cheek's brightness."""
_CHEEK_FADE = 0.13
"""The borrowed side fades out over this distance inside the face's outline. Lengths are in face widths."""
_CROWN_FADE = (-0.5, -0.2)
_NAPE_FADE = (0.15, 0.32)
"""It fades in between these heights from the brows, and out between these heights from the chin."""
_NAPE_SLOPE = 0.9
"""The nape's lower edge rises by this much for each step away from the face."""
_SKULL_REACH, _GROWING_EDGE = 0.4, 0.05
"""As the head turns, the side grows outward from the face up to this distance, with an edge this soft."""
_CHEEK_PROBES = np.array([0.7, 0.8, 0.9])[:, None, None]
"""The skin is read at these shares of the way from the nose to the jaw."""
_LONG_HAIR_PROBES = np.array([1.12, 1.2, 1.28])[:, None, None]
_LONG_HAIR_LIKENESS = 0.6
"""Hair is long if the colour beside the jaw is within this share of the way from the hair's to the skin's."""
_BALD_CONTRAST = (0.1, 0.35)
"""Hair that differs from the skin by less than the first share is drawn smooth, as a bald head is."""


class SideFiller:
    """Lays an ear, the back of the skull and the nape beside a face that has been turned."""

    def __init__(self, model: UTAAM) -> None:
        self.model = model
        self._pictures: dict[tuple[int, int], np.ndarray] = {}

    def prepare(self) -> None:
        """Unpack the model's textures now, so that workers forked later share them."""
        if self.model.anatomy.has_whole_heads:
            _ = self._donors, self._corners

    def __call__(self, out: np.ndarray, window: np.ndarray, warp: FaceWarp, look: float) -> None:
        """Change ``out``, the warp of ``window``, in place. ``look``, from 0 to 1, picks the donor."""
        jaw = warp.before[[1, 2, 3] if warp.target.yaw > 0 else [15, 14, 13]]
        nose = warp.before[30]
        skin = colour_at(window, nose + _CHEEK_PROBES * (jaw - nose))
        hair = warp.face.hair_colour(window, warp.corner, skin_colour(window, warp.before[:68]))
        beside_jaw = colour_at(window, nose + _LONG_HAIR_PROBES * (jaw - nose))
        face_skin = colour_at(window, nose + 0.5 * (jaw - nose))
        contrast = np.abs(face_skin - hair).sum()
        if np.abs(beside_jaw - hair).sum() < _LONG_HAIR_LIKENESS * contrast:
            return
        strands = np.interp(contrast / (face_skin.sum() + 1e-6), _BALD_CONTRAST, (0.15, 0.8))
        # The side of the head has the cheek's light, which is often dimmer than that on the crown.
        hair = hair * min(1.0, float(skin.sum() / (face_skin.sum() + 1e-6)))

        view = int(np.abs(self.model.texture.views.angles[:, 0] - warp.target.yaw).argmin())
        donor = self._donors[min(int(look * len(self._donors)), len(self._donors) - 1)]
        picture = self._picture(donor, view)
        if warp.borrowed_side < 1:
            reach = warp.borrowed_side * (_SKULL_REACH + _CHEEK_FADE) - _CHEEK_FADE
            grown = np.clip((reach - self._outside) / _GROWING_EDGE, 0, 1)
            picture = np.dstack([picture[..., :3], (picture[..., 3] * grown).astype(np.uint8)])
        pixels, drawn = warp.whole_head
        part, corner, size = window_around(pixels[self._corners[int(warp.target.yaw > 0)]], warp.size)
        if 0 in size:
            return
        layer, _ = self.model.renderer.warp_texture(picture, pixels - corner, drawn, warp.unit, size)
        colours = np.column_stack([skin, strands * hair, (1 - strands) * hair]) / _FULL
        painted = np.ascontiguousarray(out[part])
        lay_over(painted, layer, colours.astype(np.float32), np.float32(white_of(window)))
        out[part] = painted

    @cached_property
    def _corners(self) -> list[np.ndarray]:
        """For a turn to the left and to the right, the vertices of the triangles that are borrowed at all."""
        mesh = self.model.mesh
        index = texel_triangles(mesh)
        borrowed = (index[(self._share(right) > 1 / 255) & (index >= 0)] for right in (False, True))
        return [np.unique(mesh.triangles[triangles]) for triangles in borrowed]

    @cached_property
    def _donors(self) -> list[int]:
        """The people whose hair is short and dark, and so is easily told from their bare ears and neck."""
        points = self.model.reference_shape
        profile = int(self.model.texture.views.angles[:, 0].argmax())
        y, x = np.indices(self.model.mesh.size)
        behind = (x < points[0, 0]) & (self._outside > 0) & (self._outside < _SKULL_REACH)
        skull = behind & (y < points[1, 1]) & (y > points[19, 1])
        nape = behind & (y > points[2, 1])
        # Shaved or fair temples would show as bare skin under the photo's own hair.
        temple = (x < points[0, 0]) & (y < points[19, 1]) & (self._share(True) > 0.5)
        scores = []
        for person in range(len(self.model.identities)):
            brightness, matte = self._side_view(person, profile)
            hair = (brightness < _SKIN_LEVELS[0]) * matte
            # A ponytail shows best in the three-quarter view.
            brightness, matte = self._side_view(person, profile - 1)
            hanging = ((brightness < _SKIN_LEVELS[1]) * matte)[nape].mean()
            bare = ((brightness > _SKIN_LEVELS[0]) * matte)[temple].mean()
            scores.append(hair[skull].mean() - 3 * (hair[nape].mean() + hanging + bare))
        return np.argsort(scores)[-_DONORS:].tolist()

    def _side_view(self, person: int, view: int) -> tuple[np.ndarray, np.ndarray]:
        """Give a person's brightness relative to their cheeks, and their matte from 0 to 1."""
        rgba = unpack(self.model.texture.slices[person, view, 0, 0], self.model.mesh.size)
        luma = rgba[..., :3] @ LUMA
        points = self.model.reference_shape
        near_jaw = [1, 2, 3] if self.model.texture.views.angles[view, 0] > 0 else [15, 14, 13]
        cheek = colour_at(luma[..., None], points[30] + _CHEEK_PROBES * (points[near_jaw] - points[30]))
        return luma / cheek[0], rgba[..., 3] / 255

    def _picture(self, person: int, view: int) -> np.ndarray:
        """Split a side view into the amounts of skin, of stranded hair and of smooth hair, and an alpha."""
        if (person, view) not in self._pictures:
            brightness, matte = self._side_view(person, view)
            # The ear's dark folds are skin too.
            closed = cv2.morphologyEx(brightness, cv2.MORPH_CLOSE, np.ones((5, 3)))
            skin = np.interp(cv2.GaussianBlur(closed, (0, 0), 1), _SKIN_LEVELS, (0, 1))
            hair = (1 - skin) * matte
            tone = cv2.GaussianBlur(brightness * hair, (0, 0), 8) / (cv2.GaussianBlur(hair, (0, 0), 8) + 1e-3)
            strands = np.clip(brightness / (tone + 1e-3), 0.4, 1.5)
            alpha = matte * self._share(self.model.texture.views.angles[view, 0] > 0)
            amounts = _FULL * np.dstack([skin * np.minimum(brightness, 1.3), (1 - skin) * strands, 1 - skin])
            self._pictures[person, view] = np.dstack([amounts, 255 * alpha]).astype(np.uint8)
        return self._pictures[person, view]

    @cached_property
    def _outside(self) -> np.ndarray:
        """Each texel's distance outside the face's outline, in face widths. It is negative on the face."""
        mesh = self.model.mesh
        index = texel_triangles(mesh)
        on_face = ((index >= 0) & (index < len(mesh.face_triangles))).astype(np.uint8)
        inward, outward = (cv2.distanceTransform(region, cv2.DIST_L2, 5) for region in (on_face, 1 - on_face))
        return cv2.GaussianBlur(outward - inward, (0, 0), 1.5) / float(
            np.ptp(self.model.reference_shape[:, 0])
        )

    def _share(self, turns_right: bool) -> np.ndarray:
        """Map, over the texture, how much of the near side is borrowed: from 0 to 1."""
        face_width = np.ptp(self.model.reference_shape[:, 0])
        points = self.model.reference_shape / face_width
        y, x = np.indices(self.model.mesh.size) / face_width
        share = np.clip(1 + self._outside / _CHEEK_FADE, 0, 1) ** 2
        share *= np.interp(y - points[19, 1], _CROWN_FADE, (0, 1))
        # The nape narrows toward the photo's own neck.
        share *= np.interp(y - points[8, 1] + _NAPE_SLOPE * self._outside.clip(0), _NAPE_FADE, (1, 0))
        return share * np.interp((points[8, 0] - x) * (1 if turns_right else -1), (0.15, 0.35), (0, 1))
