"""The sample: a plain dict that passes through albumentations and torch's default collate."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

Sample = dict[str, Any]


class Samples(Protocol):
    """Any sequence of samples: a list, one of our Datasets or a user's own."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


def tight_box(points: np.ndarray) -> np.ndarray:
    """``x_min, y_min, x_max, y_max`` of the labelled (finite) points; zeros if there are none."""
    labelled = points[np.isfinite(points).all(axis=1)]
    if not len(labelled):
        return np.zeros(4, np.float32)
    return np.concatenate([labelled.min(axis=0), labelled.max(axis=0)]).astype(np.float32)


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
) -> Sample:
    """A sample with all five keys. Points off the image are never ``visible``."""
    keypoints = np.array(keypoints, np.float32)
    inside = on_image(keypoints, image.shape)
    return {
        "image": image,
        "keypoints": keypoints,
        "box": tight_box(keypoints) if box is None else np.array(box, np.float32),
        "visible": inside if visible is None else inside & np.asarray(visible, bool),
        "synthetic": bool(synthetic),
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
    return make_sample(
        as_rgb(item["image"]),
        as_points(item["keypoints"]),
        None if box is None else np.asarray(box),
        item.get("visible"),
        item.get("synthetic", False),
    )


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


def with_labels_like(source: Samples, real: Samples) -> Samples:
    """``source`` labelled by the convention of ``real`` if it makes virtual faces, else ``source`` itself."""
    relabel = getattr(source, "with_labels_like", None)
    return relabel(real) if relabel and len(real) else source


def carry_box(box: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Move a box with its face: it keeps its offset and size relative to the points' tight box."""
    old, new = tight_box(before).reshape(2, 2), tight_box(after).reshape(2, 2)
    old_size = np.linalg.norm(old[1] - old[0])
    if not old_size > 0:
        return new.ravel()
    margins = (np.reshape(box, (2, 2)) - old) * (np.linalg.norm(new[1] - new[0]) / old_size)
    return (new + margins).ravel().astype(np.float32)
