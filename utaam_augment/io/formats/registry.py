"""Which format a file or a folder is in, and what can be done with each."""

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
    """``read(path, columns)`` gives the faces, named as in the file, and whatever else ``write`` needs of it.

    Of the formats that share a suffix, a file is in the first that ``recognises`` its text.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Reader
    recognises: Callable[[str], bool] = lambda text: True
    write: Callable[[Path, Iterable[Face], Any], None] | None = None
    fields: Callable[[Face, Any], dict[str, Field]] = lambda face, header: {}
    """What ``write`` passes on of a face without bringing it up to date."""
    gather: Callable[[list[Face]], list[Face]] | None = None
    """If a file labels one photo, so that a folder of them is the dataset: what makes their faces agree."""


def _as_it_is(read: Callable[[Path], tuple[list[Face], Any]]) -> Reader:
    """The reader of a format that leaves no doubt about its fields."""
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
"""What is written for a format that can only be read. It holds boxes, hidden points and several faces."""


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
    text = read_text(path) if candidates[1:] else ""
    return next(format for format in candidates if format.recognises(text))
