"""WFLW's lists: on each line the points, a box, six attributes and the image's name."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..atomic import atomic_write
from ..face import Face, checked_box, checked_points, relative_name
from ..text import format_number, is_number, line_error, parse_number, read_lines


@dataclass(frozen=True, slots=True)
class _Line:
    """``attributes``: pose, expression, illumination, make-up, occlusion and blur; None if no box either."""

    attributes: tuple[str, ...] | None = ("0",) * 6
    whole_box: bool = True


def read(path: Path) -> tuple[list[Face], None]:
    faces: list[Face] = []
    for number, line in enumerate(read_lines(path), 1):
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
            words = [format_number(value) for value in face.keypoints.ravel()]
            if extra.attributes is not None:
                # WFLW's own boxes are whole numbers, and its users' loaders count on that.
                box = np.rint(face.any_box) + 0 if extra.whole_box else face.any_box
                words += [*map(format_number, box), *extra.attributes]
            name = relative_name(face.image, path.parent)
            words.append(f"./{name}" if is_number(name.split()[0]) else name)
            file.write(f"{' '.join(words)}\n".encode())


def _face(line: str, words: list[str], source: str) -> Face:
    numbers = [parse_number(word) for word in itertools.takewhile(is_number, words)]
    count = len(numbers)
    # A name may hold spaces, but no run of numbers: that is the rest of a line with a typing error.
    if count < len(words) and sum(map(is_number, words[count:])) > 3:
        raise ValueError(f"{words[count][:40]!r} is not a number; a WFLW list has the image's name last")
    if count == len(words):
        raise ValueError("the image's name is missing from the end of the line")
    if count % 2 or count < 6:
        raise ValueError(f"{count} numbers; WFLW has 196 coordinates, 4 for the box and 6 attributes")
    image = Path(line.split(maxsplit=count)[-1].strip())
    if count == 206 or (count >= 16 and {*words[count - 6 : count]} <= {"0", "1"}):
        end = count - 10
    elif count == 200:
        end = 196
    else:
        return Face(image, checked_points(numbers), source=source, extra=_Line(None))
    corners = numbers[end : end + 4]
    extra = _Line(tuple(words[end + 4 : count]), all(value.is_integer() for value in corners))
    return Face(image, checked_points(numbers[:end]), checked_box(corners), source=source, extra=extra)
