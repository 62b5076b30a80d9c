"""A text file of points for each photo, as FaceSynthetics and LaPa have."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...sample.sequences import spaced_indices
from ..columns import IMAGE, Columns, spelled
from ..face import Face
from ..guard import MOST_RECORDS, guess_fields
from ..text import is_number, line_error, parse_number, read_text
from .pts import MAX_PTS_BYTES, split_cells
from .records import Layout, check_guess, commonest_length

FORMAT = "point files"


def read(files: Sequence[tuple[Path, Path]], columns: Columns) -> list[Face]:
    """Read a face from each (label file, image) pair. All the files must have the same fields."""
    some = [_cells(files[index][0]) for index in spaced_indices(len(files), MOST_RECORDS)]
    length = commonest_length(some)
    if columns.groups:
        fields = columns.fields(length)
        if IMAGE in fields:
            raise ValueError(f"{files[0][0]} is named after its image, so its columns have no {IMAGE}")
    else:
        guess = guess_fields(np.array([list(map(parse_number, one)) for one in some if len(one) == length]))
        fields = guess.fields
        check_guess(files[0][0], guess, fields, columns)
    layout = Layout(fields)
    faces = []
    for path, image in files:
        cells = _cells(path)
        try:
            if len(cells) != len(fields):
                raise ValueError(f"{len(cells)} numbers do not fit the fields {spelled(fields)!r}")
            faces.append(layout.face(cells, image, str(path)))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    return layout.with_visibility(faces)


def _cells(path: Path) -> list[str]:
    """Read all the numbers of a file as text, skipping a title or a count of lines above them."""
    rows: list[list[str]] = []
    for number, line in enumerate(read_text(path, MAX_PTS_BYTES).split("\n"), 1):
        cells = [cell for cell in split_cells(line.partition("#")[0].strip().strip("{}")) if cell]
        if not cells or not (rows or is_number(cells[0]) or re.match(r"[-+.]?\d", cells[0])):
            continue  # A blank line or a title.
        try:
            for cell in cells:
                parse_number(cell)
        except ValueError as error:
            raise line_error(path, number, error) from None
        rows.append(cells)
    if rows and rows[0] == [str(len(rows) - 1)]:
        del rows[0]
    if not rows:
        raise line_error(path, 1, "the file has no points")
    return [cell for row in rows for cell in row]
