"""WFLW's lists: on each line the points, a box, six attributes and the image's name."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...geometry.boxes import tight_box
from ...keypoints import are_triples, as_points
from ...keys import EXPRESSION, LIGHT
from ..atomic import atomic_write
from ..face import Face, Field, checked_box, checked_points, relative_name
from ..text import format_number, is_number, line_error, parse_number, read_text, split_lines

LARGE_POSE = 30
"""The degrees of yaw or pitch past which a turned face gets the pose attribute."""
_BOX_SLACK = 0.25
"""The share of the points' extent by which a detector's box may cut into them."""


@dataclass(frozen=True, slots=True)
class _Line:
    """``attributes``: pose, expression, illumination, make-up, occlusion and blur; None if no box either."""

    attributes: tuple[str, ...] | None = ("0",) * 6
    whole_box: bool = True
    flags: tuple[str, ...] = ()
    """The third number of each point, in a list that has one."""


def read(path: Path) -> tuple[list[Face], None]:
    faces: list[Face] = []
    for number, line in enumerate(split_lines(read_text(path), path), 1):
        words = line.split()
        # Above the first face a line with hardly a number in it is a title.
        if not words or words[0].startswith("#") or not (faces or sum(map(is_number, words)) >= 6):
            continue
        try:
            faces.append(_face(line, words, f"{path}, line {number}"))
        except ValueError as error:
            raise line_error(path, number, error) from None
    return faces, None


def write(path: Path, faces: Iterable[Face], header: object = None) -> None:
    with atomic_write(path) as file:
        for face in faces:
            if face.ignored and not isinstance(face.extra, _Line):
                continue
            extra = face.extra if isinstance(face.extra, _Line) else _Line()
            words = _point_words(face, extra.flags)
            if extra.attributes is not None:
                # WFLW's own boxes are whole numbers, and its users' loaders count on that.
                box = np.rint(face.any_box) + 0 if extra.whole_box else face.any_box
                words += [*map(format_number, box), *extra.attributes]
            name = relative_name(face.image, path.parent)
            words.append(f"./{name}" if is_number(name.split()[0]) else name)
            file.write(f"{' '.join(words)}\n".encode())


def fields(face: Face, header: object = None) -> dict[str, Field]:
    """The attributes that an edit could make false. That of the pose is brought up to date by `with_pose`."""
    if not (isinstance(face.extra, _Line) and face.extra.attributes):
        return {}
    _, expression, illumination, *_ = face.extra.attributes
    return {"expression": Field(expression, EXPRESSION), "illumination": Field(illumination, LIGHT)}


def with_pose(face: Face, yaw: float, pitch: float) -> Face:
    """The face with the pose attribute for these angles, if it came from a list that has one."""
    if not (isinstance(face.extra, _Line) and face.extra.attributes):
        return face
    large = str(int(max(abs(yaw), abs(pitch)) > LARGE_POSE))
    return replace(face, extra=replace(face.extra, attributes=(large, *face.extra.attributes[1:])))


def _point_words(face: Face, flags: tuple[str, ...]) -> list[str]:
    rows = [[format_number(value) for value in point] for point in face.coordinates("wflw")]
    for index, flag in enumerate(flags):
        rows[index].append(flag if face.visible is None or face.visible[index] else "0")
    return [word for row in rows for word in row]


def _ends_in_a_box(numbers: list[float]) -> bool:
    """Whether the last two pairs are a box's corners. No face has points at both corners of its others."""
    if len(numbers) < 10:
        return False
    points, (first, last) = as_points(numbers[:-4]), np.reshape(numbers[-4:], (2, 2))
    low, high = tight_box(points).reshape(2, 2)
    slack = _BOX_SLACK * (high - low)
    return bool((first <= low + slack).all() and (last >= high - slack).all())


def _face(line: str, words: list[str], source: str) -> Face:
    numbers = [parse_number(word) for word in itertools.takewhile(is_number, words)]
    count = len(numbers)
    # A name may hold spaces, but no run of numbers: that is the rest of a line with a typing error.
    if count < len(words) and sum(map(is_number, words[count:])) > 3:
        raise ValueError(f"{words[count][:40]!r} is not a number; a WFLW list has the image's name last")
    if count == len(words):
        raise ValueError("the image's name is missing from the end of the line")
    image = Path(line.split(maxsplit=count)[-1].strip())
    if are_triples(np.array(numbers)):
        extra = _Line(None, flags=tuple(words[2:count:3]))
        visible = np.array(numbers[2::3]) > 0
        return Face(image, checked_points(numbers), visible=visible, source=source, extra=extra)
    if count % 2 or count < 6:
        raise ValueError(f"{count} numbers; WFLW has 196 coordinates, 4 for the box and 6 attributes")
    if count == 206 or (count >= 16 and {*words[count - 6 : count]} <= {"0", "1"}):
        end = count - 10
    elif count == 200 or (count != 196 and _ends_in_a_box(numbers)):
        end = count - 4
    else:
        return Face(image, checked_points(numbers), source=source, extra=_Line(None))
    corners = numbers[end : end + 4]
    extra = _Line(tuple(words[end + 4 : count]), all(value.is_integer() for value in corners))
    return Face(image, checked_points(numbers[:end]), checked_box(corners), source=source, extra=extra)
