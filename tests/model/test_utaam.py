import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import utaam_augment as ua
from utaam_augment.geometry.similarity import align
from utaam_augment.io.formats.pts import read_pts
from utaam_augment.model import storage

BUNDLED = Path(storage.__file__).with_name("london.npz")


def test_the_pretrained_model_is_what_the_model_card_says(pretrained):
    assert (pretrained.yaw_range, pretrained.pitch_range) == ((-85, 85), (-45, 45))
    assert len(pretrained.identities) == 102 and len(pretrained.illuminations) >= 9
    assert pretrained.expressions[:2] == ("neutral", "smiling")
    assert BUNDLED.stat().st_size <= 30e6
    assert ua.load_pretrained() is pretrained is pickle.loads(pickle.dumps(pretrained))


def test_a_worker_needs_neither_torch_nor_tensorly_nor_much_memory():
    script = """
import sys, tracemalloc
import utaam_augment as ua
import utaam_augment.edit.recipes
tracemalloc.start()
model = ua.load_pretrained()
model.renderer.appearance.prepare()
print(tracemalloc.get_traced_memory()[0])
tracemalloc.stop()
face = model.synthesize()
ua.repose(face["image"], face["keypoints"], yaw=70)
assert not {"torch", "albumentations", "tensorly"} & set(sys.modules)
"""
    assert 50e6 < int(subprocess.check_output([sys.executable, "-c", script])) < 155e6


def test_a_face_is_a_sample(pretrained):
    face = pretrained.synthesize(7, 22.5, -10, {"neutral": 0.3, "smiling": 0.7}, 0, size=200)
    assert (face["image"].shape, face["image"].dtype) == ((200, 200, 3), np.uint8)
    assert (face["keypoints"].shape, face["keypoints"].dtype) == ((68, 2), np.float32)
    assert np.array_equal(face["box"], [*face["keypoints"].min(axis=0), *face["keypoints"].max(axis=0)])
    assert face["synthetic"] is True and face["visible"].dtype == bool


def test_yaw_points_right_and_pitch_points_up(pretrained):
    def nose(**pose):
        points = pretrained.synthesize(**pose)["keypoints"]
        return points[30] - (points[0] + points[16]) / 2

    assert nose(yaw=30)[0] > 20 > -20 > nose(yaw=-30)[0]
    assert nose(pitch=20)[1] < nose()[1] - 15
    assert not pretrained.synthesize(yaw=45)["visible"][12:17].any()
    assert pretrained.synthesize(yaw=45)["visible"][:8].all() and pretrained.synthesize()["visible"].all()


@pytest.mark.parametrize("yaw", [-80, -45, 35, 60])
def test_hidden_points_lie_on_the_drawn_outline(pretrained, yaw):
    weights = pretrained.weights(1, yaw)
    head = pretrained.renderer.head(weights)
    face = head.vertices[: pretrained.mesh.n_face, :2]
    jaw = np.flatnonzero(~head.visible[:17])
    assert len(jaw) >= 4
    for x, y in head.points[jaw]:
        level = np.abs(face[:, 1] - y) < 0.005
        assert (np.sign(yaw) * (face[level, 0] - x) < 0.03).all()


def test_every_mode_interpolates(pretrained):
    def mouth(state):
        points = pretrained.synthesize(3, expression=state)["keypoints"]
        return points[54, 0] - points[48, 0]

    def left_cheek(state):
        return pretrained.synthesize(3, illumination=state)["image"][130:150, 75:95].mean()

    assert mouth("neutral") + 2 < mouth([1, 1, 0, 0, 0, 0, 0, 0]) < mouth("smiling") - 2
    assert left_cheek("right") + 15 < left_cheek({"left": 1, "right": 1}) < left_cheek("left") - 15
    one, other, both = (
        pretrained.renderer.head(pretrained.weights(i)).vertices for i in (0, 9, {0: 1, 9: 1})
    )
    assert np.allclose(both, (one + other) / 2, atol=0.02)


def test_a_person_keeps_the_shape_of_their_photo(pretrained, data):
    for person in pretrained.identities[:40:8]:
        real = read_pts(data / "london" / "images" / f"{person}_neutral_front.pts")
        yaw, pitch, _ = ua.estimate_pose(real)
        errors = [
            np.linalg.norm(
                align(pretrained.synthesize(other, yaw, pitch, size=32)["keypoints"], real) - real, axis=1
            ).mean()
            for other in pretrained.identities[:40:8]
        ]
        assert pretrained.identities[8 * np.argmin(errors)] == person and min(errors) < 2.5


def test_sample_repeats_with_a_seed_only(pretrained):
    assert np.array_equal(pretrained.sample(3)["image"], pretrained.sample(3)["image"])
    assert not np.array_equal(pretrained.sample()["keypoints"], pretrained.sample()["keypoints"])


@pytest.mark.parametrize("scheme", ["51", "49", "wflw", "cofw", "5"])
def test_faces_come_in_built_in_schemes(pretrained, scheme):
    face = pretrained.synthesize(2, yaw=25, scheme=scheme)
    assert ua.estimate_pose(face["keypoints"], scheme=scheme)[0] == pytest.approx(25, abs=8)


def test_impossible_requests_are_refused(pretrained):
    for arguments in {"yaw": 95}, {"pitch": -50}, {"identity": 102}, {"size": 10**6}, {"expression": "sad"}:
        with pytest.raises(ValueError, match=next(iter(arguments))):
            pretrained.synthesize(**arguments)
    with pytest.raises(ValueError, match="point 3"):
        pretrained.synthesize(scheme=ua.Scheme(4, {0: 36, 1: 45, 2: 8}))


def test_saving_and_loading_changes_nothing(pretrained, tmp_path):
    pretrained.save(tmp_path / "copy.npz")
    with np.load(tmp_path / "copy.npz", allow_pickle=False) as copy, np.load(BUNDLED) as bundled:
        assert all(np.array_equal(copy[name], bundled[name]) for name in bundled)
    loaded = pickle.loads(pickle.dumps(ua.load_model(tmp_path / "copy.npz")))
    assert np.array_equal(loaded.sample(1)["image"], pretrained.sample(1)["image"])


@pytest.mark.parametrize("damage", ["cut", "flipped", "text", "index", "missing", "pickle"])
def test_a_damaged_model_is_named(tmp_path, damage):
    path, whole = tmp_path / "broken.npz", bytearray(BUNDLED.read_bytes())
    whole[len(whole) // 2] ^= 0xFF
    if damage in ("cut", "flipped", "text"):
        path.write_bytes({"cut": whole[:100_000], "flipped": whole, "text": b"hello"}[damage])
    else:
        with np.load(BUNDLED) as bundled:
            arrays = dict(bundled)
        arrays["triangles"] = {"index": arrays["triangles"] + 5, "pickle": np.array([{}])}.get(damage)
        np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
        assert zipfile.is_zipfile(path)
    with pytest.raises(ValueError, match=r"broken\.npz"):
        ua.load_model(path)


def test_hair_does_not_jump_between_two_views(pretrained):
    pictures = [
        pretrained.synthesize(1, yaw, size=96, margin=0.6)["image"].astype(int) for yaw in range(12, 30)
    ]
    changes = np.abs(np.diff(pictures, axis=0)).mean(axis=(1, 2, 3))
    assert changes.max() < 2.5 * np.median(changes)
