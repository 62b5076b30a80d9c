"""A new person from two photos: both are warped to a shape between theirs, and mixed there.

This is the model's identity mode on the user's own faces. It needs no model, and so works in any scheme.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.boxes import face_size
from ..geometry.crop import crop_image, square_around
from ..geometry.mesh import spreading_weights
from ..geometry.similarity import fit_similarity, transform_points
from ..geometry.warp import identity_map, rasterize, resample, triangulate
from ..sample.images import on_image
from ..sample.sample import Sample
from ..support.compiled import kernel
from .change import FaceChange, window_around
from .colours import colour_match, is_monochrome, skin_colour, white_of
from .framing import in_place

_RING = 0.9 * np.exp(2j * np.pi * np.arange(10) / 10)[:, None].view(np.float64)
"""Points around the face, in face sizes from its centre. Beyond them the photo does not move."""
_COARSE_FACE = 40
"""The size of the face in the maps of shading and of the partner's share, in their pixels."""
_SHADING_BLUR = 0.09 * _COARSE_FACE
_EDGE_BLUR = 0.04 * _COARSE_FACE
_FIELD_CELLS = 4
_FIELD_SPREAD = 0.25
_BLACK = 0.04
"""This share of the skin's brightness is added to the shading, so that a dark patch's detail is not noise."""
_FEATURE_REACH = np.ones((5, 5), np.uint8)
"""Within this neighbourhood of a landmark two faces may differ freely, as eyes, brows and lips do."""
_UNLIKE_DETAIL = 0.38
_UNLIKE_SHADING = 0.65
"""Elsewhere, a larger difference of log brightness means that one face has hair, a hand or glasses there."""
_FOREIGN_REACH = np.ones((9, 9), np.uint8)


class BlendWeights(NamedTuple):
    """The partner's share, from 0 to 1, of the blend's shape, broad shading and fine detail."""

    shape: float
    shading: float
    detail: np.ndarray
    """A coarse field over the face, so that the eyes may be one person's and the mouth the other's."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "BlendWeights":
        shape, shading, detail = rng.uniform((0.1, 0, 0.2), (0.9, 0.7, 0.8)).tolist()
        return cls(shape, shading, rng.normal(detail, _FIELD_SPREAD, (_FIELD_CELLS,) * 2).clip(0, 1))


class Blend(FaceChange):
    """The face at ``points``, in an image of ``shape``, blended with that of the sample ``partner``.

    The blend lies at the old face's place and size, and has the photo's colours.
    """

    description = "blended"

    def __init__(
        self, points: np.ndarray, shape: tuple[int, ...], partner: Sample, weights: BlendWeights
    ) -> None:
        self.given, self._shape, self._partner, self._weights = points, shape, partner, weights
        self._labelled = np.isfinite(points).all(axis=1)
        self._own = own = points[self._labelled].astype(np.float64)
        self._other = _completed(partner["keypoints"][self._labelled].astype(np.float64), own)
        aligned = transform_points(fit_similarity(self._other, own), self._other)
        between = own + weights.shape * (aligned - own)
        matrix = in_place(own, between, shape)
        self._target = between if matrix is None else transform_points(matrix, between)
        self._side = float(face_size(self._target))
        self._ring = self._target.mean(axis=0) + self._side * _RING
        self.window, self._corner, self._size = window_around(np.vstack([self._ring, self._target]), shape)

    @property
    def landmarks(self) -> np.ndarray:
        points = self.given.astype(np.float64)
        points[self._labelled] = self._target
        return points

    def facing_given(self, before: np.ndarray) -> np.ndarray:
        return before & self._partner["visible"] & on_image(self.landmarks, self._shape)

    def painted(self, window: np.ndarray) -> np.ndarray:
        target, ring = self._target - self._corner, self._ring - self._corner
        triangles = triangulate(np.vstack([target, ring]))
        corners = np.vstack([target, ring])[triangles]

        def warped(image: np.ndarray, points: np.ndarray, placement: np.ndarray) -> np.ndarray:
            sources = cv2.transform(identity_map(*self._size), placement)
            places = np.vstack([points, transform_points(placement, ring)])
            return resample(image, rasterize(corners, places[triangles], sources))

        own = self._own - self._corner
        first = warped(window, own, np.eye(2, 3))
        # The partner is cropped at this face's scale, with room for its roll.
        side = int(2 * self._side) + 2
        margin = (side / np.ptp(target, axis=0).max() - 1) / 2
        into_crop = square_around(self._other, self._partner["image"].shape, side, margin)
        crop = crop_image(self._partner["image"], into_crop, side, cv2.BORDER_REPLICATE)
        other = transform_points(into_crop, self._other)
        second = warped(crop, other, fit_similarity(target, other))

        skin = skin_colour(window, own)
        match = colour_match(skin_colour(crop, other), skin, is_monochrome(window))
        match = match[: 3 if window.shape[2] >= 3 else 1]
        gains = self._gains(first, second, match, target, _BLACK * float(skin.max()) + 1e-6)
        rounding = 0.0 if first.dtype.kind == "f" else 0.5
        _mix(first, second, match, *gains, np.float32(white_of(window)), np.float32(rounding))
        return first

    def _gains(
        self, first: np.ndarray, second: np.ndarray, match: np.ndarray, points: np.ndarray, black: float
    ) -> list[np.ndarray]:
        """Work out the (H, W, C) factors by which the two warped pictures add up to the blend.

        Shading is mixed geometrically. Detail, a picture divided by its shading, is mixed only inside
        the points. Neither is mixed where something other than skin would come through as a ghost.
        """
        size = first.shape[1::-1]
        coarse = tuple(max(round(length * _COARSE_FACE / self._side), 1) for length in size)
        small_first, small_second = (np.atleast_3d(_shrunk(image, coarse)) for image in (first, second))
        smalls = small_first[..., : len(match)], small_second @ match.T
        places = np.rint(points * np.divide(coarse, size) - 0.5).astype(np.int32)
        hull = cv2.convexHull(places)
        inside = cv2.fillConvexPoly(np.zeros(coarse[::-1], np.float32), hull, 1)[..., None]
        # Taken over the face alone, the shading has no halo of the backgrounds.
        weights = inside + np.float32(1e-3)
        total = _blurred(weights, _SHADING_BLUR)
        own, other = (
            np.maximum(_blurred(image * weights, _SHADING_BLUR) / total, 0) + black for image in smalls
        )
        brightness_gap = np.log(
            (smalls[1].sum(axis=2).clip(0) + black) / (smalls[0].sum(axis=2).clip(0) + black)
        )
        shading_gap = np.log(other.sum(axis=2) / own.sum(axis=2))
        mixed = _where_both_are_skin(brightness_gap, shading_gap, inside[..., 0] > 0, places)
        shading = own * (other / own) ** (self._weights.shading * _blurred(mixed, _SHADING_BLUR))
        field = cv2.resize(self._weights.detail.astype(np.float32), coarse, interpolation=cv2.INTER_CUBIC)
        share = field.clip(0, 1)[..., None] * _blurred(mixed, _EDGE_BLUR)
        gains = (1 - share) * shading / own, share * shading / other
        return [np.atleast_3d(cv2.resize(gain, size)) for gain in gains]


def _shrunk(image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Shrink an image by way of twice the ``size``, so that thin lines are not skipped."""
    return cv2.resize(cv2.resize(image, (2 * size[0], 2 * size[1])), size).astype(np.float32)


