"""CVAT's XML for images: skeletons, or points, with boxes."""

import re
import warnings
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml.common import DefusedXmlException
from defusedxml.ElementTree import ParseError, fromstring

from ...support.arguments import shortened
from ..face import NO_POINTS, Face, checked_points, stated_size
from ..table import column_key
from ..text import line_error, parse_number, read_text
from .drawn import Shape, faces_of, in_one_order, is_body_part

MAX_CVAT_BYTES = 2**28


def recognises(text: str) -> bool:
    root = re.search(r"<([A-Za-z]\w*)", text)
    return bool(root and root[1] == "annotations")


def read(path: Path) -> tuple[list[Face], None]:
    try:
        root = fromstring(read_text(path, MAX_CVAT_BYTES).lstrip())
    except ParseError as error:
        raise line_error(path, error.position[0], f"bad XML: {error}") from None
    except DefusedXmlException:
        raise ValueError(f"{path}: XML entities are not read; write their text out") from None
    if root.find("track") is not None:
        raise ValueError(f"{path} has a video's tracks; export it as 'CVAT for images'")
    others = _other_skeletons(root, path)
    faces = []
    for number, image in enumerate(root.iterfind("image")):
        source = f"{path}, image {number}"
        try:
            size = stated_size(*(parse_number(image.get(key, "")) for key in ("width", "height")))
            photo = Face(Path(image.attrib["name"]), NO_POINTS, size=size, source=source)
            faces += faces_of(photo, _shapes(image, others), [_box(box) for box in image.iterfind("box")])
        except (ValueError, KeyError) as error:
            problem = f"the attribute {error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"{source}: {shortened(problem)}") from None
    labels = (label for label in root.iterfind("meta//label") if label.findtext("parent") not in others)
    return in_one_order(faces, [label.findtext("name", "") for label in labels]), None


def _other_skeletons(root: Element, path: Path) -> set[str]:
    """Find the labels of the skeletons that are not faces."""
    parts: dict[str, set[str | None]] = {}
    for skeleton in root.iterfind("image/skeleton"):
        parts.setdefault(skeleton.get("label", ""), set()).update(point.get("label") for point in skeleton)
    faces = [label for label in parts if not is_body_part(label, str(path))]
    if len({frozenset(parts[label]) for label in faces}) > 1:
        named = [label for label in faces if "face" in column_key(label).split("_")]
        if len(named) != 1:
            raise ValueError(f"{path} has the skeletons {shortened(faces)}; give the faces' the label 'face'")
        warnings.warn(f"{path}: left out the skeletons other than {named[0][:40]!r}", stacklevel=1)
        faces = named
    return set(parts) - set(faces)


def _shapes(image: Element, others: set[str]) -> list[Shape]:
    shapes = [_points(element, element.get("group_id")) for element in image.iterfind("points")]
    for number, skeleton in enumerate(image.iterfind("skeleton")):
        if skeleton.get("label", "") in others:
            continue
        group = skeleton.get("group_id", ("skeleton", number))
        shapes += [_points(element, group) for element in skeleton.iterfind("points")]
    return shapes


def _points(element: Element, group: object) -> Shape:
    points = checked_points(
        [list(map(parse_number, pair.split(","))) for pair in element.attrib["points"].split(";")]
    )
    is_outside = element.get("outside") == "1"
    if is_outside:
        points[:] = np.nan
    is_hidden = is_outside or element.get("occluded") == "1"
    return Shape(element.get("label", ""), points, group, visible=not is_hidden)


def _box(element: Element) -> Shape:
    corners = [parse_number(element.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")]
    return Shape("", checked_points(corners), element.get("group_id"))
