"""Checking the given scheme of a set of faces, or recognising a built-in one from their points."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..geometry.scheme_recognition import bears_out, recognise_scheme, upright_mean
from ..geometry.scheme_tables import ALIASES, BUILT_IN
from ..geometry.schemes import Scheme, SchemeLike, resolve_scheme, schemes_for_count, with_hidden
from ..model.utaam import ModelLike, resolve_model
from ..sample.sequences import spaced_indices
from .fit import ShapeFitter, UnfittableShape, shape_fitter

MOST_FACES = 200
_FEW_POINTS = 12
"""With fewer points than this, the model can bend to the wrong ones, so a good fit proves nothing."""
_LOOSE = 0.75
"""How far a set's mean shape may be from its scheme's, in RMS radii."""
_TURNED = 25
"""Past this yaw, the two conventions for hidden points differ."""
_CLEARLY = 0.3
"""A single turned face must fit the other convention better by this share. More faces need less."""
_LABEL_NOISE = 0.01

Shapes = Sequence[np.ndarray] | np.ndarray


def find_scheme(shapes: Shapes, model: ModelLike = None, given: SchemeLike = None) -> Scheme | None:
    """Find the scheme of these (n, 2) shapes, or check the one that is ``given``.

    With none given, the result is None if no built-in scheme fits, or if ``model`` has points of its own.
    A ValueError is raised if most shapes form no face in the given scheme, or in the model's own points.
    """
    some = _usable(shapes)
    if given is not None or resolve_model(model).scheme is None:
        _check(some, model, given)
        is_name = isinstance(given, str | int) and str(given).strip().lower() in (*BUILT_IN, *ALIASES)
        if is_name and some:
            # A name says which points they are. A Scheme or a file also states the convention.
            return in_its_convention(some, model, resolve_scheme(given))
        return None if given is None else resolve_scheme(given)
    if not some:
        return None
    mean = _mean_of(some)
    candidates = [] if mean is None else [recognise_scheme(mean)]
    # The mean of profiles is no frontal face, and shapes with gaps have no mean.
    if mean is None or len(mean) >= _FEW_POINTS:
        candidates += schemes_for_count(len(some[0]))
    found = (in_its_convention(some, model, one) for one in candidates if one)
    return next((one for one in found if _fitted_share(some, model, one) >= 0.5), None)


def in_its_convention(shapes: Shapes, model: ModelLike, scheme: Scheme) -> Scheme:
    """Return ``scheme`` with the convention for hidden points that most of the turned faces fit better."""
    other = with_hidden(scheme, "projected" if scheme.hidden == "outline" else "outline")
    fitter = shape_fitter(model, scheme)
    ratios = []
    for points in shapes:
        misfit, yaw = _misfit(fitter, points)
        if not abs(yaw) < _TURNED:  # A face that does not fit has a NaN yaw, and counts too.
            ratios.append(_misfit(shape_fitter(model, other), points)[0] / misfit)
    return other if ratios and np.median(ratios) < 1 - _CLEARLY / len(ratios) ** 0.5 else scheme


def _misfit(fitter: ShapeFitter, points: np.ndarray) -> tuple[float, float]:
    """Return the RMS distance of a face's anchors from their fit, and its yaw; 1 and NaN if the fit fails."""
    try:
        fit = fitter.fit(points)
    except UnfittableShape:
        return 1.0, np.nan
    misses = fitter.residuals(fit, points)[fitter.points.anchored]
    return float(np.sqrt(np.nanmean(misses**2))) + _LABEL_NOISE, fit.yaw


def _usable(shapes: Shapes) -> list[np.ndarray]:
    """Pick a sample of the shapes that have enough labelled points and the most common number of points."""
    some = [shapes[index] for index in spaced_indices(len(shapes), MOST_FACES)]
    some = [shape for shape in some if np.isfinite(shape).all(axis=1).sum() >= 3]
    counts = Counter(map(len, some)).most_common(1)
    return [shape for shape in some if len(shape) == counts[0][0]]


def _mean_of(shapes: list[np.ndarray]) -> np.ndarray | None:
    whole = [shape for shape in shapes if np.isfinite(shape).all() and np.ptp(shape, axis=0).any()]
    return upright_mean(np.stack(whole)) if whole else None


def _fitted_share(shapes: list[np.ndarray], model: ModelLike, scheme: SchemeLike) -> float:
    return float(np.isfinite(shape_fitter(model, scheme).poses(shapes)[:, 0]).mean())


def _check(shapes: list[np.ndarray], model: ModelLike, given: SchemeLike) -> None:
    if not shapes:
        return
    points = shape_fitter(model, given).points
    mean = _mean_of(shapes)
    scheme = points.scheme
    owner = f"the scheme {scheme.name!r}" if scheme else "the model"
    if len(shapes[0]) != points.n_points:
        raise ValueError(f"the faces have {len(shapes[0])} points, but {owner} has {points.n_points}")
    if scheme and mean is not None and not bears_out(mean, scheme, _LOOSE):
        other = recognise_scheme(mean)
        if other and len(mean) < _FEW_POINTS:
            raise ValueError(f"the faces' points do not lie as in {owner}, but as in {other.name!r}")
    if (share := _fitted_share(shapes, model, given)) < 0.5:
        raise ValueError(
            f"{1 - share:.0%} of the faces cannot be fitted: their points do not lie as in {owner}. "
            "Check their order, and that they are x, y in pixels"
        )
