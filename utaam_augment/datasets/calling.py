"""Calling a user's transform on a sample: a ``Compose`` in its own terms, or any other function."""

import inspect
import random
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from ..keypoints import STAND_IN, as_points, keypoint_format
from ..sample import Sample, mask_keys, own_keys
from .distortions import make_exact

Transform = Callable[..., dict[str, Any]]

_ON_PHOTO, _PHOTO_VALUE = "utaam_on_photo", 173
"""A mask of one value that nobody pads with. Afterwards it shows which pixels are padding."""
_ORDER = "utaam_order"
_BOOKKEEPING = ("replay", "applied_transforms")


class Outcome(NamedTuple):
    """What a transform gave."""

    values: dict[str, Any]
    """The image, the masks and whatever else came back."""
    points: np.ndarray
    order: np.ndarray | None
    """Which point each one was, where that is known."""
    on_photo: np.ndarray | None = None
    """(H, W) bool: false on padding."""


def check_transform(transform: Any) -> None:
    processors = getattr(transform, "processors", None)
    if hasattr(transform, "transforms") and processors is not None and "keypoints" not in processors:
        raise ValueError("the transform needs keypoint_params=A.KeypointParams('xy', remove_invisible=False)")


def call(transform: Any, sample: Sample, rng: np.random.Generator) -> Outcome:
    if hasattr(transform, "set_random_state"):
        transform.set_random_state(rng, random.Random(rng.bytes(16)))
    composed = hasattr(transform, "transforms") and hasattr(transform, "processors")
    if _is_torchvision(transform):
        outcome = _call_torchvision(transform, sample, rng)
    else:
        outcome = (_call_compose if composed else _call_function)(transform, sample)
    if len(outcome.points) != len(sample["keypoints"]):
        raise ValueError(
            f"the transform turned {len(sample['keypoints'])} keypoints into {len(outcome.points)}: "
            "remove_invisible=True drops points and a reflecting border multiplies them. "
            "Use remove_invisible=False and BORDER_CONSTANT."
        )
    return outcome


def _is_torchvision(transform: Any) -> bool:
    return any(kind.__module__.startswith("torchvision.transforms.v2") for kind in type(transform).__mro__)


def _call_torchvision(transform: Any, sample: Sample, rng: np.random.Generator) -> Outcome:
    from torchvision import tv_tensors

    size, points, layouts = sample["image"].shape[:2], sample["keypoints"], mask_keys(sample)
    masks = {key: torch.as_tensor(sample[key]) for key in layouts}
    last = [key for key, mask in masks.items() if mask.ndim == 3 and not layouts[key]]
    data = {
        key: tv_tensors.Mask(mask.permute(2, 0, 1) if key in last else mask) for key, mask in masks.items()
    }
    data[_ON_PHOTO] = tv_tensors.Mask(torch.full(size, _PHOTO_VALUE, dtype=torch.uint8))
    data["image"] = tv_tensors.Image(torch.tensor(sample["image"]).permute(2, 0, 1))
    data["keypoints"] = tv_tensors.KeyPoints(torch.tensor(points), canvas_size=size)
    data[_ORDER] = torch.arange(len(points))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**62)))
        values = dict(transform(data))
    after, order = values.pop("keypoints").numpy(), values.pop(_ORDER).numpy().astype(int)
    on_photo = values.pop(_ON_PHOTO).numpy() == _PHOTO_VALUE
    after[np.isnan(points[order, 0])] = np.nan
    values |= {key: values[key].permute(1, 2, 0) for key in last}
    return Outcome(values, after, order, on_photo)


def _call_function(transform: Transform, sample: Sample) -> Outcome:
    parameters, masks = inspect.signature(transform).parameters, mask_keys(sample)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    passed = {key: np.asarray(sample[key]) for key in masks if takes_any or key in parameters}
    values = dict(transform(image=sample["image"], keypoints=sample["keypoints"].copy(), **passed))
    for key in masks.keys() - values.keys():
        warnings.warn(f"{key!r} is left out: the transform must take and return it", stacklevel=1)
    points = np.asarray(values.pop("keypoints"), np.float32)
    if np.isnan(sample["keypoints"]).any():  # Some transforms turn NaN into zeros.
        points = as_points(points)
    return Outcome(
        _without(values, *_BOOKKEEPING), points[:, :2] if points.size else points.reshape(0, 2), None
    )


