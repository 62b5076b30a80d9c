"""A Dataset's own copy of the user's albumentations ``Compose``, which keeps every point on its pixel."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from ...sample.images import on_image
from ...sample.keypoints import STAND_IN, keypoint_format
from ...sample.sample import BOOKKEEPING, Sample, mask_keys, own_keys, without
from .outcome import Outcome
from .pipelines import private_copy, steps_of
from .tracing import coordinate_picture, traced, uncovered

_EXACT = frozenset(
    [
        *("Affine", "Rotate", "ShiftScaleRotate", "HorizontalFlip", "VerticalFlip", "Transpose", "NoOp"),
        *("Crop", "CenterCrop", "RandomCrop", "Pad", "PadIfNeeded"),
    ]
)
"""The common transforms whose own keypoints are exact, so that tracing them would only cost time."""
_NOT_WARPS = frozenset(["Lambda", "Morphological"])
_COVERING_MODULES = ("dropout", "mixing")
"""Transforms from these modules of the library lay something over the image, and move no point of ours."""
_APPLYING_METHODS = ("apply_with_params", "apply_with_uniform_params")
_INDEX = 5
"""Inside a pipeline, the column of a keypoint that holds its first further value. Ours is its index."""


def is_compose(transform: Any) -> bool:
    return hasattr(transform, "transforms") and hasattr(transform, "processors")


class OwnCompose:
    """A copy of ``compose`` for one thread to seed and call."""

    def __init__(self, compose: Any) -> None:
        self._compose = private_copy(compose)
        self._lost: set[int] = set()
        """The points that have left the image or been covered in the present call."""
        for step in steps_of(self._compose):
            if "keypoints" in getattr(step, "targets", ()):
                for name in filter(partial(hasattr, step), _APPLYING_METHODS):
                    setattr(step, name, partial(self._applied, _check_for(step), getattr(step, name)))

    def _applied(self, check: "_Check | None", apply: Callable[..., Any], *drawn: Any, **data: Any) -> Any:
        """One step of the pipeline, after which its points are checked against its pixels."""
        before = np.array(data.get("keypoints", ()))
        image = data["image"]
        out = apply(*drawn, **data)
        rows = out.get("keypoints")
        if not isinstance(out["image"], np.ndarray) or before.shape[1:] <= (_INDEX,):
            return out
        if check:
            rows, shown = check(partial(apply, *drawn), image, out["image"], before, np.asarray(rows))
            out["keypoints"] = rows
        else:
            shown = on_image(rows, out["image"].shape)
        if not shown.all() and rows.shape[1] > _INDEX:
            self._lost.update(rows[~shown, _INDEX].astype(int).tolist())
        return out

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Outcome:
        compose, points = self._compose, sample["keypoints"]
        compose.set_random_state(rng, random.Random(rng.bytes(16)))
        params = compose.processors["keypoints"].params
        letters = keypoint_format(params)
        layouts = mask_keys(sample)
        masks = {key: np.moveaxis(np.asarray(sample[key]), 0, 2 * first) for key, first in layouts.items()}
        # A pipeline knows neither bool nor int64, and its own key "masks" has the channels first.
        data = {self._alias(key): np.ascontiguousarray(mask, _workable(mask)) for key, mask in masks.items()}
        if new := [key for key in data if key != "mask" and key not in compose.additional_targets]:
            compose.add_targets(dict.fromkeys(new, "mask"))
        unused = []
        if data and "mask" not in data:  # AlbumentationsX takes further masks only beside "mask".
            data["mask"] = np.zeros(sample["image"].shape[:2], np.uint8)
            unused.append("mask")

        fields = list(params.label_fields or ())
        data |= {field: sample.get(field, np.zeros(len(points))) for field in fields}
        unused += [field for field in fields if field not in sample or field == "visible"]
        if boxes := compose.processors.get("bboxes"):
            names = ["bboxes", *(boxes.params.label_fields or ())]
            data |= {name: sample.get(name, []) for name in names}
            unused += [name for name in names if name not in sample]
        targets = [key for key in own_keys(sample) if key in compose.additional_targets and key not in masks]
        data |= {key: sample[key] for key in targets}

        self._lost.clear()
        values = dict(compose(image=sample["image"], keypoints=_rows(points, letters), **data))
        rows = np.asarray(values.pop("keypoints"), np.float32)
        values = without(values, [*BOOKKEEPING, *unused])
        for key, mask in masks.items():
            values[key] = _as_before(values.pop(self._alias(key)), mask, layouts[key])
        if not rows.size:
            return Outcome(values, rows.reshape(0, 2), None)
        after = np.ascontiguousarray(rows[:, [letters.index("x"), letters.index("y")]])
        if rows.shape[1] == len(letters):  # A transform of the user's own has dropped the further columns.
            after[np.isnan(points[: len(after), 0])] = np.nan
            return Outcome(values, after, None)
        order = rows[:, len(letters)].astype(int)
        after[np.isnan(points[order, 0])] = np.nan
        return Outcome(values, after, order, ~np.isin(order, list(self._lost)))

    def _alias(self, key: str) -> str:
        return key if key == "mask" or key in self._compose.additional_targets else f"utaam_{key}"


_Check = Callable[[Callable[..., Any], np.ndarray, np.ndarray, np.ndarray, np.ndarray], Any]
"""Takes a step's ``apply``, its old and new image and its old and new rows.

