import numpy as np
import pytest

import utaam_augment as ua
from utaam_augment.cli import main
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.io.annotations import Face, write_annotations
from utaam_augment.io.images import write_image
from utaam_augment.pose.scheme_matching import find_scheme


@pytest.fixture(scope="module")
def faces():
    return list(ua.VirtualFaceDataset(12, size=96, yaw=35, seed=0))


@pytest.mark.parametrize("name", ["68", "51", "49", "wflw", "cofw", "5", "dlib5", "19", "21", "106"])
def test_each_built_in_scheme_is_told_from_its_points_from_either_side(faces, name):
    scheme = resolve_scheme(name)
    shapes = np.array([scheme.weights @ face["keypoints"] for face in faces])
    assert find_scheme(shapes) is find_scheme(shapes[:1]) is scheme
    assert np.allclose(find_scheme(shapes[:, scheme.mirror]).weights, scheme.weights[scheme.mirror])


def test_profiles_and_faces_with_gaps_are_still_the_68(pretrained):
    shapes = np.array([pretrained.synthesize(k, yaw=80, size=96)["keypoints"] for k in range(4)])
    assert find_scheme(shapes).name == "68"
    shapes[:, 10:17] = np.nan
    assert find_scheme(shapes).name == "68"


def test_dlibs_five_points_turn_as_the_68_do(faces):
    kept = [45, 42, 36, 39, 33]
    pairs = [(face["image"], face["keypoints"][kept]) for face in faces]
    settings = {"copies": 1, "yaw": (15, 15), "pitch": 0, "expression": 0}
    for five, full in zip(
        ua.ReposedDataset(pairs, **settings), ua.ReposedDataset(faces, **settings), strict=True
    ):
        assert np.linalg.norm(five["keypoints"] - full["keypoints"][kept], axis=1).mean() < 2
    with pytest.raises(ValueError, match="but as in 'dlib5'"):
        ua.ReposedDataset(pairs, scheme="5")


def test_every_entry_point_refuses_points_in_another_order(faces, tmp_path, capsys):
    order = np.random.default_rng(0).permutation(68)
    pairs = [(face["image"], face["keypoints"][order]) for face in faces]
    for number, (image, _) in enumerate(pairs):
        write_image(tmp_path / "in" / f"{number}.png", image)
    write_annotations(
        tmp_path / "in", [Face(tmp_path / "in" / f"{k}.png", p) for k, (_, p) in enumerate(pairs)]
    )
    assert ua.LandmarkDataset(tmp_path / "in").scheme is None
    for wrap in (
        lambda: ua.ReposedDataset(pairs),
        lambda: ua.ReposedDataset(pairs, scheme="68"),
        lambda: ua.LandmarkDataset(tmp_path / "in", scheme="68"),
        lambda: ua.VirtualFaceDataset(labelled_like=pairs),
        lambda: ua.MixedDataset(pairs, faces),
        lambda: ua.RandomHeadPose(labelled_like=pairs),
    ):
        with pytest.raises(ValueError, match="do not lie as in"):
            wrap()
    for command, out in ("augment", "out"), ("preview", "out.png"):
        assert main([command, str(tmp_path / "in"), str(tmp_path / out)]) == 1
        assert "do not lie as in" in capsys.readouterr().err and not (tmp_path / out).exists()
