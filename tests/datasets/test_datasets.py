import pickle
import random

import albumentations as A
import numpy as np
import pytest
import torch
from albumentations.pytorch import ToTensorV2
from PIL import Image
from torch.utils.data import DataLoader

import utaam_augment as ua
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.images import write_image


def compose(*transforms):
    return A.Compose(list(transforms), keypoint_params=A.KeypointParams("xy", remove_invisible=False))


@pytest.fixture(scope="module")
def folder(pretrained, tmp_path_factory):
    root, boxes = tmp_path_factory.mktemp("photos"), ["file,x_min,y_min,x_max,y_max"]
    for k, yaw in enumerate([0, 5, -40, 10, -5, 20]):
        face = pretrained.synthesize(k, yaw, size=96 + 8 * k)
        write_image(root / "inner" / f"{k}.png", face["image"])
        write_pts(root / "inner" / f"{k}.pts", face["keypoints"])
        boxes.append(",".join([f"inner/{k}.png", *map(str, face["box"] + (-6, -2, 0, 3))]))
    (root / "boxes.csv").write_text("\n".join(boxes))
    return root


def mixed(folder, seed, **more):
    real = ua.LandmarkDataset(folder)
    sources = [ua.ReposedDataset(real, copies=2), ua.VirtualFaceDataset(50, size=64)]
    transform = compose(ua.RandomHeadPose(), ua.FlipFace(), ua.CropFace(48), A.Affine(rotate=(-20, 20), p=1))
    return ua.MixedDataset(real, sources, transform=transform, seed=seed, **more)


def noses(loader):
    return torch.cat([batch["keypoints"][:, 30, 0] for batch in loader]).tolist()


def test_a_folder_gives_samples(pretrained, folder):
    sample, made = ua.LandmarkDataset(folder)[2], pretrained.synthesize(2, -40, size=112)
    assert np.array_equal(sample["image"], made["image"]) and np.allclose(
        sample["keypoints"], made["keypoints"]
    )
    assert np.allclose(sample["box"], made["box"] + (-6, -2, 0, 3)) and sample["synthetic"] is False
    assert (sample["visible"] == made["visible"]).mean() > 0.95 and not sample["visible"][:5].any()


def test_300w_splits_open_with_their_boxes(data):
    ibug = ua.LandmarkDataset(data / "300w" / "ibug", size=128)
    batch = next(iter(DataLoader(ua.ReposedDataset(ibug, size=96), batch_size=4)))
    assert len(ibug) == 135 and batch["image"].shape == (4, 96, 96, 3)
    rows = (line.split(",") for line in (data / "300w" / "boxes.csv").read_text().splitlines())
    listed = next(box for name, *box in rows if name == f"ibug/{ibug.faces[0].image.name}")
    assert np.allclose(ua.LandmarkDataset(data / "300w" / "ibug")[0]["box"], np.array(listed, float))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_epochs_and_schedules_reach_persistent_workers(folder, start):
    loaded, alone = (mixed(folder, 3, synthetic_weight=lambda epoch: 1 / (1 + epoch)) for _ in range(2))
    workers = DataLoader(loaded, 3, num_workers=2, persistent_workers=True, multiprocessing_context=start)
    states = random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert not set(noses(workers)) & set(noses(workers))
    assert min(min(batch["weight"]) for batch in workers) == pytest.approx(1 / 3)
    for epoch in 0, 5:
        loaded.set_epoch(epoch)
        alone.set_epoch(epoch)
        first = noses(workers)
        assert first == noses(DataLoader(alone, 5)) and not set(first) & set(noses(workers))
    loaded.freeze()
    assert noses(workers) == noses(workers)
    assert random.getstate() == states[0] and np.array_equal(np.random.get_state()[1], states[1])  # noqa: NPY002


def test_unseeded_draws_never_repeat(folder):
    loader = DataLoader(mixed(folder, None), 3, num_workers=2)
    assert len({*noses(loader), *noses(loader)}) == 24


def test_a_pickled_dataset_gives_the_same_items(folder):
    dataset = mixed(folder, 1)
    dataset.set_epoch(2)
    assert noses(DataLoader(pickle.loads(pickle.dumps(dataset)))) == noses(DataLoader(dataset))


def test_the_mix_has_its_share_and_each_real_face_once(folder):
    real = ua.LandmarkDataset(folder)
    dataset = ua.MixedDataset(real, ua.VirtualFaceDataset(9, size=32), lambda e: 0.75 - 0.75 * e, 0.3, seed=0)
    items = list(dataset)
    assert len(items) == 24 and [float(i["weight"]) for i in items] == pytest.approx(
        [0.3 if i["synthetic"] else 1 for i in items]
    )
    assert sorted(len(item["image"]) for item in items if not item["synthetic"]) == list(range(96, 144, 8))
    dataset.set_epoch(1)
    assert not any(item["synthetic"] for item in dataset)
    with pytest.raises(ValueError, match="synthetic_share"):
        dataset.set_epoch(2)


@pytest.mark.parametrize("share", [0.15, 0.4, 0.7])
def test_a_mix_that_leaves_real_faces_out_shows_each_as_often_over_the_epochs(share):
    n_faces, epochs = 20, 400
    points = np.array([[1.0, 1], [6, 1], [3, 6]])
    real = [(np.full((8, 8, 3), number, np.uint8), points) for number in range(n_faces)]
    mix = ua.MixedDataset(real, real[:1], share, length=n_faces, seed=0)
    times_shown = np.zeros(n_faces)
    for epoch in range(epochs):
        mix.set_epoch(epoch)
        shown = [int(item["image"][0, 0, 0]) for item in mix if not item["synthetic"]]
        assert len(set(shown)) == len(shown)
        times_shown[shown] += 1
    assert times_shown / epochs == pytest.approx(1 - share, abs=0.07)


