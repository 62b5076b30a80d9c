"""The ``.pts`` files of 300-W. Their coordinates are 1-based on disk and 0-based once read."""

import math
import re
from decimal import Decimal

import numpy as np

from ...geometry.schemes import MAX_POINTS
from ...support.arguments import FilePath
from ..atomic import atomic_write
from ..face import checked_points
from ..text import format_number, is_number, line_error, parse_number, read_text

MAX_PTS_BYTES = 2**20

_COUNT = re.compile(r"n_?points\s*[:=]?\s*(\d{1,18})", re.IGNORECASE)


def read_pts(path: FilePath) -> np.ndarray:
    """Read (N, 2) float32 points, 0-based and NaN where unlabelled. The header and braces are optional."""
    points: list[list[float]] = []
    stated, stated_line = None, 0  # The number of points that the header gives, and where.
    for number, line in enumerate(read_text(path, MAX_PTS_BYTES).split("\n"), 1):
        text = line.partition("#")[0].strip().strip("{}").strip()
        if not text:
            continue
        cells = split_cells(text)
        try:
            if not points and not any(map(is_number, cells[:1])):
                # Skip the header or a title, but go on to report a mistyped first point.
                if count := _COUNT.match(text):
                    stated, stated_line = int(count[1]), number
                    continue
                if not re.match(r"\S*\d\S*\s+[-+\d.,]+$", text):
                    continue
            elif not points and text.isdecimal() and stated is None:
                stated, stated_line = int(text), number
                continue
            if len(cells) != 2:
                raise ValueError(f"expected a point, 'x y', not {text[:40]!r}")
            if len(points) == MAX_POINTS:
                raise ValueError(f"over the limit of {MAX_POINTS:,} points")
            points.append([parse_number(cell) for cell in cells])
        except ValueError as error:
            raise line_error(path, number, error) from None
    if stated is not None and stated != len(points):
        raise line_error(path, stated_line, f"n_points is {stated}, but the file has {len(points)} points")
    if not points:
        raise line_error(path, 1, "the file has no points")
    return checked_points(np.array(points) - 1)


def write_pts(path: FilePath, points: np.ndarray) -> None:
    """Save 0-based (N, 2) points atomically, with enough digits to read back the same float32."""
    rows = [f"{_one_based(x)} {_one_based(y)}\n" for x, y in checked_points(points)]
    with atomic_write(path) as file:
        file.write(f"version: 1\nn_points: {len(rows)}\n{{\n{''.join(rows)}}}\n".encode())


def split_cells(text: str) -> list[str]:
    cells = text.replace(";", " ").split()
    # A comma separates x from y only where nothing else does; otherwise it is a decimal comma.
    return cells[0].split(",") if len(cells) == 1 else [cell.rstrip(",") for cell in cells if cell != ","]


def _one_based(value: float) -> str:
    return "nan" if math.isnan(value) else f"{Decimal(format_number(value)) + 1:f}"
