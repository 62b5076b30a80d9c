"""LabelMe's JSON: a file for each photo, with points, lists of points and rectangles."""

import json
import os
from pathlib import Path
from typing import Any

from ...support.arguments import shortened
from ..embedded import embedded_name
from ..face import NO_POINTS, Face, checked_points, stated_size
from ..text import line_error, read_text
from .drawn import Shape, faces_of

_POINT_SHAPES = ("point", "points", "linestrip", "polygon")


def recognises(text: str) -> bool:
    return '"shapes"' in text and ('"imagePath"' in text or '"imageData"' in text)


def _image(path: Path, content: dict[str, Any]) -> Path:
    """Return the photo that the file names or, if that is missing, the copy embedded in the file."""
    if not content.get("imageData"):
        return Path(content["imagePath"].replace("\\", "/"))
    named = Path((content.get("imagePath") or "").replace("\\", "/"))
    return named if os.path.isfile(path.parent / named) else embedded_name(path, 1)


def read(path: Path) -> tuple[list[Face], None]:
    """Read one photo's faces. Pass those of all the files to `in_one_order` to get their points."""
    try:
        content = json.loads(read_text(path))
        size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
        photo = Face(_image(path, content), NO_POINTS, size=size, source=str(path))
        kinds: dict[str, list[Shape]] = {}
        for shape in content["shapes"]:
            hidden = (shape.get("flags") or {}).get("occluded", False)
            drawn = Shape(
                str(shape["label"]), checked_points(shape["points"]), shape.get("group_id"), not hidden
            )
            kind = (shape.get("shape_type") or "polygon").strip().lower()
            kinds.setdefault(kind, []).append(drawn)
        # If the file has single points, its outlines are masks rather than lists of landmarks.
        shapes = kinds.get("point") or [shape for kind in _POINT_SHAPES for shape in kinds.get(kind, [])]
        return faces_of(photo, shapes, kinds.get("rectangle", [])), None
    except json.JSONDecodeError as error:
        raise line_error(path, error.lineno, f"bad JSON: {error.msg}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{path}: {shortened(problem)}") from None
