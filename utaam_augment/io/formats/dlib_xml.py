"""The XML of dlib and its labelling tool, imglab."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.parsers.expat import ErrorString
from xml.sax.saxutils import escape

import numpy as np
from defusedxml.common import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from ...geometry.schemes import MAX_POINTS
from ...sample.keys import NOTHING, PERSON
from ..atomic import atomic_write
from ..face import (
    MODEL_LABELLED,
    NO_POINTS,
    Face,
    Field,
    checked_box,
    checked_points,
    relative_name,
    stated_size,
)
from ..text import line_error, parse_number, read_text
from .drawn import is_too_sparse, natural_key

_MAX_DEPTH = 50
_EDGES = ("left", "top", "width", "height")
_ENTITY = r"(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});"
_TO_STAND_INS = {code: 0xF700 + code for code in range(1, 32) if chr(code) not in "\t\n\r"}
"""Maps the control characters that XML forbids to private-use ones, which replace them during parsing."""
_FROM_STAND_INS = {stand_in: code for code, stand_in in _TO_STAND_INS.items()}
_SCORE = "detection_score"
_ROLES = dict.fromkeys(["difficult", "truncated", "occluded", "ignore", _SCORE, MODEL_LABELLED], NOTHING)
"""What each of dlib's own box attributes, and ours, describes."""
_ROLES |= dict.fromkeys(["age", "gender"], PERSON)


@dataclass
class Header:
    name: str = ""
    comment: str = ""
    parts: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Box:
    """A box's other attributes (difficult, occluded, ...) and its label."""

    attributes: dict[str, str]
    label: str = ""


def read(path: Path) -> tuple[list[Face], Header]:
    # dlib escapes nothing that it writes, so its files may hold bare ampersands and control characters.
    text = re.sub(f"&(?!{_ENTITY})", "&amp;", read_text(path)).translate(_TO_STAND_INS)
    reader = _Reader(path)
    try:
        reader.parser.feed(text)
        reader.parser.close()
    except ParseError as error:
        raise line_error(path, error.position[0], f"bad XML: {ErrorString(error.code)}") from None
    except DefusedXmlException:
        raise line_error(path, reader.line, "XML entities are not read; write their text out") from None
    except (ValueError, LookupError) as error:
        problem = f"the attribute {error} is missing" if isinstance(error, KeyError) else error
        raise line_error(path, reader.line, problem) from None
    return reader.faces(), reader.header


def write(path: Path, faces: Iterable[Face], header: object = None) -> None:
    """Write dlib's XML, without unlabelled points. Coordinates are rounded, as dlib reads only integers."""
    header = header if isinstance(header, Header) else Header()
    with atomic_write(path) as file:
        file.write(
            f"<?xml version='1.0' encoding='UTF-8'?>\n<dataset>\n<name>{_text(header.name)}</name>\n"
            f"<comment>{_text(header.comment)}</comment>\n<images>\n".encode()
        )
        for (image, size), photo in itertools.groupby(faces, lambda face: (face.image, face.size)):
            stated = f' width="{size[0]}" height="{size[1]}"' if size else ""
            boxes = "".join(line for face in photo if not face.bare for line in _box_lines(face, header))
            name = _quoted(relative_name(image, path.parent))
            file.write(f"  <image file={name}{stated}>\n{boxes}  </image>\n".encode())
        file.write(b"</images>\n</dataset>\n")


def _quoted(value: str) -> str:
    """Quote an attribute's value for dlib, which reads no entities: an ``&`` stands for itself."""
    if re.search(f"[<>\x00-\x1f]|&{_ENTITY}", value) or ("'" in value and '"' in value):
        raise ValueError(
            f"dlib's XML cannot hold {value[:200]!r}, with its brackets, quotes or controls; rename it"
        )
    return f"'{value}'" if '"' in value else f'"{value}"'


def _text(text: str) -> str:
    return escape(text.translate(_FROM_STAND_INS).translate(dict.fromkeys(_TO_STAND_INS, " ")))


def fields(face: Face, header: object = None) -> dict[str, Field]:
    attributes = face.extra.attributes if isinstance(face.extra, _Box) else {}
    return {name: Field(value, _ROLES.get(name)) for name, value in attributes.items()}


def _box_lines(face: Face, header: Header) -> Iterator[str]:
    extra = face.extra if isinstance(face.extra, _Box) else _Box({"ignore": "1"} if face.ignored else {})
    left, top, right, bottom = np.rint(face.any_box).astype(int).tolist()
    attributes = {"top": top, "left": left, "width": right - left + 1, "height": bottom - top + 1}
    stale = face.stale if face.moved else ()
    attributes |= {key: value for key, value in extra.attributes.items() if key not in stale}
    if face.synthetic:
        attributes["synthetic"] = 1
    attributes |= face.provenance(_SCORE)
    yield f"    <box {' '.join(f'{key}={_quoted(str(value))}' for key, value in attributes.items())}>\n"
    if extra.label:
        yield f"      <label>{_text(extra.label)}</label>\n"
    coordinates = face.coordinates("dlib")
    points = np.rint(np.nan_to_num(coordinates)).astype(int).tolist()
    count = len(points)
    # dlib orders the parts by their names as text, so numbers need leading zeros.
    digits = max(2, len(str(count - 1)))
    for index in np.flatnonzero(np.isfinite(coordinates[:, 0])).tolist():
        name = _quoted(header.parts[index]) if len(header.parts) == count else f'"{index:0{digits}}"'
        hidden = ' hidden="1"' if face.visible is not None and not face.visible[index] else ""
        yield f'      <part name={name} x="{points[index][0]}" y="{points[index][1]}"{hidden}/>\n'
    yield "    </box>\n"


