"""Small grey crops of faces, which are all that training keeps of an image."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ...geometry.boxes import box_centre, face_size, tight_box
from ...geometry.crop import centred_on, crop_image

FACE_SIZE = 104
"""A face's size in its crop, in pixels."""
CROP_SIZE = 168
SEARCH_SIZE = 224
"""The crop for a prediction is wider than a training crop, because it is centred on a guess."""


class Crop(NamedTuple):
    """The (S, S) uint8 ``pixels`` around a face. If ``mirrored`` is set, they are read as their mirror image.

    A ``virtual`` face was labelled by the model that drew it. ``halved`` can cache `at_half_size`.
    """

    pixels: np.ndarray
    mirrored: bool = False
    virtual: bool = False
    halved: np.ndarray | None = None

    def at_half_size(self) -> np.ndarray:
        return cv2.pyrDown(self.pixels) if self.halved is None else self.halved


def crop_face(image: np.ndarray, shape: np.ndarray, size: int = CROP_SIZE) -> tuple[Crop, np.ndarray]:
    """Crop around the (N, 2) ``shape`` in a uint8 RGB or grey image, repeating the image's edge as needed.

    Returns the crop and the 2 x 3 matrix from the image to it. The cost depends on the face's size only.
    """
    x, y = box_centre(tight_box(shape)).tolist()
    return crop_at(image, x, y, float(face_size(shape)), size)


def crop_at(image: np.ndarray, x: float, y: float, face: float, size: int) -> tuple[Crop, np.ndarray]:
    """Crop as `crop_face` does, given the centre ``x, y`` of the face's tight box and its size ``face``."""
    matrix = centred_on(x, y, FACE_SIZE / face, size)
    return Crop(crop_image(image, matrix, size, cv2.BORDER_REPLICATE, grey=True)), matrix


def check_box(box: np.ndarray, image_shape: tuple[int, ...]) -> None:
    """Raise a ValueError unless the (4,) ``box`` could hold a face in an image of this shape."""
    if box.shape != (4,):
        raise ValueError(f"a box is x_min, y_min, x_max, y_max, not {box.size} numbers")
    left, top, right, bottom = box.tolist()
    height, width = image_shape[:2]
    size = math.hypot(right - left, bottom - top) / 2**0.5
    if left > right or top > bottom or not 2 <= size <= 10 * max(height, width):
        problem = "is not x_min, y_min, x_max, y_max of a face, in pixels"
    elif right < 0 or bottom < 0 or left >= width or top >= height:
        problem = f"lies off the {width} x {height} image"
    else:
        return
    raise ValueError(f"the box {left:g}, {top:g}, {right:g}, {bottom:g} {problem}")


def check_width(width: float) -> float:
    """Return a stage's face ``width`` as a float, or raise a ValueError if it is out of range."""
    if not 16 <= width <= 512:
        raise ValueError(f"a stage's face width must be 16 to 512 pixels, not {width}")
    return float(width)
