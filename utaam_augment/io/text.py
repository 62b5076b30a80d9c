"""Read the lines and numbers of annotation files."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from ..support.arguments import FilePath, shortened

MAX_FILE_BYTES = 2**30
MAX_LINE_CHARACTERS = 2**20
MAX_COORDINATE = 1e7
"""Past this, float32 cannot tell one pixel from the next."""

_BLANKS = frozenset(("", "na", "n/a", "#n/a", "nan", "none", "null"))
_GROUPED = re.compile(r"[-+]?\d{1,3}([., \xa0\u202f'])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""The encodings that editors and Excel save, with the most reliably detected one first."""


def line_error(path: FilePath, line: int, problem: object) -> ValueError:
    return ValueError(f"{path}, line {line}: {shortened(problem)}")


def read_text(path: FilePath, limit: int = MAX_FILE_BYTES) -> str:
    """Read a text file in one of `_ENCODINGS`, and turn every kind of line end into a newline."""
    if os.path.getsize(path) > limit:
        raise ValueError(f"{path} is over the limit of {limit >> 20} MiB for a file of its kind")
    # The threshold would reject a table of numbers for not looking like prose. An encoding that the file
    # declares is ignored, since dlib declares the wrong one.
    found = from_bytes(
        Path(path).read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    matches = [match for name in _ENCODINGS for match in found if name in match.could_be_from_charset]
    if not matches or "\0" in str(matches[0]):
        raise line_error(path, 1, "this is not text in UTF-8, UTF-16 or Windows-1252; save the file as UTF-8")
    return str(matches[0]).replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str, path: FilePath) -> Iterator[str]:
    """Yield the lines of ``text`` with their line ends. ``path`` names the file in errors."""
    for number, line in enumerate(re.finditer(r".*\n|.+", text), 1):
        if line.end() - line.start() > MAX_LINE_CHARACTERS:
            raise line_error(path, number, f"over the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield line[0]


def parse_number(text: str) -> float:
    """Parse a number with a decimal point or comma. A blank, or a word such as ``n/a``, gives NaN."""
    try:
        value = float(text)
    except ValueError:
        plain = text.strip().replace("\N{MINUS SIGN}", "-")
        if plain.lower() in _BLANKS:
            return math.nan
        if grouped := _GROUPED.fullmatch(plain):
            plain = plain.replace(grouped[1], "")
        try:
            value = float(plain.replace(",", "."))
        except ValueError:
            raise ValueError(f"{text[:40]!r} is not a number") from None
    if abs(value) > MAX_COORDINATE:
        raise ValueError(f"{text[:40]} is past the limit of {MAX_COORDINATE:,.0f}")
    return value


def is_number(text: str) -> bool:
    """Return whether ``text`` looks like a blank or a number, however large."""
    number = r"[-+\N{MINUS SIGN}]?(inf|[.,]?\d[\d.,]*(e[-+]?\d+)?)"
    return text.lower() in _BLANKS or bool(re.fullmatch(number, text, re.IGNORECASE))


def format_number(value: float) -> str:
    """Return the shortest text that reads back as the same float32."""
    return np.format_float_positional(np.float32(value), trim="-")
