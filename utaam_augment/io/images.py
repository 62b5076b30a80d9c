"""Read and write photos as RGB arrays."""

import io
import os
import shutil
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..sample.images import as_rgb, depth_of, eight_bit
from ..support.arguments import FilePath
from .atomic import atomic_picture, atomic_write
from .embedded import frame_size, is_embedded, is_frame, labelme_picture, read_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PIXELS = 120_000_000

WRITTEN = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".ppm", ".pgm"), "PPM"),
    **{".png": "PNG", ".bmp": "BMP", ".webp": "WEBP", ".gif": "GIF"},
}
"""Pillow's format for each suffix that can be written."""
_NOT_READ = frozenset(["EPS", "WMF", "BUFR", "GRIB", "HDF5", "MPEG", "IPTC"])
"""Formats that Pillow identifies but cannot decode, or hands to another program."""

_SAVE_OPTIONS: dict[str, dict[str, int]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {"compress_level": 1},
    "WEBP": {"lossless": True},
}
_JPEG_FACTORS = (8, 4, 2)
_SIDEWAYS = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height."""
# For each EXIF orientation, the transpose from the displayed image back to the stored pixels.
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
    """A (width, height) which signals that the labels refer to the stored pixels, whatever EXIF says."""


class StatedSizeError(ValueError):
    """An annotation's image size fits the image neither as it is stored nor as it is shown."""


def is_image(path: FilePath) -> bool:
    """Return whether the name has the suffix of an image format that Pillow reads."""
    kind = Image.registered_extensions().get(os.path.splitext(path)[1].lower())
    return kind == "MPO" or (kind in Image.OPEN and kind not in _NOT_READ)


def image_exists(path: FilePath) -> bool:
    return os.path.isfile(path) or is_embedded(path)


def copy_image(path: FilePath, copy: FilePath) -> None:
    if is_embedded(path):
        write_image(copy, read_image(path))
        return
    with open(path, "rb") as original, atomic_write(copy) as file:
        shutil.copyfileobj(original, file)


def read_image(path: FilePath, size: tuple[int, int] | None = None, bits: int | None = None) -> np.ndarray:
    """Read an image, turned by its EXIF orientation as a viewer shows it. Alpha is dropped.

    Parameters
    ----------
    path : str or path
        The image file.
    size : (width, height), optional
        The size that an annotation states. If it matches the stored pixels and not the turned ones, the
        labels were placed on the stored pixels, so those are returned.
    bits : int, optional
        How many bits of a 16-bit image the camera used, such as 10. By default it is inferred from this image
        alone.

    Returns
    -------
    (H, W, 3) uint8 array
        The RGB pixels.

    Raises
    ------
    ValueError
        If the image is damaged or too large, or if ``size`` matches it in neither orientation.

    Examples
    --------
    >>> read_image("photos/0.jpg").shape[2]
    3
    """
    return read_reduced(path, size, bits, 1)[0]


def read_reduced(
    path: FilePath, size: tuple[int, int] | None, bits: int | None, most: float
) -> tuple[np.ndarray, int]:
    """Read as `read_image` does, but decode a JPEG at a half, quarter or eighth if ``most`` allows that.

    Returns the pixels and that factor. Each pixel stands for a square of the full image's, from its top left.
    """
    if is_frame(path):
        return read_frame(path), 1
    with _opened(path) as image:
        # Check this first: looking up a PNG's orientation decodes it, which loses the bit depth.
        is_deep = _is_deep(image)
        orientation = _orientation(image)
        as_stored = _follows_stored(image, size)
        factor = _reduce(image, most, is_turned=orientation in _UNDO)
        if is_deep and not image.mode.startswith("I"):
            # Pillow keeps only the high byte of 16-bit colours, so OpenCV decodes them. Both libraries
            # apply the orientation of a TIFF while decoding, and of no other format.
            is_upright = image.format == "TIFF" or orientation not in _UNDO
            image = Image.fromarray(eight_bit(_deep_values(path, image), bits))
            image.getexif()[ExifTags.Base.Orientation] = 1 if is_upright else orientation
        ImageOps.exif_transpose(image, in_place=True)
        if as_stored:
            image = image.transpose(_UNDO[orientation])
        if image.mode.startswith("I"):
            return as_rgb(eight_bit(_deep_values(path, image), bits)), factor
        if image.mode == "F":
            return as_rgb(np.nan_to_num(np.asarray(image))), factor
        return np.array(image if image.mode == "RGB" else image.convert("RGB")), factor


