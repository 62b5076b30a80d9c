"""Reading and updating the label field ``visible`` of an albumentations pipeline."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..sample.images import on_image
from ..sample.keypoints import shown_by, updated_flags

_FIELD = "visible"


class FlagColumn:
    """A column of the keypoint rows that says which points are visible.

    ``encoder`` is the albumentations label encoder that turned the user's values into the column's numbers.
    """

    def __init__(self, index: int, encoder: Any = None) -> None:
        self._index = index
        self._encoder = None if encoder is None or encoder.is_numerical else encoder

    @classmethod
    def of_label_field(cls, processor: Any) -> "FlagColumn | None":
        """Find the column of the label field ``visible``, or return None if the pipeline has none."""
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
        """Write ``visible_after(visible_before)`` in the column's own encoding, except in ``kept`` rows."""
        flags = self.read(rows)
        visible = visible_after(shown_by(flags))
        flags = np.where(kept, flags, updated_flags(flags, visible))
        if self._encoder is not None:
            # AlbumentationsX encodes only the values that it has seen, so False may still need a code.
            values = flags.astype(bool).tolist()
            flags = self._encoder.update(values).transform(values)
        rows[:, self._index] = flags


def hide_points_off_the_image(processor: Any) -> None:
    """Have a pipeline clear ``visible`` for a point that any of its steps takes off the image."""
    if processor and _FIELD in (processor.params.label_fields or ()):
        processor.filter = _HidingFilter(processor)


class _HidingFilter:
    """Replaces the ``filter`` that a pipeline calls on its keypoints after steps and at the end."""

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
