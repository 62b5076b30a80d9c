"""Arrange a table's photos on the identity x pose x illumination x expression grid, checking them first."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from tqdm import tqdm

from ...io.formats.pts import read_pts
from ...io.images import image_size
from ...io.table import SampleRow
from ...io.text import line_error
from ...sample.images import on_image
from ...sample.keypoints import as_points

MAX_POINTS = 1000
MAX_STATES = {"people": 2000, "views": 500, "lights": 500, "expressions": 500}

_NEAR_DEGREES = 3.0
_STRAY_DEGREES = 30.0
_MISFIT = 0.6
"""How far a shape may lie from its view's median, in face radii: twice a scream or 30 degrees of yaw."""


class Grid:
    """The usable ``rows`` of the table named ``source``, and the cell that each one fills.

    Attributes
    ----------
    identities, poses, illuminations, expressions : tuple of str
        The labels in the table's order, except that poses go by angle and "neutral" is the first expression.
    angles : (P, 2) ndarray
        The median yaw and pitch of each view.
    cells : (M, 4) ndarray of int
        Each row's person, view, light and expression.
    left_out : tuple of str
        The people who have no usable row.
    """

    def __init__(self, rows: Sequence[SampleRow], source: str | os.PathLike[str]) -> None:
        self.source = source
        self.rows = [row for row in rows if row.usable]
        if not self.rows:
            raise ValueError(f"{source}: no row is usable")
        self.identities, people = _states([row.identity for row in self.rows])
        self.illuminations, lights = _states([row.illumination for row in self.rows])
        self.expressions, expressions = _states([row.expression for row in self.rows], first="neutral")
        known = set(self.identities)
        self.left_out = _states([row.identity for row in rows if row.identity not in known])[0]
        self.poses, views, self.angles = self._views()
        self.sizes = len(self.identities), len(self.poses), len(self.illuminations), len(self.expressions)
        for (name, limit), size in zip(MAX_STATES.items(), self.sizes, strict=True):
            if size > limit:
                raise ValueError(f"{source}: {size:,} {name} are over the limit of {limit:,}")
        self.cells = np.column_stack([people, views, lights, expressions])
        self._refuse_repeats()

    @property
    def observed(self) -> np.ndarray:
        """(I, P, L, E) bool: which cells have a photo."""
        filled = np.zeros(self.sizes, bool)
        filled[tuple(self.cells.T)] = True
        return filled

    @contextmanager
    def blaming(self, row: SampleRow) -> Iterator[None]:
        """Name the row in any error about its files."""
        try:
            yield
        except OSError as error:
            problem = f"cannot read {error.filename}: {error.strerror}"
            raise line_error(self.source, row.line, problem) from error
        except ValueError as error:
            raise line_error(self.source, row.line, error) from error

    def read_shapes(self, progress: bool = False) -> np.ndarray:
        """Read every row's points as (M, N, 2), checking them against each other and the images' sizes."""
        shapes = []
        for row in tqdm(self.rows, desc="checking photos", unit="photo", disable=not progress):
            with self.blaming(row):
                shapes.append(_checked_shape(row))
        n_points = Counter(map(len, shapes)).most_common(1)[0][0]
        for row, shape in zip(self.rows, shapes, strict=True):
            if len(shape) != n_points:
                problem = f"{row.landmarks} has {len(shape)} points, but other rows have {n_points}"
                raise line_error(self.source, row.line, problem)
            if max(row.hidden, default=0) >= n_points:
                problem = f"hidden lists point {max(row.hidden)}, but they run from 0 to {n_points - 1}"
                raise line_error(self.source, row.line, problem)
        return np.stack(shapes)

    def hidden(self, n_points: int) -> np.ndarray:
        """Return the (P, N) share of each view's photos that hide each point."""
        views = self.cells[:, 1]
        counts = np.zeros((len(self.poses), n_points))
        for row, view in zip(self.rows, views, strict=True):
            counts[view, list(row.hidden)] += 1
        return counts / np.bincount(views)[:, None]

    def refuse_misfits(self, aligned: np.ndarray) -> None:
        """Refuse a row whose aligned shape is unlike the others of its view: it would distort the model."""
        for view in range(len(self.poses)):
            members = np.flatnonzero(self.cells[:, 1] == view)
            deviations = aligned[members] - np.median(aligned[members], axis=0)
            distances = np.linalg.norm(deviations, axis=2).mean(axis=1)
            if distances.max() > max(_MISFIT, 4 * np.median(distances)):
                row = self.rows[members[distances.argmax()]]
                problem = f"the points of {row.landmarks} are unlike the others of its view"
                raise line_error(self.source, row.line, f"{problem}: check their order, or set usable to 0")

    def _views(self) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
        """Group the rows into views. Return the views' names, each row's view, and the views' angles."""
        own = np.array([(row.yaw, row.pitch) for row in self.rows]) + 0.0  # Turns -0.0 into 0.0.
        unnamed = [row for row in self.rows if row.pose is None]
        if len(unnamed) == len(self.rows):
            angles, views = np.unique(own, axis=0, return_inverse=True)
            self._refuse_per_image_angles(angles, np.bincount(views.ravel()))
            return tuple(f"yaw {yaw:g}, pitch {pitch:g}" for yaw, pitch in angles), views.ravel(), angles
        if unnamed:
            raise line_error(self.source, unnamed[0].line, "pose is empty, but other rows name theirs")
        names, views = _states([str(row.pose) for row in self.rows])
        if len(names) > MAX_STATES["views"]:
            raise ValueError(
                f"{self.source}: {len(names):,} views are over the limit of {MAX_STATES['views']}"
            )
        angles = np.array([np.median(own[views == view], axis=0) for view in range(len(names))])
        gaps = _gaps(angles)
        if gaps.min() < 0.5:
            one, other = np.unravel_index(gaps.argmin(), gaps.shape)
            raise ValueError(
                f"{self.source}: the poses {names[one]!r} and {names[other]!r} are both at yaw "
                f"{angles[one, 0]:g} and pitch {angles[one, 1]:g}: give them one name, or their true angles"
            )
        for row, view, offset in zip(self.rows, views, np.abs(own - angles[views]).max(axis=1), strict=True):
            if offset > _STRAY_DEGREES:
                problem = f"its angles are {offset:.0f} degrees from the median of the pose {names[view]!r}"
                raise line_error(self.source, row.line, f"{problem}: correct one of them, or set usable to 0")
        order = np.lexsort(angles.T[::-1])
        return tuple(names[view] for view in order), np.argsort(order)[views], angles[order]

    def _refuse_per_image_angles(self, angles: np.ndarray, photos: np.ndarray) -> None:
        """Refuse angles that look measured per photo. Nominal ones are shared by many, or are far apart."""
        cells_per_view = len(self.identities) * len(self.illuminations) * len(self.expressions)
        half_empty = photos <= cells_per_view / 2
        mostly_unique = cells_per_view > 1 and len(angles) > 3 and (photos == 1).mean() > 0.75
        if (
            len(angles) > MAX_STATES["views"]
            or (half_empty & (_gaps(angles).min(axis=1) < _NEAR_DEGREES)).any()
            or mostly_unique
        ):
            raise ValueError(
                f"{self.source}: its {len(self.rows):,} photos have {len(angles):,} different angles, "
                "which look measured per image. Add a pose column that names each photo's view (such as "
                "left or front): rows with one pose are one view, at their median angle"
            )

    def _refuse_repeats(self) -> None:
        seen: dict[tuple[int, ...], int] = {}
        for row, cell in zip(self.rows, map(tuple, self.cells.tolist()), strict=True):
            if cell in seen:
                raise line_error(
                    self.source,
                    row.line,
                    f"repeats the cell of line {seen[cell]} (identity {row.identity}, {self.poses[cell[1]]}, "
                    f"illumination {row.illumination}, expression {row.expression}): set usable to 0 on one",
                )
            seen[cell] = row.line


