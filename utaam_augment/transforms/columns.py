"""What the columns of a keypoint row mean, once albumentations has laid them out."""

from typing import Any

import numpy as np

from ..sample.keypoints import STAND_IN, as_points, flags_of, keypoint_format
from .visibility import FlagColumn

_LEADING = 5
"""In a ``Compose`` a row is x, y, z, angle and scale, then any extra columns, then the label fields."""
_Z = 2


class Columns:
    """The coordinates, visibility and depth in the (M, C) keypoint ``rows`` that a transform was given.

    ``processor`` is the ``Compose``'s keypoint processor, or None in a direct call. ``visibility_column`` and
    ``depth_column`` count columns as the user laid them out, before the ``Compose`` rearranged them.

    Attributes
    ----------
    points : ndarray
        (M, 2) float32, NaN where a point is unlabelled.
    depth : int or None
        The column of z, if there is one.
    """

    def __init__(
        self, rows: np.ndarray, processor: Any, visibility_column: int | None, depth_column: int | None
    ) -> None:
        self._rows = rows
        self._visibility: list[FlagColumn] = []
        # The user's extra columns are rows[:, first:last].
        letters = "xy"
        first, last = 2, rows.shape[1]
        if processor is not None and rows.shape[1] >= _LEADING:
            letters = keypoint_format(processor.params)
            first = _LEADING
            last -= len(processor.params.label_fields or ())
            if field := FlagColumn.of_label_field(processor):
                self._visibility.append(field)

        def in_rows(column: int, what: str) -> int:
            index = first + column - len(letters)
            if not first <= index < last:
                raise ValueError(f"the keypoints have no further column {column} for {what}")
            return index

        if visibility_column is not None and len(rows):
            self._visibility.append(FlagColumn(in_rows(visibility_column, "visibility")))
        self.depth = _Z if letters == "xyz" else None
        if depth_column is not None and len(rows) and depth_column != self.depth:
            self.depth = in_rows(depth_column, "depth")
        shown: np.ndarray | None
        if self._visibility:
            shown = self._visibility[0].read(rows) > 0
        else:
            shown = flags_of(rows[:, [0, 1, first]]) if last == first + 1 else None
        self._stand_ins = (rows[:, first:last] == STAND_IN).any(axis=1)
        self.points = as_points(rows[:, :2], shown).copy()
        self.points[self._stand_ins] = np.nan

    def labelled_rows(self) -> np.ndarray:
        """Return a copy of the rows in which unlabelled points have NaN for x and y."""
        rows = self._rows.copy()
        rows[np.isnan(self.points[:, 0]), :2] = np.nan
        return rows

    def restore_placeholders(self, rows: np.ndarray, order: np.ndarray | slice) -> None:
        """Give the unlabelled points in new ``rows``, taken in ``order``, their old coordinates back.

        A point that a Dataset marked with `STAND_IN` goes to the centre of the new face instead.
        """
        missing = np.isnan(rows[:, 0])
        if missing.any():
            centre = rows[~missing, :2].mean(axis=0) if not missing.all() else 0
            rows[missing, :2] = self._rows[order][missing, :2]
            rows[self._stand_ins[order], :2] = centre

    def update_visibility(self, rows: np.ndarray, visible_after: Any) -> None:
        """Write ``visible_after(visible_before)`` into every visibility column of ``rows``."""
        for column in self._visibility:
            column.update(rows, visible_after, np.isnan(self.points[:, 0]))
