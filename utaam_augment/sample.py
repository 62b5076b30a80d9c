"""The sample: a plain dict that passes through albumentations and torch's default collate."""

import bisect
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from .geometry.boxes import tight_box
from .geometry.crop import crop_image, crop_mask, square_around
from .geometry.similarity import transform_points
from .keypoints import as_points, as_rows, check_in_pixels, flags_of

Sample = dict[str, Any]

STANDARD_KEYS = ("image", "keypoints", "box", "visible", "synthetic", "virtual", "weight")
BOOKKEEPING = ("replay", "applied_transforms")
"""The keys that albumentations adds to a result for its own use."""
_OVERSHOOT = 0.1
"""Resampling can take a pixel below zero by this share of the brightest one. Normalising takes it further."""
_MAX_DEVIATIONS = 4


class Samples(Protocol):
    """Any sequence of samples: a list, one of our Datasets or a user's own."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


def on_image(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which of the (N, 2) points lie on a pixel of an image of this shape. NaN does not."""
    x, y = points[:, 0], points[:, 1]
    return (x >= -0.5) & (y >= -0.5) & (x < shape[1] - 0.5) & (y < shape[0] - 0.5)


def make_sample(
    image: np.ndarray,
    keypoints: np.ndarray,
    box: np.ndarray | None = None,
    visible: np.ndarray | None = None,
    synthetic: bool = False,
    virtual: bool = False,
) -> Sample:
    """A sample with all its keys. Points off the image are never ``visible``."""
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


def as_array(image: Any) -> np.ndarray:
    """An (H, W) or (H, W, C) array from an array, a PIL image or a torch tensor; values are kept."""
    if isinstance(image, np.ndarray):
        return image
    if hasattr(image, "detach"):
        image = image.detach().cpu().numpy()
        channels_first = image.ndim == 3 and image.shape[0] in (1, 3, 4) and image.shape[2] > 4
        return np.ascontiguousarray(image.transpose(1, 2, 0)) if channels_first else image
    if hasattr(image, "convert") and image.mode not in ("L", "RGB", "I;16"):
        image = image.convert("RGB")
    return np.array(image)


def check_not_normalised(image: np.ndarray) -> None:
    """Refuse an image from which a mean was taken. Its colours cannot be recovered."""
    if image.dtype.kind in "fi" and image.size:
        low, high = float(image.min()), float(image.max())
        fractional = 2 < high < _MAX_DEVIATIONS and image.dtype.kind == "f" and (image % 1).any()
        if low < -_OVERSHOOT * max(high, 1) or fractional:
            raise ValueError(
                f"the image runs from {low:.3g} to {high:.3g}, so it has been normalised: give pixels from "
                "0 to 255 or from 0 to 1, and normalise after augmenting"
            )


def depth_of(image: np.ndarray) -> int:
    """How many bits a uint16 image uses: 8, 10, 12, 14 or 16. Infrared cameras store 10 to 14 in 16."""
    bits = int(image.max(initial=0)).bit_length()
    return max(bits + bits % 2, 8)


def eight_bit(image: np.ndarray, bits: int | None = None) -> np.ndarray:
    """uint8 from a uint16 image that uses so many ``bits``, or more if its own values need them."""
    return (image >> max(bits or 0, depth_of(image)) - 8).astype(np.uint8)


def as_rgb(image: Any) -> np.ndarray:
    """(H, W, 3) uint8 from a grey, RGB or RGBA image. Floats run from 0 to 1, as in albumentations."""
    image = as_array(image)
    if image.ndim == 2:
        image = image[..., None]
    if image.ndim != 3 or image.shape[2] > 4 or not image.size:
        raise ValueError(f"an image must be (H, W) or (H, W, 1 to 4 channels), not {image.shape}")
    if image.dtype == np.uint16:
        image = eight_bit(image)
    elif image.dtype != np.uint8:
        check_not_normalised(image)
        # A float image that goes well past 1 was converted from bytes without being scaled.
        scale = 255 if image.dtype.kind == "f" and image.max() <= 2 else 1
        image = np.clip(np.rint(image * scale), 0, 255).astype(np.uint8)
    return np.ascontiguousarray(image[..., :3] if image.shape[2] >= 3 else image[..., [0, 0, 0]])


