"""Averaging faces that are aligned by their own points, and finding the model's landmarks in the result."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import cv2
import numpy as np

from ..geometry.crop import crop_image, square_around
from ..geometry.mesh import spreading_weights
from ..geometry.similarity import fit_similarity, invert, similarity, transform_points
from ..model.utaam import UTAAM

CANVAS = 256
_GRID = 32
"""The side of the grid on which a warp is worked out."""
_FINE, _COARSE = 1.0, 5.0
"""The sigmas, in pixels, of the band-pass filter that pictures go through before they are compared."""
_TEMPLATE_SIDE = 128
_TEMPLATE_MARGIN = 0.2
_SCALES, _ROLLS = np.geomspace(0.3, 1.7, 26), (-12, 0, 12)
"""The scales and rolls of the picture at which the model's face is searched for."""
_PARTS = [range(17, 22), range(22, 27), range(29, 36), range(36, 42), range(42, 48), range(48, 68)]
"""The landmarks of each brow, the nose, each eye and the mouth."""
_PART_MARGIN, _PART_REACH = 5, 6
"""The margin around a part, and how far it may shift, in the template's pixels."""


def aligned_picture(image: np.ndarray, points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Warp an RGB photo to a grey (CANVAS, CANVAS) float32 picture with its (n, 2) points on ``target``."""
    labelled = np.flatnonzero(np.isfinite(points).all(axis=1))
    labelled = labelled[:: 1 + len(labelled) // 100]
    points, target = points[labelled], target[labelled]
    to_photo = fit_similarity(target, points)
    corners = transform_points(to_photo, CANVAS * np.array([[0, 0], [0, 1], [1, 0], [1, 1]]))
    into_crop = square_around(corners, image.shape, CANVAS, 0)
    crop = crop_image(image, into_crop, CANVAS, cv2.BORDER_REPLICATE, grey=True)
    axis = (np.arange(_GRID) + 0.5) * CANVAS / _GRID - 0.5
    grid = np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2)
    residuals = points - transform_points(to_photo, target)
    in_photo = transform_points(to_photo, grid) + spreading_weights(target, grid) @ residuals
    sources = transform_points(into_crop, in_photo).reshape(_GRID, _GRID, 2)
    sources = cv2.resize(sources.astype(np.float32), (CANVAS, CANVAS))
    picture = cv2.remap(crop, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return picture.astype(np.float32)


def mean_picture(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """Average the pictures in log brightness, so that each counts equally however bright it is."""
    middle = np.s_[CANVAS // 3 : -CANVAS // 3, CANVAS // 3 : -CANVAS // 3]
    return np.mean([np.log(picture / (picture[middle].mean() + 1) + 0.3) for picture in pictures], axis=0)


def _detail(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), _FINE) - cv2.GaussianBlur(picture, (0, 0), _COARSE)


@lru_cache(maxsize=4)
def _template(model: UTAAM) -> tuple[np.ndarray, np.ndarray]:
    """Render the model's mean face from the front. Return its band-passed picture and its (68, 2) points."""
    everyone = np.ones(len(model.identities))
    mood = dict.fromkeys(set(model.expression_textures.tolist()), 1.0)
    face = model.synthesize(everyone, expression=mood, size=_TEMPLATE_SIDE, margin=_TEMPLATE_MARGIN)
    grey = cv2.cvtColor(face["image"], cv2.COLOR_RGB2GRAY).astype(np.float32)
    return _detail(np.log(grey / grey.mean() + 0.3)), face["keypoints"].astype(np.float64)


def find_landmarks(picture: np.ndarray, model: UTAAM) -> tuple[np.ndarray, float]:
    """Find the (68, 2) landmarks in a mean picture, and its correlation with the model's mean face."""
    template, points = _template(model)
    inner = _around(points[17:], _PART_MARGIN)
    best = -1.0
    into_template = np.eye(2, 3)
    for scale, roll in product(_SCALES, _ROLLS):
        side = max(round(CANVAS * scale), _TEMPLATE_SIDE)
        matrix = similarity(scale, roll)
        matrix[:, 2] = side / 2 - matrix[:, :2] @ (CANVAS / 2, CANVAS / 2)
        seen = _detail(cv2.warpAffine(picture, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE))
        _, score, _, place = cv2.minMaxLoc(cv2.matchTemplate(seen, template[inner], cv2.TM_CCOEFF_NORMED))
        if score > best:
            matrix[:, 2] += np.subtract((inner[1].start, inner[0].start), place)
            best = score
            into_template = matrix

    # Each part is then matched by itself, and the alignment is refitted to where the parts were found.
    centres = np.array([points[part].mean(axis=0) for part in _PARTS])
    for _ in range(3):
        warped = cv2.warpAffine(picture, into_template, template.shape, borderMode=cv2.BORDER_REPLICATE)
        seen = _detail(warped)
        shifts = np.array([_shift(seen, template, _around(points[part], _PART_MARGIN)) for part in _PARTS])
        found = transform_points(invert(into_template), points + spreading_weights(centres, points) @ shifts)
        for part, shift in zip(_PARTS, shifts, strict=True):
            found[part] = transform_points(invert(into_template), points[part] + shift)
        into_template = fit_similarity(found[27:], points[27:])
    return found, best


def _around(points: np.ndarray, margin: int) -> tuple[slice, slice]:
    left, top = points.min(axis=0).astype(int) - margin
    right, bottom = points.max(axis=0).astype(int) + margin
    return slice(top, bottom + 1), slice(left, right + 1)


def _shift(picture: np.ndarray, template: np.ndarray, window: tuple[slice, slice]) -> np.ndarray:
    """Find how far a part of the template has to move to match the picture, to a quarter of a pixel."""
    wider = tuple(slice(axis.start - _PART_REACH, axis.stop + _PART_REACH) for axis in window)
    scores = cv2.matchTemplate(picture[wider], template[window], cv2.TM_CCOEFF_NORMED)
    place = cv2.minMaxLoc(cv2.resize(scores, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC))[3]
    return (np.array(place) + 0.5) / 4 - 0.5 - _PART_REACH
