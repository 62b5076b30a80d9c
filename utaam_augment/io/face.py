"""The record that every annotation format is read into and written from."""

import math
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

MODEL_LABELLED, CONFIDENCE = "model_labelled", "confidence"
"""The names of the fields that mark a face whose points a detector made."""


class Units(NamedTuple):
    """The units of a file in ``format``: its first pixel's coordinate, and whether it uses fractions."""

    format: str
    first: int
    in_fractions: bool


@dataclass(frozen=True, slots=True, eq=False)
class Face:
    """One labelled face in a photo.

    Attributes
    ----------
    image : Path
        The photo.
    keypoints : (N, 2) float32 array
        ``x, y`` in pixels, counted from 0. Unlabelled points are NaN.
    box : (4,) float32 array or None
        ``x_min, y_min, x_max, y_max``.
    visible : (N,) bool array or None
        Which points are visible, if the file says.
    size : (width, height) or None
        The image size that the annotation states. Pass it to ``read_image``.
    ignored : bool
        Whether to leave the record out of training: it is marked so, is a crowd, or has no points.
    source : str
        Where in its file the face was read, for messages.
    extra : object
        The format's other data, which only that format's writer understands.
    placeholders : (format, (N, 2) float32 array) or None
        The coordinates that the file gave to unlabelled points. Writing the same format restores them.
    read_as : (N, 2) float32 array or None
        The points as they were read, from which a writer sees whether the face has moved.
    stale : frozenset of str
        The names of the extra fields that a writer drops if the face has moved.
    units : Units or None
        The file's units, if they differ from the format's default.
    bits : int or None
        For a 16-bit photo, how many of those bits the dataset's photos use.
    confidence : float or None
        If set, a detector made the points, with this confidence or NaN. Writers mark them as model-labelled.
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
    confidence: float | None = None

    def read_photo(self) -> np.ndarray:
        """Read the photo as (H, W, 3) uint8 RGB, in the orientation that the labels refer to."""
        return read_image(self.image, self.size, self.bits)

    def mapped(self, scale: Any, shift: Any) -> "Face":
        """Return a copy with each point and box corner moved to ``scale * point + shift``."""

        def move(places: np.ndarray | None) -> Any:
            if places is None:
                return None
            return (places.reshape(-1, 2) * scale + shift).reshape(places.shape).astype(np.float32)

        return replace(self, keypoints=move(self.keypoints), box=move(self.box), read_as=move(self.read_as))

    def provenance(self, confidence_name: str = CONFIDENCE) -> dict[str, float]:
        """Return the fields that mark a detector's points, given the format's name for a confidence."""
        if self.confidence is None:
            return {}
        known = {} if math.isnan(self.confidence) else {confidence_name: round(self.confidence, 3)}
        return {MODEL_LABELLED: 1} | known

    @property
    def moved(self) -> bool:
        return self.read_as is not None and not np.array_equal(self.read_as, self.keypoints, equal_nan=True)

    @property
    def crop_change(self) -> tuple[np.ndarray, float]:
        """The centre shift and the size factor that keep a crop around the points after they have moved."""
        old, new = (
            tight_box(points).reshape(2, 2).astype(float)
            for points in (self.read_as, self.keypoints)
            if points is not None
        )
        old_side, new_side = np.ptp(old, axis=0).max(), np.ptp(new, axis=0).max()
        return new.mean(axis=0) - old.mean(axis=0), float(new_side / old_side) if old_side else 1.0

    def coordinates(self, format: str) -> np.ndarray:
        """Return the (N, 2) points to write, with their placeholders if those were read from ``format``."""
        if self.placeholders is None or self.placeholders[0] != format:
            return self.keypoints
        return np.where(self.labelled[:, None], self.keypoints, self.placeholders[1])

    @property
    def labelled(self) -> np.ndarray:
        """An (N,) bool mask of the points that have coordinates."""
        return np.isfinite(self.keypoints).all(axis=1)

    @property
    def bare(self) -> bool:
        """Whether the record only lists a photo, with neither points nor a box."""
        return self.box is None and not len(self.keypoints)

    @property
    def any_box(self) -> np.ndarray:
        """The box, or else the points' tight box, for formats that need one."""
        return tight_box(as_points(self.keypoints)) if self.box is None else self.box


class Field(NamedTuple):
    """An extra value that a file holds for a face, and its role in `Keys` if the format defines one."""

    value: Any
    role: str | None = None


NO_POINTS = np.zeros((0, 2), np.float32)


def checked_points(points: Any) -> np.ndarray:
    """Check points against the limits, and return (N, 2) float32. One NaN makes the whole point NaN."""
    if (np.abs(np.asarray(points, np.float64)) > MAX_COORDINATE + 1).any():
        raise ValueError(f"a coordinate is past the limit of {MAX_COORDINATE:,.0f}")
    points = np.array(as_rows(points)[:, :2])
    if len(points) > MAX_POINTS:
        raise ValueError(f"{len(points):,} points are over the limit of {MAX_POINTS:,}")
    points[np.isnan(points).any(axis=1)] = np.nan
    return points


def checked_box(corners: Sequence[float]) -> np.ndarray | None:
    """Check ``x_min, y_min, x_max, y_max`` and return (4,) float32, or None if all are blank or zero."""
    box = checked_points(np.reshape(corners, (2, 2)))
    if np.isnan(corners).all() or not box.any():
        return None
    if not (box[0] <= box[1]).all():
        raise ValueError(
            f"a box needs four numbers, with x_min <= x_max and y_min <= y_max, not {[*corners]}"
        )
    return box.flatten()


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Return an annotation's (width, height), or None if they are missing or placeholders."""
    width, height = float(width or 0), float(height or 0)
    return (round(width), round(height)) if 0 < width < np.inf and 0 < height < np.inf else None


def relative_name(image: Path, folder: Path) -> str:
    """Return the name by which an annotation file in ``folder`` refers to ``image``."""
    # The system follows symbolic links before "..", so a name that climbs must start from the real folder.
    inside = Path(os.path.abspath(image)).is_relative_to(os.path.abspath(folder))
    name = os.path.relpath(image, folder) if inside else os.path.relpath(image.resolve(), folder.resolve())
    return readable(name).replace(os.sep, "/")
