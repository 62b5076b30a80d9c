"""Small grey crops of faces, which are all that training keeps of an image."""

from typing import NamedTuple

import cv2
import numpy as np

FACE_SIZE = 104
"""A face's size in its crop, in pixels."""
CROP_SIZE = 168


class Crop(NamedTuple):
    """(S, S) uint8 ``pixels`` around a face. A ``mirrored`` crop stands for their mirror image.

    A ``virtual`` face was labelled by the model that drew it.
    """

    pixels: np.ndarray
    mirrored: bool = False
    virtual: bool = False


def box_centre(boxes: np.ndarray) -> np.ndarray:
    """(..., 2) centres of (..., 4) boxes."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def box_size(boxes: np.ndarray) -> np.ndarray:
    """The side of the square that has the box's diagonal, which a roll or a turn changes little."""
    return np.hypot(boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]) / np.sqrt(2)


def tight_boxes(shapes: np.ndarray) -> np.ndarray:
    """(..., 4) boxes of (..., N, 2) shapes that have no NaN."""
    return np.concatenate([shapes.min(axis=-2), shapes.max(axis=-2)], axis=-1)


def face_size(shapes: np.ndarray) -> np.ndarray:
    """Roughly how wide the faces with these (..., N, 2) points are.

    Sparse schemes label only the middle of the face: five points span about half of it, and 68 all of it.
    """
    return box_size(tight_boxes(shapes)) / min(1.0, 0.5 + shapes.shape[-2] / 136)


def crop_face(image: np.ndarray, shape: np.ndarray, size: int = CROP_SIZE) -> tuple[Crop, np.ndarray]:
    """Cut around the (N, 2) ``shape`` from a uint8 RGB or grey image, whose edge is repeated as needed.

    Returns the crop and the 2 x 3 matrix from the image to it. The cost follows the face, not the image.
    """
    centre, scale = box_centre(tight_boxes(shape)).astype(np.float64), FACE_SIZE / float(face_size(shape))
    shift = (size - 1) / 2 - scale * centre
    limits = np.array(image.shape[1::-1])
    low = np.clip(centre - size / 2 / scale - 2, 0, limits - 1).astype(int)
    high = np.clip(centre + size / 2 / scale + 3, low + 1, limits).astype(int)
    region = image[low[1] : high[1], low[0] : high[0]]
    if region.ndim == 3:
        region = cv2.cvtColor(region, cv2.COLOR_RGB2GRAY)
    # Bilinear sampling skips pixels when it shrinks by more than half.
    remaining = scale
    while remaining < 0.5:
        region, remaining = cv2.pyrDown(region), 2 * remaining
    x, y = shift + scale * low
    matrix = np.array([[remaining, 0, x], [0, remaining, y]])
    pixels = cv2.warpAffine(region, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)
    return Crop(pixels), np.array([[scale, 0, shift[0]], [0, scale, shift[1]]])
