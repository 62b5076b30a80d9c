import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import utaam_augment as ua


@pytest.fixture
def inputs(portrait):
    x, y = np.rint(portrait["keypoints"][30]).astype(int)
    mask = torch.zeros(256, 256, dtype=torch.int64)
    mask[y - 6 : y + 7, x - 6 : x + 7] = 3
    return {
        "image": tv_tensors.Image(torch.from_numpy(portrait["image"]).permute(2, 0, 1)),
        "keypoints": tv_tensors.KeyPoints(portrait["keypoints"], canvas_size=(256, 256)),
        "boxes": tv_tensors.BoundingBoxes([[x - 6.0, y - 6, 13, 13]], format="XYWH", canvas_size=(256, 256)),
        "mask": tv_tensors.Mask(mask),
        "visible": torch.ones(68, dtype=torch.bool),
        "name": "a",
    }


def test_a_turn_in_compose_is_reposes(portrait, inputs):
    out = v2.Compose([ua.RandomHeadPose(yaw=(30, 30), pitch=0, p=1)])(inputs)
    expected = ua.repose(portrait["image"], portrait["keypoints"], 30)
    assert {key: type(value) for key, value in out.items()} == {
        key: type(value) for key, value in inputs.items()
    }
    assert np.array_equal(out["image"].permute(1, 2, 0), expected["image"])
    assert np.allclose(out["keypoints"], expected["keypoints"]) and np.array_equal(
        out["visible"], expected["visible"]
    )


def test_masks_and_boxes_follow_through_ours_and_theirs(inputs):
    steps = [
        ua.RandomHeadPose(yaw=(20, 20), p=1),
        ua.FlipFace(p=1),
        ua.CropFace(200),
        v2.Resize(100),
        v2.ToDtype(torch.float32, scale=True),
    ]
    out = v2.Compose(steps)(inputs)
    nose, (x, y, width, height) = out["keypoints"][30], out["boxes"][0]
    assert out["image"].shape == (3, 100, 100) and out["keypoints"].canvas_size == out[
        "boxes"
    ].canvas_size == (100, 100)
    assert (out["mask"].nonzero().float().mean(0).flip(0) - nose).norm() < 2
    assert (
        x < nose[0] < x + width
        and y < nose[1] < y + height
        and out["keypoints"][36, 0] < out["keypoints"][45, 0]
    )


def test_pil_images_tuples_and_torchs_seed(portrait, inputs):
    def run():
        torch.manual_seed(3)
        return v2.Compose([ua.RandomHeadPose(p=1)])(Image.fromarray(portrait["image"]), inputs["keypoints"])

    (image, points), (_, again) = run(), run()
    assert (
        isinstance(image, Image.Image)
        and torch.equal(points, again)
        and not torch.equal(points, inputs["keypoints"])
    )


@pytest.mark.parametrize("flip", [v2.RandomHorizontalFlip(1), ua.FlipFace(p=1)])
def test_its_compose_as_a_datasets_transform(pretrained, flip):
    face = pretrained.synthesize(5, 35) | {"virtual": False, "mask": np.arange(256**2).reshape(256, 256)}
    face["keypoints"][3] = np.nan
    transform = v2.Compose(
        [flip, v2.CenterCrop((130, 256)), v2.Pad((0, 63)), v2.ToDtype(torch.float32, scale=True)]
    )
    out = ua.MixedDataset([face], [face], 0, transform=transform)[0]
    expected = face["keypoints"][pretrained.mirror] * (-1, 1) + (255, 0)
    assert np.allclose(out["keypoints"], expected, equal_nan=True) and out["image"].shape == (3, 256, 256)
    assert np.array_equal(
        out["visible"], face["visible"][pretrained.mirror] & (np.abs(expected[:, 1] - 127.5) < 65)
    )
    assert np.array_equal(out["mask"][100], face["mask"][100, ::-1])


def test_a_datasets_seed_reaches_it(portrait):
    dataset = ua.ReposedDataset(
        [portrait], 2, 64, v2.Compose([v2.RandomRotation(40)]), seed=0, yaw=0, pitch=0, expression=0
    )
    assert torch.equal(dataset[0]["image"], dataset[0]["image"])
    assert not np.allclose(dataset[0]["keypoints"], dataset[1]["keypoints"], atol=0.5)


@pytest.mark.parametrize(
    "step",
    [
        v2.Resize(50),
        v2.RandomResizedCrop(64),
        v2.RandomApply([v2.RandomRotation(90, v2.InterpolationMode.BILINEAR, expand=True)], 1),
        v2.RandomAffine(40, (0.1, 0.1), (0.5, 1.5), 10),
        v2.RandomPerspective(p=1),
        v2.ElasticTransform(200.0, 8.0),
        v2.ScaleJitter((100, 100)),
        v2.RandomZoomOut(p=1),
        v2.RandomErasing(1),
    ],
)
def test_under_a_dataset_a_visible_point_is_within_a_pixel_of_what_it_labelled(pretrained, read_at, step):
    x, y = np.meshgrid(range(200), range(200))
    points = pretrained.synthesize(3, size=200, margin=0.15)["keypoints"]
    ramp = np.dstack([x + 20, y + 20, x]).astype(np.uint8), points
    misses = []
    for item in ua.MixedDataset([ramp] * 10, [[ramp]], 0, transform=v2.Compose([step]), seed=0):
        under = read_at(item["image"].permute(1, 2, 0).double().numpy(), item["keypoints"]) - 20
        misses += (under - points)[item["visible"]].tolist()
    assert len(misses) > 300 and np.abs(misses).max() <= 1 and not step._forward_hooks


def test_face_mix_keeps_the_box_and_the_keys_true(portrait, inputs):
    real = list(ua.VirtualFaceDataset(12, 96, seed=0, yaw=10))
    given = {key: inputs[key] for key in ("image", "keypoints", "visible")}
    given |= {"pts": inputs["keypoints"].data.clone(), "virtual": False, "index": 3}
    pipeline = v2.Compose([ua.FaceMix(real)])
    outs = [pipeline(given) for _ in range(20)]
    for out in outs:
        centres = (one["keypoints"].amin(0) + one["keypoints"].amax(0) for one in (given, out))
        assert torch.allclose(*centres, atol=0.6) and torch.equal(out["pts"], out["keypoints"].data)
    assert 2 < sum(out["virtual"] for out in outs) < 18


def test_a_torchvision_that_clamps_keypoints_is_refused(inputs, monkeypatch):
    monkeypatch.setattr("torchvision.__version__", "0.23.0+cpu")
    with pytest.raises(ImportError, match=r"0\.24 or later"):
        ua.FlipFace()(inputs)
