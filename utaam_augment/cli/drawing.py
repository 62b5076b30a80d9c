"""Draw a face's points on its picture."""

import cv2
import numpy as np

_SUBPIXEL_BITS = 4
_MAX_COORDINATE = 100_000
_GREEN, _RED = (0, 255, 0), (255, 40, 40)


def draw_points(image: np.ndarray, points: np.ndarray, is_green: np.ndarray, radius: float = 1) -> None:
    """Draw (N, 2) points on an RGB image in place: green where the (N,) mask is true, and else red."""
    one_pixel = 2**_SUBPIXEL_BITS
    for point, green in zip(points, is_green, strict=True):
        if np.abs(point).max() < _MAX_COORDINATE:  # False for an unlabelled point too.
            centre = tuple(np.rint(one_pixel * point).astype(int).tolist())
            colour = _GREEN if green else _RED
            cv2.circle(
                image, centre, round(one_pixel * radius), colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS
            )
