import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import utaam_augment as ua
from tools.pretrained.head import rotation
from utaam_augment.geometry.similarity import similarity, transform_points


@pytest.mark.parametrize(("yaw", "pitch"), [(0, 0), (20, 0), (-30, 12), (10, -15)])
def test_the_pose_of_a_projected_3d_head_is_recovered(data, yaw, pitch):
    with np.load(data / "ict" / "head.npz") as head:
        solid = head["neutral"][head["landmarks68"]] * (1, -1, 1)
    inner = 10 * (solid @ rotation(yaw, pitch).T)[17:, :2]
    level = ua.estimate_pose(10 * solid[17:, :2], scheme="51")[1]
    found = ua.estimate_pose(inner, scheme="51")
    assert found == pytest.approx((yaw, level + pitch, 0), abs=6)


@given(st.integers(0, 101), st.floats(-80, 80), st.floats(-20, 20), st.floats(-170, 170), st.floats(0.2, 40))
def test_the_pose_of_a_model_face_is_recovered_at_any_roll_and_scale(
    pretrained, person, yaw, pitch, roll, scale
):
    points = pretrained.renderer.head(pretrained.weights(person, yaw, pitch)).points
    found = ua.estimate_pose(transform_points(similarity(50 * scale, roll, (900, 700)), points))
    assert found == pytest.approx((yaw, pitch, roll), abs=8)


def test_mirrored_points_give_the_mirrored_pose_in_either_order(pretrained):
    points = pretrained.synthesize(4, 33, 9, roll=14)["keypoints"]
    yaw, pitch, roll = ua.estimate_pose(points)
    for order in np.arange(68), pretrained.mirror:
        assert ua.estimate_pose(points[order] * (-1, 1)) == pytest.approx((-yaw, pitch, -roll), abs=1.5)


def test_points_that_are_no_face_are_refused(portrait):
    rng, points = np.random.default_rng(0), portrait["keypoints"]
    stray = points.copy()
    stray[30] = -1, 5
    line = np.linspace((0, 0), (200, 100), 68)
    for bad in (
        rng.uniform(0, 256, (68, 2)),
        rng.permutation(points),
        points * 0,
        points * np.inf,
        stray,
        line,
    ):
        with pytest.raises(ValueError, match="do not form a face"):
            ua.estimate_pose(bad)
