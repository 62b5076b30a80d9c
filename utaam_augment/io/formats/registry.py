"""The table of annotation formats, and the choice of a format for a file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..columns import Columns
from ..face import Face, Field
from ..text import read_text
from . import (
    coco,
    cvat,
    dlib_xml,
    labelme,
    landmark_csv,
    lists,
    matlab,
    pixel_csv,
    records,
    retinaface,
    wflw,
    yolo,
)
from .drawn import in_one_order

Reader = Callable[[Path, Columns], tuple[list[Face], Any]]


@dataclass(frozen=True)
class Format:
    """How one annotation format is recognised, read and written."""

    name: str
    suffixes: tuple[str, ...]
    read: Reader
    """Returns the faces, with images named as in the file, and a header to pass to ``write``."""
    recognises: Callable[[str], bool] = lambda text: True
    """Tests a file's text. Of the formats that share a suffix, the first that recognises it is chosen."""
    write: Callable[[Path, Iterable[Face], Any], None] | None = None
    fields: Callable[[Face, Any], dict[str, Field]] = lambda face, header: {}
    """Returns the values of a face that ``write`` copies without updating them."""
    gather: Callable[[list[Face]], list[Face]] | None = None
    """For a format with one file per photo: makes the faces of all the files consistent."""


def _as_it_is(read: Callable[[Path], tuple[list[Face], Any]]) -> Reader:
    """Adapt the reader of a format that names its own fields, and so needs no ``columns``."""
    return lambda path, columns: read(path)


_TABLES = (".csv", ".tsv")
STATED = "list"
"""The format of any list or table whose fields the user has stated."""
REGISTRY = {
    format.name: format
    for format in [
        Format("cvat", (".xml",), _as_it_is(cvat.read), cvat.recognises),
        Format("dlib", (".xml",), _as_it_is(dlib_xml.read), write=dlib_xml.write, fields=dlib_xml.fields),
        Format("labelme", (".json",), _as_it_is(labelme.read), labelme.recognises, gather=in_one_order),
        Format("coco", (".json",), _as_it_is(coco.read), write=coco.write, fields=coco.fields),
        Format("retinaface", (".txt",), _as_it_is(retinaface.read), retinaface.recognises),
        Format("celeba", (".txt",), lists.read, lists.names_come_first),
        Format("wflw", (".txt",), lists.read, write=lists.write, fields=wflw.fields),
        Format("pixel-csv", _TABLES, pixel_csv.read, pixel_csv.recognises),
        Format("csv", _TABLES, landmark_csv.read, write=landmark_csv.write, fields=landmark_csv.fields),
        Format("yolo", (".yaml", ".yml"), _as_it_is(yolo.read), write=yolo.write),
        Format("mat", (".mat",), _as_it_is(matlab.read), gather=matlab.in_one_convention),
        Format(STATED, (), lists.read, write=lists.write, fields=records.fields),
    ]
}
SUFFIXES = tuple(dict.fromkeys(suffix for format in REGISTRY.values() for suffix in format.suffixes))
FALLBACK = "coco"
"""The format written in place of a read-only one. It can hold boxes, hidden points and several faces."""


def format_of(path: Path, columns: Columns) -> Format:
    if columns.groups:
        if path.suffix.lower() in set(SUFFIXES) - {".txt", *_TABLES}:
            raise ValueError(f"{path} names its own fields, so its columns can give only first= and unit=")
        return REGISTRY[STATED]
    candidates = [format for format in REGISTRY.values() if path.suffix.lower() in format.suffixes]
    if not candidates:
        raise ValueError(
            f"{path}: give a folder of labelled photos, or a file that ends in {', '.join(SUFFIXES)}; "
            "or state a list's fields with columns= or --columns"
        )
    text = read_text(path) if len(candidates) > 1 else ""
    return next(format for format in candidates if format.recognises(text))
