import cv2
import numpy as np
import tensorly as tl

from utaam_augment.multilinear.modes import Views
from utaam_augment.multilinear.shape import ShapeTensor
from utaam_augment.multilinear.texture import TextureTensor
from utaam_augment.multilinear.texture_vector import pack, unpack, vector_length

VIEWS = Views([[-40, 0], [0, 0], [40, 0]])


def test_a_full_rank_shape_tensor_mixes_its_samples():
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(4, 3, 2, 7, 3))
    tensor = ShapeTensor.from_samples(shapes, VIEWS, np.zeros((3, 7)), (9, 9, 9, 99))
    weights = [rng.dirichlet(np.ones(n)) for n in (4, 3, 2)]
    assert np.allclose(tensor.instance(*weights), np.einsum("i,p,e,ipevk->vk", *weights, shapes), atol=1e-5)


def test_a_texture_tensor_keeps_a_low_rank_grid_to_its_rounding():
    rng, size = np.random.default_rng(0), (32, 16)
    factors = [rng.dirichlet(np.ones(rank), n) for n, rank in ((6, 3), (3, 2), (4, 2), (2, 2))]
    grid = tl.tenalg.multi_mode_dot(rng.uniform(0, 255, (3, 2, 2, 2, vector_length(size))), factors, range(4))
    tensor = TextureTensor.from_samples(grid.astype(np.float32), VIEWS, size, (3, 2, 2, 2), step=1.0)
    assert np.abs(tensor.slices - grid).max() < 1.5
    weights = [rng.dirichlet(np.ones(n)) for n in grid.shape[:4]]
    assert np.allclose(tensor.instance(*weights), np.einsum("i,p,l,e,ipled->d", *weights, grid), atol=0.6)


def test_a_smooth_picture_survives_packing():
    picture = cv2.resize(np.random.default_rng(0).integers(40, 215, (3, 3, 4), np.uint8), (48, 64))
    assert np.abs(unpack(pack(picture), (64, 48)).astype(int) - picture).mean() < 1
