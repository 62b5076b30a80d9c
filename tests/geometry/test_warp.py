import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import LinearNDInterpolator
from scipy.linalg import orthogonal_procrustes
from scipy.spatial import Delaunay

from utaam_augment import uniform_landmarks
from utaam_augment.geometry.mesh import covered, spreading_weights
from utaam_augment.geometry.silhouette import rounding_triangles
from utaam_augment.geometry.similarity import align, fit_similarity, invert, similarity, transform_points
from utaam_augment.geometry.warp import (
    drawing_order,
    identity_map,
    rasterize,
    soften_seams,
    triangle_index,
    triangulate,
    warp,
)

seeds = st.integers(0, 2**32 - 1)


@given(seeds)
def test_rasterize_agrees_with_scipy_and_leaves_no_cracks(seed):
    rng = np.random.default_rng(seed)
    target, source = rng.uniform(-10, 60, (2, 25, 2))
    triangles = triangulate(target)
    index = triangle_index(target, triangles, (40, 50))
    grid = np.dstack(np.indices((40, 50))[::-1])
    assert np.array_equal(index >= 0, Delaunay(target).find_simplex(grid) >= 0)
    ours, expected = (
        rasterize(target[triangles], source[triangles], identity_map(40, 50)),
        LinearNDInterpolator(target, source)(grid),
    )
    assert np.allclose(ours[index >= 0], expected[index >= 0], atol=0.05)
    assert np.array_equal(ours[index < 0], grid[index < 0])


@given(seeds)
def test_one_affine_map_for_all_triangles_is_warp_affine(seed):
    rng = np.random.default_rng(seed)
    image = cv2.GaussianBlur(rng.random((60, 60, 3), np.float32), (0, 0), 2)
    matrix = similarity(rng.uniform(0.8, 1.2), rng.uniform(-40, 40), tuple(rng.uniform(-5, 5, 2)))
    source = rng.uniform(1, 58, (20, 2))
    ours = warp(image, source, transform_points(matrix, source), triangulate(source), (60, 60))
    inside = ours.any(axis=2)
    assert inside.sum() > 100
    assert np.allclose(ours[inside], cv2.warpAffine(image, matrix, (60, 60))[inside], atol=0.01)


def test_near_triangles_cover_far_ones_and_backs_are_culled():
    corners = np.array([[0.0, 0], [9, 0], [0, 9]])
    vertices = np.column_stack([np.tile(corners, (3, 1)), np.repeat([5.0, 1, 9], 3)])
    triangles = np.array([[0, 1, 2], [3, 4, 5], [8, 7, 6]], np.int32)
    order = drawing_order(vertices, triangles)
    assert order.tolist() == [1, 0] and triangle_index(vertices[:, :2], triangles[order], (10, 10))[2, 2] == 1
    assert covered(vertices, triangles[order], np.array([[2.0, 2, 1], [2, 2, 5], [8, 8, 0]])).tolist() == [
        True,
        False,
        False,
    ]


def test_only_seams_are_softened():
    image = np.zeros((8, 8, 1), np.float32)
    image[:, 4:], image[0, 0] = 1, 7
    where = np.dstack(np.indices((8, 8))[::-1]).astype(np.float32)
    where[:, 4:, 0] += 20
    before = image.copy()
    soften_seams(image, where, 3.0)
    assert np.flatnonzero((image != before).any(axis=(0, 2))).tolist() == [3, 4]
    assert np.isclose(image.sum(), before.sum())


@given(seeds)
def test_similarity_agrees_with_orthogonal_procrustes(seed):
    rng = np.random.default_rng(seed)
    source = rng.normal(size=(12, 2))
    target = transform_points(similarity(3, rng.uniform(-180, 180), (4, 5)), source) + rng.normal(
        0, 0.1, (12, 2)
    )
    centred = source - source.mean(axis=0)
    rotation, scale = orthogonal_procrustes(centred, target - target.mean(axis=0))
    assert np.allclose(
        align(source, target), centred @ rotation * scale / (centred**2).sum() + target.mean(axis=0)
    )
    matrix = fit_similarity(source, target)
    assert np.allclose(invert(matrix), cv2.invertAffineTransform(matrix))


def test_spreading_is_exact_at_known_points_and_keeps_a_constant():
    known, others = np.random.default_rng(0).random((2, 30, 2))
    assert np.allclose(spreading_weights(known, known), np.eye(30), atol=1e-8)
    assert np.allclose(spreading_weights(known, others).sum(axis=1), 1)


def test_uniform_landmarks_land_on_a_circle():
    angles = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    points = np.array([[0.1, 0.6], [0.2, -0.28], [0.3, 0.0], [0.0, 2.0]])
    right = uniform_landmarks(points, [True, True, False, True], circle, yaw=30)
    assert np.allclose(right, [[0.8, 0.6], [0.96, -0.28], [0.3, 0], [0, 2]], atol=1e-4)
    assert np.allclose(uniform_landmarks(points, [0], circle, yaw=-30)[0], [-0.8, 0.6], atol=1e-4)


def test_slivers_round_a_polygon_off_toward_its_circle():
    corners = np.exp(2j * np.pi * np.arange(10) / 10).view(float).reshape(-1, 2)
    slivers, mixes = rounding_triangles(corners, triangulate(corners))
    assert np.allclose(np.linalg.norm(slivers, axis=2), 1, atol=0.005) and np.allclose(mixes.sum(axis=2), 1)
