"""Find the files that annotations name, even if the names were written on another operating system."""

import hashlib
import itertools
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from .images import is_image

_STRAY_BYTES = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


def readable(name: str) -> str:
    """Make a file name safe to write as text. Bytes that are not UTF-8 are read as Latin-1."""
    return name.translate(_STRAY_BYTES)


def caseless(name: str) -> str:
    """Normalise a name, so that names that differ only in letter case or Unicode form compare equal."""
    return unicodedata.normalize("NFKC", readable(name)).casefold()


def is_hidden(name: str) -> bool:
    """Return whether to skip this name: a dot file, such as macOS's ``._name``, or a ``__MACOSX`` folder."""
    return name.startswith(".") or name == "__MACOSX"


def copies_among(paths: Iterable[Path], others: Iterable[Path]) -> set[Path]:
    """Find the ``paths`` that are the same file as one of ``others``, or have the same bytes."""
    places = {other.resolve() for other in others}
    if not places:
        return set()
    sizes = {place.stat().st_size for place in places if place.is_file()}
    contents = {_digest(place) for place in places if place.is_file()}

    def is_copy(path: Path) -> bool:
        return path.is_file() and path.stat().st_size in sizes and _digest(path) in contents

    return {path for path in set(paths) if path.resolve() in places or is_copy(path)}


def _digest(path: Path) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield each folder under ``root`` once, with its sorted file names. Links are followed."""

    def refuse(error: OSError) -> None:
        raise error

    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not is_hidden(name))
        yield Path(folder), sorted(name for name in names if not is_hidden(name))


class FileFinder:
    """A file look-up that tolerates backslashes, letter case and Unicode forms, and caches each listing."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._stems: dict[Path, dict[str, list[str]]] = {}

    def locate_image(self, folder: Path, name: str) -> Path:
        """Find an image as `locate` does. The name may lack its suffix if only one image has that stem."""
        path = self.locate(folder, name)
        if os.path.isfile(path) or not path.name:
            return path
        parent = self.locate(folder, os.path.dirname(name.replace("\\", "/")))
        if parent not in self._stems:
            self._stems[parent] = {}
            for image in filter(is_image, itertools.chain(*self._listing(parent).values())):
                self._stems[parent].setdefault(caseless(os.path.splitext(image)[0]), []).append(image)
        matches = self._stems[parent].get(caseless(path.name), [])
        if len(matches) > 1:
            raise ValueError(f"{path} could be {min(matches)} or {max(matches)}; give the name its suffix")
        return parent / matches[0] if matches else path

    def locate(self, folder: Path, name: str) -> Path:
        """Find ``name``, which is absolute or relative to ``folder``. A missing file keeps its spelling."""
        path = folder / name
        if os.path.exists(path):
            return path
        written = Path(name.replace("\\", "/"))
        path = folder
        for part in written.parts:
            if not os.path.exists(path / part):
                matches = self._listing(path).get(caseless(part), [])
                if len(matches) != 1:
                    return folder / written
                part = matches[0]
            path /= part
        return path

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                listing.setdefault(caseless(name), []).append(name)
        return self._listings[folder]


def files_under(root: Path) -> list[Path]:
    """List every file that `walk` finds."""
    return [folder / name for folder, names in walk(root) for name in names]
