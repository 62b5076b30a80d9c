"""Lists and tables with one face per line. The user states the fields, unless they are unambiguous."""

import csv
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..atomic import atomic_write
from ..columns import CORNERS, IMAGE, SKIP, Columns, spelled
from ..face import Face, relative_name
from ..guard import MOST_RECORDS, guess_fields
from ..images import is_image
from ..table import SEPARATORS, path_cell, write_table
from ..text import is_number, line_error, parse_number, read_text, split_lines
from . import wflw
from .records import Cells, Layout, check_guess, commonest_length

_LEAST_NUMBERS = 6
_LINES_TRIED = 60
_MOST_NUMBERS_IN_A_NAME = 3


@dataclass
class Header:
    """A list's layout, its separator (None for spaces), and the cells of its title row, if it has one."""

    layout: Layout
    separator: str | None = None
    titles: Sequence[str] = ()


def names_come_first(text: str) -> bool:
    """Return whether most lines of a list end in a number, as CelebA's do, and not in the image's name."""
    lines = list(itertools.islice(split_lines(text, "the list"), _LINES_TRIED))
    separator = _separator(lines)
    records = list(filter(_is_record, (_cells(line, separator) for line in lines)))
    n_name_first = sum(is_number(cells[-1]) and not all(map(is_number, cells)) for cells in records)
    return n_name_first > len(records) / 2


def read(path: Path, columns: Columns) -> tuple[list[Face], Header | None]:
    text = read_text(path)
    separator = _separator(list(itertools.islice(split_lines(text, path), _LINES_TRIED)))
    titles: list[str] = []
    every = 1 + text.count("\n") // MOST_RECORDS
    some = list(itertools.islice(_records(text, path, separator, titles), 0, None, every))
    if not some:
        raise line_error(
            path, 1, "found no line with an image's name and the numbers of three points or more"
        )
    if columns.groups:
        rows = [_joined(cells) if separator is None else cells for _, cells in some]
        fields = columns.fields(commonest_length(rows))
        if IMAGE not in fields:
            raise ValueError(f"{path} is a list, so its columns must say which field is the image")
    else:
        fields = _certain_fields(path, some, separator, columns)
    layout = Layout(fields)
    place = fields.index(IMAGE)
    faces = []
    for number, cells in _records(text, path, separator, []):
        try:
            cells = _fitted(cells, fields, place, separator, plain=not columns.groups)
            faces.append(layout.face(cells, Path(cells[place]), f"{path}, line {number}"))
        except ValueError as error:
            raise line_error(path, number, error) from None
    faces = layout.with_visibility(faces)
    if columns.groups:
        return faces, Header(layout, separator, titles if len(titles) == len(fields) else [])
    return faces, Header(layout) if fields[-1] == IMAGE else None


def write(path: Path, faces: Iterable[Face], header: object = None) -> None:
    """Write a list in the layout of the ``header`` that was read, or else in WFLW's layout."""
    faces = (face for face in faces if not face.ignored or isinstance(face.extra, Cells))
    first = list(itertools.islice(faces, 1))
    # A field with no value still needs a word, since an empty cell would shift the others.
    blank = "nan" if isinstance(header, Header) else "0"
    if not isinstance(header, Header):
        header = Header(Layout(wflw.fields_for(len(first[0].keypoints) if first else 0)))

    def cells(face: Face) -> list[str]:
        name = relative_name(face.image, path.parent)
        name = f"./{name}" if is_number(name.split()[0]) else name
        name = path_cell(name) if header.separator or name.startswith("#") else name
        read_from = face.placeholders[0] if isinstance(face.extra, Cells) and face.placeholders else ""
        return header.layout.cells(face, face.coordinates(read_from), name, blank)

    title_rows = [header.titles] if header.titles else []
    rows = itertools.chain(title_rows, map(cells, itertools.chain(first, faces)))
    if header.separator:
        write_table(path, rows, header.separator)
        return
    with atomic_write(path) as file:
        file.writelines(f"{' '.join(row)}\n".encode() for row in rows)


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    try:
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error:
        return [line]


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(map(is_number, filter(None, cells)))


def _separator(lines: list[str]) -> str | None:
    """Choose the separator that splits the lines into the most numbers. None stands for spaces."""
    return max([*SEPARATORS, None], key=lambda one: sum(_count_numbers(_cells(line, one)) for line in lines))


def _is_record(cells: list[str]) -> bool:
    """Return whether a line holds a face. A title has few numbers, or only counts its columns."""
    numbers = [cell for cell in cells if cell and is_number(cell)]
    counts_up = any(numbers == [str(first + k) for k in range(len(numbers))] for first in (0, 1))
    return len(numbers) >= _LEAST_NUMBERS and (not counts_up or any(map(is_image, cells)))


