"""Under any spatial transform of albumentations or AlbumentationsX, a visible point lies on its pixel."""

import inspect

import albumentations as A
import cv2
import numpy as np
import pytest

import utaam_augment as ua

SIZE = {"height": 100, "width": 90}
ARGUMENTS = {
    "Affine": [
        {"rotate": (-40, 40), "scale": (0.5, 1.8), "shear": (-15, 15)},
        {"fit_output": True, "rotate": (20, 40)},
    ],
    "CropAndPad": [{"px": (-30, 30)}, {"px": 20, "keep_size": False}],
    "Crop": [{"x_min": 20, "y_min": 60, "x_max": 120, "y_max": 150}],
    "ElasticTransform": [{}, {"alpha": 400, "sigma": 12}],
    "GridElasticDeform": [{"num_grid_xy": (4, 4), "magnitude": 10}],
    "LongestMaxSize": [{"max_size": 60}, {"max_size": 500}],
    "Pad": [{"padding": 15}],
    "PadIfNeeded": [{"min_height": 250, "min_width": 231}],
    "Perspective": [{}, {"keep_size": False}, {"fit_output": True}],
    "RandomResizedCrop": [{"size": (64, 64)}, {"size": (300, 300)}],
    "RandomScale": [{"scale_limit": 0.7}],
    "RandomSizedCrop": [{"min_max_height": (80, 150), "size": (50, 50)}],
    "Resize": [{"height": 50, "width": 40}, {"height": 60, "width": 60, "interpolation": cv2.INTER_NEAREST}],
    "Rotate": [{}, {"crop_border": True}],
    "SmallestMaxSize": [{"max_size": 60}],
    "XYMasking": [
        {
            "num_masks_x": 2,
            "mask_x_length": 20,
            "num_masks_x_range": (2, 2),
            "mask_x_length_range": (0.1, 0.1),
        }
    ],
    "LetterBox": [{"size": (70, 90)}],
}
NEED_MORE = (
    "BBox",
    "Mosaic",
    "Overlay",
    "Paste",
    "Lambda",
    "MaskDropout",
    "Constrained",
    "Guided",
    "NonEmptyMask",
    "3D",
)
"""These take boxes, masks, volumes, other images or functions."""
NOT_SPATIAL = ("Morphological", "PixelDropout", "FrequencyMasking", "TimeMasking", "TimeReverse")


def spatial_transforms():
    for name, kind in inspect.getmembers(A, inspect.isclass):
        is_base = name.startswith(("Base", "_")) or kind in (A.DualTransform, A.Transform3D)
        if not issubclass(kind, A.DualTransform) or issubclass(kind, A.Transform3D) or is_base:
            continue
        if name in NOT_SPATIAL or any(part in name for part in NEED_MORE):
            continue
        taken = inspect.signature(kind.__init__).parameters
        sized = {key: value for key, value in SIZE.items() if key in taken}
        for number, arguments in enumerate(ARGUMENTS.get(name, [sized])):
            known = {key: value for key, value in arguments.items() if key in taken}
            yield pytest.param(kind, known, id=f"{name}-{number}")


@pytest.fixture(scope="module")
def ramp(pretrained):
    """A face whose red and green are each pixel's x and y, and 20 more."""
    x, y = np.meshgrid(range(200), range(200))
    image = np.dstack([x + 20, y + 20, np.full_like(x, 128)]).astype(np.uint8)
    return {"image": image, "keypoints": pretrained.synthesize(3, size=200, margin=0.15)["keypoints"]}


def through(ramp, *steps, count=12):
    pipeline = A.Compose(list(steps), keypoint_params=A.KeypointParams("xy", remove_invisible=False))
    numbered = ramp | {"numbers": np.arange(68)}
    return ua.MixedDataset([numbered] * count, [[numbered]], 0, transform=pipeline, seed=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "arguments"), list(spatial_transforms()))
def test_a_visible_point_is_within_a_pixel_of_what_it_labelled(ramp, read_at, kind, arguments):
    shown = 0
    for item in through(ramp, kind(**arguments, p=1)):
        under = read_at(item["image"].astype(float), item["keypoints"]) - 20
        misses = (under - ramp["keypoints"][item["numbers"]])[item["visible"]]
        assert np.abs(misses).max(initial=0) <= 1
        shown += len(misses)
    assert shown > 12 * 10


def test_a_resize_keeps_the_pixels_centres(ramp):
    (item,) = through(ramp, A.Resize(70, 70), count=1)
    assert np.allclose(item["keypoints"], (ramp["keypoints"] + 0.5) * 0.35 - 0.5, atol=0.01)
    assert item["visible"].all()


def test_a_point_that_a_crop_and_resize_leave_out_goes_where_it_would_be(ramp):
    (item,) = through(ramp, A.CropAndPad(px=-50, keep_size=True), count=1)
    expected = (ramp["keypoints"] - 49.5) * 2 - 0.5
    inside = ((expected > 0) & (expected < 199)).all(axis=1)
    assert np.allclose(item["keypoints"][inside], expected[inside], atol=0.3) and 10 < inside.sum() < 60
    assert np.allclose(item["keypoints"], expected, atol=1) and not item["visible"][~inside].any()
