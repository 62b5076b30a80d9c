import numpy as np
import pytest
from scipy import ndimage

from utaam_augment.detectors.regression.hog import CELL_SPACING, DESCRIPTOR_SIZE, FLOOR, REACH, describe


def hog(image, points):
    out = np.empty((len(points), DESCRIPTOR_SIZE), np.float32)
    rows, columns = np.floor_divide(image.shape, 2)
    blocks = image.reshape(rows, 2, columns, 2).transpose(1, 3, 0, 2)
    describe(np.ascontiguousarray(blocks, np.int16), points.astype(np.float32), out)
    return out


def plain_hog(image, points):
    """The same descriptor by angles and the law of sines, with scipy's filters."""
    image = image.astype(float)
    gx, gy = np.zeros((2, *image.shape))
    gx[1:-1, 1:-1] = image[1:-1, 2:] - image[1:-1, :-2]
    gy[1:-1, 1:-1] = image[2:, 1:-1] - image[:-2, 1:-1]
    apart = np.abs(np.angle((gx + 1j * gy)[..., None] / np.exp(1j * np.pi / 4 * np.arange(8))))
    lengths = np.hypot(gx, gy)[..., None] * np.sin(np.maximum(np.pi / 4 - apart, 0)) / np.sin(np.pi / 4)
    blocks = lengths.reshape(len(lengths) // 2, 2, -1, 2, 8).mean(axis=(1, 3))
    for axis in (0, 1):
        blocks = ndimage.correlate1d(blocks, [0.25, 0.5, 0.25], axis, mode="constant")
    descriptors = []
    for x, y in points:
        cells = [(y + j * CELL_SPACING, x + i * CELL_SPACING) for j in (-1, 0, 1) for i in (-1, 0, 1)]
        places = [((v - 0.5) / 2, (u - 0.5) / 2, k) for v, u in cells for k in range(8)]
        values = ndimage.map_coordinates(blocks, np.transpose(places), order=1, mode="grid-constant")
        descriptors.append(np.sqrt(np.maximum(values, 0) / (values.sum() + FLOOR)))
    return np.array(descriptors)


@pytest.mark.parametrize("shape", [(40, 50), (34, 28), (26, 26)])
def test_the_kernel_matches_a_plain_reference(shape):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, shape, np.uint8)
    points = rng.uniform(REACH, np.subtract(shape[::-1], REACH), (80, 2)).astype(np.float32)
    np.testing.assert_allclose(hog(image, points) ** 2, plain_hog(image, points) ** 2, atol=1e-6)


@pytest.mark.parametrize("direction", range(8))
def test_a_ramp_fills_only_its_own_direction(direction):
    dx, dy = np.rint([np.cos(direction * np.pi / 4), np.sin(direction * np.pi / 4)])
    y, x = np.mgrid[-20:20, -20:20]
    cells = hog((128 + 3 * (dx * x + dy * y)).astype(np.uint8), np.array([[20.0, 20.0]])).reshape(9, 8)
    assert (cells[:, direction] > 0.3).all()
    assert not np.delete(cells, direction, axis=1).any()


def test_nothing_past_the_reach_is_read():
    rng = np.random.default_rng(1)
    image, other = rng.integers(0, 256, (2, 60, 60), np.uint8)
    for x in (30.0, 30.4, 30.9, 31.5):
        near = (np.abs(np.mgrid[:60, :60] - x) <= REACH).all(axis=0)
        point = np.array([[x, x]])
        np.testing.assert_array_equal(hog(image, point), hog(np.where(near, image, other), point))
