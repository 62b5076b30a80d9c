import json

import numpy as np
import pytest

import utaam_augment as ua
from benchmarks import w300
from benchmarks.schemes import MIRROR, layout_errors, random_layout
from utaam_augment.cli import main
from utaam_augment.io.annotations import Face, write_annotations
from utaam_augment.io.images import read_image, write_image

KEPT = np.array([54, 8, 39, 36, 30, 42, 48, 45, 19, 24])


@pytest.fixture(scope="module")
def faces():
    return list(ua.VirtualFaceDataset(30, size=128, yaw=25, pitch=10, seed=0))


def own(points):
    """`KEPT`, a point on each cheek, and one on the forehead."""
    return np.vstack(
        [points[KEPT], points[[2, 31]].mean(0), points[[14, 35]].mean(0), 2 * points[27] - points[30]]
    )


@pytest.fixture(scope="module")
def pairs(faces):
    return [(face["image"], own(face["keypoints"])) for face in faces]


@pytest.mark.parametrize("seed", range(3))
def test_real_photos_in_a_random_layout_turn_as_the_68_do(data, seed):
    rng, train = np.random.default_rng(seed), w300.train()
    photos = list(train.subset(rng.permutation(len(train))[:40]))
    _, turn_error, mirror_is_exact, _ = layout_errors(photos, random_layout(rng, symmetric=True))
    assert turn_error < 4 and mirror_is_exact


def test_points_between_the_68_are_placed_and_paired(pretrained, pairs):
    scheme = ua.infer_scheme(pairs)
    assert np.array_equal(KEPT[scheme.mirror[:10]], MIRROR[KEPT]) and scheme.mirror[10:].tolist() == [
        11,
        10,
        12,
    ]
    drawn, truth = (pretrained.synthesize(3, 10, scheme=one)["keypoints"] for one in (scheme, None))
    drawn = drawn - drawn[4] + truth[30]
    scale = np.linalg.norm(truth[36] - truth[45]) / np.linalg.norm(drawn[3] - drawn[7])
    misses = np.linalg.norm((drawn - truth[30]) * scale + truth[30] - own(truth), axis=1)
    assert misses.max() < 0.08 * np.linalg.norm(truth[36] - truth[45])


def test_datasets_and_trainers_infer_it_and_say_so(pairs, capsys):
    mix = ua.AugmentedDataset(pairs, size=64, seed=0)
    assert capsys.readouterr().err.count("was inferred") == 1
    assert any(item["virtual"] for item in mix) and all(item["keypoints"].shape == (13, 2) for item in mix)
    detector = ua.SDM(0, starts=200, stages=[(44, 8)], progress=False).fit(
        pairs, ua.VirtualFaceDataset(9, 96)
    )
    assert detector.scheme == mix.scheme


def test_what_is_no_face_is_refused(faces, pairs):
    rng = np.random.default_rng(0)
    for dataset, cause in [
        ([(image, rng.uniform(9, 120, (13, 2))) for image, _ in pairs], "do not average to a face"),
        ([(rng.integers(0, 255, (128, 128, 3), np.uint8), points) for _, points in pairs], "do not average"),
        (pairs[:10], "takes 20 photos"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ua.infer_scheme(dataset)


def test_twins_that_lie_a_little_unevenly_are_still_paired(faces):
    chosen, lift = np.array([17, 21, 22, 26, 36, 39, 42, 45, 30, 31, 35, 48, 54, 57]), np.zeros((14, 2))
    lift[0, 1] = -0.065 * np.ptp(faces[0]["keypoints"][36:48, 0])
    scheme = ua.infer_scheme([(face["image"], face["keypoints"][chosen] + lift) for face in faces])
    assert np.array_equal(chosen[scheme.mirror], MIRROR[chosen])


def test_a_one_sided_layout_turns_but_is_not_mirrored(faces):
    scheme = ua.infer_scheme(
        [(face["image"], face["keypoints"][[36, 39, 45, 30, 48, 8, 17]]) for face in faces]
    )
    assert scheme.mirror is None
    with pytest.raises(ValueError, match="no mirror order"):
        ua.FlipFace(scheme=scheme)


def test_the_command_saves_a_scheme_that_the_others_take(pairs, tmp_path):
    for number, (image, _) in enumerate(pairs):
        write_image(tmp_path / "in" / f"{number}.png", image)
    write_annotations(
        tmp_path / "in", [Face(tmp_path / "in" / f"{k}.png", p) for k, (_, p) in enumerate(pairs)]
    )
    assert main(["scheme", str(tmp_path / "in"), str(saved := tmp_path / "mine.json")]) == 0
    assert (
        json.loads(saved.read_text())["mirror"][10:] == [11, 10, 12]
        and read_image(tmp_path / "mine.png").std() > 20
    )
    assert main(["generate", str(tmp_path / "out"), "--count=2", "--workers=1", f"--scheme={saved}"]) == 0
    assert main(["scheme", str(tmp_path / "in"), str(saved)]) == 1
