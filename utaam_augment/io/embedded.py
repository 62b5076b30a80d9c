"""Pictures inside another file: video frames, table cells that list pixels, and LabelMe's ``imageData``.

Each is named as if its container were a folder, as in ``vid.avi/000001.png``. Frames are numbered from 1, and
a cell has the number of its line.
"""

import base64
import json
import math
import os
import re
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from ..support.arguments import FilePath, shortened
from .text import line_error, read_text

VIDEO_SUFFIXES = (".avi", ".mp4", ".mov", ".mkv")
PIXEL_CELL = re.compile(r"(?<![\d.])\d{1,3}+(?: \d{1,3}+){255,}+")
"""At least 16 x 16 grey levels, with spaces between them."""


def embedded_name(container: Path, number: int) -> Path:
    return container / f"{number:06}.png"


def is_embedded(path: FilePath) -> bool:
    return Path(path).stem.isdecimal() and os.path.isfile(Path(path).parent)


def is_frame(path: FilePath) -> bool:
    """Return whether this is a video frame or a table cell. LabelMe's pictures are whole image files."""
    return is_embedded(path) and Path(path).parent.suffix.lower() != ".json"


def labelme_picture(path: FilePath) -> bytes:
    """Return the bytes of the image file inside a LabelMe file."""
    container = Path(path).parent
    try:
        return base64.b64decode(json.loads(read_text(container))["imageData"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"{container} has no picture in imageData: {shortened(error)}") from None


def frame_size(path: FilePath) -> tuple[int, int]:
    """Return the (width, height) of a video frame or a table cell."""
    container = Path(path).parent
    if container.suffix.lower() in VIDEO_SUFFIXES:
        return _video_size(container, container.stat().st_mtime_ns)
    height, width = read_frame(path).shape[:2]
    return width, height


def read_frame(path: FilePath) -> np.ndarray:
    """Read a video frame or a table cell as (H, W, 3) uint8 RGB."""
    container = Path(path).parent
    number = int(Path(path).stem)
    if container.suffix.lower() in VIDEO_SUFFIXES:
        video = cv2.VideoCapture(str(container.absolute()))
        video.set(cv2.CAP_PROP_POS_FRAMES, number - 1)
        found, frame = video.read()
        if found:
            return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    else:
        cells = _cells(container, container.stat().st_mtime_ns)
        if number in cells:
            return cv2.cvtColor(cells[number], cv2.COLOR_GRAY2RGB)
    raise ValueError(f"{container} has no picture {number}")


@lru_cache(maxsize=1024)
def _video_size(path: Path, mtime: int) -> tuple[int, int]:
    height, width = read_frame(embedded_name(path, 1)).shape[:2]
    return width, height


@lru_cache(maxsize=2)
def _cells(path: Path, mtime: int) -> dict[int, np.ndarray]:
    """Read a table's grey pictures by line number. ``mtime`` makes the cache miss once the file changes."""
    cells = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if found := PIXEL_CELL.search(line):
            values = np.array(found[0].split(), np.int16)
            side = math.isqrt(len(values))
            if side**2 != len(values) or values.max() > 255:
                raise line_error(path, number, f"{len(values):,} pixels are not a square of levels up to 255")
            cells[number] = values.astype(np.uint8).reshape(side, side)
    return cells
