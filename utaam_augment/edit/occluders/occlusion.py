"""Laying one occluder on the face in a photo."""

from functools import cache

import cv2
import numpy as np

from ...geometry.boxes import tight_box
from ...geometry.mesh import locate
from ...geometry.similarity import transform_points
from ...geometry.warp import drawing_order, interpolate
from ...model.multilinear.rigid import rotation
from ...model.render.scene import Backdrops, blurred
from ..change import FaceChange, window_around
from ..colours import lay_over, paintable, skin_colour, white_of
from ..fitted_face import PhotoFace
from . import lighting, sprites, surfaces
from .kinds import GLASSES, HAIR, HAND, MASK, OBJECT

BEARD = "beard"
_SORTS = {
    HAND: (sprites.hand, surfaces.hand),
    OBJECT: (sprites.thing, surfaces.thing),
    HAIR: (sprites.hair, surfaces.hair),
    BEARD: (sprites.beard, surfaces.beard),
    GLASSES: (sprites.glasses, surfaces.glasses),
    MASK: (sprites.mask, surfaces.mask),
}
_BEARD_SHARE = 0.45
"""This share of the hair is a beard."""
_GREY_BEARDS = 0.35
_UNLIT_OBJECTS = 0.15
"""This share of the objects is black, as what stands between the face and the light is."""
_OPAQUE = 128
"""A point is covered where the occluder's alpha is at least this."""
_SHADOW_ROOM = 0.35
_PATTERN_TRIES = 4


class Occlusion(FaceChange):
    """An occluder of one ``kind`` on ``face``, in an image of ``shape``. It moves no point."""

    def __init__(self, kind: str, face: PhotoFace, shape: tuple[int, ...], rng: np.random.Generator) -> None:
        self.given = face.points
        self._face = face
        self._shape = shape
        self.description = BEARD if kind == HAIR and rng.random() < _BEARD_SHARE else kind
        draw_sprite, place = _SORTS[self.description]
        sprite = draw_sprite(int(rng.integers(sprites.VARIANTS)))
        landmarks = face.in_space()
        if kind in (HAND, OBJECT):
            surface = place(landmarks, rng)
        else:
            turn = rotation(face.rest.yaw, face.rest.pitch)
            surface = place(landmarks @ turn, rng) @ turn.T

        triangles, shares = _grid_mesh(*surface.shape[:2])
        vertices = surface.reshape(-1, 3)
        self._triangles = triangles[drawing_order(vertices, triangles)]
        self._sprite = sprite
        self._shares = np.abs(shares - (rng.integers(2), 0))  # Every other sprite is mirrored.
        self._seed = int(rng.integers(2**62))
        pixels = transform_points(face.fit.placement, vertices[:, :2])
        room = _SHADOW_ROOM * face.unit
        self.window, self._corner, self._size = window_around(np.array([pixels - room, pixels + room]), shape)
        self._pixels = pixels - self._corner

    @property
    def landmarks(self) -> np.ndarray:
        return self.given

    def facing_given(self, before: np.ndarray) -> np.ndarray:
        return before

    def visible_given(self, before: np.ndarray) -> np.ndarray:
        return before & ~self.covers(self.given)

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Tell which of any (M, 2) points of the image lie under the occluder."""
        found, weights = locate(self._pixels, self._triangles, np.nan_to_num(points, nan=-1e6) - self._corner)
        shares = np.einsum("nk,nkd->nd", weights, self._shares[self._triangles[found]])
        x, y = np.rint(shares * np.subtract(self._sprite.shape[1::-1], 1)).astype(np.intp).T
        return self._sprite[y, x, 3] >= _OPAQUE

    def mask(self, mask: np.ndarray) -> np.ndarray:
        return mask

    def depths(self, given: np.ndarray) -> np.ndarray:
        return given

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        return boxes

    def image(self, image: np.ndarray) -> np.ndarray:
        # The occluder takes its colours from the whole face, of which its window may hold little.
        return self.replaced(
            image, lambda window: self._covered(window, paintable(image)).reshape(window.shape)
        )

    def _covered(self, window: np.ndarray, photo: np.ndarray) -> np.ndarray:
        face = self._face
        landmarks = transform_points(face.fit.placement, face.rest.vertices[: face.model.n_points, :2])
        reach = np.array([landmarks - face.unit, landmarks + face.unit])
        surroundings = photo[window_around(reach, photo.shape)[0]]
        out = paintable(window).copy()
        if not surroundings.size:
            return out
        sprite, match = self._coloured(photo, surroundings, landmarks)
        # Read at less than half its size, a sprite would alias.
        while len(sprite) > 2 * np.ptp(self._pixels, axis=0).max() > 8:
            sprite = cv2.pyrDown(sprite)
        texels = self._shares * np.subtract(sprite.shape[1::-1], 1)
        sources = interpolate(self._pixels, texels, self._triangles, self._size)
        clear = [*sprite[0, 0, :3].tolist(), 0]
        layer = cv2.remap(sprite, sources, None, cv2.INTER_LINEAR, borderValue=clear)
        layer = blurred(layer, lighting.blur_of(photo, landmarks.mean(axis=0)))
        slope = lighting.light_slope(photo, landmarks)
        slope[2] += slope[:2] @ self._corner
        lighting.light_and_shadow(layer, slope, face.unit)
        lay_over(out, layer, match.astype(np.float32), np.float32(white_of(surroundings)))
        return out

    def _coloured(
        self, photo: np.ndarray, surroundings: np.ndarray, landmarks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the sprite, and the (3, 3) matrix from its colours to the photo's."""
        rng = np.random.default_rng(self._seed)
        skin = skin_colour(photo, landmarks)
        if self.description == HAND:
            return self._sprite, np.diag(skin * rng.uniform(0.9, 1.1) / sprites.MID_GREY)
        if self.description in (HAIR, BEARD):
            colour = self._hair_colour(photo, skin)
            if self.description == BEARD and rng.random() < _GREY_BEARDS:
                colour = lighting.daylight_match(surroundings, skin).sum(axis=1) * rng.uniform(110, 190)
            return self._sprite, np.diag(colour / sprites.MID_GREY)
        match = lighting.daylight_match(surroundings, skin)
        if self.description != OBJECT:
            return self._sprite, match
        size = len(self._sprite)
        pattern = _background_patch(photo, tight_box(landmarks), rng)
        if pattern is None:
            pattern = Backdrops().draw(size, rng)
        else:
            white = white_of(surroundings)
            pattern = cv2.resize(np.ascontiguousarray(pattern[..., :3]), (size, size))
            pattern = np.atleast_3d(cv2.convertScaleAbs(pattern, alpha=255 / white))
            match = np.eye(3) * white / 255
        colours = cv2.cvtColor(pattern, cv2.COLOR_RGB2RGBA if pattern.shape[2] >= 3 else cv2.COLOR_GRAY2RGBA)
        colours[..., 3] = sprites.MID_GREY  # This keeps the sprite's own alpha.
        sprite = cv2.multiply(colours, self._sprite, scale=1 / sprites.MID_GREY)
        return sprite, match * (0.05 if rng.random() < _UNLIT_OBJECTS else 1)

    def _hair_colour(self, photo: np.ndarray, skin: np.ndarray) -> np.ndarray:
        """Read the person's hair colour. Where that is like the skin, as on a bald head, darken it."""
        colour = self._face.hair_colour(photo, np.zeros(2), skin)
        return colour * min(1.0, 0.7 * float(skin.sum()) / (float(colour.sum()) + 1e-6))


