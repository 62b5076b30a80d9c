"""The last look at the eyes, on cartoon faces whose lids are known exactly."""

import cv2
import numpy as np
import pytest

from utaam_augment import CCR, SDM, load_detector
from utaam_augment.geometry.boxes import tight_box
from utaam_augment.geometry.scheme_tables import SKETCH_68
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.geometry.similarity import similarity, transform_points

# So coarse a cascade can hardly see the lids by itself.
COARSE = {"stages": [(40, 10)], "starts": 800, "progress": False}
STROKES = np.split(np.arange(68), [17, 22, 27, 31, 36, 42, 48, 60])
EYES = np.arange(36, 48).reshape(2, 6)
OPEN, CLOSED = 0.3, 0.03


def cartoon(ratios, rng):
    shape = SKETCH_68.copy()
    for eye, ratio in zip(EYES, ratios, strict=True):
        shape[eye, 1] = (
            shape[eye, 1].mean() + ratio * np.ptp(shape[eye, 0]) * np.array([0, -1, -1, 0, 1, 1]) / 2
        )
    placement = similarity(rng.uniform(55, 65), rng.normal(0, 6), rng.normal(100, 4, 2))
    shape = transform_points(placement, shape - shape.mean(axis=0))
    image, corners = rng.integers(150, 170, (200, 200), np.uint8), np.rint(16 * shape).astype(np.int32)
    cv2.fillPoly(image, list(corners[EYES]), 250, cv2.LINE_AA, 4)
    cv2.polylines(image, [corners[stroke] for stroke in STROKES], False, 30, 1, cv2.LINE_AA, 4)
    return {"image": image, "keypoints": shape, "box": tight_box(shape) + np.tile(rng.normal(0, 3, 2), 2)}


def cartoons(count, closed_share, seed):
    rng = np.random.default_rng(seed)
    ratios = np.where(rng.random(count) < closed_share, CLOSED, rng.normal(OPEN, 0.04, count))
    return [cartoon((ratio, ratio), rng) for ratio in ratios]


def found_ratios(detector, ratios):
    """The mean ratio that is found for each eye, over several faces."""
    rng = np.random.default_rng(9)
    faces = [cartoon(ratios, rng) for _ in range(10)]
    eyes = np.array([detector.predict(face["image"], face["box"]) for face in faces])[:, EYES] @ (1, 1j)
    openings = eyes[..., [4, 5]].mean(axis=-1) - eyes[..., [1, 2]].mean(axis=-1)
    return (openings / (eyes[..., 3] - eyes[..., 0])).imag.mean(axis=0)


@pytest.fixture(scope="module")
def detector():
    return SDM(0, **COARSE).fit(cartoons(100, 0.1, 0))


@pytest.mark.parametrize("ratio", [OPEN, CLOSED])
def test_open_and_closed_eyes_are_measured(detector, ratio):
    np.testing.assert_allclose(found_ratios(detector, (ratio, ratio)), ratio, atol=0.03)


@pytest.mark.parametrize("side", [1, -1])
def test_a_wink_is_found_though_no_training_face_winks(detector, side):
    closed, other = found_ratios(detector, (CLOSED, OPEN)[::side])[::side]
    assert closed < 0.08 and other > 0.2


def test_a_saved_detector_keeps_its_eyelids(detector, tmp_path):
    detector.save(tmp_path / "sdm.npz")
    loaded, wink = load_detector(tmp_path / "sdm.npz"), (CLOSED, OPEN)
    np.testing.assert_array_equal(found_ratios(loaded, wink), found_ratios(detector, wink))


def test_closed_eyes_are_learnt_from_a_synthetic_source_unless_its_weight_is_zero():
    real, synthetic = cartoons(60, 0, 0), cartoons(60, 0.5, 1)
    taught, untaught = (CCR(0, weights=weight, **COARSE).fit(real, [synthetic]) for weight in (0.3, 0))
    assert found_ratios(taught, (CLOSED, CLOSED)).max() < 0.08
    assert found_ratios(untaught, (CLOSED, CLOSED)).min() > 0.15
    np.testing.assert_allclose(found_ratios(untaught, (OPEN, OPEN)), OPEN, atol=0.03)


def test_in_another_scheme_the_lids_close_and_the_brows_stay():
    weights, rng = resolve_scheme("wflw").weights, np.random.default_rng(1)
    faces = [face | {"keypoints": weights @ face["keypoints"]} for face in cartoons(100, 0.1, 0)]
    detector, face = SDM(0, scheme="wflw", **COARSE).fit(faces), cartoon((CLOSED, CLOSED), rng)
    points = detector.predict(face["image"], face["box"])
    assert np.linalg.norm(points[62] - points[66]) < 0.1 * np.linalg.norm(points[60] - points[64])
    moved = np.flatnonzero(detector._search.eyelids.eyes.moves.any(axis=0))
    assert set(moved) <= {*range(60, 76), 96, 97}
