"""The sample: a plain dict that passes through albumentations and torch's default collate."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from .geometry.boxes import tight_box
from .geometry.crop import crop_image, square_around
from .geometry.similarity import transform_points

Sample = dict[str, Any]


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


def as_rgb(image: Any) -> np.ndarray:
    """(H, W, 3) uint8 from a grey, RGB or RGBA image. Floats run from 0 to 1, as in albumentations."""
    image = as_array(image)
    if image.ndim == 2:
        image = image[..., None]
    if image.ndim != 3 or image.shape[2] > 4 or not image.size:
        raise ValueError(f"an image must be (H, W) or (H, W, 1 to 4 channels), not {image.shape}")
    if image.dtype == np.uint16:
        image = (image >> 8).astype(np.uint8)
    elif image.dtype != np.uint8:
        # A float image that goes well past 1 was converted from bytes without being scaled.
        scale = 255 if image.dtype.kind == "f" and image.max() <= 2 else 1
        if image.min() * scale < -64:
            raise ValueError("the image has negative values: normalise it after augmenting, not before")
        image = np.clip(np.rint(image * scale), 0, 255).astype(np.uint8)
    return np.ascontiguousarray(image[..., :3] if image.shape[2] >= 3 else image[..., [0, 0, 0]])


def as_points(keypoints: Any) -> np.ndarray:
    """(N, 2) float32 from (N, 2 or more) points, or from a flat ``x, y, x, y, ...``."""
    points = np.asarray(keypoints, np.float32)
    if points.ndim == 1 and points.size % 2 == 0:
        return points.reshape(-1, 2)
    if points.ndim != 2 or points.shape[1] < 2:
        raise ValueError(f"keypoints must be (N, 2), one x, y row per point, not {points.shape}")
    return points[:, :2]


def as_sample(item: Any) -> Sample:
    """A full sample, uint8 RGB, from one without its optional keys or an ``(image, keypoints)`` pair."""
    if isinstance(item, tuple | list) and len(item) == 2:
        item = {"image": item[0], "keypoints": item[1]}
    if not isinstance(item, Mapping) or "image" not in item or "keypoints" not in item:
        raise ValueError("a sample is a dict with 'image' and 'keypoints', or an (image, keypoints) pair")
    box = item.get("box")
    flags = item.get("visible"), item.get("synthetic", False), item.get("virtual", False)
    box = None if box is None else np.asarray(box)
    return make_sample(as_rgb(item["image"]), as_points(item["keypoints"]), box, *flags)


def as_sources(synthetic: Samples | Sequence[Samples]) -> list[Samples]:
    """A list of sequences of samples, also from one sequence given alone."""
    if isinstance(synthetic, list | tuple) and not (synthetic and _is_sample(synthetic[0])):
        return list(synthetic)
    return [synthetic]


def _is_sample(item: object) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2 and not _is_sample(item[0])
    return isinstance(item, Mapping) or is_pair


def labels_of(samples: Samples, index: int) -> np.ndarray:
    """One sample's (N, 2) points, without decoding its image where the sequence has ``keypoints(index)``."""
    shortcut = getattr(samples, "keypoints", None)
    if callable(shortcut):
        return shortcut(index)
    item = samples[index]
    return as_points(item["keypoints"] if isinstance(item, Mapping) else item[1])


def spaced_indices(length: int, most: int) -> list[int]:
    """At most ``most`` indices of a sequence, evenly spaced."""
    return np.linspace(0, length - 1, min(length, most)).astype(int).tolist()


def spaced_labels(samples: Samples, most: int = 1000) -> list[np.ndarray]:
    """The points of at most ``most`` samples, evenly spaced."""
    return [labels_of(samples, index) for index in spaced_indices(len(samples), most)]


def crop_sample(sample: Sample, size: int, margin: float) -> Sample:
    """The sample cut to a square of ``size`` around its points."""
    matrix = square_around(sample["keypoints"], sample["image"].shape, size, margin)
    image = crop_image(sample["image"], matrix, size)
    points = transform_points(matrix, sample["keypoints"])
    box = transform_points(matrix, sample["box"].reshape(2, 2)).ravel()
    return sample | make_sample(image, points, box, sample["visible"], sample["synthetic"], sample["virtual"])
