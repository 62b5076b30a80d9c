"""Build a UT-AAM from one's own multi-view photos, with gaps (paper, IV-A to IV-C)."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from ...geometry.schemes import SchemeLike
from ...io.images import read_image
from ...io.table import SampleRow, read_sample_table
from ...support.arguments import FilePath
from ...tensor.completion import check_choices, complete_and_report
from ...tensor.hosvd import truncation_costs
from ..multilinear.texture import MAX_TEXTURE_VALUES
from ..multilinear.texture_vector import SIZE_STEP, vector_length
from ..utaam import UTAAM
from .alignment import align_views, frontal_view
from .assemble import SHAPE_MODES, TEXTURE_MODES, assemble, extract_texture, reference_mesh
from .grid import Grid
from .report import BuildReport, Truncation
from .scheme import settle_scheme

DEFAULT_RANKS = {"identity": 200, "pose": 100, "illumination": 9, "expression": 50}
"""The upper limit of each mode's rank. Nine dimensions hold nearly all distant light on a matte surface."""
MAX_RESOLUTION = 1024

_COMFORTABLE_VALUES = 2**27
"""The default resolution aims to stay under this many texture values. Each costs a byte in every worker."""


def build_model(table: FilePath, completion: str = "m2sa", **settings: Any) -> UTAAM:
    """Build a model from a table of multi-view photos, which may have gaps.

    Progress and the report go to stderr, unless ``progress=False``.

    Parameters
    ----------
    table : str or path-like
        A CSV file with one row for each photo. `Builder` lists its columns.
    completion : str
        The method that fills the gaps: see `utaam_augment.tensor.completion.complete`.
    **settings
        The other arguments of `Builder`.

    Returns
    -------
    UTAAM
        The new model.

    Examples
    --------
    >>> ua.build_model("samples.csv", resolution=64, progress=False).yaw_range
    (-40.0, 40.0)
    """
    builder = Builder(completion=completion, **settings)
    model, report = builder.build(table)
    if builder.progress:
        print(report, file=sys.stderr)
    return model


