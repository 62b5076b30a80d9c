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
"""Transforms from these modules of albumentations cover parts of the image, and do not move our points."""
_APPLYING_METHODS = ("apply_with_params", "apply_with_uniform_params")
_INDEX = 5
"""The first extra column of a keypoint row inside a pipeline. We put the point's index there."""


def is_compose(transform: Any) -> bool:
    return hasattr(transform, "transforms") and hasattr(transform, "processors")


class OwnCompose:
    """A copy of ``compose`` for one thread to seed and call."""

    def __init__(self, compose: Any) -> None:
        self._compose = private_copy(compose)
        self._lost: set[int] = set()
        """The indices of the points that have left the image or been covered in the current call."""
        for step in steps_of(self._compose):
            if "keypoints" in getattr(step, "targets", ()):
                for name in filter(partial(hasattr, step), _APPLYING_METHODS):
                    setattr(step, name, partial(self._applied, _check_for(step), getattr(step, name)))

    def _applied(self, check: "_Check | None", apply: Callable[..., Any], *drawn: Any, **data: Any) -> Any:
        """Apply one step of the pipeline, then correct its points and record those that no longer show."""
        before = np.array(data.get("keypoints", ()))
        image = data["image"]
        out = apply(*drawn, **data)
        rows = out.get("keypoints")
        has_indices = before.ndim == 2 and before.shape[1] > _INDEX
        if not (has_indices and isinstance(out["image"], np.ndarray)):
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
        self._compose.set_random_state(rng, random.Random(rng.bytes(16)))
        letters = keypoint_format(self._compose.processors["keypoints"].params)
        channels_first = mask_keys(sample)
        masks = {key: _channels_last(sample[key], first) for key, first in channels_first.items()}
        mask_targets, unused_masks = self._mask_targets(masks, sample["image"].shape[:2])
        other_targets, unused_others = self._other_targets(sample, masks)
        rows = _rows(sample["keypoints"], letters)

        self._lost.clear()
        values = dict(self._compose(image=sample["image"], keypoints=rows, **(mask_targets | other_targets)))

        rows = np.asarray(values.pop("keypoints"), np.float32)
        values = without(values, [*BOOKKEEPING, *unused_masks, *unused_others])
        for key, mask in masks.items():
            values[key] = _as_before(values.pop(self._alias(key)), mask, channels_first[key])
        return self._outcome(values, rows, letters, sample["keypoints"])

    def _mask_targets(self, masks: Sample, size: tuple[int, int]) -> tuple[Sample, list[str]]:
        """Register the masks with the pipeline. Return its targets, and the keys to drop from its result."""
        targets = {self._alias(key): _workable(mask) for key, mask in masks.items()}
        if new := [key for key in targets if key != "mask" and key not in self._compose.additional_targets]:
            self._compose.add_targets(dict.fromkeys(new, "mask"))
        if targets and "mask" not in targets:  # AlbumentationsX takes further masks only beside "mask".
            return targets | {"mask": np.zeros(size, np.uint8)}, ["mask"]
        return targets, []

    def _other_targets(self, sample: Sample, masks: Sample) -> tuple[Sample, list[str]]:
        """Return the label fields, boxes and other targets, and the keys to drop from the pipeline's result.

        A key that the pipeline expects and the sample lacks gets a placeholder.
        """
        compose = self._compose
        fields = compose.processors["keypoints"].params.label_fields or ()
        targets = {field: sample.get(field, np.zeros(len(sample["keypoints"]))) for field in fields}
        unused = [field for field in fields if field not in sample or field == "visible"]
        if boxes := compose.processors.get("bboxes"):
            names = ["bboxes", *(boxes.params.label_fields or ())]
            targets |= {name: sample.get(name, []) for name in names}
            unused += [name for name in names if name not in sample]
        further = [key for key in own_keys(sample) if key in compose.additional_targets and key not in masks]
        return targets | {key: sample[key] for key in further}, unused

    def _outcome(self, values: Sample, rows: np.ndarray, letters: str, before: np.ndarray) -> Outcome:
        """Read the pipeline's keypoint ``rows``. A point that was unlabelled ``before`` is NaN again."""
        if not rows.size:
            return Outcome(values, rows.reshape(0, 2), None)
        after = np.ascontiguousarray(rows[:, [letters.index("x"), letters.index("y")]])
        if rows.shape[1] == len(letters):  # A transform of the user's own has dropped the extra columns.
            after[np.isnan(before[: len(after), 0])] = np.nan
            return Outcome(values, after, None)
        order = rows[:, len(letters)].astype(int)
        after[np.isnan(before[order, 0])] = np.nan
        return Outcome(values, after, order, ~np.isin(order, list(self._lost)))

    def _alias(self, key: str) -> str:
        """Name a mask's target so that it cannot clash with "masks", which has its channels first."""
        return key if key == "mask" or key in self._compose.additional_targets else f"utaam_{key}"


