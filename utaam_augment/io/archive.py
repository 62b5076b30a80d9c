"""Versioned ``.npz`` archives, with no pickle, for models, detectors and fitters."""

import json
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from ..support.arguments import FilePath, shortened
from .atomic import atomic_write

MAX_ARCHIVE_BYTES = 2 * 2**30
"""The largest unpacked size of an archive."""

_T = TypeVar("_T")
_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, EOFError, RuntimeError, OSError),
    *(SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


def write_archive(
    path: FilePath,
    kind: str,
    version: int,
    meta: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
) -> None:
    """Save ``arrays`` and the JSON-serialisable ``meta`` atomically. Equal content gives equal bytes."""
    header = json.dumps({"kind": kind, "version": version, **meta}).encode()
    members = {"meta": np.frombuffer(header, np.uint8), **arrays}
    if sum(array.nbytes for array in members.values()) > MAX_ARCHIVE_BYTES:
        raise ValueError(f"{path}: the {kind} is over the limit of {MAX_ARCHIVE_BYTES >> 30} GiB")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), allow_pickle=False)


def read_archive(
    path: FilePath,
    kind: str,
    version: int,
    build: Callable[[dict[str, Any], dict[str, np.ndarray]], _T],
) -> _T:
    """Read an archive of this ``kind``, at ``version`` or older, and return ``build(meta, arrays)``.

    The arrays are numeric and finite; ``build`` must check their shapes. An error in ``build`` is reported
    like any other damage, as a ValueError that names the file.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                entries = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
                unpacked = sum(entry.file_size for entry in entries.values())
                if unpacked > MAX_ARCHIVE_BYTES:
                    raise ValueError(f"it unpacks to more than the limit of {MAX_ARCHIVE_BYTES >> 30} GiB")
                # Trained weights hardly compress, so a file that expands this much is mostly padding.
                if unpacked > 64 * 2**20 + 20 * os.fstat(file.fileno()).st_size:
                    raise ValueError("it unpacks to more than the limit of 64 MiB plus 20 times its size")
                meta = json.loads(_read_array(archive, entries.pop("meta")).tobytes())
                if meta["kind"] != kind:
                    raise ValueError(f"it holds a {meta['kind']}")
                if not 1 <= meta["version"] <= version:
                    raise ValueError(f"its format version is {meta['version']}; upgrade utaam-augment")
                return build(meta, {name: _read_array(archive, entry) for name, entry in entries.items()})
        except _DAMAGE as error:
            reason = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{path} is damaged or not a utaam-augment {kind}: {shortened(reason)}"
            ) from error


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> np.ndarray:
    # Only for these two methods does zipfile limit how much one read decompresses.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{entry.filename} has an unknown compression")
    with archive.open(entry) as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"{entry.filename} has an unknown header")
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
            raise ValueError(f"{entry.filename} does not hold the numbers that it claims")
        member.seek(0)
        array = np.lib.format.read_array(member, allow_pickle=False)
    if dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{entry.filename} holds NaN or infinity")
    return array
