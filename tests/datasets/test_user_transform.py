"""A Dataset's ``transform``, and the user's own keys."""

import albumentations as A
import numpy as np
import pytest
import torch
from albumentations.pytorch import ToTensorV2
from torch.utils.data import DataLoader

import utaam_augment as ua


def compose(*transforms, form="xy", labels=None, **more):
    return A.Compose(list(transforms), keypoint_params=A.KeypointParams(form, labels, False), **more)


def through(transform, face, **more):
    """``face`` as a Dataset with this transform gives it."""
    face = face | {"virtual": False}
    return ua.MixedDataset([face], [face], 0, transform=transform, seed=0, **more)[0]


@pytest.fixture
def face(pretrained):
    return pretrained.synthesize(5, yaw=35)


def plainly(transform):
    return lambda image, keypoints: transform(image=image, keypoints=keypoints)


@pytest.mark.parametrize("wrap", [lambda transform: transform, plainly])
@pytest.mark.parametrize(
    ("flips", "mirrored"),
    [
        ([A.HorizontalFlip(p=1)], True),
        ([ua.FlipFace(p=1)], True),
        ([A.VerticalFlip(p=1), A.Affine(rotate=(180, 180), p=1)], True),
        ([A.HorizontalFlip(p=1), ua.FlipFace(p=1)], False),
        ([A.HorizontalFlip(p=1), A.HorizontalFlip(p=1)], False),
    ],
)
def test_any_reflection_swaps_the_sides(pretrained, face, flips, mirrored, wrap):
    face["visible"][37] = False
    out = through(wrap(compose(*flips)), face | {"numbers": np.arange(68)})
    order = pretrained.mirror if mirrored else np.arange(68)
    expected = face["keypoints"][order] * (-1, 1) + (255, 0) if mirrored else face["keypoints"]
    assert np.allclose(out["keypoints"], expected, atol=0.01)
    assert np.array_equal(out["visible"], face["visible"][order]) and np.array_equal(out["numbers"], order)


def test_a_reflection_of_unknown_points_is_refused(face):
    seven = {"image": face["image"], "keypoints": face["keypoints"][::10]}
    with pytest.raises(ValueError, match="mirror order"):
        through(compose(A.HorizontalFlip(p=1)), seven)


@pytest.mark.parametrize(
    "warp", [A.Perspective(p=1), A.ElasticTransform(p=1), A.GridDistortion(p=1), A.OpticalDistortion(p=1)]
)
def test_warps_keep_nan_and_leave_each_label_on_its_pixel(face, read_at, warp):
    face["image"] = np.dstack([*np.meshgrid(range(256), range(256)), np.zeros((256, 256))]).astype(np.uint8)
    face["keypoints"][3] = np.nan
    out = through(compose(warp), face)
    assert np.flatnonzero(np.isnan(out["keypoints"]).any(axis=1)).tolist() == [3] and not out["visible"][3]
    misses = (read_at(out["image"].astype(float), out["keypoints"]) - face["keypoints"])[out["visible"]]
    assert len(misses) > 50 and np.abs(misses).max() < 1


def test_our_transforms_see_an_unlabelled_point_as_such(face):
    face["keypoints"][8] = np.nan
    pipeline = compose(ua.RandomHeadPose(yaw=(-9, -9), pitch=0, p=1), ua.CropFace(64))
    expected = pipeline(image=face["image"], keypoints=face["keypoints"])
    assert np.array_equal(through(pipeline, face)["keypoints"], expected["keypoints"], equal_nan=True)


def test_points_on_padding_are_not_visible(portrait):
    out = through(compose(A.Crop(0, 0, 256, 150), A.Pad((0, 0, 0, 106))), portrait)
    assert np.array_equal(out["visible"], portrait["visible"] & (portrait["keypoints"][:, 1] < 149.5))


@pytest.mark.parametrize("form", ["yx", "xya", "xys", "xyas", "xysa", "xyz"])
@pytest.mark.parametrize("labels", [None, ["visible", "names"]])
def test_any_keypoint_format_and_label_fields(face, form, labels):
    steps = ua.FlipFace(p=1), A.Crop(10, 20, 250, 220), A.Resize(100, 60)
    out, expected = through(compose(*steps, form=form, labels=labels), face), through(compose(*steps), face)
    assert out.keys() == expected.keys() and np.array_equal(out["visible"], expected["visible"])
    assert np.allclose(out["keypoints"], expected["keypoints"], atol=1e-3)


@pytest.mark.parametrize("mean", [0.45, 0.1, 0.5])
def test_a_normalised_image_is_refused_when_it_is_wrapped(face, mean):
    image = torch.from_numpy((face["image"] / 255 - mean) / 0.225).permute(2, 0, 1)
    with pytest.raises(ValueError, match="normalise"):
        ua.ReposedDataset([(image, face["keypoints"])])


def test_labels_off_the_image_or_in_fractions_are_refused_when_wrapped(face):
    for points, cause in (
        (face["keypoints"] + 900, "off their images"),
        (face["keypoints"] / 256, "fractions"),
    ):
        with pytest.raises(ValueError, match=cause):
            ua.ReposedDataset([(face["image"], points)])


@pytest.mark.parametrize("last", [[], [ToTensorV2()]])
def test_own_keys_stay_and_masks_move_with_the_pixels(portrait, last):
    mask, (x, y) = np.zeros((256, 256), np.int64), np.rint(portrait["keypoints"][30]).astype(int)
    mask[y - 6 : y + 7, x - 6 : x + 7] = 300
    face = portrait | {"id": "a", "mask": mask, "parts": torch.from_numpy(np.stack([mask > 0] * 2))}
    transform = compose(A.HorizontalFlip(p=1), A.Affine(rotate=(20, 30), p=1), *last)
    turned = ua.ReposedDataset([face], 2, 128, transform, seed=0, yaw=(20, 25))
    batch = next(iter(DataLoader(turned, 2)))
    assert batch["id"] == ["a", "a"] and batch["mask"].unique().tolist() == [0, 300]
    # OpenCV breaks a tie between two pixels differently for bytes and for floats.
    assert (
        batch["parts"].shape == (2, 2, 128, 128) and (batch["parts"][:, 1] != (batch["mask"] > 0)).sum() <= 2
    )
    for moved, points in zip(batch["mask"], batch["keypoints"], strict=True):
        assert (moved.nonzero().float().mean(0).flip(0) - points[30]).norm() < 2


def test_what_a_transform_adds_is_kept_in_the_points_order(face):
    def with_heatmaps(image, keypoints):
        out = compose(A.HorizontalFlip(p=1))(image=image, keypoints=keypoints)
        return out | {"heatmaps": np.broadcast_to(out["keypoints"][:, :1, None], (68, 4, 4))}

    out = through(with_heatmaps, face)
    assert np.array_equal(out["heatmaps"][:, 0, 0], out["keypoints"][:, 0])


def test_keys_that_cannot_follow_or_be_supplied_are_named_at_once(face):
    real = [face | {"virtual": False, "id": 7, "yaw": 35.0}]
    with pytest.warns(UserWarning, match="yaw"):
        assert ua.ReposedDataset(real)[0].keys() == {*face, "id"}
    with pytest.warns(UserWarning, match="synthetic source 1 cannot supply"):
        mix = ua.MixedDataset(real, ua.VirtualFaceDataset(4, 64), size=32)
    assert "id" not in next(iter(DataLoader(mix, 2)))
