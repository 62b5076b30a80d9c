"""Build a UT-AAM from one's own multi-view photos, with gaps (paper, IV-A to IV-C)."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from ...geometry.mesh import Mesh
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
from .assemble import assemble, extract_texture, reference_mesh
from .grid import Grid
from .report import BuildReport, Truncation
from .scheme import settle_scheme

DEFAULT_RANKS = {"identity": 200, "pose": 100, "illumination": 9, "expression": 50}
"""Upper limits. Nine directions hold nearly all that distant lights do to a matte surface."""
MAX_RESOLUTION = 1024

_SHAPE_MODES = ("identity", "pose", "expression")
_COMFORTABLE_VALUES = 2**27
"""A loaded model holds a byte for each value of its texture tensor, in every worker."""


def build_model(table: FilePath, completion: str = "m2sa", **settings: Any) -> UTAAM:
    """Build a model from a table of photos; `Builder` lists the columns and the other settings.

    Progress and the report go to stderr, unless ``progress=False``.

    Returns
    -------
    The `UTAAM`.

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
    """The settings of a build.

    The table has the columns ``image``, ``landmarks``, ``identity`` and ``yaw`` and, optionally,
    ``pitch``, ``pose``, ``expression``, ``illumination``, ``usable`` and ``hidden``.

    Parameters
    ----------
    completion, start, seed
        How gaps are filled: see `utaam_augment.tensor.completion.complete`.
    scheme
        The layout of the points. Left out, it is the built-in one with as many points, if the photos
        bear it out. It gives the mirror order, and lets a model of the 68 serve other schemes.
    mirror
        For each point, the index of its twin on the face's other side: all that is needed to mirror.
    resolution
        The side of the texture, a multiple of 32. By default it follows the photos, up to 256, and
        falls as far as 128 for a large grid.
    ranks
        Upper limits by mode, such as ``{"identity": 40}``, in place of `DEFAULT_RANKS`.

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
        if self.resolution is not None and self.resolution not in range(
            SIZE_STEP, MAX_RESOLUTION + 1, SIZE_STEP
        ):
            raise ValueError(f"resolution must be a multiple of {SIZE_STEP}, up to {MAX_RESOLUTION}")
        for mode, rank in (self.ranks or {}).items():
            if mode not in DEFAULT_RANKS or not isinstance(rank, int | np.integer) or rank < 1:
                raise ValueError(f"ranks maps any of {', '.join(DEFAULT_RANKS)} to a whole number from 1")

    def build(self, table: FilePath) -> tuple[UTAAM, BuildReport]:
        """The model and its report. A bad row is named before any tensor is completed."""
        grid = Grid(read_sample_table(table), table)
        return self.build_grid(grid, grid.read_shapes(self.progress), lambda row: read_image(row.image))

    def build_grid(
        self, grid: Grid, shapes: np.ndarray, photo: Callable[[SampleRow], np.ndarray]
    ) -> tuple[UTAAM, BuildReport]:
        """The same from the (M, N, 2) ``shapes`` of a grid's rows; ``photo`` gives a row's RGB image."""
        resolution, n_points = self._resolution(grid, shapes), shapes.shape[1]
        hidden, views = grid.hidden(n_points), grid.cells[:, 1]
        aligned = align_views(shapes, views, grid.angles, hidden)
        grid.refuse_misfits(aligned)
        means = np.stack([aligned[views == view].mean(axis=0) for view in range(len(grid.poses))])
        mirror, ibug68 = settle_scheme(means, grid.angles, hidden, self.scheme, self.mirror)
        mesh = reference_mesh(means[frontal_view(grid.angles)], resolution, mirror)

        textures = self._textures(grid, mesh, shapes, aligned, photo)
        # Light does not move the points (eq. 14), so a shape is the mean over the lights that have one.
        counts = grid.observed.sum(axis=2)
        flat = np.zeros((*counts.shape, 2 * n_points))
        np.add.at(flat, tuple(grid.cells.T[[0, 1, 3]]), aligned.reshape(len(aligned), -1))
        flat /= counts.clip(min=1)[..., None]
        choices = self.completion, self.start, self.seed, self.progress
        completions = {
            name: complete_and_report(tensor, observed, *choices, overwrite=True)[1]
            for name, tensor, observed in (("shape", flat, counts > 0), ("texture", textures, grid.observed))
        }

        ranks = DEFAULT_RANKS | dict(self.ranks or {})
        with tqdm(total=2, desc="decomposing", unit="step", disable=not self.progress) as bar:
            model = assemble(
                mesh,
                flat.reshape(*counts.shape, n_points, 2),
                hidden,
                textures,
                grid.angles,
                grid.identities,
                grid.illuminations,
                grid.expressions,
                # The rings follow the points and depth follows the pose, so this vertex rank loses nothing.
                shape_ranks=[*(ranks[mode] for mode in _SHAPE_MODES), 2 * n_points + len(grid.poses)],
                texture_ranks=list(ranks.values()),
                ibug68=ibug68,
            )
            bar.update()
            cuts = _truncations("shape", flat, _SHAPE_MODES, model.shape.factors)
            cuts += _truncations("texture", textures, tuple(ranks), model.texture.factors)
            bar.update()
        can_mirror = mirror is not None
        return model, BuildReport(grid, n_points, resolution, can_mirror, self.completion, completions, cuts)

    def _resolution(self, grid: Grid, shapes: np.ndarray) -> int:
        cells, side = math.prod(grid.sizes), self.resolution
        if side is None:
            # The points take up about two thirds of the texture's side.
            sharp = 1.5 * np.median(np.ptp(shapes, axis=1).max(axis=1))
            affordable = max(128, math.sqrt(_COMFORTABLE_VALUES / cells / vector_length((2, 2)) * 4))
            side = int(max(64, min(sharp + SIZE_STEP - 1, affordable, 256))) // SIZE_STEP * SIZE_STEP
        if cells * vector_length((side, side)) > MAX_TEXTURE_VALUES:
            raise ValueError(
                f"{grid.source}: {' x '.join(map(str, grid.sizes))} cells at a resolution of {side} are over "
                f"the limit of {MAX_TEXTURE_VALUES:,} texture values: lower the resolution, or merge states"
            )
        return int(side)

    def _textures(
        self,
        grid: Grid,
        mesh: Mesh,
        shapes: np.ndarray,
        aligned: np.ndarray,
        photo: Callable[[SampleRow], np.ndarray],
    ) -> np.ndarray:
        textures = np.zeros((*grid.sizes, vector_length(mesh.size)), np.float32)
        for index, row in enumerate(
            tqdm(grid.rows, desc="reading textures", unit="photo", disable=not self.progress)
        ):
            with grid.blaming(row):
                cell = tuple(grid.cells[index])
                textures[cell] = extract_texture(mesh, photo(row), shapes[index], aligned[index])
        return textures


def _truncations(
    name: str, tensor: np.ndarray, modes: Sequence[str], factors: Sequence[np.ndarray]
) -> list[Truncation]:
    """What the model's ranks cost ``tensor``, which is centred in place."""
    tensor -= tensor.reshape(-1, tensor.shape[-1]).mean(axis=0, dtype=np.float64).astype(tensor.dtype)
    cuts = zip(modes, factors, truncation_costs(tensor), strict=False)
    return [Truncation(name, mode, factor.shape[1], costs) for mode, factor, costs in cuts]