def _states(labels: list[str], first: str | None = None) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the distinct labels, with ``first`` in front, and each label's index among them."""
    names = sorted(dict.fromkeys(labels), key=lambda label: label.casefold() != first)
    index = {name: place for place, name in enumerate(names)}
    return tuple(names), np.array([index[label] for label in labels], int)


def _gaps(angles: np.ndarray) -> np.ndarray:
    """Measure the (P, P) distances between views, with infinity on the diagonal."""
    return np.linalg.norm(angles[:, None] - angles, axis=2) + np.diag(np.full(len(angles), np.inf))


def _checked_shape(row: SampleRow) -> np.ndarray:
    width, height = image_size(row.image)
    shape = as_points(read_pts(row.landmarks))
    if not 3 <= len(shape) <= MAX_POINTS:
        raise ValueError(f"{row.landmarks} has {len(shape)} points; a model takes 3 to {MAX_POINTS:,}")
    if not np.isfinite(shape).all():
        point = np.isfinite(shape).all(axis=1).argmin()
        raise ValueError(
            f"point {point} of {row.landmarks} is unlabelled. Put a self-occluded point on the "
            "face's outline and list it under hidden, or set usable to 0"
        )
    if np.ptp(shape[:, 1]) < 2:
        raise ValueError(f"the points of {row.landmarks} span under 2 pixels; they must be in pixels")
    if on_image(shape, (height, width)).mean() < 0.5:
        raise ValueError(f"most points of {row.landmarks} lie off the {width} x {height} image")
    return shape
