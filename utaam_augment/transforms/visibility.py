"""The label field ``visible`` of an albumentations pipeline."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..sample.images import on_image
from ..sample.keypoints import shown_by, updated_flags

_FIELD = "visible"


class FlagColumn:
    """A column of keypoint rows that says which points show. ``encoder`` gave its values their codes."""

    def __init__(self, index: int, encoder: Any = None) -> None:
        self._index = index
        self._encoder = None if encoder is None or encoder.is_numerical else encoder

    @classmethod
    def of_label_field(cls, processor: Any) -> "FlagColumn | None":
        fields = list(processor.params.label_fields or ())
        if _FIELD not in fields:
            return None
        encoder = processor.label_manager.get_encoder("keypoints", _FIELD)
        return cls(fields.index(_FIELD) - len(fields), encoder)

    def read(self, rows: np.ndarray) -> np.ndarray:
        codes = rows[:, self._index]
        if self._encoder is None:
            return codes
        return self._encoder.inverse_transform(codes.astype(int)).astype(np.float32)

    def update(
        self, rows: np.ndarray, visible_after: Callable[[np.ndarray], np.ndarray], kept: np.ndarray
    ) -> None:
        """Write ``visible_after(visible before)`` in the column's own terms, but for the ``kept`` rows."""
        flags = self.read(rows)
        flags = np.where(kept, flags, updated_flags(flags, visible_after(shown_by(flags))))
        if self._encoder is not None:
            # AlbumentationsX numbers the values of a bool array, and an all-true one has no code for false.
            values = flags.astype(bool).tolist()
            flags = self._encoder.update(values).transform(values)
        rows[:, self._index] = flags


def hide_points_off_the_image(processor: Any) -> None:
    """Have a pipeline clear ``visible`` for a point that any of its steps takes off the image."""
    if processor and _FIELD in (processor.params.label_fields or ()):
        processor.filter = _HidingFilter(processor)


class _HidingFilter:
    """Stands for the ``filter`` that a pipeline calls on its keypoints after each step, and at its end."""

    def __init__(self, processor: Any) -> None:
        self._processor = processor

    def __call__(self, rows: np.ndarray, shape: Any) -> np.ndarray:
        rows = type(self._processor).filter(self._processor, rows, shape)
        column = FlagColumn.of_label_field(self._processor)
        if column is None or not rows.size:
            return rows
        size = (shape["height"], shape["width"]) if isinstance(shape, dict) else shape[-2:]
        kept = on_image(rows, size) | np.isnan(rows[:, 0])
        if not kept.all():
            rows = rows.copy()
            column.update(rows, np.zeros_like, kept)
        return rows