_Check = Callable[[Callable[..., Any], np.ndarray, np.ndarray, np.ndarray, np.ndarray], Any]
"""A function that returns a step's corrected keypoint rows, and which of them show.

It takes the step's ``apply``, the image before and after the step, and the rows before and after it.
"""


def _check_for(step: Any) -> _Check | None:
    """Choose the check for a step. Exact steps, ours and the user's own need none, and get None."""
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
    first_rows: dict[float, int] = {}
    for row, index in enumerate(rows[:, _INDEX].tolist()):
        first_rows.setdefault(index, row)
    exact = before.copy()
    for row, index in enumerate(before[:, _INDEX].tolist()):
        if index in first_rows:
            exact[row] = rows[first_rows[index]]
    exact[:, :2], found = traced(before[:, :2], exact[:, :2], picture, image.shape)
    return exact, found


def _uncovered(
    _: Callable[..., Any], image: np.ndarray, covered: np.ndarray, before: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return rows, uncovered(rows[:, :2], image, covered)


def _rows(points: np.ndarray, letters: str) -> np.ndarray:
    """Lay points out in the keypoint format ``letters``, followed by their index and a `STAND_IN` mark.

    An unlabelled point gets that mark, and is placed at the face's centre so that the pipeline accepts it.
    """
    rows = np.zeros((len(points), len(letters) + 2), np.float32)
    missing = np.isnan(points[:, 0] + points[:, 1])
    if missing.any():
        points = np.where(missing[:, None], 0 if missing.all() else points[~missing].mean(axis=0), points)
        rows[missing, -1] = STAND_IN
    rows[:, letters.index("x")], rows[:, letters.index("y")] = points.T
    rows[:, -2] = np.arange(len(points))
    return rows


def _channels_last(mask: Any, channels_first: bool) -> np.ndarray:
    return np.moveaxis(np.asarray(mask), 0, 2) if channels_first else np.asarray(mask)


def _workable(mask: np.ndarray) -> np.ndarray:
    """Convert a mask to a dtype that a pipeline accepts. It knows neither bool nor int64."""
    if mask.dtype in (np.uint8, np.uint16, np.float32):
        return np.ascontiguousarray(mask)
    return np.ascontiguousarray(mask, np.uint8 if mask.dtype.kind == "b" else np.float32)


def _as_before(moved: Any, mask: np.ndarray, channels_first: bool) -> Any:
    """Give a transformed mask back the dtype and the layout that it came in. A tensor stays a tensor."""
    if channels_first and (moved.ndim == 2 or moved.shape[2] == mask.shape[2]):
        moved = moved.reshape(*moved.shape[:2], -1).swapaxes(0, 2).swapaxes(1, 2)
    if isinstance(moved, np.ndarray):
        return np.ascontiguousarray(moved, mask.dtype)
    return moved.to(torch.from_numpy(np.empty(0, mask.dtype)).dtype)
