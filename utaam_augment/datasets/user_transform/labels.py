"""Bringing a sample's labels up to date after a user's transform: the points' order, box and visibility."""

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
    """Build the sample that results from a transform's ``outcome``. With no scheme, ``fitter`` is None."""
    before = sample["keypoints"]
    masks = mask_keys(sample)
    kept = without(sample, masks)
    values = outcome.values
    if not len(before):
        return kept | values
    after = outcome.points
    shown = _shown(outcome)
    mirror = None if fitter is None else fitter.points.mirror
    order = _guessed_order(before, after, mirror) if outcome.order is None else outcome.order
    matrix, is_affine = fit_affine(before[order], after)

    # Left and right points must have swapped if, and only if, the image was reflected.
    is_reflected = _reflects(matrix)
    is_swapped = bool((order != np.arange(len(order))).any())
    if mirror is None and is_reflected and not is_swapped:
        raise ValueError(
            "the transform mirrors the face, and it is not known which points swap sides: "
            "give the Dataset a scheme= with a mirror order"
        )
    if mirror is not None and is_reflected != is_swapped:
        after, order, shown = after[mirror], order[mirror], shown[mirror]
        values = {k: v if k == "image" or k in masks else _reordered(v, mirror) for k, v in values.items()}
    kept |= {key: _reordered(kept[key], order) for key in own_keys(kept)}

    # The transform saw unlabelled points at stand-in positions. A heatmap that it made must not show those.
    for key in own_keys(values):
        if key not in sample and np.isnan(after).any() and len(getattr(values[key], "shape", ())) == 3:
            _blank(values[key], np.isnan(after[:, 0]))

    visible = sample["visible"][order]
    if not is_affine and fitter is not None:
        # The head may have turned, so a point that only the head itself hid is judged again.
        not_covered = sample["visible"] | self_occluded(fitter, before)
        could_show = not_covered & on_image(before, sample["image"].shape)
        visible = could_show[order] & ~self_occluded(fitter, after)
    box = _box(sample["box"], before, after, matrix, is_affine)
    return kept | values | {"keypoints": after, "box": box, "visible": visible & shown}


def _guessed_order(before: np.ndarray, after: np.ndarray, mirror: np.ndarray | None) -> np.ndarray:
    """Guess the order of points that carry no indices: mirrored if only that makes the change affine."""
    if mirror is not None and not fit_affine(before, after)[1] and fit_affine(before[mirror], after)[1]:
        return mirror
    return np.arange(len(before))


def _reflects(matrix: np.ndarray) -> bool:
    (a, b, _), (c, d, _) = matrix.tolist()
    return bool(a * d < b * c)


def _point_axis(value: Any, n_points: int) -> int | None:
    """Find the axis, first or third, that has an entry for each point. Return None if neither has."""
    shape = tuple(getattr(value, "shape", ()))
    if shape[:1] == (n_points,):
        return 0
    return 2 if shape[2:] == (n_points,) else None


def _reordered(value: Any, order: np.ndarray) -> Any:
    """Put a list or array that has an entry for each point in ``order``. Leave anything else as it is."""
    if isinstance(value, list) and len(value) == len(order):
        return [value[index] for index in order]
    axis = _point_axis(value, len(order))
    return value if axis is None else value[(slice(None),) * axis + (order.tolist(),)]


def _blank(maps: Any, chosen: np.ndarray) -> None:
    if (axis := _point_axis(maps, len(chosen))) is not None:
        maps[(slice(None),) * axis + (np.flatnonzero(chosen).tolist(),)] = 0


def _shown(outcome: Outcome) -> np.ndarray:
    """Return which of the outcome's points lie on the image, and not on padding or under a cover."""
    image = outcome.values["image"]
    size = tuple(image.shape[-2:] if hasattr(image, "detach") else np.shape(image)[:2])
    inside = on_image(outcome.points, size)
    return inside if outcome.shown is None else inside & outcome.shown


def _box(
    box: np.ndarray, before: np.ndarray, after: np.ndarray, matrix: np.ndarray, is_affine: bool
) -> np.ndarray:
    (a, b), (c, d) = np.abs(matrix[:, :2]).tolist()
    stays_axis_aligned = min(b + c, a + d) < 1e-3 * (a + b + c + d)
    if is_affine and stays_axis_aligned:
        return tight_box(transform_points(matrix, box.reshape(2, 2)))
    # Enclosing a rotated box would grow it: keep its place around the points instead.
    if _reflects(matrix):
        box = box[[2, 1, 0, 3]] * (-1, 1, -1, 1)
        before = before * (-1, 1)
    return carry_box(box, before, after)
