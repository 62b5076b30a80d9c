"""Fields that describe where a face is or how it is turned, and are wrong once it has moved."""

import re

_GEOMETRY_WORDS = frozenset(
    [
        "yaw",
        "pitch",
        "roll",
        "pose",
        "headpose",
        "angle",
        "angles",
        "euler",
        "rotation",
        "gaze",
        "center",
        "centre",
        "scale",
        "box",
        "bbox",
        "bboxes",
        "boxes",
        "rect",
        "heatmap",
        "heatmaps",
        "kpts",
        "keypoints",
        "landmarks",
        "segmentation",
        "x",
        "y",
        "z",
    ]
)


def describes_geometry(name: str) -> bool:
    """Whether a word of a field's name says so: ``yaw``, ``headPitch``, ``center_w``."""
    return not _GEOMETRY_WORDS.isdisjoint(word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name))
