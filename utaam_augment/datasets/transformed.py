"""A sample through a user's transform, with ``box`` and ``visible`` worked out again afterwards."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from ..edit.photo import self_occluded
from ..geometry.boxes import carry_box, tight_box
from ..geometry.schemes import SchemeLike
from ..geometry.similarity import transform_points
from ..model.utaam import ModelLike, resolve_model
from ..pose.fit import shape_fitter
from ..sample import Sample, on_image


def check_transform(transform: Any) -> None:
    processors = getattr(transform, "processors", None)
    if hasattr(transform, "transforms") and processors is not None and "keypoints" not in processors:
        raise ValueError("the transform needs keypoint_params=A.KeypointParams('xy', remove_invisible=False)")


def transformed(
    sample: Sample,
    transform: Callable[..., Any],
    rng: np.random.Generator,
    model: ModelLike,
    scheme: SchemeLike,
) -> Sample:
    """The new ``image``, ``keypoints``, ``box`` and ``visible``."""
    before, rows = sample["keypoints"], sample["keypoints"].copy()
    if hasattr(transform, "set_random_state"):
        transform.set_random_state(rng, random.Random(rng.bytes(16)))
    if "keypoints" in getattr(transform, "processors", ()):
        # Each point takes its index along, which shows afterwards how a flip reordered them.
        rows = np.column_stack([before, np.arange(len(before), dtype=np.float32)])
    result = transform(image=sample["image"], keypoints=rows)
    image, out = result["image"], np.asarray(result["keypoints"], np.float32)
    if len(out) != len(before):
        raise ValueError(
            f"the transform turned {len(before)} keypoints into {len(out)}: remove_invisible=True drops "
            "points and a reflecting border multiplies them. Use remove_invisible=False and BORDER_CONSTANT."
        )
    if not len(before):
        return {"image": image}
    after = np.ascontiguousarray(out[:, :2])
    order = out[:, 2].astype(int) if out.shape[1] > 2 and rows.shape[1] > 2 else np.arange(len(out))
    matrix, is_flat = _affine(before[order], after)
    visible = sample["visible"][order]
    if not is_flat and (scheme is not None or len(before) == resolve_model(model).n_points):
        fitter = shape_fitter(model, scheme)
        visible = (sample["visible"] | self_occluded(fitter, before))[order] & ~self_occluded(fitter, after)
    shape = image.shape[-2:] if hasattr(image, "detach") else np.shape(image)
    box = _box(sample["box"], before, after, matrix, is_flat)
    return {"image": image, "keypoints": after, "box": box, "visible": visible & on_image(after, shape)}


def _affine(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, bool]:
    """The best affine map between two shapes, and whether it is all that happened."""
    both = np.isfinite(before[:, 0] + before[:, 1] + after[:, 0] + after[:, 1])
    if both.sum() < 3:
        return np.eye(2, 3), False
    design, after = np.column_stack([before[both], np.ones(both.sum())]), after[both]
    solution = np.linalg.lstsq(design, after, rcond=None)[0]
    return solution.T, bool(np.abs(design @ solution - after).max() < 2e-3 * np.ptp(after, axis=0).max())


def _box(
    box: np.ndarray, before: np.ndarray, after: np.ndarray, matrix: np.ndarray, is_flat: bool
) -> np.ndarray:
    (a, b), (c, d) = matrix[:, :2]
    if is_flat and min(abs(b) + abs(c), abs(a) + abs(d)) < 1e-3 * np.abs(matrix[:, :2]).sum():
        return tight_box(transform_points(matrix, box.reshape(2, 2)))
    # Enclosing a rotated box would grow it: keep its place around the points instead.
    if a * d < b * c:
        box, before = box[[2, 1, 0, 3]] * (-1, 1, -1, 1), before * (-1, 1)
    return carry_box(box, before, after)
