"""The ``columns=`` argument, which names the fields of a list, a table or a file of points."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..geometry.schemes import MAX_POINTS

ColumnsLike = str | Sequence[str] | None

IMAGE = "image"
SKIP = "skip"
CORNERS = ("left", "top", "right", "bottom")
BOX_FIELDS = (*CORNERS, "width", "height")
POINT_FIELDS = ("x", "y", "v", "z")
"""A point's coordinates, visibility flag and depth."""

_SYNONYMS = dict(zip(("x_min", "y_min", "x_max", "y_max"), CORNERS, strict=True))
_WORD = re.compile(r"([^\s:=]+)(?::(\d{1,5}))?")
_OPTIONS = {"first": ("0", "1"), "unit": ("pixel", "fraction")}


@dataclass(frozen=True)
class Columns:
    """The order of the fields in one record, and the units of its coordinates.

    Attributes
    ----------
    groups : tuple of (fields, count)
        Each group of fields, and how often it repeats. A count of None means as often as fits.
    first : int or None
        The coordinate of the first pixel, or None for the format's default.
    in_fractions : bool
        Whether coordinates are fractions of the image's width and height.
    """

    groups: tuple[tuple[tuple[str, ...], int | None], ...] = ()
    first: int | None = None
    in_fractions: bool = False

    @classmethod
    def parse(cls, columns: ColumnsLike) -> "Columns":
        """Parse a description such as ``"image left right top bottom xy:5 first=1"``."""
        text = columns if isinstance(columns, str) else " ".join(columns or ())
        groups = []
        options = {}
        try:
            for word in text.replace(",", " ").split():
                name, is_option, value = word.lower().partition("=")
                if not is_option:
                    groups.append(_group(word))
                elif value in _OPTIONS.get(name, ()):
                    options[name] = value
                else:
                    raise ValueError(f"{word!r} is none of first=0, first=1, unit=pixel and unit=fraction")
            first = int(options["first"]) if "first" in options else None
            parsed = cls(tuple(groups), first, options.get("unit") == "fraction")
            if groups:
                parsed._check()
        except ValueError as error:
            raise ValueError(f"columns {text!r}: {error}") from None
        return parsed

    def _check(self) -> None:
        open_ended = [fields for fields, count in self.groups if count is None]
        if len(open_ended) > 1 and not all(len(fields) == 1 for fields in open_ended):
            raise ValueError("give each group of points its count, as in xy:68")
        fields = self._repeated(MAX_POINTS + 1)
        if not fields.count("x") == fields.count("y") > 0:
            raise ValueError("it needs as many x as y, as in xy:68, or x:5 y:5 for all x and then all y")
        if fields.count("v") not in (0, fields.count("x")):
            raise ValueError("it needs a v for each point, or none")
        if twice := [name for name in (IMAGE, *BOX_FIELDS) if fields.count(name) > 1]:
            raise ValueError(f"it has {twice[0]} twice")
        box = set(fields) & set(BOX_FIELDS)
        if box not in (set(), set(CORNERS), {"left", "top", "width", "height"}):
            raise ValueError("a box needs left and top, with right and bottom or with width and height")

    def _repeated(self, open_count: int) -> list[str]:
        return [name for fields, count in self.groups for name in fields * (count or open_count)]

    def fields(self, length: int) -> list[str]:
        """Name each field of a record that has ``length`` cells. Groups without a count repeat to fill it."""
        fixed = len(self._repeated(0))
        step = len(self._repeated(1)) - fixed
        return self._repeated(max((length - fixed) // step, 1) if step else 0)


def _group(word: str) -> tuple[tuple[str, ...], int | None]:
    """Parse one word, such as ``xy:68`` or ``box``, into its fields and their count."""
    found = _WORD.fullmatch(word)
    if not found or (found[2] and not 0 < int(found[2]) <= 4 * MAX_POINTS):
        raise ValueError(f"{word!r} is neither a field's name nor one with a count, such as xy:68")
    name = found[1].lower()
    count = int(found[2]) if found[2] else None
    if set(name) <= set(POINT_FIELDS) and len(set(name)) == len(name):
        return tuple(name), count
    if name == "box":
        return CORNERS, count or 1
    name = _SYNONYMS.get(name, name)
    return (name if name in (IMAGE, SKIP, *BOX_FIELDS) else found[1],), count or 1


def spelled(fields: Sequence[str]) -> str:
    """Write these fields as the shortest ``columns=`` string."""
    words = []
    place = 0
    while place < len(fields):
        group = tuple(fields[place : place + 4])
        if group == CORNERS:
            words.append("box")
            place += len(group)
            continue
        # Shrink the group until it holds only distinct point fields, or a single field.
        while len(group) > 1 and len(set(group) & set(POINT_FIELDS)) < len(group):
            group = group[:-1]
        count = 0
        while tuple(fields[place : place + len(group)]) == group:
            count += 1
            place += len(group)
        words.append("".join(group) + (f":{count}" if count > 1 or group[0] in POINT_FIELDS else ""))
    return " ".join(words)


def unstated(source: object, reason: str, likely: str) -> ValueError:
    """Make the error that asks the user for a file's layout, and suggests ``likely`` as its ``columns=``."""
    return ValueError(
        f"{source}: {reason}. State its fields; they are most likely "
        f'columns="{likely}" (--columns "{likely}")'
    )
