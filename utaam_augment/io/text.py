"""Lines and numbers of annotation files."""

import math
import os
import re
from collections.abc import Generator

import numpy as np

from ..arguments import FilePath

MAX_FILE_BYTES = 2**30
"""The most that one annotation file or table may hold."""

MAX_LINE_CHARACTERS = 2**20

MAX_COORDINATE = 1e7
"""Past this, float32 cannot tell one pixel from the next."""

_BLANKS = frozenset(("", "na", "n/a", "#n/a", "nan", "none", "null"))
_GROUPED = re.compile(r"[-+]?\d{1,3}([., \xa0\u202f'])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_UNDECODED = re.compile("[\0\udc80-\udcff]")


def check_file_size(path: FilePath, limit: int = MAX_FILE_BYTES) -> None:
    if os.path.getsize(path) > limit:
        raise ValueError(f"{path} is over the limit of {limit >> 20} MiB for a file of its kind")


def line_error(path: FilePath, line: int, problem: object) -> ValueError:
    return ValueError(f"{path}, line {line}: {problem}")


def read_lines(path: FilePath, limit: int = MAX_FILE_BYTES) -> Generator[str, None, None]:
    """The lines of a UTF-8 file, with their ends."""
    check_file_size(path, limit)
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise line_error(path, number, f"over the limit of {MAX_LINE_CHARACTERS:,} characters")
            if _UNDECODED.search(line):
                raise line_error(path, number, "this is not UTF-8 text; save the file as UTF-8")
            yield line


def parse_number(text: str) -> float:
    """A number with a decimal point or comma. A blank, or a word for one, is NaN."""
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
    """Whether ``text`` is written as a number or a blank, however large."""
    number = r"[-+\N{MINUS SIGN}]?(inf|[.,]?\d[\d.,]*(e[-+]?\d+)?)"
    return text.lower() in _BLANKS or bool(re.fullmatch(number, text, re.IGNORECASE))


def format_number(value: float) -> str:
    """The shortest text that reads back as the same float32."""
    return np.format_float_positional(np.float32(value), trim="-")
