"""The user's own keys are kept true, brought up to date, or left out aloud."""

import albumentations as A
import numpy as np
import pytest
import torch

import utaam_augment as ua
from utaam_augment.model.render.lids import eye_aspect_ratio
from utaam_augment.sample.keys import Keys

WRAPPERS = pytest.mark.parametrize("wrap", [ua.AugmentedDataset, ua.ReposedDataset])


@pytest.fixture(scope="module")
def face(pretrained):
    face = pretrained.synthesize(4, size=96)
    return {"image": face["image"], "keypoints": face["keypoints"]}


def items(wrap, face, count=40, **settings):
    dataset = wrap([face] * 12, seed=0, **settings)
    return [dataset.set_epoch(k // 12) or dataset[k % 12] for k in range(count)]


def kinds(dataset):
    return {source.kind for source in dataset.plan.sources}


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *((name, "nothing") for name in ("id", "index", "path", "image_id", "fileName", "img_name")),
        *((name, "unknown") for name in ("y", "label", "person_id", "name", "eyes_open")),
        *((name, "geometry") for name in ("yaw", "headPitch", "nose_x", "nose_y")),
        *((name, "place") for name in ("center", "scale")),
    ],
)
def test_a_single_value_is_told_by_its_name(face, name, role):
    assert Keys({name: 1, "nose_x": 1, "nose_y": 1}, face["keypoints"]).roles[name] == role


@WRAPPERS
@pytest.mark.parametrize("size", [None, 64])
def test_copies_of_the_points_and_flags_follow_in_their_own_form(face, wrap, size):
    points = face["keypoints"]
    own = {
        "pts": torch.tensor(points),
        "kps": np.column_stack([points, np.full(68, 2)]),
        "landmark": points.ravel().tolist(),
        "visibility": np.arange(68) != 30,
    }
    flip = A.Compose([A.HorizontalFlip()], keypoint_params=A.KeypointParams("xy", remove_invisible=False))
    made = items(wrap, face | own, size=size, transform=flip)
    for item in made:
        assert isinstance(item["pts"], torch.Tensor) and isinstance(item["landmark"], list)
        for copy in item["pts"], item["kps"][:, :2], np.reshape(item["landmark"], (-1, 2)):
            assert np.allclose(copy, item["keypoints"], atol=1e-4)
        assert np.array_equal(item["visibility"], item["visible"]) and (
            item["virtual"] or not item["visible"][30]
        )
        assert np.array_equal(item["kps"][:, 2], 1 + item["visible"])
    assert min(item["visibility"].sum() for item in made) < 60 and np.array_equal(own["pts"], points)


@WRAPPERS
def test_an_array_for_each_point_that_cannot_be_updated_is_left_out_aloud(face, wrap):
    own = {
        "tpts": face["keypoints"] / 4,
        "occluded": np.zeros(68, bool),
        "maps": np.zeros((68, 8, 8)),
        "y": 3,
    }
    with pytest.warns(UserWarning, match=r"left out.*'tpts', 'occluded', 'maps'\]"):
        made = items(wrap, face | own, 5)
    assert all(item.keys() & own.keys() == {"y"} and item["y"] == 3 for item in made)


@WRAPPERS
@pytest.mark.parametrize("describes", [None, {"eyes_open": "expression"}])
@pytest.mark.filterwarnings("ignore:no change of")
def test_eyes_that_a_key_calls_open_stay_open(face, wrap, describes):
    ratio = eye_aspect_ratio(face["keypoints"])
    made = items(wrap, face | {"eyes_open": 1}, 80, max_yaw=25, describes=describes)
    assert sum(item["synthetic"] for item in made) > 40
    assert min(eye_aspect_ratio(item["keypoints"]) for item in made) > 0.7 * ratio


def test_a_turning_dataset_says_which_key_narrowed_it(face):
    with pytest.warns(UserWarning, match="no change of expression or light, since 'eyes_open'.*describes="):
        ua.ReposedDataset([face | {"eyes_open": 1}])
    made = items(ua.ReposedDataset, face | {"eyes_open": 1}, describes={"eyes_open": "nothing"}, expression=1)
    assert min(eye_aspect_ratio(item["keypoints"]) for item in made) < 0.05


@pytest.mark.parametrize("make", [ua.AugmentedDataset, ua.FaceMix])
def test_the_plan_keeps_what_a_key_describes_and_says_so(face, make, capsys):
    everything = {"blended", "re-posed", "virtual", "closed eyes"}
    assert kinds(make([face | {"index": 0, "path": "a.png"}] * 12)) == everything
    assert "since" not in capsys.readouterr().err
    assert kinds(make([face | {"age": 30}] * 12)) == {"re-posed"}
    assert (
        "since 'age' may describe it. Say what it describes, as in describes={\"age\": "
        in capsys.readouterr().err
    )
    for described, expected in {
        "nothing": everything,
        "person": {"re-posed", "closed eyes"},
        "light": {"re-posed", "closed eyes"},
        "expression": {"re-posed"},
        "pose": {"closed eyes"},
    }.items():
        assert kinds(make([face | {"age": 30}] * 12, describes={"age": described})) == expected
    with pytest.raises(ValueError, match="choose from nothing, person"):
        make([face] * 12, describes={"age": "years"})


def test_a_centre_and_scale_hold_through_the_mix_but_not_through_its_crop(face):
    placed = face | {"center": np.array([48, 48]), "scale": 0.3}
    assert all(item["scale"] == 0.3 for item in items(ua.AugmentedDataset, placed, 5))
    with pytest.warns(UserWarning, match="'center', 'scale'"):
        assert "scale" not in items(ua.AugmentedDataset, placed, 1, size=32)[0]


def test_further_points_go_with_their_pixels_also_through_an_outer_dataset(face, read_at):
    x, y = np.meshgrid(range(96), range(96))
    moles = face["keypoints"][[[31, 2], [35, 14]], :].mean(axis=1)
    ramp = face | {"image": np.dstack([2 * x, 2 * y, x]).astype(np.uint8), "moles": moles}
    settings = {"yaw": 15, "lighting": 0, "expression": 0, "describes": {"moles": "points"}}
    turned = ua.ReposedDataset([ramp], 6, 128, seed=0, **settings)
    rotation = A.Compose([A.Rotate(p=1)], keypoint_params=A.KeypointParams("xy", remove_invisible=False))
    for item in ua.MixedDataset(turned, [turned], 0, size=150, transform=rotation, seed=0):
        assert np.allclose(read_at(item["image"].astype(float), item["moles"]) / 2, moles, atol=0.6)