def as_sample(item: Any) -> Sample:
    """A full sample, uint8 RGB, from one without its optional keys or an ``(image, keypoints)`` pair.

    The user's own keys are kept.
    """
    item = _as_mapping(item)
    image, (points, visible) = as_rgb(item["image"]), _labels(item)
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
    """The points, NaN where unlabelled, and which of them show if the item says so."""
    rows = as_rows(item["keypoints"])
    visible = flags_of(rows) if item.get("visible") is None else np.asarray(item["visible"], bool).ravel()
    if visible is not None and len(visible) != len(rows):
        raise ValueError(f"a sample has {len(rows)} keypoints, but {len(visible)} entries in 'visible'")
    return as_points(rows, visible), visible


def as_sources(synthetic: Samples | Sequence[Samples]) -> list[Samples]:
    """A list of sequences of samples, also from one sequence given alone."""
    if isinstance(synthetic, list | tuple) and not (synthetic and _is_sample(synthetic[0])):
        return list(synthetic)
    return [synthetic]


def _is_sample(item: object) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2 and not _is_sample(item[0])
    return isinstance(item, Mapping) or is_pair


def as_points_of(item: Any) -> np.ndarray:
    """The (N, 2) points of what `as_sample` takes."""
    return _labels(_as_mapping(item))[0]


def underlying(samples: Samples, index: int) -> tuple[Any, int]:
    """The sequence that holds an item, and its index there, behind any of torch's own Subsets and Concats."""
    loading = sys.modules.get("torch.utils.data")
    sequence: Any = samples
    while loading:
        if type(sequence) is loading.Subset:
            sequence, index = sequence.dataset, int(sequence.indices[index])
        elif type(sequence) is loading.ConcatDataset:
            part = bisect.bisect_right(sequence.cumulative_sizes, index)
            sequence, index = sequence.datasets[part], index - [0, *sequence.cumulative_sizes][part]
        else:
            break
    return sequence, index


def labels_shortcut(samples: Samples, index: int) -> np.ndarray | None:
    """One sample's (N, 2) points without its image, if the sequence has ``keypoints(index)``; else None."""
    samples, index = underlying(samples, index)
    shortcut = getattr(samples, "keypoints", None)
    return as_points(shortcut(index)) if callable(shortcut) else None


def labels_of(samples: Samples, index: int) -> np.ndarray:
    """One sample's (N, 2) points. Its image is not decoded if the sequence can avoid that."""
    points = labels_shortcut(samples, index)
    return as_points_of(samples[index]) if points is None else points


def spaced_indices(length: int, most: int) -> list[int]:
    """At most ``most`` indices of a sequence, evenly spaced."""
    return np.linspace(0, length - 1, min(length, most)).astype(int).tolist()


def spaced_labels(samples: Samples, most: int = 1000) -> list[np.ndarray]:
    """The points of at most ``most`` samples, evenly spaced."""
    return [labels_of(samples, index) for index in spaced_indices(len(samples), most)]


def own_keys(sample: Sample) -> list[str]:
    """The keys that the user added."""
    return [key for key in sample if key not in STANDARD_KEYS]


def mask_keys(sample: Sample) -> dict[str, bool]:
    """The user's keys that hold a value for each pixel, and whether their channels come first."""
    size, found = sample["image"].shape[:2], {}
    for key in own_keys(sample):
        shape = tuple(getattr(sample[key], "shape", ()))
        if len(shape) <= 3 and size in (shape[:2], shape[1:]):
            found[key] = shape[:2] != size
    return found


def moved_masks(sample: Sample, move: Callable[[np.ndarray], np.ndarray]) -> Sample:
    """Each of the `mask_keys` after ``move``, which takes and gives (H, W) or (H, W, C)."""
    moved = {}
    for key, channels_first in mask_keys(sample).items():
        mask = np.asarray(sample[key])
        moved[key] = np.moveaxis(move(np.moveaxis(mask, 0, 2)), 2, 0).copy() if channels_first else move(mask)
    return moved


def without(sample: Sample, keys: Collection[str]) -> Sample:
    return {key: value for key, value in sample.items() if key not in keys}


def crop_sample(sample: Sample, size: int, margin: float) -> Sample:
    """The sample cut to a square of ``size`` around its points."""
    return cut_sample(sample, square_around(sample["keypoints"], sample["image"].shape, size, margin), size)


def cut_sample(sample: Sample, matrix: np.ndarray, size: int) -> Sample:
    """The sample cut to a square of ``size`` by a matrix from `centred_on`. Its masks follow."""
    image = crop_image(sample["image"], matrix, size)
    points = transform_points(matrix, sample["keypoints"])
    box = transform_points(matrix, sample["box"].reshape(2, 2)).ravel()
    masks = moved_masks(sample, lambda mask: crop_mask(mask, matrix, size))
    cut = make_sample(image, points, box, sample["visible"], sample["synthetic"], sample["virtual"])
    return sample | masks | cut
