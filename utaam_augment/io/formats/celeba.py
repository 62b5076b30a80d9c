"""Lists that start each line with the image's name, as CelebA's do: ``name x y x y ...``."""

import itertools
import re
from pathlib import Path

from ..face import Face, checked_points
from ..images import is_image
from ..text import is_number, line_error, parse_number, read_text, split_lines

_LEAST_NUMBERS = 6


def recognises(text: str) -> bool:
    lines = (line[0] for line in itertools.islice(re.finditer(r".+", text), 50))
    return any(is_image(name) and len(words) >= _LEAST_NUMBERS for name, words in map(_split, lines))


def read(path: Path) -> tuple[list[Face], None]:
    faces: list[Face] = []
    for number, line in enumerate(split_lines(read_text(path), path), 1):
        name, words = _split(line)
        # Above the first face are the count and the columns' titles.
        if not line.strip() or name.startswith("#") or not (faces or is_image(name)):
            continue
        try:
            if not is_image(name):
                raise ValueError(f"expected an image's name and then numbers, not {line.strip()[:60]!r}")
            faces.append(
                Face(
                    Path(name),
                    checked_points(list(map(parse_number, words))),
                    source=f"{path}, line {number}",
                )
            )
        except ValueError as error:
            raise line_error(path, number, error) from None
    return faces, None


def _split(line: str) -> tuple[str, list[str]]:
    """The name, which may hold spaces, and the numbers after it."""
    words = line.split()
    count = len(list(itertools.takewhile(is_number, reversed(words))))
    return line.rsplit(maxsplit=count)[0].strip() if count < len(words) else "", words[len(words) - count :]
