"""These run on albumentations, and again on AlbumentationsX."""

import pickle

import albumentations as A
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, random_split

import utaam_augment as ua
from utaam_augment.edit.colours import skin_colour
from utaam_augment.edit.erase import erase


@pytest.fixture(scope="module")
def real():
    faces = ua.VirtualFaceDataset(30, size=160, margin=0.6, yaw=15, pitch=8, seed=0, occluders=0)
    return [(face["image"], face["keypoints"]) for face in faces]


def outputs(real, count=60, change=lambda image: image, occluders=None, **more):
    """Pairs of what a seeded mix was given and what it gave."""
    mix = ua.FaceMix(real, seed=0, occluders=occluders)
    for number in range(count):
        image, points = real[number % len(real)]
        given = {"image": change(image), "keypoints": points, "synthetic": False, "virtual": False}
        yield given, mix(**given, **more)


def compose(*transforms, kind=A.Compose, **more):
    return kind(list(transforms), keypoint_params=A.KeypointParams("xy", remove_invisible=False), **more)


def test_the_new_face_has_the_old_ones_frame_place_and_size(real):
    results = list(outputs(real, 150))
    for given, out in results:
        old, new = given["keypoints"], out["keypoints"]
        side = np.ptp(old, axis=0).max()
        assert (out["image"].shape, out["image"].dtype) == (given["image"].shape, np.uint8)
        assert np.allclose(new.min(axis=0) + new.max(axis=0), old.min(axis=0) + old.max(axis=0), atol=0.6)
        assert 0.85 * side < np.ptp(new, axis=0).max() < side + 0.6
        assert (np.ptp(new, axis=0) < np.ptp(old, axis=0) + 0.11 * side).all()
    yaws = ua.estimate_pose([out["keypoints"] for _, out in results])[:, 0]
    assert (np.abs(yaws) > 60).sum() > 5 and 30 < sum(out["virtual"] for _, out in results) < 80


def test_in_a_large_photo_only_the_faces_surroundings_change(real):
    noise = np.random.default_rng(0).integers(0, 256, (700, 700, 3), np.uint8)
    mix, (image, points) = ua.FaceMix(real, seed=0, occluders=0), real[0]  # An arm reaches farther.
    noise[270:430, 270:430] = image
    kept = noise.copy()
    for _ in range(40):
        changed = (mix(noise, points + 270)[0] != kept).any(axis=2)
        changed[130:570, 130:570] = False
        assert not changed.any()
    assert np.array_equal(noise, kept)


def test_a_turned_faces_labels_stay_on_their_pixels(real, coordinates, read_at):
    mix = ua.FaceMix(
        real, seed=0, max_pitch=25, occluders=0, describes={"mood": "expression", "sun": "light"}
    )
    points, misses = real[0][1], []
    with pytest.warns(UserWarning, match="no change of"):
        for _ in range(60):
            out = mix(image=coordinates(160, 160), keypoints=points, visible=np.ones(68, bool), mood=1, sun=1)
            inner = out["visible"] & (np.arange(68) >= 27)
            misses += np.linalg.norm(read_at(out["image"], out["keypoints"]) - points, axis=1)[inner].tolist()
    assert np.mean(np.less(misses, 1)) > 0.95


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image[..., 1].copy(),
        lambda image: image[..., [1, 1, 1]].copy(),
        lambda image: image[..., 1:2].astype(np.uint16) * 257,
        lambda image: (image[..., [1, 1, 1]] / 255).astype(np.float32),
    ],
)
def test_grey_stays_grey_in_any_dtype(real, change):
    for given, out in outputs(real, 40, change):
        image = np.atleast_3d(out["image"])
        assert (out["image"].shape, image.dtype) == (given["image"].shape, given["image"].dtype)
        assert np.ptp(image, axis=2).max() <= 1e-6
        assert image.mean() == pytest.approx(given["image"].mean(), rel=0.45)


@pytest.mark.parametrize("cast", [(1, 1, 1), (0.25, 0.25, 0.25), (0.5, 0.9, 0.6)])
def test_a_new_person_has_the_photos_colours(real, cast):
    alike = []
    for given, out in outputs(real, 80, lambda image: (image * cast).astype(np.uint8), occluders=0):
        before, after = (skin_colour(one["image"], one["keypoints"]) for one in (given, out))
        if out["virtual"]:
            alike.append(np.allclose(after, before, rtol=0.1, atol=2))
    assert len(alike) > 15 and np.mean(alike) > 0.9


@pytest.mark.parametrize(
    "make",
    [
        lambda real: ua.FaceMix(real),
        lambda _: ua.RandomExpression(p=1, expressions={"open_mouth": 1, "closed_eyes": 1}),
        lambda _: ua.RandomHeadPose(yaw=(50, 80), p=1),
        lambda _: ua.RandomVirtualFace(p=1),
    ],
)
def test_a_bgr_photo_gives_the_same_picture_in_bgr(pretrained, real, make):
    as_rgb, as_bgr = (compose(make(real), seed=0) for _ in range(2))
    for person in range(16):
        face = pretrained.synthesize(person, size=128)
        rgb = as_rgb(image=face["image"], keypoints=face["keypoints"])["image"]
        bgr = as_bgr(image=face["image"][..., ::-1].copy(), keypoints=face["keypoints"])["image"]
        assert np.abs(rgb.astype(int) - bgr[..., ::-1]).max() <= 2


