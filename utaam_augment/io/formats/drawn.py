"""Faces from the shapes that people draw in a labelling tool: points, lists of points and boxes."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.boxes import box_centre, tight_box
from ...geometry.schemes import MAX_POINTS
from ..face import Face, checked_points
from ..table import column_key

_LEAST_FOR_A_FACE = 3
_BODY_PARTS = frozenset(["hand", "hands", "body", "foot", "feet"])


@dataclass(frozen=True)
class Shape:
    """(M, 2) ``points`` under one label. Shapes of one ``group`` belong to one face."""

    label: str
    points: np.ndarray
    group: object = None
    visible: bool = True


Parts = dict[tuple[str, int], tuple[np.ndarray, bool]]
"""A face's points, by label and place under that label, and whether each shows."""


@dataclass(frozen=True)
class Named:
    """A face whose points have yet to be put in the order of the whole dataset."""

    parts: Parts


def is_body_part(label: str, source: str) -> bool:
    """Whether a label names a part of the body that is no part of a face. It warns that this is left out."""
    if _BODY_PARTS.isdisjoint(column_key(label).split("_")):
        return False
    warnings.warn(
        f"{source.partition(', image ')[0]}: left out {label[:40]!r}, which is no face", stacklevel=1
    )
    return True


def faces_of(photo: Face, shapes: Sequence[Shape], boxes: Sequence[Shape]) -> list[Face]:
    """The faces that the shapes on one photo make up, for `in_one_order`."""
    shapes = [shape for shape in shapes if not is_body_part(shape.label, photo.source)]
    groups: dict[object, list[Shape]] = {}
    has_one_label = len({shape.label for shape in shapes}) == 1
    for number, shape in enumerate(shapes):
        # Ungrouped lists of points under one label are a face each.
        twins = shape.group is None and len(shape.points) >= _LEAST_FOR_A_FACE and has_one_label
        groups.setdefault(("alone", number) if twins else shape.group, []).append(shape)
    faces = []
    for group, members in groups.items():
        parts, counts = Parts(), Counter[str]()
        for shape in members:
            if counts[shape.label] and len({member.label for member in members}) > 1:
                raise ValueError(
                    f"{photo.image} has two shapes named {shape.label!r}; put each face's in a group"
                )
            for point in shape.points:
                parts[shape.label, counts[shape.label]] = point, shape.visible
                counts[shape.label] += 1
        faces.append(replace(photo, box=_box(group, parts, boxes), extra=Named(parts)))
    return faces or [replace(photo, box=tight_box(box.points)) for box in boxes] or [photo]


def _box(group: object, parts: Parts, boxes: Sequence[Shape]) -> np.ndarray | None:
    """That of the face's group, else the smallest around its centre."""
    centre = box_centre(tight_box(np.array([point for point, _ in parts.values()]).reshape(-1, 2)))
    grouped = [tight_box(box.points) for box in boxes if group is not None and box.group == group]
    around = [
        box
        for box in map(tight_box, (b.points for b in boxes))
        if (box[:2] <= centre).all() and (centre <= box[2:]).all()
    ]
    return min(grouped or around, key=lambda box: float(np.prod(box[2:] - box[:2])), default=None)


def _spelled_alike(faces: Sequence[Face]) -> list[Face]:
    """Labels that differ only in letter case, spaces or punctuation all get their commonest spelling."""
    named = [face.extra.parts for face in faces if isinstance(face.extra, Named)]
    counts = Counter(label for parts in named for label, _ in parts)
    commonest = {column_key(label): label for label, _ in reversed(counts.most_common())}
    spelling = {label: commonest[column_key(label)] for label in counts}

    def respelled(parts: Parts) -> Parts:
        return {(spelling[label], place): part for (label, place), part in parts.items()}

    # A face that has two such labels shows that they are meant to differ.
    if any(len(respelled(parts)) < len(parts) for parts in named):
        return list(faces)
    return [
        replace(face, extra=Named(respelled(face.extra.parts))) if isinstance(face.extra, Named) else face
        for face in faces
    ]


def in_one_order(faces: Sequence[Face], labels: Sequence[str] = ()) -> list[Face]:
    """Give every face the points that any has, in the order of ``labels`` or else of their names."""
    rank = {label: index for index, label in enumerate(labels)}

    def place(key: tuple[str, int]) -> tuple[int, str, int]:
        return rank.get(key[0], len(rank)), re.sub(r"\d+", lambda number: number[0].zfill(12), key[0]), key[1]

    faces = _spelled_alike(faces)
    named = [face for face in faces if isinstance(face.extra, Named)]
    keys = sorted({key for face in named for key in face.extra.parts}, key=place)
    if len(keys) > MAX_POINTS or len(keys) * len(named) > 10**6 + 20 * sum(len(f.extra.parts) for f in named):
        raise ValueError(f"{named[0].source}: the faces do not share their points' names")
    wanted = Counter(label for label, _ in keys)

    def ordered(face: Face) -> Face:
        parts = face.extra.parts
        for label, count in Counter(label for label, _ in parts).items():
            if count != wanted[label]:
                raise ValueError(
                    f"{face.source}: {label[:40]!r} has {count} points, and {wanted[label]} elsewhere"
                )
        if not parts:
            return replace(face, extra=None)
        points, shown = zip(*(parts.get(key, ((np.nan, np.nan), False)) for key in keys), strict=True)
        return replace(face, keypoints=checked_points(points), visible=np.array(shown), extra=None)

    return [ordered(face) if isinstance(face.extra, Named) else face for face in faces]
