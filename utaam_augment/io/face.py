"""The record that every annotation format is read into and written from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..geometry.boxes import tight_box
from ..geometry.schemes import MAX_POINTS
from ..sample.keypoints import as_points, as_rows
from .images import read_image
from .paths import readable
from .text import MAX_COORDINATE


class Units(NamedTuple):
    """A file of this ``format`` counts from the pixel ``first``, or in fractions of the image."""

    format: str
    first: int
    in_fractions: bool


@dataclass(frozen=True, slots=True, eq=False)
class Face:
    """One labelled face of a photo.

    Attributes
    ----------
    keypoints : (N, 2) float32
        0-based; NaN where unlabelled.
    box : (4,) float32 or None
        ``x_min, y_min, x_max, y_max``.
    visible : (N,) bool or None
    size : (width, height) or None
        What the annotation states; pass it to ``read_image``.
    ignored : bool
        A record that is not to be trained on: a box marked so, a crowd, or an entry with no points.
    source : str
        Where in its file the face was read, for messages.
    extra
        Whatever else its format carries, which only that format's writer understands.
    placeholders : (format, (N, 2) float32) or None
        The coordinates that its file gave the unlabelled points. A file of that format gets them back.
    read_as : (N, 2) float32 or None
        The points as they were read. A writer compares them, to see whether the other fields still hold.
    stale : frozenset of str
        The names of the other fields that are dropped once the face has moved.
    units : Units or None
        How its file counted pixels, if not as that format usually does.
    bits : int or None
        If its photo has 16 bits a value, how many of them the photos of its set use.
    """

    image: Path
    keypoints: np.ndarray
    box: np.ndarray | None = None
    visible: np.ndarray | None = None
    size: tuple[int, int] | None = None
    synthetic: bool = False
    ignored: bool = False
    source: str = ""
    extra: Any = None
    placeholders: tuple[str, np.ndarray] | None = None
    read_as: np.ndarray | None = None
    stale: frozenset[str] = frozenset()
    units: Units | None = None
    bits: int | None = None

    def read_photo(self) -> np.ndarray:
        """The (H, W, 3) uint8 RGB pixels that the labels lie on."""
        return read_image(self.image, self.size, self.bits)

    def mapped(self, scale: Any, shift: Any) -> "Face":
        """The face with its points and box at ``scale * place + shift``."""

        def move(places: np.ndarray | None) -> Any:
            if places is None:
                return None
            return (places.reshape(-1, 2) * scale + shift).reshape(places.shape).astype(np.float32)

        return replace(self, keypoints=move(self.keypoints), box=move(self.box), read_as=move(self.read_as))

    @property
    def moved(self) -> bool:
        return self.read_as is not None and not np.array_equal(self.read_as, self.keypoints, equal_nan=True)

    @property
    def crop_change(self) -> tuple[np.ndarray, float]:
        """How a crop around the points follows their move: its centre's shift, and the factor on its size."""
        old, new = (
            tight_box(points).reshape(2, 2).astype(float)
            for points in (self.read_as, self.keypoints)
            if points is not None
        )
        side = np.ptp(old, axis=0).max()
        return new.mean(axis=0) - old.mean(axis=0), float(np.ptp(new, axis=0).max() / side) if side else 1.0

    def coordinates(self, format: str) -> np.ndarray:
        """The (N, 2) points to write in ``format``."""
        if self.placeholders is None or self.placeholders[0] != format:
            return self.keypoints
        return np.where(self.labelled[:, None], self.keypoints, self.placeholders[1])

    @property
    def labelled(self) -> np.ndarray:
        """(N,) bool."""
        return np.isfinite(self.keypoints).all(axis=1)

    @property
    def bare(self) -> bool:
        """Whether this only lists a photo, with neither points nor a box."""
        return self.box is None and not len(self.keypoints)

    @property
    def any_box(self) -> np.ndarray:
        """The box, or else the points' tight box, for formats that need one."""
        return tight_box(as_points(self.keypoints)) if self.box is None else self.box


class Field(NamedTuple):
    """A further value that a file holds for a face, with its role in `Keys` if the format fixes that."""

    value: Any
    role: str | None = None


NO_POINTS = np.zeros((0, 2), np.float32)


def checked_points(points: Any) -> np.ndarray:
    """(N, 2) float32 within the limits. A point with one NaN coordinate is unlabelled."""
    if (np.abs(np.asarray(points, np.float64)) > MAX_COORDINATE + 1).any():
        raise ValueError(f"a coordinate is past the limit of {MAX_COORDINATE:,.0f}")
    points = np.array(as_rows(points)[:, :2])
    if len(points) > MAX_POINTS:
        raise ValueError(f"{len(points):,} points are over the limit of {MAX_POINTS:,}")
    points[np.isnan(points).any(axis=1)] = np.nan
    return points


def checked_box(corners: Sequence[float]) -> np.ndarray | None:
    """(4,) float32 from ``x_min, y_min, x_max, y_max``; None if all four are blank or zero."""
    box = checked_points(np.reshape(corners, (2, 2)))
    if np.isnan(corners).all() or not box.any():
        return None
    if not (box[0] <= box[1]).all():
        raise ValueError(
            f"a box needs four numbers, with x_min <= x_max and y_min <= y_max, not {[*corners]}"
        )
    return box.flatten()


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """(width, height), or None where a tool left them out or wrote a placeholder."""
    width, height = float(width or 0), float(height or 0)
    return (round(width), round(height)) if 0 < width < np.inf and 0 < height < np.inf else None


def relative_name(image: Path, folder: Path) -> str:
    """How an annotation file in ``folder`` names ``image``."""
    # The system resolves ".." after links, so the way up starts from the folder's real place.
    inside = Path(os.path.abspath(image)).is_relative_to(os.path.abspath(folder))
    name = os.path.relpath(image, folder) if inside else os.path.relpath(image.resolve(), folder.resolve())
    return readable(name).replace(os.sep, "/")