@dataclass(kw_only=True)
class Builder:
    """Builds a model from a table of photos, and reports on the build.

    The table has the columns ``image``, ``landmarks``, ``identity`` and ``yaw`` and, optionally,
    ``pitch``, ``pose``, ``expression``, ``illumination``, ``usable`` and ``hidden``.

    Parameters
    ----------
    completion, start : str
        How gaps are filled, and from what first guess: see `utaam_augment.tensor.completion.complete`.
    seed : int or None
        The seed of the completion.
    scheme : Scheme or str, optional
        The layout of the points. It gives the mirror order, and lets a model of the 68 points serve other
        schemes. By default it is the built-in scheme with as many points, if the photos agree with it.
    mirror : sequence of int, optional
        For each point, the index of its twin on the face's other side. Mirroring needs only this, no scheme.
    resolution : int, optional
        The side of the texture, a multiple of 32. By default it follows the size of the faces, up to 256,
        and is lowered as far as 128 for a large grid.
    ranks : mapping, optional
        Upper limits by mode, such as ``{"identity": 40}``, in place of those in `DEFAULT_RANKS`.
    progress : bool
        Whether to show progress bars on stderr.

    Examples
    --------
    >>> model, report = Builder(resolution=64, progress=False).build("samples.csv")
    >>> report.n_points
    68
    """

    completion: str = "m2sa"
    start: str = "paper"
    seed: int | None = 0
    scheme: SchemeLike = None
    mirror: Sequence[int] | np.ndarray | None = None
    resolution: int | None = None
    ranks: Mapping[str, int] | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        check_choices(self.completion, self.start)
        resolutions = range(SIZE_STEP, MAX_RESOLUTION + 1, SIZE_STEP)
        if self.resolution is not None and self.resolution not in resolutions:
            raise ValueError(f"resolution must be a multiple of {SIZE_STEP}, up to {MAX_RESOLUTION}")
        for mode, rank in (self.ranks or {}).items():
            if mode not in DEFAULT_RANKS or not isinstance(rank, int | np.integer) or rank < 1:
                raise ValueError(f"ranks maps any of {', '.join(DEFAULT_RANKS)} to a whole number from 1")

    def build(self, table: FilePath) -> tuple[UTAAM, BuildReport]:
        """Return the model of a table and its report. Bad rows are refused before any gap is filled."""
        grid = Grid(read_sample_table(table), table)
        return self.build_grid(grid, grid.read_shapes(self.progress), lambda row: read_image(row.image))

    def build_grid(
        self, grid: Grid, shapes: np.ndarray, photo: Callable[[SampleRow], np.ndarray]
    ) -> tuple[UTAAM, BuildReport]:
        """Build from a grid and the (M, N, 2) ``shapes`` of its rows. ``photo`` returns a row's RGB image."""
        resolution = self._resolution(grid, shapes)
        n_points = shapes.shape[1]
        hidden = grid.hidden(n_points)
        people, views, _, expressions = grid.cells.T
        aligned = align_views(shapes, views, grid.angles, hidden)
        grid.refuse_misfits(aligned)
        means = np.stack([aligned[views == view].mean(axis=0) for view in range(len(grid.poses))])
        mirror, ibug68 = settle_scheme(means, grid.angles, hidden, self.scheme, self.mirror)
        mesh = reference_mesh(means[frontal_view(grid.angles)], resolution, mirror)

        textures = np.zeros((*grid.sizes, vector_length(mesh.size)), np.float32)
        rows = tqdm(grid.rows, desc="reading textures", unit="photo", disable=not self.progress)
        for row, cell, points, aligned_points in zip(rows, grid.cells, shapes, aligned, strict=True):
            with grid.blaming(row):
                textures[tuple(cell)] = extract_texture(mesh, photo(row), points, aligned_points)

        # Light does not move the points (eq. 14), so a shape is the mean over the lights that have one.
        counts = grid.observed.sum(axis=2)
        flat = np.zeros((*counts.shape, 2 * n_points))
        np.add.at(flat, (people, views, expressions), aligned.reshape(len(aligned), -1))
        flat /= counts.clip(min=1)[..., None]
        choices = self.completion, self.start, self.seed, self.progress
        completions = {
            name: complete_and_report(tensor, observed, *choices, overwrite=True)[1]
            for name, tensor, observed in (("shape", flat, counts > 0), ("texture", textures, grid.observed))
        }

        ranks = DEFAULT_RANKS | dict(self.ranks or {})
        with tqdm(total=2, desc="decomposing", unit="step", disable=not self.progress) as bar:
            completed_shapes = flat.reshape(*counts.shape, n_points, 2)
            model = assemble(grid, mesh, completed_shapes, hidden, textures, ranks, ibug68)
            bar.update()
            cuts = _truncations("shape", flat, SHAPE_MODES, model.shape.factors)
            cuts += _truncations("texture", textures, TEXTURE_MODES, model.texture.factors)
            bar.update()
        can_mirror = mirror is not None
        return model, BuildReport(grid, n_points, resolution, can_mirror, self.completion, completions, cuts)

    def _resolution(self, grid: Grid, shapes: np.ndarray) -> int:
        cells = math.prod(grid.sizes)
        side = self.resolution
        if side is None:
            # The points take up about two thirds of the texture's side.
            sharp = 1.5 * np.median(np.ptp(shapes, axis=1).max(axis=1))
            values_per_texel = vector_length((2, 2)) / 4
            affordable = max(128, math.sqrt(_COMFORTABLE_VALUES / cells / values_per_texel))
            side = int(max(64, min(sharp + SIZE_STEP - 1, affordable, 256))) // SIZE_STEP * SIZE_STEP
        if cells * vector_length((side, side)) > MAX_TEXTURE_VALUES:
            raise ValueError(
                f"{grid.source}: {' x '.join(map(str, grid.sizes))} cells at a resolution of {side} are over "
                f"the limit of {MAX_TEXTURE_VALUES:,} texture values: lower the resolution, or merge states"
            )
        return int(side)


def _truncations(
    name: str, tensor: np.ndarray, modes: Sequence[str], factors: Sequence[np.ndarray]
) -> list[Truncation]:
    """Measure what the model's ranks cost each mode of ``tensor``, which is centred in place."""
    tensor -= tensor.reshape(-1, tensor.shape[-1]).mean(axis=0, dtype=np.float64).astype(tensor.dtype)
    cuts = zip(modes, factors, truncation_costs(tensor), strict=False)
    return [Truncation(name, mode, factor.shape[1], costs) for mode, factor, costs in cuts]
