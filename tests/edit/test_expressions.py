import albumentations as A
import cv2
import numpy as np
import pytest

import utaam_augment as ua
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.model.render.lids import eye_aspect_ratio


@pytest.fixture
def face(pretrained):
    """With bright green irises."""
    face = pretrained.synthesize(5, size=384)
    for eye in face["keypoints"][36:48].reshape(2, 6, 2):
        cv2.fillConvexPoly(face["image"], np.rint(eye[[1, 2, 4, 5]]).astype(np.int32), (0, 255, 0))
    return face


def iris_pixels(image):
    eyes = image[:200].astype(int)
    return int((eyes[..., 1] > eyes[..., 0] + 20).sum())


@pytest.mark.parametrize("yaw", [0, 25])
def test_a_closed_lid_lies_on_the_lower_one_and_hides_the_iris(face, yaw):
    out = ua.repose(face["image"], face["keypoints"], yaw, expression="closed_eyes")
    assert eye_aspect_ratio(out["keypoints"]) < 0.01 and iris_pixels(out["image"]) == 0
    x, y = np.rint(out["keypoints"][[37, 38]].mean(axis=0)).astype(int)
    assert out["image"][y - 1 : y + 3, x].min(axis=0).sum() < 0.7 * out["image"][y - 9, x].sum()


def test_closing_the_eyes_moves_nothing_else(face):
    top = int(face["keypoints"][37, 1]) - 11
    face["image"][top - 3 : top] = 0  # The rim of a pair of glasses.
    out = ua.repose(face["image"], face["keypoints"], expression="closed_eyes")
    moved = np.linalg.norm(out["keypoints"] - face["keypoints"], axis=1) > 0.01
    assert np.flatnonzero(moved).tolist() == [37, 38, 43, 44] and out["image"][top - 3 : top].max() < 3


def test_half_closed_eyes_and_other_schemes(face):
    half = ua.repose(face["image"], face["keypoints"], expression={"closed_eyes": 0.5})
    assert eye_aspect_ratio(half["keypoints"]) == pytest.approx(
        eye_aspect_ratio(face["keypoints"]) / 2, rel=0.02
    )
    points = resolve_scheme("wflw").weights @ face["keypoints"]
    closed = ua.repose(face["image"], points, expression="closed_eyes", scheme="wflw")
    assert iris_pixels(closed["image"]) == 0 and np.allclose(*closed["keypoints"][[62, 66]], atol=1)


def test_a_virtual_face_closes_its_eyes_too(pretrained):
    assert eye_aspect_ratio(pretrained.synthesize(3, 20, expression="closed_eyes")["keypoints"]) < 0.01


def test_the_user_chooses_the_expressions_and_masks_follow(face):
    change = ua.RandomExpression(expressions={"closed_eyes": 0.5}, p=1)
    pipeline = A.Compose([change], keypoint_params=A.KeypointParams("xy", remove_invisible=False), seed=0)
    irises = (face["image"] == (0, 255, 0)).all(axis=2).astype(np.uint8)
    outs = [pipeline(image=face["image"], keypoints=face["keypoints"], mask=irises) for _ in range(40)]
    ratios = np.array([eye_aspect_ratio(out["keypoints"]) for out in outs])
    assert 12 < (ratios < 0.2).sum() < 28 and not outs[ratios.argmin()]["mask"].any()
    assert all(np.allclose(out["keypoints"][48:], face["keypoints"][48:], atol=0.01) for out in outs)
    with pytest.raises(ValueError, match=r"unknown expression 'wink'.*closed_eyes"):
        ua.RandomExpression(expressions={"wink": 1})


def test_repose_adds_a_light(face):
    left, right = (
        ua.repose(face["image"], face["keypoints"], illumination=f"hard_{side}") for side in ("left", "right")
    )
    balance = [
        out["image"][200:250, 120:160].mean() / out["image"][200:250, 224:264].mean() for out in (left, right)
    ]
    assert np.array_equal(left["keypoints"], face["keypoints"]) and max(balance) > 1.3 * min(balance)