def _records(
    text: str, path: Path, separator: str | None, titles: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yield each face's line number and cells, and fill ``titles`` from the last line above the faces."""
    begun = False
    for number, line in enumerate(split_lines(text, path), 1):
        cells = _cells(line, separator)
        if not any(cells) or cells[0].startswith("#"):
            continue
        begun = begun or _is_record(cells)
        if begun:
            yield number, cells
        else:
            titles[:] = cells


def _name_span(words: list[str]) -> tuple[int, int]:
    """Find the start and stop index of the words of the image's name, which may hold spaces."""
    texts = [place for place, word in enumerate(words) if not is_number(word)]
    if not texts:
        raise ValueError("the image's name is missing")
    stop = 1 + next((place for place in reversed(texts) if is_image(words[place])), texts[-1])
    start = 0 if texts[0] < _MOST_NUMBERS_IN_A_NAME and stop < len(words) else texts[0]
    if _count_numbers(words[start:stop]) > _MOST_NUMBERS_IN_A_NAME:
        return stop - 1, stop
    return start, stop


def _joined(words: list[str]) -> list[str]:
    """Return a line's words with those of the image's name joined into one."""
    start, stop = _name_span(words) if not all(map(is_number, words)) else (0, 1)
    return [*words[:start], " ".join(words[start:stop]), *words[stop:]]


def _fitted(cells: list[str], fields: list[str], place: int, separator: str | None, plain: bool) -> list[str]:
    """Return exactly one cell for each field, or raise if the line does not fit the fields.

    ``place`` is the index of the image's field. If ``plain``, the name's neighbours must be numbers.
    """
    surplus = len(cells) - len(fields)
    if separator is None:
        # Surplus words belong to a name with spaces. But a number at an end of the name that borders
        # another field means that the line has a number too few or too many.
        stop = place + max(surplus, 0) + 1
        name = cells[place:stop]
        ends = (name[:1] if place > 0 else []) + (name[-1:] if place < len(fields) - 1 else [])
        is_name = not any(map(is_number, ends)) or (surplus == 0 and all(map(is_number, cells)))
        neighbours = cells[:place][-1:] + cells[stop:][:1]
        if surplus >= 0 and is_name and (not plain or all(map(is_number, neighbours))):
            return [*cells[:place], " ".join(name), *cells[stop:]]
    elif surplus >= 0 and not any(cells[len(fields) :]):
        return cells[: len(fields)]
    if all(map(is_number, cells)):
        raise ValueError("the image's name is missing")
    raise ValueError(f"{_count_numbers(cells)} numbers do not fit the fields {spelled(fields)!r}")


def _certain_fields(
    path: Path, records: list[tuple[int, list[str]]], separator: str | None, columns: Columns
) -> list[str]:
    """Infer the fields of a list of plain points or in WFLW's layout. Refuse any other, with a guess."""
    rows = []
    for number, cells in records:
        try:
            start, stop = _name_span(cells)
            place = start if separator is None else stop - 1
            cells = _joined(cells) if separator is None else cells
            others = cells[:place] + cells[place + 1 :]
            while others[-1:] == [""]:
                others.pop()
            rows.append((place, [parse_number(cell) if is_number(cell) else math.inf for cell in others]))
        except ValueError as error:
            raise line_error(path, number, error) from None
    length = commonest_length([row for _, row in rows])
    place = next(place for place, row in rows if len(row) == length)
    numbers = np.array([row for _, row in rows if len(row) == length], np.float64)
    # Infinity marks a word. A column of mostly words is a text field; a lone typo is reported later.
    is_text = np.isinf(numbers).mean(axis=0) > 0.5
    if length - is_text.sum() < _LEAST_NUMBERS:
        raise line_error(
            path, records[0][0], "expected an image's name and the numbers of three points or more"
        )
    numbers = np.where(np.isinf(numbers), np.nan, numbers)[:, ~is_text]
    is_last = place == length
    if is_last and not is_text.any() and (known := wflw.recognised_fields(numbers)):
        return known
    guess = guess_fields(numbers)
    guessed = iter(guess.fields)
    fields = [SKIP if text else next(guessed) for text in is_text]
    if is_last and guess.findings == ["a box"] and tuple(fields[-4:]) == CORNERS:
        guess.findings.clear()  # Points, a box and then the name are unambiguous.
    if is_text.any():
        guess.findings.append("words")
    fields.insert(place, IMAGE)
    check_guess(path, guess, fields, columns)
    return fields
