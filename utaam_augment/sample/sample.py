"""The sample: a plain dict that passes through albumentations and torch's default collate."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from ..geometry.boxes import tight_box
from ..geometry.crop import Size, crop_image, crop_mask, square_around
from ..geometry.similarity import transform_points
from .images import as_array, as_rgb, on_image
from .keypoints import as_points, as_rows, check_in_pixels, flags_of

Sample = dict[str, Any]

STANDARD_KEYS = ("image", "keypoints", "box", "visible", "synthetic", "virtual", "weight")
BOOKKEEPING = ("replay", "applied_transforms")
"""The keys that albumentations adds to a result for its own use."""


def make_sample(
    image: np.ndarray,
    keypoints: np.ndarray,
    box: np.ndarray | None = None,
    visible: np.ndarray | None = None,
    synthetic: bool = False,
    virtual: bool = False,
) -> Sample:
    """Make a sample from its parts, filling in the defaults. Points off the image are never ``visible``."""
    keypoints = np.array(keypoints, np.float32)
    inside = on_image(keypoints, image.shape)
    return {
        "image": image,
        "keypoints": keypoints,
        "box": tight_box(keypoints) if box is None else np.array(box, np.float32),
        "visible": inside if visible is None else inside & np.asarray(visible, bool),
        "synthetic": bool(synthetic or virtual),
        "virtual": bool(virtual),
    }


def as_sample(item: Any) -> Sample:
    """Convert a dict or an ``(image, keypoints)`` pair to a full uint8 RGB sample. Extra keys are kept."""
    item = _as_mapping(item)
    image = as_rgb(item["image"])
    points, visible = _labels(item)
    check_in_pixels(points)
    box = None if item.get("box") is None else np.asarray(item["box"])
    own = {
        key: as_array(value) if hasattr(value, "convert") else value
        for key, value in item.items()
        if key != "image"
    }
    return own | make_sample(
        image, points, box, visible, item.get("synthetic", False), item.get("virtual", False)
    )


def _as_mapping(item: Any) -> Mapping[str, Any]:
    if isinstance(item, tuple | list) and len(item) == 2:
        return {"image": item[0], "keypoints": item[1]}
    if not isinstance(item, Mapping) or "image" not in item or "keypoints" not in item:
        raise ValueError("a sample is a dict with 'image' and 'keypoints', or an (image, keypoints) pair")
    return item


def _labels(item: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray | None]:
    """Return an item's points, with NaN where unlabelled, and their visibility if the item states it."""
    rows = as_rows(item["keypoints"])
    visible = flags_of(rows) if item.get("visible") is None else np.asarray(item["visible"], bool).ravel()
    if visible is not None and len(visible) != len(rows):
        raise ValueError(f"a sample has {len(rows)} keypoints, but {len(visible)} entries in 'visible'")
    return as_points(rows, visible), visible


def as_points_of(item: Any) -> np.ndarray:
    """Return the (N, 2) points of anything that `as_sample` takes."""
    return _labels(_as_mapping(item))[0]


def own_keys(sample: Sample) -> list[str]:
    """List the keys that the user added."""
    return [key for key in sample if key not in STANDARD_KEYS]


def mask_keys(sample: Sample) -> dict[str, bool]:
    """Map each of the user's keys that holds a value per pixel to whether its channels come first."""
    size = sample["image"].shape[:2]
    found = {}
    for key in own_keys(sample):
        shape = tuple(getattr(sample[key], "shape", ()))
        if len(shape) <= 3 and size in (shape[:2], shape[1:]):
            found[key] = shape[:2] != size
    return found


def moved_masks(sample: Sample, move: Callable[[np.ndarray], np.ndarray]) -> Sample:
    """Apply ``move``, which takes and returns (H, W) or (H, W, C), to each mask. Return only the masks."""
    moved = {}
    for key, channels_first in mask_keys(sample).items():
        mask = np.asarray(sample[key])
        moved[key] = np.moveaxis(move(np.moveaxis(mask, 0, 2)), 2, 0).copy() if channels_first else move(mask)
    return moved


def without(sample: Sample, keys: Collection[str]) -> Sample:
    return {key: value for key, value in sample.items() if key not in keys}


def crop_sample(sample: Sample, size: int, margin: float) -> Sample:
    """Crop a sample to a square of ``size`` pixels around its points."""
    return cut_sample(sample, square_around(sample["keypoints"], sample["image"].shape, size, margin), size)


def cut_sample(sample: Sample, matrix: np.ndarray, size: Size) -> Sample:
    """Crop a sample and its masks, with a matrix that only scales and shifts."""
    image = crop_image(sample["image"], matrix, size)
    points = transform_points(matrix, sample["keypoints"])
    box = transform_points(matrix, sample["box"].reshape(2, 2)).ravel()
    masks = moved_masks(sample, lambda mask: crop_mask(mask, matrix, size))
    cut = make_sample(image, points, box, sample["visible"], sample["synthetic"], sample["virtual"])
    return sample | masks | cut
