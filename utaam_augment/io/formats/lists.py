"""Lists and tables with a face on each line, whose fields are stated or else plain enough to be certain."""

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
from .records import Cells, Layout, commonest_length, refusal

_LEAST_NUMBERS = 6
_LINES_TRIED = 60
_MOST_NUMBERS_IN_A_NAME = 3


@dataclass
class Header:
    """``separator`` is None for spaces. ``titles`` are the cells of the row above the faces, if any."""

    layout: Layout
    separator: str | None = None
    titles: Sequence[str] = ()


def names_come_first(text: str) -> bool:
    """Whether the lines of a list end in a number, as CelebA's do, and not in the image's name."""
    lines = list(itertools.islice(split_lines(text, "the list"), _LINES_TRIED))
    separator = _separator(lines)
    records = [cells for line in lines if _is_record(cells := _cells(line, separator))]
    return (
        sum(is_number(cells[-1]) and not all(map(is_number, cells)) for cells in records) > len(records) / 2
    )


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
        lengths = [_joined(cells) if separator is None else cells for _, cells in some]
        fields = columns.fields(commonest_length(lengths))
        if IMAGE not in fields:
            raise ValueError(f"{path} is a list, so its columns must say which field is the image")
    else:
        fields = _certain_fields(path, some, separator, columns)
    layout, place, faces = Layout(fields), fields.index(IMAGE), []
    for number, cells in _records(text, path, separator, []):
        try:
            cells = _fitted(cells, fields, place, separator, plain=not columns.groups)
            faces.append(layout.face(cells, Path(cells[place]), f"{path}, line {number}"))
        except ValueError as error:
            raise line_error(path, number, error) from None
    if columns.groups:
        return layout.with_visibility(faces), Header(layout, separator, titles * (len(titles) == len(fields)))
    return layout.with_visibility(faces), Header(layout) if fields[-1] == IMAGE else None


def write(path: Path, faces: Iterable[Face], header: object = None) -> None:
    """In the layout of the ``header`` that was read, or else in WFLW's."""
    faces = (face for face in faces if not face.ignored or isinstance(face.extra, Cells))
    first = list(itertools.islice(faces, 1))
    blank = "nan" if isinstance(header, Header) else "0"
    if not isinstance(header, Header):
        header = Header(Layout(wflw.fields_for(len(first[0].keypoints) if first else 0)))

    def cells(face: Face) -> list[str]:
        name = relative_name(face.image, path.parent)
        name = f"./{name}" if is_number(name.split()[0]) else name
        name = path_cell(name) if header.separator or name.startswith("#") else name
        read_from = face.placeholders[0] if isinstance(face.extra, Cells) and face.placeholders else ""
        points = face.coordinates(read_from)
        return header.layout.cells(face, points, name, blank)

    rows = itertools.chain(filter(None, [header.titles]), map(cells, itertools.chain(first, faces)))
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
    """The one that parts the lines into the most numbers."""
    return max([*SEPARATORS, None], key=lambda one: sum(_count_numbers(_cells(line, one)) for line in lines))


def _is_record(cells: list[str]) -> bool:
    """A title has hardly a number in it, or only numbers its columns."""
    numbers = [cell for cell in cells if cell and is_number(cell)]
    counts = any(numbers == [str(first + k) for k in range(len(numbers))] for first in (0, 1))
    return len(numbers) >= _LEAST_NUMBERS and not (counts and not any(map(is_image, cells)))


def _records(
    text: str, path: Path, separator: str | None, titles: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Each face's line number and cells. ``titles`` gets the cells of the last line above them."""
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
    """The first word of the image's name, which may hold spaces, and the one after its last."""
    texts = [place for place, word in enumerate(words) if not is_number(word)]
    if not texts:
        raise ValueError("the image's name is missing")
    stop = 1 + next((place for place in reversed(texts) if is_image(words[place])), texts[-1])
    start = 0 if texts[0] < _MOST_NUMBERS_IN_A_NAME and stop < len(words) else texts[0]
    if _count_numbers(words[start:stop]) > _MOST_NUMBERS_IN_A_NAME:
        return stop - 1, stop
    return start, stop


def _joined(words: list[str]) -> list[str]:
    """The words of a line, with those of the image's name as one."""
    start, stop = _name_span(words) if not all(map(is_number, words)) else (0, 1)
    return [*words[:start], " ".join(words[start:stop]), *words[stop:]]


def _fitted(cells: list[str], fields: list[str], place: int, separator: str | None, plain: bool) -> list[str]:
    """A line's cells, one for each field. ``place`` is the image's. A ``plain`` line has no more text."""
    surplus = len(cells) - len(fields)
    if separator is None:
        # Spaces in a name make more words. A number too few or too many must not shift the fields instead.
        stop = place + max(surplus, 0) + 1
        name, beside = cells[place:stop], cells[:place][-1:] + cells[stop:][:1]
        ends = name[:1] * (place > 0) + name[-1:] * (place < len(fields) - 1)
        is_name = not any(map(is_number, ends)) or (surplus == 0 and all(map(is_number, cells)))
        if surplus >= 0 and is_name and not (plain and not all(map(is_number, beside))):
            return [*cells[:place], " ".join(name), *cells[stop:]]
    elif surplus >= 0 and not any(cells[len(fields) :]):
        return cells[: len(fields)]
    if all(map(is_number, cells)):
        raise ValueError("the image's name is missing")
    raise ValueError(f"{_count_numbers(cells)} numbers do not fit the fields {spelled(fields)!r}")


def _certain_fields(
    path: Path, records: list[tuple[int, list[str]]], separator: str | None, columns: Columns
) -> list[str]:
    """The fields of a list of plain points, or of one like WFLW's. Any other is refused with a guess."""
    rows = []
    for number, cells in records:
        try:
            place = _name_span(cells)[0] if separator is None else _name_span(cells)[1] - 1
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
    # One mistyped number is reported with its line later. A column of words is a field.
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
        guess = guess._replace(findings=[])
    fields.insert(place, IMAGE)
    guess = guess._replace(findings=guess.findings + ["words"] * int(is_text.any()))
    if doubt := refusal(path, guess, fields, columns):
        raise doubt
    return fields
