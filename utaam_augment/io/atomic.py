"""Write a file whole or not at all."""

import io
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..support.arguments import FilePath

PARTIAL_SUFFIX = ".utaam-partial"


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Open a temporary binary file, and rename it to ``path`` if the block ends without an error."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        with open(partial, "xb") as file:
            yield file
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_picture(path: FilePath) -> Iterator[BinaryIO]:
    """Buffer a picture in memory for `atomic_write`, since Pillow overlooks a short write to a real file."""
    encoded = io.BytesIO()
    yield encoded
    with atomic_write(path) as file:
        file.write(encoded.getbuffer())


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name, and rename it to ``path`` afterwards unless that file exists by then."""
    spare = path.with_name(f"{path.stem}-{secrets.token_hex(3)}{path.suffix}")
    yield spare
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise FileExistsError(f"{path} appeared meanwhile and is untouched; the result is {spare}") from None
    os.replace(spare, path)


def refuse_existing(*paths: Path) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise FileExistsError(f"{path} exists already; choose another name")
