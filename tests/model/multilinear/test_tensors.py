import cv2
import numpy as np
import tensorly as tl
from scipy.fft import idctn

from utaam_augment.geometry.similarity import fit_similarity, transform_points
from utaam_augment.geometry.warp import areas
from utaam_augment.model.multilinear.modes import Views
from utaam_augment.model.multilinear.regions import inner_face
from utaam_augment.model.multilinear.shape import ShapeTensor
from utaam_augment.model.multilinear.texture import TextureTensor
from utaam_augment.model.multilinear.texture_vector import pack, unpack, vector_length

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


def test_a_rendered_face_is_eq_15_on_eq_14(pretrained, read_at):
    """Both are worked out here from the stored cores, by tensorly's mode products."""
    weights = pretrained.weights({3: 0.6, 40: 0.4}, 15, 0, {"neutral": 0.5, "smiling": 0.5})
    texture, shape, mesh = pretrained.texture, pretrained.shape, pretrained.mesh
    modes = weights.texture_identity, texture.views.weights(15, 0), np.ones(1), weights.expression[:2]
    rows = [mode @ factor for mode, factor in zip(modes, texture.factors, strict=True)]
    strips = []
    for index in range(mesh.size[0] // 8):
        core = texture.rounded_strip(index).reshape(8, 8, *texture.ranks, -1) * texture.step
        tiles = idctn(tl.tenalg.multi_mode_dot(core, rows, range(2, 6)), axes=(0, 1), norm="ortho")
        strips.append(tiles.transpose(0, 2, 1).reshape(8, -1))
    luma = np.vstack(strips) + texture.mean[: np.prod(mesh.size)].reshape(mesh.size)

    modes = weights.shape_identity, shape.views.weights(15, 0), weights.expression
    rows = [mode @ factor for mode, factor in zip(modes, shape.factors, strict=False)]
    vertices = (shape.factors[3] @ tl.tenalg.multi_mode_dot(shape.core, rows)).reshape(-1, 3) + shape.mean

    face = pretrained.renderer.portrait(weights, 512)
    pixels = transform_points(fit_similarity(vertices[27:48, :2], face["keypoints"][27:48]), vertices[:, :2])
    assert np.abs(pixels[17:60] - face["keypoints"][17:60]).max() < 0.01
    texels, drawn = (points[mesh.face_triangles].mean(axis=1) for points in (mesh.reference, pixels))
    x, y = np.rint(texels).astype(int).T
    inner = (inner_face(mesh)[y, x] == 1) & (areas(pixels, mesh.face_triangles) > 20)
    rendered = read_at(cv2.cvtColor(face["image"], cv2.COLOR_RGB2YCrCb).astype(float), drawn[inner])[:, 0]
    assert (
        inner.sum() > 120
        and np.abs(rendered - read_at(np.dstack([luma] * 2), texels[inner])[:, 0]).mean() < 1
    )
