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
    x, y = box_centre(tight_boxes(shape)).tolist()
    return crop_at(image, x, y, float(face_size(shape)), size)


def crop_at(image: np.ndarray, x: float, y: float, face: float, size: int) -> tuple[Crop, np.ndarray]:
    """`crop_face` for a face of size ``face`` whose tight box is centred on ``x, y``."""
    scale, reach = FACE_SIZE / face, size / 2 * face / FACE_SIZE + 2
    shift = (size - 1) / 2 - scale * x, (size - 1) / 2 - scale * y
    left, top = int(min(max(x - reach, 0), image.shape[1] - 1)), int(min(max(y - reach, 0), len(image) - 1))
    region = image[top : max(int(y + reach) + 1, top + 1), left : max(int(x + reach) + 1, left + 1)]
    if region.ndim == 3:
        region = cv2.cvtColor(region, cv2.COLOR_RGB2GRAY)
    # Bilinear sampling skips pixels when it shrinks by more than half.
    remaining = scale
    while remaining < 0.5:
        region, remaining = cv2.pyrDown(region), 2 * remaining
    matrix = np.array([[remaining, 0, shift[0] + scale * left], [0, remaining, shift[1] + scale * top]])
    pixels = cv2.warpAffine(region, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)
    return Crop(pixels), np.array([[scale, 0, shift[0]], [0, scale, shift[1]]])
