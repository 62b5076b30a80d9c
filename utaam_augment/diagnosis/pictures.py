"""Small pictures of faces with their labels and a detector's points, for the reports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import FigureBase

from ..geometry.crop import crop_image, square_around
from ..geometry.similarity import transform_points

TILE_INCHES = 1.9
LEGEND = "Labels are green, and the detector's points red."
_SIZE, _MARGIN = 256, 0.2


class Tile(NamedTuple):
    """A square crop around a face's labels, with (N, 2) points in its own pixels."""

    image: np.ndarray
    labels: np.ndarray
    found: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, labels: np.ndarray, found: np.ndarray) -> "Tile":
        matrix = square_around(labels, image.shape, _SIZE, _MARGIN)
        return cls(crop_image(image, matrix, _SIZE), *(transform_points(matrix, p) for p in (labels, found)))


def draw_tiles(figure: FigureBase, tiles: Sequence[tuple[Tile, str]], columns: int) -> None:
    """Fill a figure with tiles under their captions. A line joins each label to the detector's point."""
    rows = -(-len(tiles) // columns)
    for place, (tile, caption) in enumerate(tiles, 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(tile.image)
        axes.set_autoscale_on(False)
        gaps = np.full_like(tile.labels, np.nan)
        lines = np.stack([tile.labels, tile.found, gaps], axis=1).reshape(-1, 2)
        axes.plot(*lines.T, color="yellow", linewidth=0.4)
        for points, colour in (tile.found, "red"), (tile.labels, "lime"):
            axes.plot(*points.T, ".", color=colour, markersize=2)
        axes.set_title(caption, fontsize=8, parse_math=False)
        axes.set_axis_off()
