"""A sample through a user's transform, with ``box`` and ``visible`` worked out again afterwards."""

from typing import Any

import numpy as np

from ...edit.fitted_face import self_occluded
from ...geometry.boxes import carry_box, tight_box
from ...geometry.similarity import fit_affine, transform_points
from ...pose.fit import ShapeFitter
from ...sample.images import on_image
from ...sample.sample import Sample, mask_keys, own_keys, without
from .outcome import Outcome


def transformed(sample: Sample, outcome: Outcome, fitter: ShapeFitter | None) -> Sample:
    """The sample after the transform that gave ``outcome``. ``fitter`` is its scheme's, if it has one."""
    before, masks = sample["keypoints"], mask_keys(sample)
    kept = without(sample, masks)
    if not len(before):
        return kept | outcome.values
    mirror = None if fitter is None else fitter.points.mirror
    after, values, shown = outcome.points, outcome.values, _shown(outcome)
    order = _guessed_order(before, after, mirror) if outcome.order is None else outcome.order
    matrix, is_flat = fit_affine(before[order], after)
    is_swapped = bool((order != np.arange(len(order))).any())
    if _reflects(matrix) != is_swapped and (mirror is not None or not is_swapped):
        if mirror is None:
            raise ValueError(
                "the transform mirrors the face, and it is not known which points swap sides: "
                "give the Dataset a scheme= with a mirror order"
            )
        after, order, shown = after[mirror], order[mirror], shown[mirror]
        values = {k: v if k == "image" or k in masks else _reordered(v, mirror) for k, v in values.items()}
    kept |= {key: _reordered(kept[key], order) for key in own_keys(kept)}
    for key in own_keys(values):
        # What a transform derived from a stand-in, such as a heatmap, must not show it.
        if key not in sample and np.isnan(after).any() and len(getattr(values[key], "shape", ())) == 3:
            _blank(values[key], np.isnan(after[:, 0]))

    visible = sample["visible"][order]
    if not is_flat and fitter is not None:
        could_show = (sample["visible"] | self_occluded(fitter, before)) & on_image(
            before, sample["image"].shape
        )
        visible = could_show[order] & ~self_occluded(fitter, after)
    box = _box(sample["box"], before, after, matrix, is_flat)
    return kept | values | {"keypoints": after, "box": box, "visible": visible & shown}


def _guessed_order(before: np.ndarray, after: np.ndarray, mirror: np.ndarray | None) -> np.ndarray:
    """For a transform that carried no indices: the mirror order if that alone explains its points."""
    if mirror is not None and not fit_affine(before, after)[1] and fit_affine(before[mirror], after)[1]:
        return mirror
    return np.arange(len(before))


def _reflects(matrix: np.ndarray) -> bool:
    return bool(np.linalg.det(matrix[:, :2]) < 0)


def _point_axis(value: Any, n_points: int) -> int | None:
    shape = tuple(getattr(value, "shape", ()))
    return 0 if shape[:1] == (n_points,) else 2 if shape[2:] == (n_points,) else None


def _reordered(value: Any, order: np.ndarray) -> Any:
    """A list or array that has an entry for each point, in ``order``. Anything else is returned as it is."""
    if isinstance(value, list) and len(value) == len(order):
        return [value[index] for index in order]
    axis = _point_axis(value, len(order))
    return value if axis is None else value[(slice(None),) * axis + (order.tolist(),)]


def _blank(maps: Any, chosen: np.ndarray) -> None:
    if (axis := _point_axis(maps, len(chosen))) is not None:
        maps[(slice(None),) * axis + (np.flatnonzero(chosen).tolist(),)] = 0


def _shown(outcome: Outcome) -> np.ndarray:
    """Which of the outcome's points lie on the image, and not on its padding."""
    image = outcome.values["image"]
    size = tuple(image.shape[-2:] if hasattr(image, "detach") else np.shape(image)[:2])
    return on_image(outcome.points, size) & (True if outcome.shown is None else outcome.shown)


def _box(
    box: np.ndarray, before: np.ndarray, after: np.ndarray, matrix: np.ndarray, is_flat: bool
) -> np.ndarray:
    (a, b), (c, d) = matrix[:, :2]
    if is_flat and min(abs(b) + abs(c), abs(a) + abs(d)) < 1e-3 * np.abs(matrix[:, :2]).sum():
        return tight_box(transform_points(matrix, box.reshape(2, 2)))
    # Enclosing a rotated box would grow it: keep its place around the points instead.
    if _reflects(matrix):
        box, before = box[[2, 1, 0, 3]] * (-1, 1, -1, 1), before * (-1, 1)
    return carry_box(box, before, after)
