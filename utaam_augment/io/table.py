"""Read CSV tables as people save them: any common separator, decimal commas, a title or blank rows."""

import csv
import io
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..geometry.schemes import MAX_POINTS
from ..support.arguments import FilePath
from .atomic import atomic_write
from .paths import FileFinder, caseless
from .text import line_error, parse_number, read_text, split_lines

SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_FLAGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n"), False),
}
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class MissingHeaderError(ValueError):
    """The file is not a table of the kind that was asked for."""


def column_key(title: str) -> str:
    """Normalise a column title to lower-case words and numbers joined by ``_``: "X 12" gives ``x_12``."""
    return "_".join(re.findall(r"[^\W\d_]+|\d+", title.casefold()))


def column_keys(titles: Iterable[str]) -> list[str]:
    """Normalise each title. An untitled column gets the key ``""`` if it is the first, and else ``_``."""
    return [column_key(title) or ("_" if index else "") for index, title in enumerate(titles)]


class Table:
    """A CSV file whose rows are parsed as you iterate over it.

    The header is the first line whose column keys satisfy ``is_header``. ``wanted`` describes that line in
    the error that is raised if there is none.
    """

    def __init__(self, path: FilePath, is_header: Callable[[list[str]], bool], wanted: str) -> None:
        self.path = Path(path)
        self._text = read_text(path)
        self.header_line, self.separator, self.titles = self._find_header(is_header, wanted)
        self.keys = column_keys(self.titles)
        self.columns = {key: index for index, key in enumerate(self.keys)}
        self._repeated = {key for index, key in enumerate(self.keys) if self.columns[key] != index}
        self._marks: set[str] = set()  # Which of "." and "," were certainly used as a decimal mark.
        # For each mark, the line and text of the first number in which it may separate thousands.
        self._doubts: dict[str, tuple[int, str]] = {}

    @property
    def decimal_mark(self) -> str:
        """The decimal mark of the numbers that have been read so far."""
        return "," if "," in self._marks or "," in self._doubts else "."

    def __iter__(self) -> Iterator["Row"]:
        lines = itertools.islice(split_lines(self._text, self.path), self.header_line, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        line = self.header_line + 1
        try:
            for cells in reader:
                row = Row(self, line, [cell.strip() for cell in cells])
                line = self.header_line + reader.line_num + 1
                self._check_cells(row, cells)
                is_comment = row.cells and row.cells[0].startswith("#") and sum(map(bool, row.cells)) < 3
                if any(row.cells) and row.cells != self.titles and not is_comment:
                    yield row
        except csv.Error as error:
            raise line_error(self.path, line, error) from None
        for mark, (line, text) in self._doubts.items():
            clashes = self._marks or len(self._doubts) > 1 or mark == self.separator
            if clashes and mark not in self._marks:
                raise line_error(
                    self.path, line, f"{text} is ambiguous; write numbers with no thousands separator"
                )

    def _check_cells(self, row: "Row", unstripped: list[str]) -> None:
        width = len(self.titles)
        if any(row.cells[width:]):
            raise row.error(
                f"{len(row.cells)} cells under {width} columns; "
                f"put quotes around a cell that holds {self.separator!r}"
            )
        # An unclosed quote makes the last cell swallow the lines below it.
        last = unstripped[-1] if unstripped else ""
        separators = last.count(self.separator)
        if "\n" in last and separators and (len(row.cells) < width or separators >= width - 1):
            raise row.error("a quote is opened and not closed")

    def _find_header(self, is_header: Callable[[list[str]], bool], wanted: str) -> tuple[int, str, list[str]]:
        lines = itertools.islice(split_lines(self._text, self.path), _LINES_ABOVE_HEADER)
        for number, line in enumerate(lines, 1):
            for separator in SEPARATORS:
                try:
                    titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                except csv.Error:
                    continue
                if is_header([column_key(title) for title in titles]):
                    return number, separator, [title.strip() for title in titles]
        raise MissingHeaderError(f"{self.path}, line 1: found no header row with {wanted}")

    def _note_decimal_mark(self, text: str, line: int) -> None:
        for mark in ".,":
            if mark in text and mark not in self._marks:
                if _MAYBE_THOUSANDS.fullmatch(text):
                    self._doubts.setdefault(mark, (line, text))
                elif text.rfind(mark) == max(text.rfind("."), text.rfind(",")):
                    self._marks.add(mark)


@dataclass(slots=True)
class Row:
    """One row of a `Table`. A column that the table lacks reads as a blank cell."""

    table: Table
    line: int
    cells: list[str]

    @property
    def source(self) -> str:
        return f"{self.table.path}, line {self.line}"

    def error(self, problem: object) -> ValueError:
        return line_error(self.table.path, self.line, problem)

    def text(self, key: str, default: str | None = None) -> str:
        """Return a cell's text. A blank cell is an error unless there is a ``default``."""
        if key in self.table._repeated:
            raise line_error(self.table.path, self.table.header_line, f"two columns are named {key}")
        index = self.table.columns.get(key, len(self.cells))
        text = (self.cells[index] if index < len(self.cells) else "") or default
        if text is None:
            raise self.error(f"{key} is empty")
        return text

    def number(self, key: str, default: float | None = None) -> float:
        text = self.text(key, "")
        self.table._note_decimal_mark(text, self.line)
        try:
            value = parse_number(text.removesuffix("°"))
        except ValueError as error:
            raise self.error(f"{key}: {error}") from None
        if not math.isnan(value):
            return value
        if default is None:
            raise self.error(f"{key} is empty")
        return default

    def flag(self, key: str, default: bool) -> bool:
        text = self.text(key, "")
        if text and text.lower() not in _FLAGS:
            raise self.error(f"{key} must be 1 or 0, not {text[:40]!r}")
        return _FLAGS.get(text.lower(), default)

    def indices(self, key: str, count: int = MAX_POINTS) -> tuple[int, ...]:
        """Parse a cell of 0-based point indices below ``count``, separated by spaces."""
        text = self.text(key, "")
        # pandas writes a lone index in a column with blanks as "36.0".
        words = [word.removesuffix(".0") for word in re.split(r"[\s,;]+", text) if word]
        if not all(word.isdecimal() and len(word) < 10 and int(word) < count for word in words):
            raise self.error(f"{key} must list points from 0 to {count - 1}, with spaces, not {text[:40]!r}")
        return tuple(map(int, words))

    def visible(self, count: int) -> np.ndarray | None:
        """Return (count,) bool visibility from the ``hidden`` column, or None if there is no such column."""
        if "hidden" not in self.table.columns:
            return None
        visible = np.ones(count, bool)
        visible[list(self.indices("hidden", count))] = False
        return visible


def read_table(path: FilePath, required: Sequence[str]) -> Table:
    """Open a table that has at least the ``required`` column keys."""
    nearest: set[str] = set()

    def is_header(keys: list[str]) -> bool:
        nonlocal nearest
        nearest = max(nearest, set(required).intersection(keys), key=len)
        return len(nearest) == len(required)

    try:
        return Table(path, is_header, f"the columns {', '.join(required)}")
    except MissingHeaderError as error:
        lacking = ", ".join(key for key in required if key not in nearest)
        raise MissingHeaderError(f"{error}; it lacks {lacking}" if nearest else str(error)) from None


def write_table(path: FilePath, rows: Iterable[Sequence[str]], separator: str = ",") -> None:
    """Save rows, the header first, atomically."""
    with atomic_write(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)


def path_cell(name: str) -> str:
    """Escape a relative path, so that it is read neither as a spreadsheet formula nor as a comment."""
    return f"./{name}" if name.startswith(("=", "+", "-", "@", "#", " ", "\t", "\r")) else name


def hidden_cell(visible: np.ndarray | None) -> str:
    """List the hidden points in a cell that ``Row.visible`` can read."""
    return "" if visible is None else " ".join(map(str, np.flatnonzero(~np.asarray(visible, bool))))


@dataclass(frozen=True, slots=True)
class SampleRow:
    """One photo of a multi-view table. Angles are in degrees; ``hidden`` holds 0-based points."""

    line: int
    image: Path
    landmarks: Path
    identity: str
    yaw: float
    pitch: float = 0.0
    pose: str | None = None
    expression: str = "neutral"
    illumination: str = "default"
    usable: bool = True
    hidden: tuple[int, ...] = ()


def read_sample_table(path: FilePath) -> list[SampleRow]:
    """Read the table of photos that a model is built from, without opening the files that it names.

    An optional column that is absent or blank takes `SampleRow`'s default. A row with ``usable`` 0 may leave
    its files and its yaw blank; the yaw is then NaN. Labels that differ only in letter case or spacing count
    as one, under the first spelling.
    """
    table = read_table(path, ("image", "landmarks", "identity", "yaw"))
    finder = FileFinder()
    spellings: dict[tuple[str, str], str] = {}

    def state(row: Row, key: str, default: str | None = None) -> str:
        text = row.text(key, default)
        return spellings.setdefault((key, " ".join(caseless(text).rstrip(".").split())), text)

    rows = []
    for row in table:
        usable = row.flag("usable", True)
        image = finder.locate(table.path.parent, row.text("image", None if usable else ""))
        landmarks = finder.locate(table.path.parent, row.text("landmarks", None if usable else ""))
        yaw = row.number("yaw", None if usable else math.nan)
        pitch = row.number("pitch", 0.0)
        if abs(yaw) > 180 or abs(pitch) > 90:
            raise row.error(f"yaw {yaw:g} and pitch {pitch:g} must be degrees within 180 and 90 of the front")
        identity = state(row, "identity")
        pose = state(row, "pose", "") or None
        expression = state(row, "expression", "neutral")
        light = state(row, "illumination", "default")
        hidden = row.indices("hidden")
        rows.append(
            SampleRow(
                row.line, image, landmarks, identity, yaw, pitch, pose, expression, light, usable, hidden
            )
        )
    if not rows:
        raise line_error(path, table.header_line, "the table has no rows below its header")
    return rows