Gives the right rows, and which of them show.
"""


def _check_for(step: Any) -> _Check | None:
    """None for a step whose own keypoints stand: an exact one, one of ours or the user's own."""
    kind = type(step)
    module = kind.__module__.split(".")
    if module[0] != "albumentations" or kind.__name__ in _EXACT | _NOT_WARPS:
        return None
    return _uncovered if set(module) & set(_COVERING_MODULES) else _traced


def _traced(
    apply: Callable[..., Any], image: np.ndarray, _: np.ndarray, before: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    picture = apply(image=coordinate_picture(image.shape))["image"]
    # The library may drop a point, or repeat it in a reflecting border.
    theirs = {index: row for row, index in reversed(list(enumerate(rows[:, _INDEX].tolist())))}
    exact = before.copy()
    for row, index in enumerate(before[:, _INDEX].tolist()):
        if index in theirs:
            exact[row] = rows[theirs[index]]
    exact[:, :2], found = traced(before[:, :2], exact[:, :2], picture, image.shape)
    return exact, found


def _uncovered(
    _: Callable[..., Any], image: np.ndarray, covered: np.ndarray, before: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return rows, uncovered(rows[:, :2], image, covered)


def _rows(points: np.ndarray, letters: str) -> np.ndarray:
    """The points in a keypoint format, each with its index, and with a place on the face if it has none."""
    missing = np.isnan(points).any(axis=1)
    placed = np.where(missing[:, None], 0 if missing.all() else points[~missing].mean(axis=0), points)
    columns = [
        placed[:, "xy".index(letter)] if letter in "xy" else np.zeros(len(points)) for letter in letters
    ]
    return np.column_stack([*columns, np.arange(len(points)), STAND_IN * missing]).astype(np.float32)


def _workable(mask: np.ndarray) -> np.dtype:
    if mask.dtype in (np.uint8, np.uint16, np.float32):
        return mask.dtype
    return np.dtype(np.uint8 if mask.dtype.kind == "b" else np.float32)


def _as_before(moved: Any, mask: np.ndarray, channels_first: bool) -> Any:
    """A transformed mask in the dtype and layout that it came in. A tensor stays one."""
    if channels_first and (moved.ndim == 2 or moved.shape[2] == mask.shape[2]):
        moved = moved.reshape(*moved.shape[:2], -1).swapaxes(0, 2).swapaxes(1, 2)
    if isinstance(moved, np.ndarray):
        return np.ascontiguousarray(moved, mask.dtype)
    return moved.to(torch.from_numpy(np.empty(0, mask.dtype)).dtype)
