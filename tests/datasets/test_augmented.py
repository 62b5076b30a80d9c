from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Subset,
    SubsetRandomSampler,
    WeightedRandomSampler,
    random_split,
)

import utaam_augment as ua
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.images import write_image
from utaam_augment.model.render.lids import eye_aspect_ratio


@pytest.fixture(scope="module")
def real():
    faces = ua.VirtualFaceDataset(60, size=96, yaw=15, pitch=8, seed=0)
    return [{"image": face["image"], "keypoints": face["keypoints"]} for face in faces]


class Logged:
    """A user's Dataset that notes which of its photos are read."""

    def __init__(self, faces):
        self.faces, self.read = faces, []

    def __len__(self):
        return len(self.faces)

    def __getitem__(self, index):
        self.read.append(index)
        return self.faces[index]


def planned(dataset, kind):
    return sum(source.start for source in dataset.plan.sources if source.kind == kind)


def test_it_is_as_long_as_the_real_faces_and_shows_what_it_prints(real, capsys):
    dataset = ua.AugmentedDataset(real, size=64, seed=0)
    assert "60 at 0-30, 0 at 30-60" in capsys.readouterr().err and len(dataset) == 60
    torch.manual_seed(0)
    (batch,) = DataLoader(ConcatDataset([dataset] * 6), 360)
    yaws = ua.estimate_pose(batch["keypoints"].numpy())[:, 0]
    assert batch["synthetic"].float().mean() == pytest.approx(dataset.plan.total(), abs=0.05)
    assert batch["virtual"].float().mean() == pytest.approx(planned(dataset, "virtual"), abs=0.08)
    assert 0.04 < np.mean(np.abs(yaws) > 60) < 0.15 and min(yaws) < -60 and max(yaws) > 60


def test_with_epochs_the_shares_fade(real):
    dataset = ua.AugmentedDataset(real * 10, size=16, epochs=10, seed=0)
    shares = []
    for epoch in 0, 9:
        dataset.set_epoch(epoch)
        shares.append(np.mean([dataset[index]["synthetic"] for index in range(300)]))
        assert shares[-1] == pytest.approx(dataset.plan.total(epoch), abs=0.08)
    assert shares[1] < 0.7 * shares[0]


def test_max_yaw_narrows_it(real):
    dataset = ua.AugmentedDataset(real, seed=0, max_yaw=40)
    assert 28 < max(abs(ua.estimate_pose(item["keypoints"])[0]) for item in dataset) < 45


def test_a_sampler_gets_the_faces_that_it_asks_for(real):
    dataset = ua.AugmentedDataset([face | {"index": k} for k, face in enumerate(real)], 16, seed=0)
    sampler = WeightedRandomSampler([9] * 6 + [1] * 54, 120, generator=torch.Generator().manual_seed(0))
    asked = list(sampler)
    batches = list(DataLoader(dataset, 20, sampler=asked))
    assert torch.cat([batch["index"] for batch in batches]).tolist() == asked
    assert any(batch["virtual"].any() for batch in batches)


@pytest.mark.parametrize(
    "read",
    [
        lambda dataset, part: list(DataLoader(Subset(dataset, part), 12, shuffle=True)),
        lambda dataset, part: list(DataLoader(dataset, 12, sampler=SubsetRandomSampler(part))),
        lambda dataset, part: list(DataLoader(Subset(ConcatDataset([dataset]), part), None)),
        lambda dataset, part: [dataset[index] for index in part],
    ],
)
def test_no_face_crosses_a_split_of_it(real, read):
    logged = Logged(real)
    dataset = ua.AugmentedDataset(logged, 32, seed=0)
    for part in range(0, 60, 2), range(1, 60, 2):
        logged.read.clear()
        read(dataset, list(part))
        assert set(logged.read) == set(part)


def test_a_batch_has_blends(real):
    logged = Logged(real)
    dataset = ua.AugmentedDataset(logged, 32, seed=0)
    logged.read.clear()
    torch.manual_seed(0)
    list(DataLoader(dataset, 20))
    assert len(logged.read) - 60 > 0.5 * 60 * planned(dataset, "blended")


@pytest.mark.parametrize(
    "make",
    [
        ua.ReposedDataset,
        ua.BlendedDataset,
        lambda real, size: ua.MixedDataset(real, ua.ReposedDataset(real, 1), size=size),
        lambda real, size: ConcatDataset([ua.ReposedDataset(real, size=size)]),
    ],
)
@pytest.mark.parametrize("workers", [0, 1])
def test_a_split_of_several_copies_of_each_face_is_refused(real, make, workers):
    dataset = make(real[:12], size=16)
    assert len(list(DataLoader(Subset(dataset, range(4))))) == 4
    parts = random_split(dataset, [0.75, 0.25])
    with pytest.raises(ValueError, match="Split the real faces first"):
        next(iter(DataLoader(parts[0], num_workers=workers)))


def test_a_split_by_samplers_is_refused_and_one_of_virtual_faces_is_not(real):
    turned = ua.ReposedDataset(real[:4], size=16)
    loaders = [DataLoader(turned, sampler=SubsetRandomSampler(range(k, 16, 2))) for k in (0, 1)]
    with pytest.raises(ValueError, match="Split the real faces first"):
        next(iter(loaders[0]))
    parts = random_split(ua.MixedDataset(real[:4], ua.VirtualFaceDataset(9, 32), size=16), [6, 2])
    assert len(list(DataLoader(parts[0]))) == 6


