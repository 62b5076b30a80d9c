"""What the columns of a keypoint row mean, once albumentations has laid them out."""

from typing import Any

import numpy as np

from ..sample.keypoints import STAND_IN, as_points, flags_of, keypoint_format
from .visibility import FlagColumn

_LEADING = 5
"""In a ``Compose`` a row is x, y, z, angle and scale, then any further columns, then the label fields."""
_Z = 2


class Columns:
    """The (M, C) ``rows`` that a transform got from a ``Compose`` with this ``processor``, or directly.

    Attributes
    ----------
    points : (M, 2) float32, NaN where unlabelled.
    depth : the column of z, if there is one.
    """

    def __init__(
        self, rows: np.ndarray, processor: Any, visibility_column: int | None, depth_column: int | None
    ) -> None:
        composed = processor is not None and rows.shape[1] >= _LEADING
        params: Any = processor.params if composed else None
        fields = list(params.label_fields or ()) if composed else []
        letters, first = (keypoint_format(params), _LEADING) if composed else ("xy", 2)
        last = rows.shape[1] - len(fields)

        def inside(column: int, what: str) -> int:
            if not len(letters) <= column < len(letters) + last - first:
                raise ValueError(f"the keypoints have no further column {column} for {what}")
            return first + column - len(letters)

        self._rows = rows
        self._visibility = [field] if composed and (field := FlagColumn.of_label_field(processor)) else []
        if visibility_column is not None and len(rows):
            self._visibility.append(FlagColumn(inside(visibility_column, "visibility")))
        self.depth = _Z if letters == "xyz" else None
        if depth_column is not None and len(rows) and depth_column != self.depth:
            self.depth = inside(depth_column, "depth")
        shown: np.ndarray | None
        if self._visibility:
            shown = self._visibility[0].read(rows) > 0
        else:
            shown = flags_of(rows[:, [0, 1, first]]) if last == first + 1 else None
        self._stand_ins = (rows[:, first:last] == STAND_IN).any(axis=1)
        self.points = as_points(rows[:, :2], shown).copy()
        self.points[self._stand_ins] = np.nan

    def labelled_rows(self) -> np.ndarray:
        """A copy of the rows, with `points` for their coordinates."""
        rows = self._rows.copy()
        rows[np.isnan(self.points[:, 0]), :2] = np.nan
        return rows

    def restore_placeholders(self, rows: np.ndarray, order: np.ndarray | slice) -> None:
        """In new ``rows``, which were taken in ``order``, give unlabelled points the coordinates they had."""
        missing = np.isnan(rows[:, 0])
        if missing.any():
            centre = rows[~missing, :2].mean(axis=0) if not missing.all() else 0
            rows[missing, :2] = self._rows[order][missing, :2]
            rows[self._stand_ins[order], :2] = centre

    def update_visibility(self, rows: np.ndarray, visible_after: Any) -> None:
        """Put ``visible_after(visible before)`` in each column that says what shows, in its own terms."""
        for column in self._visibility:
            column.update(rows, visible_after, np.isnan(self.points[:, 0]))