@cache
def draw_sprites(kind: str) -> None:
    """Draw every sprite of a kind now. Each is otherwise drawn when it is first used."""
    for sort in (HAIR, BEARD) if kind == HAIR else (kind,):
        for variant in range(sprites.VARIANTS):
            _SORTS[sort][0](variant)


def _background_patch(photo: np.ndarray, face_box: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Cut a random square from a photo, clear of the face's box; None if a few tries find none."""
    left, top, right, bottom = face_box.tolist()
    side = int(rng.uniform(0.3, 0.8) * min(bottom - top, *photo.shape[:2])) + 1
    corners = rng.random((_PATTERN_TRIES, 2)) * (np.subtract(photo.shape[1::-1], side) + 1)
    for x, y in corners.astype(int).tolist():
        if x > right or x + side < left or y > bottom or y + side < top:
            return photo[y : y + side, x : x + side]
    return None


@cache
def _grid_mesh(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the (T, 3) triangles of a grid, and each vertex's (V, 2) place on the sprite from 0 to 1."""
    index = np.arange(n_rows * n_columns, dtype=np.int32).reshape(n_rows, n_columns)
    top_left, top_right, bottom_left, bottom_right = (
        index[:-1, :-1],
        index[:-1, 1:],
        index[1:, :-1],
        index[1:, 1:],
    )
    halves = [
        np.dstack([top_left, top_right, bottom_right]),
        np.dstack([top_left, bottom_right, bottom_left]),
    ]
    shares = np.dstack(np.meshgrid(np.linspace(0, 1, n_columns), np.linspace(0, 1, n_rows)))
    return np.concatenate(halves).reshape(-1, 3), shares.reshape(-1, 2)
