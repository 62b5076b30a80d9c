"""Which format a file or a folder is in, and what can be done with each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..face import Face, Field
from ..text import read_text
from . import celeba, coco, cvat, dlib_xml, labelme, landmark_csv, matlab, pixel_csv, retinaface, wflw, yolo


@dataclass(frozen=True)
class Format:
    """``read(path)`` gives the faces, named as in the file, and whatever else ``write`` needs of it.

    Of the formats that share a suffix, a file is in the first that ``recognises`` its text.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Path], tuple[list[Face], Any]]
    recognises: Callable[[str], bool] = lambda text: True
    write: Callable[[Path, Iterable[Face], Any], None] | None = None
    fields: Callable[[Face, Any], dict[str, Field]] = lambda face, header: {}
    """What ``write`` passes on of a face without bringing it up to date."""
    one_photo_each: bool = False
    """Whether a file labels one photo, so that a folder of them is the dataset."""


_TABLES = (".csv", ".tsv")
REGISTRY = {
    format.name: format
    for format in [
        Format("cvat", (".xml",), cvat.read, cvat.recognises),
        Format("dlib", (".xml",), dlib_xml.read, write=dlib_xml.write, fields=dlib_xml.fields),
        Format("labelme", (".json",), labelme.read, labelme.recognises, one_photo_each=True),
        Format("coco", (".json",), coco.read, write=coco.write, fields=coco.fields),
        Format("retinaface", (".txt",), retinaface.read, retinaface.recognises),
        Format("celeba", (".txt",), celeba.read, celeba.recognises),
        Format("wflw", (".txt",), wflw.read, write=wflw.write, fields=wflw.fields),
        Format("pixel-csv", _TABLES, pixel_csv.read, pixel_csv.recognises),
        Format("csv", _TABLES, landmark_csv.read, write=landmark_csv.write, fields=landmark_csv.fields),
        Format("yolo", (".yaml", ".yml"), yolo.read, write=yolo.write),
        Format("mat", (".mat",), matlab.read, one_photo_each=True),
    ]
}
SUFFIXES = tuple(dict.fromkeys(suffix for format in REGISTRY.values() for suffix in format.suffixes))
FALLBACK = "coco"
"""What is written for a format that can only be read. It holds boxes, hidden points and several faces."""


def format_of(path: Path) -> Format:
    candidates = [format for format in REGISTRY.values() if path.suffix.lower() in format.suffixes]
    if not candidates:
        raise ValueError(
            f"{path}: give a folder of labelled photos, or a file that ends in {', '.join(SUFFIXES)}"
        )
    text = read_text(path) if candidates[1:] else ""
    return next(format for format in candidates if format.recognises(text))
