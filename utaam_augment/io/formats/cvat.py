"""CVAT's XML for images: skeletons, or points, with boxes."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml.common import DefusedXmlException
from defusedxml.ElementTree import ParseError, fromstring

from ...arguments import shortened
from ..face import NO_POINTS, Face, checked_points, stated_size
from ..text import line_error, parse_number, read_text
from .drawn import Shape, faces_of, in_one_order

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
    faces = []
    for number, image in enumerate(root.iterfind("image")):
        source = f"{path}, image {number}"
        try:
            size = stated_size(*(parse_number(image.get(key, "")) for key in ("width", "height")))
            photo = Face(Path(image.attrib["name"]), NO_POINTS, size=size, source=source)
            faces += faces_of(photo, _shapes(image), [_box(box) for box in image.iterfind("box")])
        except (ValueError, KeyError) as error:
            problem = f"the attribute {error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"{source}: {shortened(problem)}") from None
    return in_one_order(faces, [name.text or "" for name in root.iterfind("meta//label/name")]), None


def _shapes(image: Element) -> list[Shape]:
    shapes = [_points(element, element.get("group_id")) for element in image.iterfind("points")]
    for number, skeleton in enumerate(image.iterfind("skeleton")):
        group = skeleton.get("group_id", ("skeleton", number))
        shapes += [_points(element, group) for element in skeleton.iterfind("points")]
    return shapes


def _points(element: Element, group: object) -> Shape:
    points = checked_points(
        [list(map(parse_number, pair.split(","))) for pair in element.attrib["points"].split(";")]
    )
    if element.get("outside") == "1":
        points[:] = np.nan
    return Shape(
        element.get("label", ""), points, group, "1" not in (element.get("occluded"), element.get("outside"))
    )


def _box(element: Element) -> Shape:
    corners = [parse_number(element.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")]
    return Shape("", checked_points(corners), element.get("group_id"))
