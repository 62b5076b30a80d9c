"""The result of a stress test, as numbers, a table with advice, and a picture."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import binomtest

from .. import metrics
from ..io.images import write_figure
from ..support.arguments import FilePath
from .conditions import PLAIN, Condition
from .pictures import LEGEND, TILE_INCHES, Tile, draw_tiles

_WEAKNESS = 1.2
"""A condition is a weakness if it multiplies the error by this or more, and the rise is beyond chance."""
_PLOT_STEP = 10
"""The width, in degrees, of the range of angles behind each plotted point."""
_LEAST_PLOTTED = 3
"""A range of angles is plotted if it has this many faces."""
_COLUMNS = 7
_CAVEAT = (
    "The hard faces are synthetic. For a detector that trained on utaam-augment's faces, their errors can be "
    "up to 30% too kind."
)


class Worst(NamedTuple):
    """The face to which a condition did the most ``harm``, as a rise in its error."""

    sample: int
    harm: float
    tile: Tile


class Outcomes:
    """What happened to each of ``n_faces`` faces in one condition. A face that was not tested has NaN."""

    def __init__(self, n_faces: int) -> None:
        self.errors = np.full(n_faces, np.nan)
        self.poses = np.full((n_faces, 3), np.nan)
        self.worst: Worst | None = None

    @property
    def n_faces(self) -> int:
        return int(np.isfinite(self.errors).sum())


class StressReport:
    """The result of `stress_test`. Printing it gives a table, worst first, and what to train with.

    Attributes
    ----------
    errors : dict of str to float
        The mean error in each condition, worst first, in percent of the box's size. The conditions are
        ``"plain"``, ``"yaw 30-60"``, ``"yaw 60-90"``, ``"pitch 25-45 up"``, ``"pitch 25-45 down"``,
        ``"hand"``, ``"hair"``, ``"glasses"``, ``"mask"``, ``"object"``, ``"relit"``, ``"closed eyes"`` and
        ``"open mouth"``.
    failure_rates : dict of str to float
        The share of the faces whose error is above the threshold, in the same order.
    weaknesses : list of str
        The conditions that raise the error by a fifth or more, and beyond chance, worst first.
    settings : dict
        The arguments for `FaceMix` or `AugmentedDataset` that address the weaknesses.
    """

    def __init__(
        self, outcomes: Mapping[str, Outcomes], conditions: list[Condition], threshold: float
    ) -> None:
        means = {name: float(np.nanmean(found.errors)) for name, found in outcomes.items() if found.n_faces}
        self.errors = {name: means[name] for name in sorted(means, key=means.__getitem__, reverse=True)}
        self._outcomes = {name: outcomes[name] for name in self.errors}
        self._threshold = threshold
        self.failure_rates = {
            name: metrics.failure_rate(found.errors, threshold) for name, found in self._outcomes.items()
        }
        self.weaknesses = [name for name in self.errors if self._is_weakness(name)]
        by_name = {condition.name: condition for condition in conditions}
        self._remedies = [by_name[name] for name in self.weaknesses]
        self.settings = dict(sorted(_merged([condition.settings for condition in self._remedies]).items()))

    def _is_weakness(self, name: str) -> bool:
        errors = self._outcomes[name].errors
        plain = np.where(np.isnan(errors), np.nan, self._outcomes[PLAIN].errors)
        rise, margin = metrics.mean_and_margin(errors - plain)
        return bool(rise > margin and np.nanmean(errors) >= _WEAKNESS * np.nanmean(plain))

    def __repr__(self) -> str:
        header = "", "faces", "error", f"failures above {self._threshold:g}"
        rows = [header, *map(self._row, self.errors)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        title = "Errors in percent of the box's size, with 95% confidence intervals:"
        return "\n".join([title, *table, "", *self._advice(), _CAVEAT])

    def _row(self, name: str) -> tuple[str, str, str, str]:
        found = self._outcomes[name]
        mean, margin = metrics.mean_and_margin(found.errors)
        rate = self.failure_rates[name]
        low, high = binomtest(round(rate * found.n_faces), found.n_faces).proportion_ci(method="wilson")
        failures = f"{rate:6.1%} ({low:.1%} to {high:.1%})"
        return name, f"{found.n_faces:5,}", f"{mean:5.2f} +/- {margin:.2f}", failures

    def _advice(self) -> list[str]:
        if not self.weaknesses:
            return [f"No condition raises the error by {_WEAKNESS - 1:.0%} or more, beyond chance."]
        calls = [f"ua.{condition.transform}" for condition in self._remedies if condition.transform]
        if self.settings:
            arguments = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
            calls.insert(0, f"ua.FaceMix(real, {arguments})")
        return [f"Weak on: {', '.join(self.weaknesses)}. Train with", *(f"    {call}" for call in calls)]

    def save(self, path: FilePath) -> None:
        """Save a picture of the error against yaw and pitch, and of the worst face in each condition.

        Parameters
        ----------
        path : str or path
            The file to write, such as a ``.png`` or ``.pdf``.
        """
        tiles = [
            (worst.tile, f"{name}: {found.errors[worst.sample]:.1f}\nsample {worst.sample}")
            for name, found in self._outcomes.items()
            if (worst := found.worst)
        ]
        heights = 3.0, TILE_INCHES * 1.2 * -(-len(tiles) // _COLUMNS)
        figure = Figure(figsize=(_COLUMNS * TILE_INCHES, sum(heights)), layout="constrained")
        plots, faces = figure.subfigures(2, 1, squeeze=False, height_ratios=heights)[:, 0]
        by_yaw, by_pitch = plots.subplots(1, 2, sharey=True)
        self._plot(by_yaw, "yaw")
        self._plot(by_pitch, "pitch")
        by_yaw.set(xlabel="yaw, degrees to either side", ylabel="error, % of the box's size", ylim=(0, None))
        by_pitch.set(xlabel="pitch, degrees upward")
        faces.suptitle(f"The face that each condition harms most. {LEGEND}")
        draw_tiles(faces, tiles, _COLUMNS)
        write_figure(path, figure)

    def _plot(self, axes: Axes, angle: str) -> None:
        """Plot the mean error, with its interval, of the plain faces and those turned about this axis."""
        chosen = [found for name, found in self._outcomes.items() if name.startswith((PLAIN, angle))]
        errors = np.concatenate([found.errors for found in chosen])
        yaws, pitches, _ = np.concatenate([found.poses for found in chosen]).T
        angles = np.abs(yaws) if angle == "yaw" else pitches
        steps = np.floor(angles / _PLOT_STEP)
        groups = (steps == step for step in np.unique(steps))
        points = [
            (angles[group].mean(), *metrics.mean_and_margin(errors[group]))
            for group in groups
            if group.sum() >= _LEAST_PLOTTED
        ]
        centres, means, margins = np.reshape(points, (-1, 3)).T
        axes.errorbar(centres, means, margins, marker="o", capsize=3)
        axes.grid(alpha=0.3)


def _merged(settings: list[Mapping[str, Any]]) -> dict[str, Any]:
    """Join several sets of arguments, taking the widest angles and all of the occluders."""
    merged: dict[str, Any] = {}
    for name, value in (item for arguments in settings for item in arguments.items()):
        if isinstance(value, dict):
            merged[name] = merged.get(name, {}) | value
        else:
            merged[name] = max(merged.get(name, value), value)
    return merged
