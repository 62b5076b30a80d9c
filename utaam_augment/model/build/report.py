"""The report of a build: how full the grid was, how its gaps were filled, and what truncation cost."""

from dataclasses import dataclass

import numpy as np

from ...tensor.completion import Completion
from .grid import Grid


@dataclass(frozen=True)
class Truncation:
    """The truncation of one mode of one tensor.

    ``costs[r]`` is the share of the tensor's variance that is lost by cutting this mode alone to rank r.
    """

    tensor: str
    mode: str
    rank: int
    costs: np.ndarray

    @property
    def lost(self) -> float:
        return float(self.costs[self.rank])

    def rank_losing(self, share: float) -> int:
        """Find the lowest rank that loses at most this share of the variance."""
        return max(1, int(np.argmax(self.costs <= share)))


@dataclass(frozen=True)
class BuildReport:
    """The facts about one build. Printing it gives a readable summary."""

    grid: Grid
    n_points: int
    resolution: int
    can_mirror: bool
    method: str
    completions: dict[str, Completion | None]
    """How each tensor was completed. None if it had no gap, or too few photos to improve on eq. 17-18."""
    truncations: list[Truncation]

    @property
    def filled(self) -> float:
        """The share of the grid's cells that have a photo."""
        return float(self.grid.observed.mean())

    def __str__(self) -> str:
        grid = self.grid
        observed = grid.observed
        modes = zip(observed.shape, ("people", "poses", "lights", "expressions"), strict=True)
        lines = [
            f"Grid: {' x '.join(f'{size} {mode}' for size, mode in modes)}; "
            f"{observed.sum():,} of {observed.size:,} cells filled ({self.filled:.1%})"
        ]
        shares = observed.mean(axis=(0, 2, 3))
        for name, (yaw, pitch), share in zip(grid.poses, grid.angles, shares, strict=True):
            angles = f"yaw {yaw:g}, pitch {pitch:g}"
            view = angles if name == angles else f"{name}: {angles}"
            lines.append(f"  {view}, {share:.0%} filled")
        if grid.left_out:
            lines.append(f"  left out, with no usable photo: {', '.join(grid.left_out)}")
        mirror = "a mirror order" if self.can_mirror else "no mirror order"
        lines.append(f"{self.n_points} points, {mirror}; textures of {self.resolution} x {self.resolution}")
        for tensor, completion in self.completions.items():
            if completion:
                settings = ", ".join(f"{name} {value}" for name, value in completion.settings.items())
                lines.append(
                    f"Completed {tensor}s by {self.method} ({settings}): on held-out cells, "
                    f"{completion.error_ratio:.0%} of the first guess's error"
                )
        lines.append(
            f"{'Truncation':24}{'states':>7}{'rank':>6}{'variance lost':>15}{'rank to lose 1%, 5%':>21}"
        )
        for cut in self.truncations:
            lines.append(
                f"  {cut.tensor + ' ' + cut.mode:22}{len(cut.costs) - 1:7}{cut.rank:6}{cut.lost:15.2%}"
                f"{f'{cut.rank_losing(0.01)}, {cut.rank_losing(0.05)}':>21}"
            )
        return "\n".join(lines)