def _where_both_are_skin(
    brightness_gap: np.ndarray, shading_gap: np.ndarray, inside: np.ndarray, landmarks: np.ndarray
) -> np.ndarray:
    """Map as (H, W, 1), with 1 and 0, the part ``inside`` the face where two faces may be mixed.

    The gaps are the logarithms of the ratios of their brightness and of their shading.
    """
    near_landmark = np.zeros(inside.shape, np.uint8)
    x, y = landmarks[on_image(landmarks, inside.shape)].T
    near_landmark[y, x] = 1
    is_skin = cv2.erode(inside.view(np.uint8), None) > cv2.dilate(near_landmark, _FEATURE_REACH)
    is_unlike = (abs(brightness_gap - shading_gap) > _UNLIKE_DETAIL) | (abs(shading_gap) > _UNLIKE_SHADING)
    foreign = cv2.dilate((is_skin & is_unlike).view(np.uint8), _FOREIGN_REACH)
    return (inside > foreign).astype(np.float32)[..., None]


def _completed(shape: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Fill in each unlabelled point of ``shape``, placing it among its neighbours as it lies in ``like``."""
    known = np.isfinite(shape).all(axis=1)
    if known.all():
        return shape
    guess = transform_points(fit_similarity(like[known], shape[known]), like)
    return guess + spreading_weights(guess[known], guess) @ (shape - guess)[known]


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma).reshape(image.shape)


@kernel(fastmath=True)
def _mix(
    first: np.ndarray,
    second: np.ndarray,
    match: np.ndarray,
    first_gain: np.ndarray,
    second_gain: np.ndarray,
    white: np.float32,
    rounding: np.float32,
) -> None:
    """Overwrite ``first`` with the weighted sum of both pictures. ``match`` recolours the RGB ``second``."""
    for y in range(first.shape[0]):
        for x in range(first.shape[1]):
            red = np.float32(second[y, x, 0])
            green = np.float32(second[y, x, 1])
            blue = np.float32(second[y, x, 2])
            for c in range(len(match)):
                theirs = match[c, 0] * red + match[c, 1] * green + match[c, 2] * blue
                value = first_gain[y, x, c] * np.float32(first[y, x, c]) + second_gain[y, x, c] * theirs
                first[y, x, c] = min(value + rounding, white)