class _Reader:
    """The XML parser's target. It collects the faces as the elements stream past, and builds no tree."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header = Header()
        self.parser = DefusedXMLParser(target=self)
        self._expat = self.parser.parser
        self._open: list[str] = []  # The tags of the enclosing elements.
        self._text: list[str] = []
        self._records: list[Face] = []
        self._columns: dict[str, int] = {}  # A number for each part name, in order of appearance.
        self._parts: dict[int, tuple[int, float, float, bool]] = {}  # This box's (column, x, y, hidden).
        self._found: dict[int, np.ndarray] = {}  # Each finished box's parts, by its index in `_records`.

    @property
    def line(self) -> int:
        return self._expat.CurrentLineNumber

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._open and tag != "dataset":
            raise ValueError(f"dlib's XML starts with <dataset>, not <{tag[:40]}>")
        if len(self._open) > _MAX_DEPTH:
            raise ValueError(f"elements are nested past the limit of {_MAX_DEPTH}")
        inside = self._open[-1] if self._open else None
        self._open.append(tag)
        self._text.clear()
        if (inside, tag) == ("box", "part"):
            self._add_part(attributes)
        elif tag == "box":
            if inside != "image":
                raise ValueError("a <box> belongs inside an <image>")
            self._add_box(attributes)
        elif tag == "image":
            size = stated_size(*(parse_number(attributes.get(key, "")) for key in ("width", "height")))
            image = Path(attributes["file"].strip().translate(_FROM_STAND_INS))
            self._records.append(Face(image, NO_POINTS, size=size, ignored=True))

    def data(self, text: str) -> None:
        self._text.append(text)

    def end(self, tag: str) -> None:
        self._open.pop()
        if tag == "box" and self._parts:
            self._found[len(self._records) - 1] = np.array([*self._parts.values()], np.float32)
        elif tag == "label" and self._open[-1] == "box":
            self._records[-1].extra.label = "".join(self._text).strip()
        elif tag in ("name", "comment") and len(self._open) == 1:
            setattr(self.header, tag, "".join(self._text).strip())

    def faces(self) -> list[Face]:
        """Return the faces. As in dlib, there is a point for each part name; a box may lack some."""
        names = self.header.parts = _in_order(list(self._columns))
        if is_too_sparse(len(names), self._found.values()):
            raise ValueError(f"{self.path}: the boxes do not share their part names")
        rank = {name: index for index, name in enumerate(names)}
        places = np.array([rank[name] for name in self._columns], int)
        marks_hidden = any(parts[:, 3].any() for parts in self._found.values())
        while self._found:
            record, parts = self._found.popitem()
            where = places[parts[:, 0].astype(int)]
            points = np.full((len(names), 2), np.nan)
            points[where] = parts[:, 1:3]
            visible = np.zeros(len(names), bool)
            visible[where] = parts[:, 3] == 0
            face = replace(self._records[record], keypoints=checked_points(points))
            self._records[record] = replace(face, visible=visible) if marks_hidden else face
        return self._records

    def _add_box(self, attributes: dict[str, str]) -> None:
        left, top, width, height = (parse_number(attributes.pop(key)) for key in _EDGES)
        # An image's first box replaces the record that only listed the image.
        photo = self._records.pop() if self._records[-1].extra is None else self._records[-1]
        self._parts = {}
        box = checked_box([left, top, left + max(width - 1, 0), top + max(height - 1, 0)])
        synthetic = _is_set(attributes.pop("synthetic", ""))
        ignored = _is_set(attributes.get("ignore", ""))
        source = f"{self.path}, line {self.line}"
        face = Face(
            photo.image, NO_POINTS, box, None, photo.size, synthetic, ignored, source, _Box(attributes)
        )
        self._records.append(face)

    def _add_part(self, attributes: dict[str, str]) -> None:
        name = attributes["name"].strip()
        column = self._columns.setdefault(name, len(self._columns))
        if column in self._parts:
            raise ValueError(f"the box has two parts named {name[:40]!r}")
        if column == MAX_POINTS:
            raise ValueError(f"over the limit of {MAX_POINTS:,} part names")
        x, y = parse_number(attributes["x"]), parse_number(attributes["y"])
        self._parts[column] = (column, x, y, _is_set(attributes.get("hidden", "")))


def _is_set(flag: str) -> bool:
    return flag.lower() in ("1", "true")


def _in_order(names: list[str]) -> list[str]:
    """Sort part names in natural order. If they are numbers with a few gaps, the gaps become parts too."""
    if names and all(name.isdecimal() and len(name) < 5 for name in names):
        numbered = {int(name): name for name in names}
        span = range(min(numbered), max(numbered) + 1)
        digits = min(map(len, names))
        if len(numbered) == len(names) > len(span) / 2:
            return [numbered.get(number, f"{number:0{digits}}") for number in span]
    return sorted(names, key=natural_key)