def _reduce(image: Image.Image, most: float, is_turned: bool) -> int:
    """Have a JPEG decoded smaller by a factor of up to ``most``, and return the factor."""
    width, height = image.size
    for factor in _JPEG_FACTORS:
        # A last, partial square would become the first when the image is turned, and shift all the others.
        would_shift = is_turned and (width % factor or height % factor)
        if factor <= min(most, width, height) and not would_shift:
            drafted = image.draft(None, (width // factor, height // factor))
            return round(width / drafted[1][2]) if drafted else 1
    return 1


def bits_used(paths: Iterable[FilePath]) -> int | None:
    """Return the most bits that any 16-bit photo among these uses, or None if there is no such photo."""
    bits = []
    for path in paths:
        # A damaged photo is reported when it is read.
        with suppress(ValueError, OSError), _opened(path) as image:
            if _is_deep(image):
                bits.append(depth_of(_deep_values(path, image)))
    return max(bits, default=None)


def _is_deep(image: Any) -> bool:
    """Return whether an image has more than 8 bits per channel."""
    is_packed = image.format in ("PNG", "TIFF") and any(";16" in str(tile.args) for tile in image.tile)
    return image.mode.startswith("I") or is_packed


def _deep_values(path: FilePath, image: Image.Image) -> np.ndarray:
    """Decode a 16-bit image as (H, W) grey or (H, W, 3) RGB uint16 values."""
    if image.mode.startswith("I"):
        return np.clip(np.asarray(image), 0, 65535).astype(np.uint16)
    with _encoded(path) as file:
        values = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None or values.dtype != np.uint16:
        raise OSError("its 16-bit colours cannot be decoded")
    return np.atleast_3d(values)[..., 2::-1]


def _encoded(path: FilePath) -> BinaryIO:
    return io.BytesIO(labelme_picture(path)) if is_embedded(path) else open(path, "rb")


def image_size(path: FilePath, size: tuple[int, int] | None = None) -> tuple[int, int]:
    """Return the (width, height) that ``read_image(path, size)`` would give, from the file's header."""
    if is_frame(path):
        return frame_size(path)
    with _opened(path) as image:
        if size is not None and tuple(size) == image.size:
            return image.size
        width, height = _shown_size(image)
        return (height, width) if _follows_stored(image, size) and _is_sideways(image) else (width, height)


def stored_size(path: FilePath) -> StoredSize | None:
    """Return the size that makes `read_image` ignore a photo's EXIF orientation; None if it has none."""
    if is_frame(path):
        return None
    with _opened(path) as image:
        width, height = _shown_size(image)
        if _orientation(image) not in _UNDO:
            return None
        return StoredSize((height, width) if _is_sideways(image) else (width, height))


def to_stored_pixels(path: FilePath) -> np.ndarray:
    """Return the 2 x 3 matrix from a photo as displayed to its stored pixels. Refuse a mirrored photo."""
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
    """Save an image atomically as 8-bit RGB, in the format of its suffix."""
    kind = WRITTEN.get(Path(path).suffix.lower())
    if kind is None:
        raise ValueError(f"{path}: an image's name must end in one of {', '.join(WRITTEN)}")
    with atomic_picture(path) as file:
        Image.fromarray(as_rgb(image)).save(file, kind, **_SAVE_OPTIONS.get(kind, {}))


def write_figure(path: FilePath, figure: "Figure") -> None:
    """Save a matplotlib figure atomically, in the format of its suffix."""
    with atomic_picture(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower() or "png", dpi=150)


@contextmanager
def _opened(path: FilePath) -> Iterator[Image.Image]:
    """Open an image with Pillow, and turn any failure to decode it into a ValueError that names the file."""
    too_large = f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels"
    Image.init()
    with _encoded(path) as file, warnings.catch_warnings():
        # Pillow warns about its own pixel limit, which is lower, and about metadata that we do not use.
        warnings.filterwarnings("ignore", module="PIL")
        try:
            with Image.open(file, formats=[kind for kind in Image.ID if kind not in _NOT_READ]) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise ValueError(too_large)
                yield image
        except Image.DecompressionBombError as error:
            raise ValueError(f"{path}: {too_large}") from error
        except UnidentifiedImageError as error:
            raise ValueError(f"{path} is in no image format that Pillow reads") from error
        except StatedSizeError as error:
            raise StatedSizeError(f"{path}: {error}") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        except (OSError, SyntaxError, EOFError, TypeError, LookupError, RuntimeError, struct.error) as error:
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
    """Return whether labels with this stated ``size`` refer to the stored pixels of a turned image."""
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