@pytest.mark.parametrize(
    "make",
    [
        ua.AugmentedDataset,
        ua.FaceMix,
        ua.ReposedDataset,
        ua.BlendedDataset,
        lambda real: ua.VirtualFaceDataset(labelled_like=real),
        lambda real: ua.MixedDataset(real, ua.VirtualFaceDataset(9, 32)),
        lambda real: ua.RandomHeadPose(labelled_like=real),
    ],
)
@pytest.mark.parametrize("points", [slice(None), [45, 8, 36, 30, 54, 48]])
def test_each_photo_is_read_at_most_once_in_construction(real, make, points):
    logged = Logged([face | {"keypoints": face["keypoints"][points]} for face in real])
    make(Subset(logged, range(50)))
    assert max(Counter(logged.read).values()) == 1


def test_behind_a_subset_only_a_few_photos_of_a_folder_are_decoded(real, tmp_path, monkeypatch):
    for number, face in enumerate(real):
        write_image(tmp_path / f"{number}.png", face["image"])
        write_pts(tmp_path / f"{number}.pts", face["keypoints"])
    folder, decoded = ua.LandmarkDataset(tmp_path), []
    monkeypatch.setattr(
        "utaam_augment.io.photos.read_reduced", lambda *_: decoded.append(1) or (real[0]["image"], 1)
    )
    ua.AugmentedDataset(Subset(ConcatDataset([folder, folder]), range(30, 110)))
    assert len(decoded) == 5


@pytest.mark.parametrize(("size", "margin"), [(24, 0.3), (128, 0.05), (96, 1)])
def test_a_crop_has_the_face_in_its_middle_and_its_mask_on_it(real, size, margin):
    def with_nose(face):
        return face | {"mask": np.hypot(*(np.indices((96, 96)).T - face["keypoints"][30]).T).T < 5}

    dataset = ua.AugmentedDataset(list(map(with_nose, real[:30])), size, seed=0, margin=margin, max_yaw=45)
    for item in dataset:
        points = item["keypoints"]
        assert np.allclose(points.min(axis=0) + points.max(axis=0), size - 1, atol=1.5)
        assert np.ptp(points, axis=0).max() == pytest.approx(size / (1 + 2 * margin), rel=0.1)
        x, y = np.rint(points[30]).astype(int)
        # The tip of a turned nose lies on the silhouette, so its nearest pixel may be past that.
        assert item["mask"][y - 1 : y + 2, x - 1 : x + 2].any() and not item["virtual"]


@pytest.mark.parametrize(
    "kind", [ua.ReposedDataset, lambda real, **more: ua.VirtualFaceDataset(size=96, **more)]
)
def test_min_yaw_gives_a_band_on_both_sides(real, kind):
    dataset = kind(real, min_yaw=40, max_yaw=60, seed=0)
    yaws = np.array([ua.estimate_pose(dataset[index]["keypoints"])[0] for index in range(20)])
    assert 34 < np.abs(yaws).min() < np.abs(yaws).max() < 66 and yaws.min() < 0 < yaws.max()


def test_reposed_faces_get_only_the_expressions_that_are_asked_for():
    face = ua.load_pretrained().synthesize()
    still = {"yaw": 0, "pitch": 0, "lighting": 0, "expression": 1, "seed": 0}
    dataset = ua.ReposedDataset([face], 20, expressions={"closed_eyes": 1}, **still)
    points = np.array([item["keypoints"] for item in dataset])
    upper, lower = [37, 38, 43, 44], [41, 40, 47, 46]
    assert np.abs(np.delete(points - face["keypoints"], upper, axis=1)).max() < 0.01
    assert np.median(np.abs(points[:, upper] - points[:, lower])) < 0.01
    with pytest.raises(ValueError, match="chance of smiling"):
        ua.ReposedDataset([face], expressions={"smiling": 1.5})


def test_the_eye_aspect_ratio_is_the_opening_over_the_width():
    points = np.zeros((68, 2))
    points[36:48] = [(0, 0), (3, -1), (7, -2), (10, 0), (7, 1), (3, 0)] * 2
    assert eye_aspect_ratio(points) == pytest.approx(0.2)


def test_eyes_are_closed_less_often_where_the_photos_have_many_closed_ones():
    awake = ua.load_pretrained().synthesize(size=96) | {"virtual": False}
    asleep = ua.repose(awake["image"], awake["keypoints"], expression="closed_eyes")
    lacking, having = (ua.AugmentedDataset([face] * 3000, seed=0) for face in (awake, asleep))
    assert planned(lacking, "closed eyes") > 0.03 > 10 * planned(having, "closed eyes")
    items = [lacking[index] for index in range(400)]
    closed = sum(eye_aspect_ratio(item["keypoints"]) < 0.01 and not item["virtual"] for item in items)
    assert 8 < closed < 35


def test_no_eyes_are_closed_in_a_scheme_without_lids(real):
    five = [face | {"keypoints": face["keypoints"][[45, 42, 36, 39, 33]]} for face in real]
    assert planned(ua.AugmentedDataset(five), "closed eyes") == 0