def _call_compose(compose: Any, sample: Sample) -> Outcome:
    params, points = compose.processors["keypoints"].params, sample["keypoints"]
    letters = keypoint_format(params)
    layouts = mask_keys(sample)
    masks = {key: np.moveaxis(np.asarray(sample[key]), 0, 2 * first) for key, first in layouts.items()}
    # A pipeline knows neither bool nor int64, and its own key "masks" has the channels first.
    data = {
        _alias(compose, key): np.ascontiguousarray(mask, _workable(mask.dtype)) for key, mask in masks.items()
    }
    # AlbumentationsX takes further masks only beside "mask".
    marker = _ON_PHOTO if "mask" in data else "mask"
    data[marker] = np.full(sample["image"].shape[:2], _PHOTO_VALUE, np.uint8)
    if new := [key for key in data if key != "mask" and key not in compose.additional_targets]:
        compose.add_targets(dict.fromkeys(new, "mask"))
    make_exact(compose)

    fields = list(params.label_fields or ())
    data |= {field: sample.get(field, np.zeros(len(points))) for field in fields}
    unused = [field for field in fields if field not in sample or field == "visible"]
    if boxes := compose.processors.get("bboxes"):
        names = ["bboxes", *(boxes.params.label_fields or ())]
        data |= {name: sample.get(name, []) for name in names}
        unused += [name for name in names if name not in sample]
    data |= {
        key: sample[key] for key in own_keys(sample) if key in compose.additional_targets and key not in masks
    }

    values = dict(compose(image=sample["image"], keypoints=_rows(points, letters), **data))
    rows = np.asarray(values.pop("keypoints"), np.float32)
    on_photo = np.asarray(values.pop(marker)).squeeze() == _PHOTO_VALUE
    for key, mask in masks.items():
        values[key] = _as_before(values.pop(_alias(compose, key)), mask, layouts[key], on_photo.shape)
    values = _without(values, *_BOOKKEEPING, *unused)
    if not rows.size:
        return Outcome(values, rows.reshape(0, 2), None)
    after = rows[:, [letters.index("x"), letters.index("y")]]
    if rows.shape[1] == len(letters):  # A transform of the user's own has dropped the further columns.
        after[np.isnan(points[: len(after), 0])] = np.nan
        return Outcome(values, after, None, on_photo)
    order = rows[:, len(letters)].astype(int)
    after[np.isnan(points[order, 0])] = np.nan
    return Outcome(values, np.ascontiguousarray(after), order, on_photo)


def _rows(points: np.ndarray, letters: str) -> np.ndarray:
    """The points in a keypoint format, each with its index, and with a place on the face if it has none."""
    missing = np.isnan(points).any(axis=1)
    placed = np.where(missing[:, None], 0 if missing.all() else points[~missing].mean(axis=0), points)
    columns = [
        placed[:, "xy".index(letter)] if letter in "xy" else np.zeros(len(points)) for letter in letters
    ]
    return np.column_stack([*columns, np.arange(len(points)), STAND_IN * missing]).astype(np.float32)


def _alias(compose: Any, key: str) -> str:
    return key if key == "mask" or key in compose.additional_targets else f"utaam_{key}"


def _workable(dtype: np.dtype) -> np.dtype:
    return (
        dtype
        if dtype in (np.uint8, np.uint16, np.float32)
        else np.dtype(np.uint8 if dtype.kind == "b" else np.float32)
    )


def _as_before(moved: Any, mask: np.ndarray, channels_first: bool, size: tuple[int, ...]) -> Any:
    """A transformed mask in the dtype and layout that it came in. A tensor stays one."""
    if channels_first and tuple(moved.shape[:2]) == size:
        moved = moved.reshape(*size, -1).swapaxes(0, 2).swapaxes(1, 2)
    if isinstance(moved, np.ndarray):
        return np.ascontiguousarray(moved, mask.dtype)
    return moved.to(torch.from_numpy(np.empty(0, mask.dtype)).dtype)


def _without(values: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}
