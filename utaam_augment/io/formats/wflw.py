"""WFLW's lists: on each line the points, a box, six attributes and the image's name."""

from dataclasses import replace

import numpy as np

from ...sample.keys import EXPRESSION, LIGHT
from ..columns import CORNERS, IMAGE
from ..face import Face, Field
from ..guard import guess_fields
from .records import Cells

LARGE_POSE = 30
"""The degrees of yaw or pitch past which a turned face gets the pose attribute."""
_N_POINTS = 98
_ATTRIBUTES = ("pose", "expression", "illumination", "make_up", "occlusion", "blur")


def fields_for(n_points: int) -> list[str]:
    return [*("x", "y") * n_points, *CORNERS, *_ATTRIBUTES, IMAGE]


def recognised_fields(numbers: np.ndarray) -> list[str] | None:
    """Return WFLW's fields if a list's (M, K) numbers end in a box and six attributes, else None."""
    n_points, odd = divmod(numbers.shape[1] - len(CORNERS) - len(_ATTRIBUTES), 2)
    if n_points == _N_POINTS and not odd:
        return fields_for(n_points)
    rest, attributes = np.split(numbers, [-len(_ATTRIBUTES)], axis=1)
    if odd or n_points < 3 or not np.isin(attributes, (0, 1)).all():
        return None
    left, top, right, bottom = rest[:, -len(CORNERS) :].T
    could_be_boxes = not ((left > right) | (top > bottom)).any()
    return fields_for(n_points) if could_be_boxes and not guess_fields(rest).is_built_in else None


def fields(face: Face, header: object = None) -> dict[str, Field]:
    """Return the attributes that an edit could make false, except the pose, which `with_pose` updates."""
    others = face.extra.others if isinstance(face.extra, Cells) else {}
    roles = {"expression": EXPRESSION, "illumination": LIGHT}
    return {name: Field(others[name][0], role) for name, role in roles.items() if name in others}


def with_pose(face: Face, yaw: float, pitch: float) -> Face:
    """Set the face's large-pose attribute from these angles in degrees, if its list has that attribute."""
    if not (isinstance(face.extra, Cells) and "pose" in face.extra.others):
        return face
    large = str(int(max(abs(yaw), abs(pitch)) > LARGE_POSE))
    return replace(face, extra=replace(face.extra, others=face.extra.others | {"pose": (large,)}))
