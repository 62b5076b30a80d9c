"""Photos in, RGB arrays out, and back."""

import os
import shutil
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..arguments import FilePath
from ..sample import as_rgb
from .atomic import atomic_picture, atomic_write
from .embedded import embedded_size, is_embedded, read_embedded

MAX_PIXELS = 120_000_000

_FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".ppm", ".pgm"), "PPM"),
    **{".png": "PNG", ".bmp": "BMP", ".webp": "WEBP", ".gif": "GIF"},
}
IMAGE_SUFFIXES = frozenset(_FORMATS)

_SAVE_OPTIONS: dict[str, dict[str, int]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {"compress_level": 1},
    "WEBP": {"lossless": True},
}
_SIDEWAYS = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height."""
# For each EXIF orientation, what leads back to the stored pixels.
_UNDO = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


class StoredSize(tuple[int, int]):
    """A (width, height) that also says that the labels lie on the stored pixels, whatever the EXIF tag."""


class StatedSizeError(ValueError):
    """An annotation's image size fits the image neither as it is stored nor as it is shown."""


def is_image(path: FilePath) -> bool:
    """Whether the name ends like that of an image that we read."""
    return os.path.splitext(path)[1].lower() in IMAGE_SUFFIXES


def image_exists(path: FilePath) -> bool:
    return os.path.isfile(path) or is_embedded(path)


def copy_image(path: FilePath, copy: FilePath) -> None:
    if is_embedded(path):
        write_image(copy, read_embedded(path))
        return
    with open(path, "rb") as original, atomic_write(copy) as file:
        shutil.copyfileobj(original, file)


def read_image(path: FilePath, size: tuple[int, int] | None = None) -> np.ndarray:
    """Read an image, turned by its EXIF orientation as a viewer shows it. Alpha is dropped.

    ``size`` is the (width, height) that an annotation states. If that is the size of the stored
    pixels and not of the turned ones, the labels were placed on the stored pixels, and those are
    returned. If it is neither, the labels belong to another version of the image: a ValueError.

    Returns
    -------
    (H, W, 3) uint8 RGB.

    Examples
    --------
    >>> read_image("photos/0.jpg").shape[2]
    3
    """
    if is_embedded(path):
        return read_embedded(path)
    with _opened(path) as image:
        orientation = _orientation(image)
        as_stored = _follows_stored(image, size)
        ImageOps.exif_transpose(image, in_place=True)
        if as_stored:
            image = image.transpose(_UNDO[orientation])
        if image.mode.startswith("I"):
            return as_rgb(np.clip(np.asarray(image), 0, 65535).astype(np.uint16))
        if image.mode == "F":
            return as_rgb(np.nan_to_num(np.asarray(image)))
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def image_size(path: FilePath, size: tuple[int, int] | None = None) -> tuple[int, int]:
    """The (width, height) of ``read_image(path, size)``, from the file's header."""
    if is_embedded(path):
        return embedded_size(path)
    with _opened(path) as image:
        if size is not None and tuple(size) == image.size:
            return image.size
        width, height = _shown_size(image)
        return (height, width) if _follows_stored(image, size) and _is_sideways(image) else (width, height)


def stored_size(path: FilePath) -> StoredSize | None:
    """The size to read a photo by if its EXIF orientation is to be ignored; None if it has none."""
    if is_embedded(path):
        return None
    with _opened(path) as image:
        width, height = _shown_size(image)
        if _orientation(image) not in _UNDO:
            return None
        return StoredSize((height, width) if _is_sideways(image) else (width, height))


def to_stored_pixels(path: FilePath) -> np.ndarray:
    """The 2 x 3 matrix from a photo as it is shown to its stored pixels. A mirrored one is refused."""
    with _opened(path) as image:
        right, bottom = np.subtract(_shown_size(image), 1)
        turns = {
            3: [[-1, 0, right], [0, -1, bottom]],
            6: [[0, 1, 0], [-1, 0, right]],
            8: [[0, -1, bottom], [1, 0, 0]],
        }
        if _orientation(image) not in turns:
            raise ValueError("its EXIF tag mirrors it, which dlib ignores; first save it as it is shown")
        return np.array(turns[_orientation(image)], np.float32)


def write_image(path: FilePath, image: np.ndarray) -> None:
    """Save an image as 8-bit RGB, atomically, in the format that its name says."""
    kind = _FORMATS.get(Path(path).suffix.lower())
    if kind is None:
        raise ValueError(f"{path}: an image's name must end in one of {', '.join(_FORMATS)}")
    with atomic_picture(path) as file:
        Image.fromarray(as_rgb(image)).save(file, kind, **_SAVE_OPTIONS.get(kind, {}))


@contextmanager
def _opened(path: FilePath) -> Iterator[Image.Image]:
    too_large = f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels"
    with open(path, "rb") as file, warnings.catch_warnings():
        # Pillow warns of its own, lower, pixel limit and of flaws in metadata that we do not use.
        warnings.filterwarnings("ignore", module="PIL")
        try:
            with Image.open(file, formats=sorted(set(_FORMATS.values()))) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise ValueError(too_large)
                yield image
        except Image.DecompressionBombError as error:
            raise ValueError(f"{path}: {too_large}") from error
        except UnidentifiedImageError as error:
            raise ValueError(f"{path} is not a JPEG, PNG, TIFF, BMP, WebP, GIF or PPM image") from error
        except StatedSizeError as error:
            raise StatedSizeError(f"{path}: {error}") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        except (OSError, SyntaxError, EOFError, TypeError, LookupError, struct.error) as error:
            raise ValueError(f"{path} is a damaged image: {error}") from error


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _is_sideways(image: Image.Image) -> bool:
    return _orientation(image) in _SIDEWAYS


def _shown_size(image: Image.Image) -> tuple[int, int]:
    # Pillow turns a TIFF itself, and reports the turned size.
    turned = _is_sideways(image) and image.format != "TIFF"
    return (image.height, image.width) if turned else image.size


def _follows_stored(image: Image.Image, size: tuple[int, int] | None) -> bool:
    shown = _shown_size(image)
    if isinstance(size, StoredSize):
        return _orientation(image) in _UNDO
    if size is None or tuple(size) == shown:
        return False
    if tuple(size) == shown[::-1] and _is_sideways(image):
        return True
    raise StatedSizeError(
        f"the image is {shown[0]} x {shown[1]} pixels but its annotation says {size[0]} x {size[1]}; "
        "if it was resized or turned after labelling use the original, else correct the annotation"
    )
