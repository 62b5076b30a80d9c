"""Files that released versions saved open, and give what they gave then."""

import albumentations as A
import numpy as np
import pytest

import utaam_augment as ua
import utaam_augment.transforms


@pytest.fixture(scope="module", params=["c9a97aa", "44a03a1"])
def release(request, data):
    folder = data.parent / "released" / request.param
    if not folder.is_dir():
        pytest.skip(f"needs the released files in {folder}")
    return folder


@pytest.fixture(scope="module")
def expected(release):
    return dict(np.load(release / "expected.npz"))


def test_a_model(release, expected):
    face = ua.load_model(release / "model.npz").synthesize(identity=1, yaw=15, size=96)
    np.testing.assert_allclose(face["keypoints"], expected["model_keypoints"], atol=1e-3)
    assert (
        np.abs(face["image"].astype(int) - expected["model_image"]).mean() < 0.5
    )  # Rounding, in grey levels.


def test_a_detector_and_its_copy_in_the_new_format(release, expected, tmp_path):
    ua.load_detector(release / "detector.npz").save(tmp_path / "again.npz")
    for detector in map(ua.load_detector, [release / "detector.npz", tmp_path / "again.npz"]):
        points = detector.predict(expected["image"], expected["box"])
        np.testing.assert_allclose(points, expected["detector"], atol=0.02)
        assert detector.has_confidence == ("confidence" in expected)
        if detector.has_confidence:
            _, confidence = detector.predict(expected["image"], expected["box"], return_confidence=True)
            assert confidence == pytest.approx(expected["confidence"], abs=1e-3)
        assert np.isfinite(
            [detector.predict(expected["image"], start=start) for start in (points, None)]
        ).all()


@pytest.mark.parametrize("name", ["fitter", "fitter-own-model"])
def test_a_fitter(release, expected, name):
    if name.replace("-", "_") not in expected:
        pytest.skip("this release saved no such fitter")
    result = ua.CascadedFitter.load(release / f"{name}.npz").predict(expected["image"], expected["box"])
    np.testing.assert_allclose(result.keypoints, expected[name.replace("-", "_")], atol=0.02)
    assert result.reconstruction.any()


def test_a_pipeline(release, expected):
    pipeline = A.load(release / "pipeline.json")
    assert any(isinstance(step, utaam_augment.transforms.RandomHeadPose) for step in pipeline.transforms)
    for _ in range(10):
        points = pipeline(image=expected["image"], keypoints=expected["keypoints"])["keypoints"]
        assert np.isfinite(ua.estimate_pose(points)).all()
