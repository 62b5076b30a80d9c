"""A Hugging Face ``datasets.Dataset``, with the user's own column names, as a sequence of samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..sample.keypoints import as_points
from ..sample.sample import Sample, as_sample


class FromColumns:
    """The rows of ``dataset`` as samples, for our Datasets and trainers.

    Parameters
    ----------
    image, keypoints, box, visible : the columns that hold these. A box is ``x_min, y_min, x_max, y_max``.
    keep : further columns to pass on, such as a mask.
    """

    def __init__(
        self,
        dataset: Any,
        image: str = "image",
        keypoints: str = "keypoints",
        *,
        box: str | None = None,
        visible: str | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        named = {"image": image, "keypoints": keypoints, "box": box, "visible": visible}
        self._columns = {key: column for key, column in named.items() if column} | {
            name: name for name in keep
        }
        self._rows = dataset.select_columns(list(self._columns.values()))
        self._points = dataset.select_columns(keypoints)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Sample:
        row = self._rows[int(index)]
        return as_sample({key: row[column] for key, column in self._columns.items()})

    def keypoints(self, index: int) -> np.ndarray:
        """A face's points, without decoding its image."""
        return as_points(self._points[int(index)][self._columns["keypoints"]])
