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
    """Refuse a turn that leaves the model's range of poses and would be too large even for a frontal face."""
    axes = ("yaw", yaw, start[0], model.yaw_range), ("pitch", pitch, start[1], model.pitch_range)
    for name, change, old, (low, high) in axes:
        reach = min(max(-low, high), high - low)
        if not (low - SLACK <= old + change <= high + SLACK or abs(change) <= reach):
            raise ValueError(f"cannot change {name} by {change:g}: {describe_reach(name, low, high)}")


def by_expression(model: UTAAM, values: str | Mapping[str, float]) -> np.ndarray:
    """Turn values by name into an array over the expressions after the first. A bare name has the value 1."""
    numbers = np.zeros(len(model.expressions) - 1)
    by_name = {values: 1.0} if isinstance(values, str) else values
    for name, value in by_name.items():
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
    image : (H, W) or (H, W, C) array_like
        The photo. The result has the same shape and dtype.
    keypoints : (N, 2) array_like
        The face's x and y, in pixels. Unlabelled points (NaN, ``-1 -1``) and further columns are kept.
    yaw, pitch : float
        The changes in degrees, positive to image-right and up. A head stops at the last pose that the model
        has seen.
    model : UTAAM, path or str, optional
        A model, its file, or the name of a pretrained one.
    scheme : Scheme, str, int, mapping or path, optional
        The keypoints' scheme. The default is the model's own, which for the pretrained model is 68.
    expression : str or mapping of str to float, optional
        The expression to add, such as ``"closed_eyes"`` or ``{"open_mouth": 0.5, "smiling": -0.3}``.
    illumination : str, int, mapping or array_like, optional
        The light to add: one of the model's, or a mixture of them.
    depth_column : int, optional
        A further column of ``keypoints`` that holds z, in any unit and sign. It turns with the head.

    Returns
    -------
    dict
        A sample with the new image and points. The photo comes back unchanged if there are no keypoints, or
        with a warning if they form no face.

    Raises
    ------
    ValueError
        If the turn is too large even for a frontal face.

    Examples
    --------
    >>> face = ua.load_pretrained().synthesize()
    >>> turned = ua.repose(face["image"], face["keypoints"], yaw=30)
    >>> round(ua.estimate_pose(turned["keypoints"])[0], -1)
    30.0
    """
    image = as_array(image)
    rows = as_rows(keypoints).copy()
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
        # A point that an object covered stays hidden. One that the head itself hid is judged again.
        sample["visible"] &= flags if face is None else flags | face.self_occluded
    moved = np.where(np.isnan(points), rows[:, :2], sample["keypoints"])
    sample["keypoints"] = np.hstack([moved, rows[:, 2:]])
    return sample
