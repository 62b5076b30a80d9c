"""Faces from the shapes that people draw in a labelling tool: points, lists of points and boxes."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence, Sized
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.boxes import box_centre, tight_box
from ...geometry.schemes import MAX_POINTS
from ..face import Face, checked_points
from ..table import column_key

_MIN_FACE_POINTS = 3
_BODY_PARTS = frozenset(["hand", "hands", "body", "foot", "feet"])


@dataclass(frozen=True)
class Shape:
    """One drawn shape: (M, 2) ``points`` under a label. Shapes in the same ``group`` make up one face."""

    label: str
    points: np.ndarray
    group: object = None
    visible: bool = True


Parts = dict[tuple[str, int], tuple[np.ndarray, bool]]
"""Maps (label, index in the label) to (point, visible). This is a face's ``extra`` until `in_one_order`."""


def is_body_part(label: str, source: str) -> bool:
    """Return whether a label names a hand, a foot or a body, and if so warn that it is left out."""
    if _BODY_PARTS.isdisjoint(column_key(label).split("_")):
        return False
    warnings.warn(
        f"{source.partition(', image ')[0]}: left out {label[:40]!r}, which is no face", stacklevel=1
    )
    return True


def faces_of(photo: Face, shapes: Sequence[Shape], boxes: Sequence[Shape]) -> list[Face]:
    """Group the shapes on one photo into faces. They get their ``keypoints`` from `in_one_order`."""
    shapes = [shape for shape in shapes if not is_body_part(shape.label, photo.source)]
    groups: dict[object, list[Shape]] = {}
    has_one_label = len({shape.label for shape in shapes}) == 1
    for number, shape in enumerate(shapes):
        # If all shapes share one label, each ungrouped list of points is a face of its own.
        is_whole_face = has_one_label and shape.group is None and len(shape.points) >= _MIN_FACE_POINTS
        groups.setdefault(("alone", number) if is_whole_face else shape.group, []).append(shape)
    faces = []
    for group, members in groups.items():
        parts: Parts = {}
        counts: Counter[str] = Counter()
        for shape in members:
            if counts[shape.label] and len({member.label for member in members}) > 1:
                raise ValueError(
                    f"{photo.image} has two shapes named {shape.label!r}; put each face's in a group"
                )
            for point in shape.points:
                parts[shape.label, counts[shape.label]] = point, shape.visible
                counts[shape.label] += 1
        faces.append(replace(photo, box=_box(group, parts, boxes), extra=parts))
    return faces or [replace(photo, box=tight_box(box.points)) for box in boxes] or [photo]


def _box(group: object, parts: Parts, boxes: Sequence[Shape]) -> np.ndarray | None:
    """Choose a face's box: the smallest in its group, or else the smallest around its centre."""
    centre = box_centre(tight_box(np.array([point for point, _ in parts.values()]).reshape(-1, 2)))
    grouped = [tight_box(box.points) for box in boxes if group is not None and box.group == group]
    candidates = (tight_box(box.points) for box in boxes)
    around = [box for box in candidates if (box[:2] <= centre).all() and (centre <= box[2:]).all()]
    return min(grouped or around, key=lambda box: float(np.prod(box[2:] - box[:2])), default=None)


def _spelled_alike(faces: Sequence[Face]) -> list[Face]:
    """Give labels that differ only in letter case, spaces or punctuation their commonest spelling."""
    named = [face.extra for face in faces if face.extra is not None]
    counts = Counter(label for parts in named for label, _ in parts)
    commonest = {column_key(label): label for label, _ in reversed(counts.most_common())}
    spelling = {label: commonest[column_key(label)] for label in counts}

    def respelled(parts: Parts) -> Parts:
        return {(spelling[label], place): part for (label, place), part in parts.items()}

    # If one face uses two of those spellings, they are meant as different labels.
    if any(len(respelled(parts)) < len(parts) for parts in named):
        return list(faces)
    return [face if face.extra is None else replace(face, extra=respelled(face.extra)) for face in faces]


def natural_key(name: str) -> str:
    """Return a sort key that compares the numbers in a name by value, so that p2 comes before p10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name)


def is_too_sparse(n_points: int, faces_parts: Collection[Sized]) -> bool:
    """Return whether padding each face's parts to ``n_points`` would fill the memory with gaps."""
    return n_points * len(faces_parts) > 10**6 + 20 * sum(map(len, faces_parts))


def in_one_order(faces: Sequence[Face], labels: Sequence[str] = ()) -> list[Face]:
    """Give all faces the same points, NaN where absent, in the order of ``labels`` and then by name."""
    rank = {label: index for index, label in enumerate(labels)}

    def place(key: tuple[str, int]) -> tuple[int, str, int]:
        label, index = key
        return rank.get(label, len(rank)), natural_key(label), index

    faces = _spelled_alike(faces)
    named = [face for face in faces if face.extra is not None]
    keys = sorted({key for face in named for key in face.extra}, key=place)
    if len(keys) > MAX_POINTS or is_too_sparse(len(keys), [face.extra for face in named]):
        raise ValueError(f"{named[0].source}: the faces do not share their points' names")
    wanted = Counter(label for label, _ in keys)

    def ordered(face: Face) -> Face:
        parts = face.extra
        if not parts:
            return replace(face, extra=None)
        for label, count in Counter(label for label, _ in parts).items():
            if count != wanted[label]:
                raise ValueError(
                    f"{face.source}: {label[:40]!r} has {count} points, and {wanted[label]} elsewhere"
                )
        points, shown = zip(*(parts.get(key, ((np.nan, np.nan), False)) for key in keys), strict=True)
        return replace(face, keypoints=checked_points(points), visible=np.array(shown), extra=None)

    return [ordered(face) for face in faces]
