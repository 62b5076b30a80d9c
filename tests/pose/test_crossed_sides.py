import numpy as np
import pytest

import utaam_augment as ua
from utaam_augment.cli import main
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.io.annotations import read_annotations
from utaam_augment.io.formats.pts import read_pts, write_pts
from utaam_augment.io.images import write_image
from utaam_augment.pose.crossed_sides import Sides
from utaam_augment.pose.fit import shape_fitter

MIRROR = resolve_scheme(68).mirror


@pytest.fixture(scope="module")
def right(pretrained):
    return [pretrained.synthesize(number, 4 * number - 20, size=96) for number in range(12)]


@pytest.fixture(scope="module")
def crossed(right):
    second = right[1] | {key: right[1][key][MIRROR] for key in ("keypoints", "visible")}
    return [right[0], second, *right[2:]]


@pytest.mark.parametrize("scheme", [5, 68, "wflw"])
def test_no_sound_face_is_crossed_at_any_yaw_or_roll(pretrained, scheme):
    fitter, yaws = shape_fitter(None, scheme), np.linspace(-85, 85, 18)
    shapes = np.array([pretrained.synthesize(3, yaw, size=64, scheme=scheme)["keypoints"] for yaw in yaws])
    shapes[::2] *= -1
    shapes[::3, 0] = np.nan
    assert not len(Sides(fitter, shapes).crossed)
    shapes[[7, 10]] = shapes[[7, 10]][:, fitter.points.mirror]
    assert Sides(fitter, shapes).crossed.tolist() == [7, 10]
    assert Sides(fitter, shapes[:, fitter.points.mirror]).crossed.tolist() == [7, 10]


def test_a_crossed_file_is_named_and_read_right_and_left_as_it_is(right, crossed, tmp_path, capsys):
    for number, face in enumerate(crossed[:4]):
        write_image(tmp_path / f"in/{number}.png", face["image"])
        write_pts(tmp_path / f"in/{number}.pts", face["keypoints"])
    with pytest.warns(UserWarning, match=r"1 face.*crossed.*1\.pts"):
        assert np.allclose(
            ua.LandmarkDataset(tmp_path / "in")[1]["keypoints"], right[1]["keypoints"], atol=0.01
        )
    options = ["--copies=1", "--originals", "--workers=1"]
    assert main(["augment", str(tmp_path / "in"), str(tmp_path / "out"), *options]) == 0
    assert "1.pts" in capsys.readouterr().err
    assert np.allclose(
        read_annotations(tmp_path / "out").faces[2].keypoints, right[1]["keypoints"], atol=0.01
    )
    assert np.allclose(read_pts(tmp_path / "in/1.pts"), crossed[1]["keypoints"], atol=0.01)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda real: ua.AugmentedDataset(real, 64, seed=0, verbose=False),
        lambda real: ua.BlendedDataset(real, 2, 64, seed=0),
        lambda real: ua.ReposedDataset(real, 1, 64, seed=0),
        lambda real: ua.MixedDataset(real, [ua.ReposedDataset(real, 1, seed=0)], size=64, seed=0),
    ],
)
def test_datasets_give_what_they_would_from_the_right_labels(right, crossed, wrap):
    with pytest.warns(UserWarning, match="crossed.*sample 1$"):
        dataset = wrap(crossed)
    expected = wrap(right)
    for index in range(len(dataset)):
        assert np.allclose(dataset[index]["keypoints"], expected[index]["keypoints"], atol=0.5)


def test_facemix_names_a_crossed_face(crossed):
    with pytest.warns(UserWarning, match="crossed.*sample 1$"):
        ua.FaceMix(crossed, verbose=False)


def test_a_trainer_learns_what_it_would_from_the_right_labels(right, crossed):
    def predicted(faces):
        detector = ua.SDM(0, starts=60, stages=[(48, 10)], progress=False).fit(faces)
        return detector.predict(right[1]["image"], right[1]["box"])

    with pytest.warns(UserWarning, match="crossed.*sample 1$"):
        assert np.allclose(predicted(crossed), predicted(right), atol=0.01)
