"""A face as a flat record of fields, in a stated order: a line of a list, or a file of points."""

from collections import Counter
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...sample.keypoints import are_cocos, shown_by, updated_flags
from ...sample.keys import GEOMETRY
from ..columns import BOX_FIELDS, CORNERS, IMAGE, SKIP, Columns, spelled, unstated
from ..face import Face, Field, checked_box, checked_points
from ..guard import Guess
from ..text import format_number, parse_number


@dataclass(frozen=True, slots=True)
class Cells:
    """The rest of a record: its other fields' cells, its points' flags, and whether its box is integers."""

    others: dict[str, tuple[str, ...]]
    flags: np.ndarray | None = None
    whole_box: bool = True


class Layout:
    """A converter between faces and the records that have these ``fields``, in this order."""

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields = list(fields)
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(fields):
            self._places.setdefault(name, []).append(place)
        self._others = [name for name in self._places if name not in (IMAGE, "x", "y", "v", *BOX_FIELDS)]
        self._sized = "width" in self._places
        self._box = ("left", "top", "width", "height") if self._sized else CORNERS
        self.has_cocos_flags = False

    def face(self, cells: Sequence[str], image: Path, source: str) -> Face:
        """Parse the cells of one record."""

        def numbers(name: str) -> list[float]:
            return [parse_number(cells[place]) for place in self._places.get(name, ())]

        points = checked_points(np.column_stack([numbers("x"), numbers("y")]))
        box = None
        if corners := [value for name in self._box for value in numbers(name)]:
            if self._sized:
                corners[2:] = corners[0] + corners[2], corners[1] + corners[3]
            box = checked_box(corners)
        flags = np.array(numbers("v")) if "v" in self._places else None
        others = {name: tuple(cells[place] for place in self._places[name]) for name in self._others}
        extra = Cells(others, flags, all(value.is_integer() for value in corners))
        return Face(image, points, box, source=source, extra=extra)

    def with_visibility(self, faces: list[Face]) -> list[Face]:
        """Set ``visible`` on all of a file's faces, and note which convention their flags follow."""
        if "v" in self._places:
            faces, self.has_cocos_flags = read_flags(faces)
        return faces

    def cells(self, face: Face, points: np.ndarray, name: str, blank: str) -> list[str]:
        """Format a face with these ``points`` and image ``name``. A field with no value gets ``blank``."""
        extra = face.extra if isinstance(face.extra, Cells) else Cells({})
        values: dict[str, Sequence[str]] = {IMAGE: [name]}
        values["x"], values["y"] = ([format_number(value) for value in axis] for axis in points.T)
        # Integer boxes stay integers, since users' loaders count on that. Adding 0 turns -0 into 0.
        box = np.rint(face.any_box) + 0 if extra.whole_box else face.any_box
        box = np.r_[box[:2], box[2:] - box[:2]] if self._sized else box
        values |= {key: [format_number(value)] for key, value in zip(self._box, box, strict=True)}
        flags = np.ones(len(points)) if extra.flags is None else extra.flags
        if face.visible is not None:
            flags = updated_flags(flags, face.visible, self.has_cocos_flags)
        values["v"] = list(map(format_number, flags))
        values |= {
            key: cells for key, cells in extra.others.items() if not (face.moved and key in face.stale)
        }
        cells = [blank] * len(self.fields)
        for key, places in self._places.items():
            for place, cell in zip(places, values.get(key, ()), strict=False):
                cells[place] = cell
        return cells


def fields(face: Face, header: object = None) -> dict[str, Field]:
    """Return a record's other fields. Depths and skipped fields are geometry that cannot be updated."""
    others = face.extra.others if isinstance(face.extra, Cells) else {}
    return {
        name: Field(cells[0], GEOMETRY if name in (SKIP, "z") else None) for name, cells in others.items()
    }


def read_flags(faces: list[Face]) -> tuple[list[Face], bool]:
    """Return the faces with ``visible`` set from ``extra.flags``, and whether the flags are COCO's.

    It takes a whole file's faces, because only a 2 somewhere shows that 1 means hidden. Blank means visible.
    """
    cocos = any(are_cocos(np.nan_to_num(face.extra.flags)) for face in faces)
    flagged = []
    for face in faces:
        flags = np.nan_to_num(face.extra.flags, nan=2 if cocos else 1)
        flagged.append(replace(face, extra=replace(face.extra, flags=flags), visible=shown_by(flags, cocos)))
    return flagged, cocos


def commonest_length(records: Iterable[Sized]) -> int:
    return Counter(map(len, records)).most_common(1)[0][0]


def check_guess(source: object, guess: Guess, fields: Sequence[str], columns: Columns) -> None:
    """Refuse a file that seems to be more than plain points in pixels, suggesting ``fields`` for it."""
    reasons = []
    if guess.in_fractions and not columns.in_fractions:
        reasons.append("its coordinates look like fractions of the image")
    if guess.findings:
        reasons.append(f"beside pairs of x and y it seems to hold {' and '.join(guess.findings)}")
    if reasons:
        unit = " unit=fraction" if guess.in_fractions else ""
        first = " first=1" if columns.first == 1 else ""
        raise unstated(source, ", and ".join(reasons), spelled(fields) + unit + first)
