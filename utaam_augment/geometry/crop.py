"""A square crop around a face."""

import cv2
import numpy as np

from ..sample import Sample, make_sample, tight_box
from .similarity import invert, transform_points


def square_around(points: np.ndarray, shape: tuple[int, ...], size: int, margin: float) -> np.ndarray:
    """The 2 x 3 matrix into a ``size`` px crop, with ``margin`` times the points' extent on each side.

    With no face to go by, the crop is the whole image, so that the sample still collates.
    """
    low, high = tight_box(points).reshape(2, 2).astype(np.float64)
    side = (high - low).max() * (1 + 2 * margin)
    if not 1 <= side < 1e7:
        low, high, side = np.zeros(2), np.array(shape[1::-1]) - 1.0, max(shape[:2])
    scale = size / side
    x, y = (size - 1) / 2 - scale * (low + high) / 2
    return np.array([[scale, 0, x], [0, scale, y]])


def crop_image(image: np.ndarray, matrix: np.ndarray, size: int) -> np.ndarray:
    """The crop by a matrix from `square_around`. What lies off the image is zero."""
    if image.ndim == 3 and image.shape[2] > 4:
        return np.dstack(
            [crop_image(image[..., c : c + 4], matrix, size) for c in range(0, image.shape[2], 4)]
        )
    shape, scale, matrix = (size, size, *image.shape[2:]), matrix[0, 0], matrix.copy()
    corners = transform_points(invert(matrix), np.array([[-1.0, -1.0], [size, size]])) + np.array([[-1], [2]])
    (left, top), (right, bottom) = np.clip(corners, 0, image.shape[1::-1]).astype(int)
    image = image[top:bottom, left:right]
    if not image.size:
        return np.zeros(shape, image.dtype)
    matrix[:, 2] += scale * np.array([left, top])
    if scale < 0.6:
        # Sampling a much larger face directly would alias.
        small = np.maximum(np.rint(np.array(image.shape[1::-1]) * scale), 1).astype(int)
        factors = image.shape[1::-1] / small
        image = cv2.resize(image, tuple(small), interpolation=cv2.INTER_AREA)
        matrix = np.column_stack([np.diag(scale * factors), matrix[:, 2] + scale * (factors - 1) / 2])
    return cv2.warpAffine(image, matrix, (size, size)).reshape(shape)


def crop_mask(mask: np.ndarray, matrix: np.ndarray, size: int) -> np.ndarray:
    """The same crop of a mask of any dtype, with no new values but zero."""
    x, y = np.rint((np.arange(size) - matrix[:, 2:]) / matrix[0, 0]).astype(np.int64)
    out = mask[np.ix_(y.clip(0, mask.shape[0] - 1), x.clip(0, mask.shape[1] - 1))]
    out[(y < 0) | (y >= mask.shape[0])] = out[:, (x < 0) | (x >= mask.shape[1])] = 0
    return out


def crop_sample(sample: Sample, size: int, margin: float) -> Sample:
    matrix = square_around(sample["keypoints"], sample["image"].shape, size, margin)
    points, box = (
        transform_points(matrix, sample["keypoints"]),
        transform_points(matrix, sample["box"].reshape(2, 2)),
    )
    image = crop_image(sample["image"], matrix, size)
    return make_sample(image, points, box.ravel(), sample["visible"], sample["synthetic"])
