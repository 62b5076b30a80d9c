import numpy as np

from utaam_augment.geometry.similarity import similarity, transform_points
from utaam_augment.model.build.alignment import align_views


def test_views_of_a_solid_come_back_at_one_scale_and_upright():
    solid = np.random.default_rng(0).normal(size=(30, 3)) * [1, 1.2, 0.5]
    solid -= solid.mean(axis=0)
    angles = np.array([[0, 0], [85, 0], [-40, 0], [0, 25], [30, -20]], float)
    truth = []
    for yaw, pitch in np.radians(angles):
        x, y, z = solid.T
        x, z = x * np.cos(yaw) + z * np.sin(yaw), z * np.cos(yaw) - x * np.sin(yaw)
        truth.append(np.column_stack([x, y * np.cos(pitch) - z * np.sin(pitch)]))
    cameras = [similarity(*camera, (50, 9)) for camera in [(30, 0), (80, 12), (20, -7), (45, 0), (60, 0)]]
    photos = np.stack([transform_points(*pair) for pair in zip(cameras, truth, strict=True)])
    aligned = align_views(photos, np.arange(5), angles, np.zeros((5, 30)))
    np.testing.assert_allclose(aligned, truth / np.sqrt(np.square(truth[0]).sum(axis=1).mean()), atol=1e-6)
