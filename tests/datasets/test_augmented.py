import numpy as np
import pytest
from torch.utils.data import DataLoader

import utaam_augment as ua
from utaam_augment.datasets.base import same_every_time
from utaam_augment.plan import Plan
from utaam_augment.render.lids import eye_aspect_ratio

KINDS = {"re-posed", "blended", "virtual"}


@pytest.fixture(scope="module")
def real():
    faces = ua.VirtualFaceDataset(60, size=96, yaw=15, seed=0)
    return [{"image": face["image"], "keypoints": face["keypoints"]} for face in faces]


def share(plan, epoch, low):
    return sum(s for s, source in zip(plan.shares(epoch), plan.sources, strict=True) if source.yaws[0] == low)


def test_a_plan_gives_much_where_faces_are_few_and_keeps_the_missing_poses():
    few, many = (Plan.for_faces(np.zeros(10), 0, count, 85, KINDS, 10) for count in (100, 5000))
    assert share(few, 0, 0) > 0.6 and share(many, 0, 0) < 0.05 and few.total(0) < 0.9
    assert share(many, 9, 0) < 0.001 and share(many, 9, 30) > 0.02
    varied = Plan.for_faces(np.linspace(-85, 85, 99), 0.1, 50_000, 85, KINDS | {"closed eyes"}, 10)
    assert varied.total(0) < 0.01


def test_profiles_fade_further_than_other_missing_poses_only_beside_many_faces():
    some, many = (Plan.for_faces(np.zeros(10), 0, count, 85, KINDS, 10) for count in (900, 5000))
    assert share(some, 9, 60) == pytest.approx(share(some, 9, 30))
    assert share(many, 0, 60) == pytest.approx(share(many, 0, 30))
    assert 0 < share(many, 9, 60) < share(many, 9, 30) / 4


def test_it_is_as_long_as_the_real_faces_and_shows_what_it_prints(real, capsys):
    dataset = ua.AugmentedDataset(real, size=64, epochs=4, seed=0)
    assert "60 at 0-30, 0 at 30-60" in capsys.readouterr().err and len(dataset) == 60
    loader, yaws = DataLoader(dataset, 60), []
    for epoch in range(4):
        (batch,) = loader
        assert int(batch["synthetic"].sum()) == round(60 * dataset.plan.total(epoch))
        yaws += [ua.estimate_pose(points)[0] for points in batch["keypoints"].numpy()]
    assert 0.04 < np.mean(np.abs(yaws) > 60) < 0.15 and min(yaws) < -60 and max(yaws) > 60


def test_max_yaw_narrows_it(real):
    dataset = ua.AugmentedDataset(real, seed=0, max_yaw=40)
    assert 28 < max(abs(ua.estimate_pose(item["keypoints"])[0]) for item in dataset) < 45


def test_faces_with_masks_get_only_sources_that_have_them(real):
    dataset = ua.AugmentedDataset([face | {"mask": face["image"][..., 0]} for face in real], size=32, seed=0)
    assert next(iter(DataLoader(dataset, 20)))["mask"].shape == (20, 32, 32)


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
    awake = ua.load_pretrained().synthesize()
    asleep = ua.repose(awake["image"], awake["keypoints"], expression="closed_eyes")
    lacking, having = (ua.AugmentedDataset([face] * 3000, seed=0) for face in (awake, asleep))
    assert str(lacking.plan.sources[-1]) == str(having.plan.sources[-1]) == "closed eyes"
    assert lacking.plan.shares(0)[-1] > 0.03 > 10 * having.plan.shares(0)[-1]
    items = [same_every_time(lacking.synthetic[-1], index) for index in range(15)]
    assert np.median([eye_aspect_ratio(item["keypoints"]) for item in items]) < 0.01


def test_no_eyes_are_closed_in_a_scheme_without_lids(real):
    five = [face | {"keypoints": face["keypoints"][[45, 42, 36, 39, 33]]} for face in real]
    assert all(source.kind != "closed eyes" for source in ua.AugmentedDataset(five).plan.sources)


def test_faces_keep_an_expression_that_their_own_key_may_describe():
    face = ua.load_pretrained().synthesize() | {"awake": True}
    items = list(ua.AugmentedDataset([face] * 60, seed=0, max_yaw=25))
    assert sum(item["synthetic"] for item in items) > 30
    assert min(eye_aspect_ratio(item["keypoints"]) for item in items if item["awake"]) > 0.15
