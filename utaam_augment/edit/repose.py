"""Turning the face in a photo by a given angle."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..geometry.schemes import SchemeLike
from ..model.multilinear.modes import SLACK, State, describe_reach, state_index, state_weights
from ..model.utaam import UTAAM, ModelLike
from ..sample.images import as_array
from ..sample.keypoints import as_points, as_rows, check_in_pixels, flags_of
from ..sample.sample import Sample, make_sample
from .editor import Editor
from .fitted_face import Edit
from .retouch import Retouch

_MAX_CHANGE = 3.0


def check_turn(model: UTAAM, yaw: float, pitch: float, start: tuple[float, float] = (0.0, 0.0)) -> None:
    """Refuse a change that leaves the model's poses and is more than it could turn a frontal face by."""
    for name, change, old, (low, high) in zip(
        ("yaw", "pitch"), (yaw, pitch), start, (model.yaw_range, model.pitch_range), strict=True
    ):
        reach = min(max(-low, high), high - low)
        if not (low - SLACK <= old + change <= high + SLACK or abs(change) <= reach):
            raise ValueError(f"cannot change {name} by {change:g}: {describe_reach(name, low, high)}")


def by_expression(model: UTAAM, values: str | Mapping[str, float]) -> np.ndarray:
    """A number for each of the model's expressions after the first. A name alone stands for 1."""
    numbers = np.zeros(len(model.expressions) - 1)
    for name, value in ({values: 1.0} if isinstance(values, str) else values).items():
        numbers[state_index(name, model.expressions[1:], "expression")] = value
    if not (np.abs(numbers) <= _MAX_CHANGE).all():
        raise ValueError(f"an expression's value must lie within {_MAX_CHANGE:g} of zero, not {values!r}")
    return numbers


def repose(
    image: Any,
    keypoints: Any,
    yaw: float = 0.0,
    pitch: float = 0.0,
    *,
    model: ModelLike = None,
    scheme: SchemeLike = None,
    expression: str | Mapping[str, float] | None = None,
    illumination: State | None = None,
    depth_column: int | None = None,
) -> Sample:
    """Turn the labelled face in a photo, and change its expression and light.

    Parameters
    ----------
    image : (H, W) or (H, W, C). The result has the same shape and dtype.
    keypoints : (N, 2) x, y. Unlabelled points (NaN, ``-1 -1``) and further columns stay as they are.
    yaw, pitch : changes in degrees, positive to image-right and up. A head stops at the last pose that
        the model has seen; a change that is too large even for a frontal face raises a ValueError.
    model : a model, a path or a pretrained name.
    scheme : the keypoints' scheme; by default the model's own, which for the pretrained one is 68.
    expression : what to add, such as ``"closed_eyes"`` or ``{"open_mouth": 0.5, "smiling": -0.3}``.
    illumination : a light to add: one of the model's, or a mixture of them.
    depth_column : a further column of ``keypoints`` that holds z, in any unit and sign. It turns too.

    Returns
    -------
    A sample with the new image and points. With no keypoints the photo comes back unchanged; so it does,
    with a warning, if they form no face.

    Examples
    --------
    >>> face = ua.load_pretrained().synthesize()
    >>> turned = ua.repose(face["image"], face["keypoints"], yaw=30)
    >>> round(ua.estimate_pose(turned["keypoints"])[0], -1)
    30.0
    """
    image, rows = as_array(image), as_rows(keypoints).copy()
    if depth_column is not None and len(rows) and not 2 <= depth_column < rows.shape[1]:
        raise ValueError(f"the keypoints have no further column {depth_column} for depth")
    points = as_points(rows)
    check_in_pixels(points)
    if image.ndim not in (2, 3):
        raise ValueError(f"an image must be (H, W) or (H, W, C), not {image.shape}")
    editor = Editor(model, scheme)
    lights = editor.model.illuminations
    edit = Edit(
        float(yaw),
        float(pitch),
        None if expression is None else by_expression(editor.model, expression),
        None if illumination is None else state_weights(illumination, lights, "illumination"),
    )
    face = editor.face(points)
    if face is None:
        sample = make_sample(image.copy(), points)
    else:
        check_turn(editor.model, yaw, pitch, face.fit.pose[:2])
        retouch = Retouch(editor, face, edit, image.shape)
        sample = make_sample(retouch.image(image), retouch.landmarks, None, retouch.visible, bool(edit))
        if depth_column is not None:
            rows[:, depth_column] = retouch.depths(rows[:, depth_column])
    if (flags := flags_of(rows)) is not None:
        sample["visible"] &= flags | (face is not None and face.self_occluded)
    sample["keypoints"] = np.hstack(
        [np.where(np.isnan(points), rows[:, :2], sample["keypoints"]), rows[:, 2:]]
    )
    return sample
