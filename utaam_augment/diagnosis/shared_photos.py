"""Find the photos that two sets share, even if a copy was resized, mirrored, cropped or saved again."""

import cv2
import numpy as np
from scipy.fft import dctn
from scipy.spatial import KDTree

from ..geometry.crop import crop_image, square_around
from ..sample.sample import Sample

_SIDE = 32
"""The side of a thumbnail, in pixels."""
_FACE_MARGIN = 0.25
_KEY_FREQUENCIES = 4
"""A thumbnail's lowest frequencies, this many along each axis, are the key that finds candidates for it."""
_KEY_DISTANCE = 0.3
_CANDIDATES = 4
_DETAIL_BLUR = 1.5
_LEAST_CORRELATIONS = (0.98, 0.9)
"""Two thumbnails, of whole photos or of faces, match if their fine detail is correlated so strongly.

Whole photos from a fixed camera are much alike. Two labellings of one face give slightly different crops.
"""


def thumbnails(sample: Sample) -> np.ndarray:
    """Make two uint8 grey thumbnails: one of the whole photo, and one of the face, which survives a crop."""
    grey = cv2.cvtColor(sample["image"], cv2.COLOR_RGB2GRAY)
    matrix = square_around(sample["keypoints"], grey.shape, 2 * _SIDE, _FACE_MARGIN)
    views = grey, crop_image(grey, matrix, 2 * _SIDE, cv2.BORDER_REPLICATE)
    return np.stack([cv2.resize(view, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for view in views])


def blank_thumbnails(n_faces: int) -> np.ndarray:
    """Make room for the `thumbnails` of a set. Those that stay blank match nothing."""
    return np.zeros((n_faces, 2, _SIDE, _SIDE), np.uint8)


def shared_photos(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int]]:
    """Pair the indices of faces from the same photo, given the `thumbnails` of each face of two sets."""
    pairs = set()
    for view, least in enumerate(_LEAST_CORRELATIONS):
        for theirs in second[:, view], second[:, view, :, ::-1]:
            pairs |= _matches(first[:, view], theirs, least)
    return sorted(pairs)


def _matches(first: np.ndarray, second: np.ndarray, least_correlation: float) -> set[tuple[int, int]]:
    """Find the nearest keys in ``second`` for each of ``first``, and keep those whose detail agrees too."""
    tree = KDTree([_key(picture) for picture in second])
    keys = [_key(picture) for picture in first]
    _, nearest = tree.query(keys, _CANDIDATES, distance_upper_bound=_KEY_DISTANCE)
    places = np.argwhere(nearest < len(second))
    candidates = ((int(row), int(nearest[row, rank])) for row, rank in places)
    return {(a, b) for a, b in candidates if _detail(first[a]) @ _detail(second[b]) >= least_correlation}


def _key(picture: np.ndarray) -> np.ndarray:
    return _unit(dctn(picture, norm="ortho")[:_KEY_FREQUENCIES, :_KEY_FREQUENCIES].ravel()[1:])


def _detail(picture: np.ndarray) -> np.ndarray:
    picture = picture.astype(np.float32)
    return _unit((picture - cv2.GaussianBlur(picture, (0, 0), _DETAIL_BLUR)).ravel())


def _unit(vector: np.ndarray) -> np.ndarray:
    """Scale grey levels to a length of 1, unless they are too faint to be more than rounding."""
    return vector / max(float(np.linalg.norm(vector)), 1.0)