@pytest.mark.parametrize("margin", [0.6, 0.1])
def test_a_virtual_face_shows_nothing_of_the_old_one(pretrained, real, margin):
    face = pretrained.synthesize(2, size=160, margin=margin)
    marked = face["image"].copy()
    for x, y in np.rint(face["keypoints"][36:]).astype(int):
        marked[y, x] = 0, 255, 0
    mix, count = ua.FaceMix(real, seed=0, occluders=0), 0  # An object may be green.
    for _ in range(60):
        out = mix(image=marked, keypoints=face["keypoints"], virtual=False)
        green = out["image"][..., 1].astype(int) - out["image"][..., [0, 2]].max(axis=2)
        assert not out["virtual"] or green.max() < 130
        count += out["virtual"]
    assert count > 10


def test_erasing_fills_a_head_with_its_surroundings_alone():
    image = np.full((90, 120, 3), (10, 60, 200), np.uint8)
    image[30:70, 0:50] = 255
    head = np.array([[-5, 29], [50, 29], [50, 70], [-5, 70]])
    assert np.abs(erase(image, head).astype(int) - (10, 60, 200)).max() <= 2


def test_a_mask_gets_only_turns_and_the_user_is_told(real):
    with pytest.warns(UserWarning, match="no blended or virtual faces, since 'mask'"):
        results = [out for _, out in outputs(real, 30, mask=np.zeros((160, 160), np.uint8))]
    assert not any(out["virtual"] for out in results) and sum(out["synthetic"] for out in results) > 20


def test_keys_of_the_call_are_updated_or_left_out(real):
    mix, (image, points) = ua.FaceMix(real, seed=0, occluders=0), real[0]  # An arm reaches farther.
    with pytest.warns(UserWarning, match="left out.*'yaw'"):
        for _ in range(10):
            out = mix(image=image, keypoints=points, pts=points, yaw=0.0, scale=0.4, index=3)
            assert np.array_equal(out["pts"], out["keypoints"]) and out.keys() >= {"scale", "index"}
            assert "yaw" not in out


def test_gaps_stay_and_a_non_face_passes(real):
    mix, (image, points) = ua.FaceMix(real, seed=0, occluders=0), real[0]  # An arm reaches farther.
    gappy = np.where(np.arange(68)[:, None] == 5, np.float32(-1), points)
    for _ in range(20):
        moved = mix(image, gappy)[1]
        assert moved[5].tolist() == [-1, -1] and np.isfinite(moved).all()
    assert np.array_equal(mix(image, np.zeros((0, 2)))[0], image)
    with pytest.raises(ValueError, match="60"):
        mix(image, points[:60])


def test_a_seed_pickle_and_replay_repeat_it_and_a_saved_one_holds_no_photo(real, tmp_path):
    def run(transform):
        return [transform(image=image, keypoints=points)["image"].tobytes() for image, points in real[:12]]

    mix = ua.FaceMix(real, seed=3)
    assert run(pickle.loads(pickle.dumps(mix))) == run(mix) == run(ua.FaceMix(real, seed=3)) != run(mix)
    recorder = compose(mix, kind=A.ReplayCompose)
    for image, points in real[:8]:
        first = recorder(image=image, keypoints=points)
        again = A.ReplayCompose.replay(first["replay"], image=image, keypoints=points)
        assert np.array_equal(first["image"], again["image"])
    A.save(compose(mix), tmp_path / "saved.json")
    loaded = A.load(tmp_path / "saved.json")
    assert loaded[0].plan == mix.plan and len(set(run(loaded))) == 12
    assert (tmp_path / "saved.json").stat().st_size < 30_000 and len(repr(mix)) < 500


class Photos(torch.utils.data.Dataset):
    def __init__(self, faces, transform):
        self.faces, self.transform = faces, transform

    def __len__(self):
        return len(self.faces)

    def __getitem__(self, index):
        image, points = self.faces[index]
        return self.transform(image=image, keypoints=points, synthetic=False, virtual=False)


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("wrap", [lambda mix: mix, compose])
def test_no_draw_repeats_in_the_users_own_dataset(real, seed, wrap):
    loader = DataLoader(Photos(real[:1] * 16, wrap(ua.FaceMix(real, seed=seed))), 4, num_workers=2)
    made = [points.sum().item() for _ in range(2) for b in loader for points in b["keypoints"][b["virtual"]]]
    assert len(set(made)) == len(made) > 1


def test_with_epochs_it_fades_with_the_items_that_all_workers_serve(real):
    mix = ua.FaceMix(real * 10, seed=0, epochs=2, occluders=0)
    loader = DataLoader(Photos(real * 10, mix), 50, num_workers=2)
    torch.manual_seed(0)
    for epoch in range(2):
        share = torch.cat([batch["synthetic"] for batch in loader]).float().mean()
        assert share == pytest.approx(mix.plan.total(epoch), abs=0.08)
    assert mix.plan.total(1) < mix.plan.total(0) - 0.2


def test_a_split_after_the_plan_gets_no_blends(real):
    mix = ua.FaceMix(real, seed=0)
    part, _ = random_split(Photos(real, mix), [24, 6])
    with pytest.warns(UserWarning, match="Split the real faces first"):
        virtual = torch.cat([batch["virtual"] for _ in range(4) for batch in DataLoader(part, 8)])
    assert virtual.float().mean() > 0.6
