"""Read a Hugging Face ``datasets.Dataset`` as a sequence of samples, whatever its columns are called."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..sample.keypoints import as_points
from ..sample.sample import Sample, as_sample


class FromColumns:
    """A view of a Hugging Face dataset's rows as samples, for this package's Datasets and trainers.

    Parameters
    ----------
    dataset : datasets.Dataset
        A table with one face in each row.
    image, keypoints : str
        The names of the columns that hold the image and the points.
    box, visible : str, optional
        The names of the columns that hold the box (``x_min, y_min, x_max, y_max``) and the visibility flags.
    keep : sequence of str
        Further columns to pass on, such as a mask.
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
        self._columns = {key: column for key, column in named.items() if column}
        self._columns |= {name: name for name in keep}
        self._rows = dataset.select_columns(list(self._columns.values()))
        self._points = dataset.select_columns(keypoints)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Sample:
        row = self._rows[int(index)]
        return as_sample({key: row[column] for key, column in self._columns.items()})

    def keypoints(self, index: int) -> np.ndarray:
        """Return a face's (N, 2) points without decoding its image."""
        return as_points(self._points[int(index)][self._columns["keypoints"]])
