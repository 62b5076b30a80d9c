"""`stress_test`, on detectors whose errors are known beforehand."""

import copy

import numpy as np
import pytest
from PIL import Image

import utaam_augment as ua
from utaam_augment.geometry.boxes import tight_box

OCCLUDERS = {"hand", "hair", "glasses", "mask", "object"}
POSES = {"yaw 30-60", "yaw 60-90", "pitch 25-45 up", "pitch 25-45 down"}


def virtual(count, **settings):
    faces = ua.VirtualFaceDataset(count, 96, seed=0, yaw=10, pitch=5, occluders=0, camera=False, **settings)
    return list(faces)


@pytest.fixture(scope="module")
def faces():
    return virtual(20)


def mean_shape_in_box(faces):
    """A detector that never looks at the image, so that only a change of shape can raise its error."""
    mean = np.mean([(f["keypoints"] - f["box"][:2]) / (f["box"][2:] - f["box"][:2]) for f in faces], axis=0)
    return lambda image, box: box[:2] + mean * (box[2:] - box[:2])


def stressed(predict, faces, **settings):
    return ua.stress_test(predict, faces, progress=False, **settings)


@pytest.fixture(scope="module")
def report(faces):
    return stressed(mean_shape_in_box(faces), faces)


def test_a_blind_detector_fails_on_new_poses_and_on_nothing_that_keeps_the_shape(report):
    errors = report.errors
    assert set(errors) == {"plain", "relit", "closed eyes", "open mouth", *OCCLUDERS, *POSES}
    assert list(errors.values()) == sorted(errors.values(), reverse=True)
    assert errors["yaw 60-90"] > errors["yaw 30-60"] > 2 * errors["plain"]
    assert [errors[name] for name in (*OCCLUDERS, "relit")] == pytest.approx([errors["plain"]] * 6, rel=1e-3)
    assert set(report.weaknesses) >= POSES and not OCCLUDERS & set(report.weaknesses)
    assert report.settings == {"max_pitch": 45, "max_yaw": 85}
    assert report.failure_rates["yaw 60-90"] == 1 and report.failure_rates["plain"] < 0.2


def test_errors_are_in_percent_of_the_box_and_the_advice_can_be_followed(faces):
    """This detector knows the plain photos by heart, to within 3 px, and finds no face in any other."""
    known = {face["image"].tobytes(): face["keypoints"] + [3, 0] for face in faces}
    boxed = [face | {"box": np.array([0, 0, 50, 200])} for face in faces]
    report = stressed(lambda image, box: known.get(image.tobytes(), np.full((68, 2), np.nan)), boxed)
    assert report.errors["plain"] == pytest.approx(3) and report.errors["mask"] == 100
    plan = ua.FaceMix(faces, **report.settings).plan
    assert set(plan.occluders) == OCCLUDERS
    calls = [line.strip() for line in str(report).splitlines() if line.strip().startswith("ua.")]
    made = [type(eval(call, {"ua": ua, "real": faces})).__name__ for call in calls]
    assert sorted(made) == ["FaceMix", "RandomExpression", "RandomExpression", "RandomFaceLighting"]


def test_the_table_is_worst_first_with_intervals_and_the_picture_is_saved(report, tmp_path):
    lines = str(report).splitlines()
    assert [line[:16].strip() for line in lines[2:15]] == list(report.errors)
    assert "+/-" in lines[2] and "100.0% (83.9% to 100.0%)" in lines[2]  # Wilson's interval for 20 of 20.
    assert "too kind" in lines[-1]
    report.save(tmp_path / "stress.png")
    assert Image.open(tmp_path / "stress.png").width > 1000


def test_a_seed_repeats_and_no_input_changes_even_if_predict_scribbles(faces, report):
    before = copy.deepcopy(faces)
    blind = mean_shape_in_box(faces)

    def scribbling(image, box):
        points = blind(image, box)
        image[:] = box[:] = 0
        return points

    assert stressed(scribbling, faces).errors == report.errors
    np.testing.assert_equal(faces, before)


@pytest.mark.parametrize("scheme", ["5", "wflw"])
def test_other_layouts_and_unlabelled_points(scheme):
    faces = virtual(20, scheme=scheme)
    predict = mean_shape_in_box(faces)
    faces[0]["keypoints"][2] = np.nan
    errors = stressed(predict, [(face["image"], face["keypoints"]) for face in faces]).errors
    assert errors["yaw 60-90"] > errors["yaw 30-60"] > errors["plain"] > 0


def test_faces_that_are_turned_already_are_not_turned_back(pretrained, faces):
    profiles = [pretrained.synthesize(identity=k, yaw=70, size=96) for k in range(20)]
    assert "yaw 30-60" not in stressed(mean_shape_in_box(faces), profiles).errors


@pytest.mark.parametrize(
    ("predict", "message"),
    [
        (lambda image, box: 1 / 0, r"raised ZeroDivisionError.* on sample 0 \(plain\)"),
        (lambda image, box: np.zeros((5, 2)), r"must return \(68, 2\) points.* the shape \(5, 2\)"),
        (lambda image, box: None, "it returned <class 'NoneType'>"),
        (lambda image, box: (np.zeros((68, 2)), 0.9), "it returned <class 'tuple'>"),
    ],
)
def test_a_faulty_predict_is_named(faces, predict, message):
    with pytest.raises(ValueError, match=message):
        stressed(predict, faces)


def test_no_faces_few_faces_and_unusable_ones(faces, tmp_path):
    predict = mean_shape_in_box(faces)
    with pytest.raises(ValueError, match="no faces"):
        stressed(predict, [])
    with pytest.warns(UserWarning, match="1 face.* too few"):
        stressed(predict, faces[:1]).save(tmp_path / "one.png")
    backward = faces[0] | {"box": tight_box(faces[0]["keypoints"])[::-1]}
    with pytest.warns(UserWarning, match="left out 1 of 21"):
        stressed(predict, [backward, *faces])
    with pytest.raises(ValueError, match="no face could be tested"):
        stressed(predict, [backward])