def test_box_and_visible_follow_a_flat_transform(pretrained, folder):
    before = ua.LandmarkDataset(folder)[2]
    after = ua.LandmarkDataset(
        folder, transform=compose(ua.FlipFace(p=1), A.Crop(0, 0, 112, 70), A.Resize(140, 112), ToTensorV2())
    )[2]
    left, top, right, bottom = before["box"]
    assert after["image"].shape == (3, 140, 112) and after["keypoints"].shape == (68, 2)
    assert np.allclose(after["box"], [111 - right, 2 * top + 0.5, 111 - left, 2 * bottom + 0.5], atol=0.01)
    assert np.array_equal(
        after["visible"], before["visible"][pretrained.mirror] & (after["keypoints"][:, 1] < 139.5)
    )


def test_box_and_visible_follow_a_turn(folder):
    transform = compose(ua.RandomHeadPose(yaw=(40, 40), pitch=0, p=1), ua.FlipFace(p=1))
    sample = ua.LandmarkDataset(folder, transform=transform)[0]
    assert not sample["visible"][:5].any() and sample["visible"][9:17].all()
    tight = np.r_[sample["keypoints"].min(axis=0), sample["keypoints"].max(axis=0)]
    assert np.allclose(sample["box"] - tight, [0, -2, 6, 3], atol=0.6)


def test_transforms_that_would_spoil_labels_are_refused(folder):
    with pytest.raises(ValueError, match="keypoint_params"):
        ua.LandmarkDataset(folder, transform=A.Compose([A.Affine()]))
    dropping = A.Compose([A.Crop(0, 0, 50, 50)], keypoint_params=A.KeypointParams("xy"))
    with pytest.raises(ValueError, match="remove_invisible"):
        ua.LandmarkDataset(folder, transform=dropping)[0]


def test_wrapped_datasets_may_yield_pairs_pil_images_and_tensors(portrait):
    image, points = portrait["image"], portrait["keypoints"]
    forms = [
        portrait,
        (Image.fromarray(image), points.tolist()),
        {"image": torch.from_numpy(image).permute(2, 0, 1) / 255, "keypoints": torch.from_numpy(points)},
    ]
    first, *others = (ua.ReposedDataset([form], seed=0)[1] for form in forms)
    assert first["synthetic"] and not np.array_equal(first["image"], image)
    assert all(np.array_equal(first["image"], other["image"]) for other in others)
    assert (
        len(ua.MixedDataset([forms[1]] * 2, [forms[1]] * 2))
        == len(ua.MixedDataset([portrait] * 2, [[portrait] * 2]))
        == 4
    )


def test_one_bad_label_does_not_end_an_epoch(portrait):
    bad = [
        portrait | {"keypoints": np.random.default_rng(0).uniform(9, 99, (68, 2))},
        portrait | {"keypoints": np.full((68, 2), np.nan)},
    ]
    faces = [{"image": face["image"], "keypoints": face["keypoints"]} for face in [portrait, *bad]]
    with pytest.warns(UserWarning, match="unchanged"):
        batch = next(iter(DataLoader(ua.ReposedDataset(faces, size=64, transform=compose(ua.FlipFace())), 3)))
    assert batch["synthetic"].tolist() == [True, False, False] and not batch["visible"][2].any()


def test_virtual_faces_take_the_real_ones_scheme(pretrained):
    real = [pretrained.synthesize(k, size=64, scheme="wflw") for k in range(4)]
    virtual = ua.VirtualFaceDataset(5, size=64)
    batch = next(iter(DataLoader(ua.MixedDataset(real, [virtual, ua.ReposedDataset(real)]), 8)))
    assert batch["keypoints"].shape == (8, 98, 2) and len(virtual[0]["keypoints"]) == 68


def test_a_mix_relabels_virtual_faces_once_however_they_come():
    low_brows = np.zeros((68, 2))
    low_brows[17:27, 1] = 2
    real = [(face["image"], face["keypoints"] + low_brows) for face in ua.VirtualFaceDataset(200, 64, seed=1)]
    plain, labelled = (ua.VirtualFaceDataset(200, 64, seed=0, labelled_like=like) for like in (None, real))
    for source in plain, list(plain), labelled:
        mix = ua.MixedDataset(real, source, 1)
        first = next(item for item in mix if np.array_equal(item["image"], plain[0]["image"]))
        shifts = [first["keypoints"] - plain[0]["keypoints"]]
        assert np.abs(shifts - low_brows).mean() < 0.2 and np.mean(shifts, axis=0)[17:27, 1].mean() > 1.5


@pytest.mark.parametrize("yaw", [-80, 80])
def test_a_tight_crop_follows_a_face_that_would_turn_out_of_it(pretrained, yaw):
    face = pretrained.synthesize(3, size=128, margin=0.05)
    x, y = np.rint(face["keypoints"][54 if yaw < 0 else 48]).astype(int)
    face["mask"] = np.hypot(*np.meshgrid(np.arange(128) - x, np.arange(128) - y)) < 4
    turned = ua.ReposedDataset([face], yaw=(yaw, yaw), pitch=0, expression=0, seed=0)[0]
    assert (
        turned["image"].shape == (128, 128, 3)
        and 0 <= turned["keypoints"][:, 0].min() < turned["keypoints"][:, 0].max() <= 127
    )
    assert np.allclose(
        np.argwhere(turned["mask"]).mean(axis=0)[::-1], turned["keypoints"][54 if yaw < 0 else 48], atol=2.5
    )
