"""A crop around a face, as a 2 x 3 matrix from the image to the crop."""

import cv2
import numpy as np

from .boxes import box_centre, tight_box

MARGIN = 0.3
"""The default room on each side of a face's points, as a share of their extent."""

Size = int | tuple[int, int]
"""A square crop's side, or any crop's width and height, in pixels."""


def centred_on(x: float, y: float, scale: float, size: int) -> np.ndarray:
    """Build the matrix that scales an image and puts ``x, y`` in the middle of a ``size`` px crop."""
    middle = (size - 1) / 2
    return np.array([[scale, 0, middle - scale * x], [0, scale, middle - scale * y]])


def square_around(points: np.ndarray, shape: tuple[int, ...], size: int, margin: float) -> np.ndarray:
    """Build the matrix of a ``size`` px crop around points, with ``margin`` times their extent on each side.

    If the points span no usable box, the crop is the whole image of this ``shape``, so that the sample
    still collates with others.
    """
    box = tight_box(points).astype(np.float64)
    side = max(box[2:] - box[:2]) * (1 + 2 * margin)
    if not 1 <= side < 1e7:
        return centred_on((shape[1] - 1) / 2, (shape[0] - 1) / 2, size / max(shape[:2]), size)
    x, y = box_centre(box)
    return centred_on(x, y, size / side, size)


def crop_image(
    image: np.ndarray, matrix: np.ndarray, size: Size, border: int = cv2.BORDER_CONSTANT, grey: bool = False
) -> np.ndarray:
    """Crop an image by a matrix from `centred_on`, and convert it from RGB to grey if ``grey`` is set.

    Only the region around the crop is read, so the cost depends on the size of the face, not of the image.
    """
    if image.dtype not in (np.uint8, np.uint16, np.float32, np.float64):
        return crop_image(image.astype(np.float32), matrix, size, border, grey).astype(image.dtype)
    if image.shape[2:] > (4,):
        parts = (image[..., c : c + 4] for c in range(0, image.shape[2], 4))
        return np.dstack([crop_image(part, matrix, size, border) for part in parts])
    (scale, _, shift_x), (_, _, shift_y) = matrix.tolist()
    width, height = _sides(size)
    left, right = _covered(shift_x, scale, width, image.shape[1])
    top, bottom = _covered(shift_y, scale, height, image.shape[0])
    region = image[top:bottom, left:right]
    if grey and region.ndim == 3:
        region = cv2.cvtColor(region, cv2.COLOR_RGB2GRAY)
    channels = region.shape[2:]
    shift_x, shift_y = shift_x + scale * left, shift_y + scale * top
    while scale < 0.5:  # Bilinear sampling skips pixels when it shrinks by more than half.
        region = cv2.pyrDown(region)
        scale *= 2
    from_region = np.array([[scale, 0, shift_x], [0, scale, shift_y]])
    crop = cv2.warpAffine(region, from_region, (width, height), borderMode=border)
    return crop.reshape(height, width, *channels)


def _sides(size: Size) -> tuple[int, int]:
    return size if isinstance(size, tuple) else (size, size)


def _covered(shift: float, scale: float, size: int, length: int) -> tuple[int, int]:
    """Find the range of pixels that a crop reads along one axis, with two to spare. It is never empty."""
    start = int(min(max((-0.5 - shift) / scale - 2, 0), length - 1))
    return start, max(int((size - 0.5 - shift) / scale + 2) + 1, start + 1)


def crop_mask(mask: np.ndarray, matrix: np.ndarray, size: Size) -> np.ndarray:
    """Crop a mask of any dtype by nearest neighbour, filling what lies outside the mask with zero."""
    places = (np.arange(side) - shift for side, shift in zip(_sides(size), matrix[:, 2], strict=True))
    x, y = (np.rint(place / matrix[0, 0]).astype(np.int64) for place in places)
    out = mask[np.ix_(y.clip(0, mask.shape[0] - 1), x.clip(0, mask.shape[1] - 1))]
    out[(y < 0) | (y >= mask.shape[0])] = 0
    out[:, (x < 0) | (x >= mask.shape[1])] = 0
    return out
