"""Measure the errors of predicted landmarks, in percent of a reference length on each true face."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from .geometry.schemes import SchemeLike, check_count, resolve_scheme
from .io.images import write_figure
from .support.arguments import FilePath

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NORMALISERS = {"corners": "outer eye corners", "pupils": "pupils", "box": "box diagonal"}
THRESHOLD = 10.0
"""The error above which a face counts as a failure."""
YAW_EDGES = (0, 15, 30, 45, 60, 90)


class YawBand(NamedTuple):
    """The faces turned either way by ``low`` to ``high`` degrees, and their mean error (NaN if none)."""

    low: float
    high: float
    faces: int
    error: float


def normaliser(truth: Any, by: str = "corners", scheme: SchemeLike = None) -> np.ndarray:
    """Measure the reference length by which each face's errors are divided.

    Parameters
    ----------
    truth : (..., N, 2) array
        The true points, in pixels.
    by : {"corners", "pupils", "box"}
        Which length to measure; see `nme`.
    scheme : Scheme or str, optional
        The layout of the points.

    Returns
    -------
    (...) array
        The lengths in pixels; NaN where the points that they need are unlabelled.
    """
    truth = np.asarray(truth, np.float64)
    if by not in NORMALISERS:
        raise ValueError(f"unknown normaliser {by!r}: choose from {', '.join(NORMALISERS)}")
    if by == "box":
        span = np.fmax.reduce(truth, axis=-2) - np.fmin.reduce(truth, axis=-2)
    else:
        scheme = resolve_scheme(scheme)
        check_count(truth.shape[-2], scheme)
        ends = scheme.eye_corners if by == "corners" else scheme.pupils
        if ends is None:
            raise ValueError(f"the scheme {scheme.name!r} has no {NORMALISERS[by]}: normalise by 'box'")
        span = truth[..., ends[0], :].mean(axis=-2) - truth[..., ends[1], :].mean(axis=-2)
    lengths = np.linalg.norm(span, axis=-1)
    return np.where(lengths > 0, lengths, np.nan)


def nme(predicted: Any, truth: Any, by: str = "corners", scheme: SchemeLike = None) -> np.ndarray:
    """Compute each face's normalised mean error (NME).

    Parameters
    ----------
    predicted, truth : (..., N, 2) array
        Points in pixels. A NaN in ``truth`` is left out; a NaN in ``predicted`` is an infinite error.
    by : {"corners", "pupils", "box"}
        The reference length: the distance between the outer eye corners or between the eye centres, or the
        diagonal of the labelled points' tight box.
    scheme : Scheme or str, optional
        The layout of the points. ``"box"`` needs none.

    Returns
    -------
    (...) array
        Errors in percent of the reference length. A face that lacks that length gives NaN, which the other
        metrics leave out.

    Examples
    --------
    >>> float(nme([[0, 1], [30, 41]], [[0, 0], [30, 40]], by="box"))
    2.0
    """
    predicted, truth = np.asarray(predicted, np.float64), np.asarray(truth, np.float64)
    if predicted.shape != truth.shape or truth.ndim < 2 or truth.shape[-1] != 2:
        raise ValueError(f"points must have one shape, (..., N, 2), not {predicted.shape} and {truth.shape}")
    labelled = np.isfinite(truth).all(axis=-1)
    distances = np.linalg.norm(predicted - truth, axis=-1)
    total = np.where(np.isnan(distances), np.inf, distances).sum(axis=-1, where=labelled)
    return 100 * total / np.maximum(labelled.sum(axis=-1), 1) / normaliser(truth, by, scheme)


def ced(errors: Any, thresholds: Any) -> np.ndarray:
    """Compute the cumulative error distribution: the share of faces with an error up to each threshold."""
    errors = np.sort(_measured(errors))
    return np.searchsorted(errors, thresholds, side="right") / len(errors)


def failure_rate(errors: Any, threshold: float = THRESHOLD) -> float:
    """Compute the share of faces whose error is above a threshold.

    Parameters
    ----------
    errors : array
        Each face's error, from `nme`.
    threshold : float
        The largest error that is not a failure, in percent.

    Returns
    -------
    float
        The share, from 0 to 1.

    Examples
    --------
    >>> failure_rate([3, 4, 5, 12])
    0.25
    """
    return float(np.mean(_measured(errors) > threshold))


def auc(errors: Any, threshold: float = THRESHOLD) -> float:
    """Compute the exact area under the cumulative error distribution.

    Parameters
    ----------
    errors : array
        Each face's error, from `nme`.
    threshold : float
        The error, in percent, at which the area ends. It starts at 0.

    Returns
    -------
    float
        The area divided by ``threshold``, so that 1 is perfect.

    Examples
    --------
    >>> auc([0, 5])
    0.75
    """
    if not 0 < threshold < np.inf:
        raise ValueError(f"the threshold must be positive, not {threshold}")
    return float(np.maximum(1 - _measured(errors) / threshold, 0).mean())


def mean_and_margin(errors: Any) -> tuple[float, float]:
    """Compute the mean of the errors that are not NaN, and half the width of its 95% confidence interval.

    Given two detectors' differences on the same faces, the interval is that of a paired t-test.
    """
    errors = _measured(errors)
    if len(errors) < 2:
        return float(errors[0]), np.inf
    standard_error = errors.std(ddof=1) / np.sqrt(len(errors))
    return float(errors.mean()), float(stdtrit(len(errors) - 1, 0.975) * standard_error)


def error_by_yaw(errors: Any, yaws: Any, edges: Sequence[float] = YAW_EDGES) -> list[YawBand]:
    """Compute the mean error in each band of absolute yaw.

    Parameters
    ----------
    errors, yaws : (M,) array
        Each face's error, from `nme`, and its yaw in degrees.
    edges : sequence of float
        The limits of the bands, in degrees.

    Returns
    -------
    list of YawBand
        One for each band. The last also takes the faces beyond its upper limit.

    Examples
    --------
    >>> error_by_yaw([3, 5], yaws=[-10, 12])[0]
    YawBand(low=0, high=15, faces=2, error=4.0)
    """
    errors = np.asarray(errors, np.float64)
    turns = np.abs(yaws)
    band = np.searchsorted(edges[:-1], turns, side="right") - 1
    band = np.where(np.isnan(errors + turns), -1, band)
    parts = (errors[band == index] for index in range(len(edges) - 1))
    return [
        YawBand(low, high, len(part), float(part.mean()) if len(part) else np.nan)
        for (low, high), part in zip(itertools.pairwise(edges), parts, strict=True)
    ]


def draw_ced(axes: "Axes", curves: Mapping[str, Any], by: str = "corners", limit: float = THRESHOLD) -> None:
    """Draw the CED of each named set of errors, from 0 to ``limit``, on matplotlib axes."""
    thresholds = np.linspace(0, limit, 401)
    lines = [axes.plot(thresholds, ced(errors, thresholds))[0] for errors in curves.values()]
    axes.set(xlim=(0, limit), ylim=(0, 1), xlabel=f"NME, % of {NORMALISERS[by]}", ylabel="share of faces")
    axes.grid(alpha=0.3)
    for text in axes.legend(lines, list(curves), loc="lower right", fontsize="small").get_texts():
        text.set_parse_math(False)


def save_ced(
    path: FilePath, curves: Mapping[str, Any], by: str = "corners", limit: float = THRESHOLD
) -> None:
    """Save the plot of `draw_ced` atomically, in the format of the file's suffix."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    draw_ced(figure.subplots(), curves, by, limit)
    write_figure(path, figure)


def _measured(errors: Any) -> np.ndarray:
    errors = np.asarray(errors, np.float64).ravel()
    if np.isnan(errors).all():
        raise ValueError("there are no errors to summarise: no face has the points that normalise them")
    return errors[~np.isnan(errors)]
