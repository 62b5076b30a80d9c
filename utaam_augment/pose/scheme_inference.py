"""Inferring the scheme of any layout of points from labelled photos alone.

The photos, aligned by their own points, average to a clear face. The model's mean face is matched to that,
which places every point on the model. Lengths are in units of the distance between the outer eye corners.
"""

import contextlib
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..geometry.crop import square_around
from ..geometry.mesh import spreading_weights
from ..geometry.scheme_tables import MIRROR_68
from ..geometry.schemes import Scheme
from ..geometry.similarity import align, fit_similarity, transform_points
from ..model.utaam import UTAAM, ModelLike, resolve_model
from ..sample.sample import as_sample
from ..sample.sequences import Samples, labels_of, spaced_indices
from .fit import shape_fitter
from .landmark_weights import Mix, surface_mixes
from .mean_face import CANVAS, aligned_picture, find_landmarks, mean_picture
from .scheme_matching import find_scheme, in_its_convention

MIN_PHOTOS, MOST_PHOTOS = 20, 150
_CANVAS_MARGIN = 0.6
_LEAST_LIKENESS = 0.45
"""Mean faces score 0.55 to 0.75 against the model's, and other mean pictures about 0.3."""
_SAME, _ON_JAW = 0.045, 0.16
"""A point within the first distance of a landmark is that landmark. Within the second, it is on the jaw."""
_TWIN_GAP, _WIDE_TWIN_GAP = 0.04, 0.09
"""How far a point may be from the mirror image of its twin on the other side. Jaw points get the wide gap."""
_UNEVEN_SHARE = 0.25
"""Up to this share of all points may need the wide gap without lying on the jaw."""
_MOST_ANCHORS = 100
"""In a layout of up to this many points, every point inside the face is used to fit the pose."""
_FRONTAL_YAW = 15
_JAW = 17
"""The number of jaw points, which come first among the 68."""


class Inference(NamedTuple):
    """An inferred scheme, with the mean picture that it was found in and the mean (n, 2) points there."""

    scheme: Scheme
    picture: np.ndarray
    points: np.ndarray


class NoSchemeFound(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"cannot tell where the points lie on the face: {reason}")


def infer_scheme(dataset: Samples, *, model: ModelLike = None) -> Scheme:
    """Find where each point of a dataset lies on the face, and which points swap in a mirror.

    Parameters
    ----------
    dataset : sequence
        Samples or ``(image, keypoints)`` pairs: 20 or more, many of them roughly upright and frontal.
    model : UTAAM, path or str, optional
        A model, its file, or the name of a pretrained one.

    Returns
    -------
    Scheme
        The inferred scheme. Its ``mirror`` is None if the layout is one-sided.

    Raises
    ------
    ValueError
        If there are too few photos, or their points do not lie on faces.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> pairs = [(face["image"], face["keypoints"][[45, 8, 36, 30, 54, 48]]) for face in real]
    >>> ua.infer_scheme(pairs).mirror.tolist()
    [2, 1, 0, 3, 5, 4]
    """
    return infer(dataset, model).scheme


def infer(dataset: Samples, model: ModelLike = None) -> Inference:
    """Infer a scheme as `infer_scheme` does, and also return the mean picture and points behind it."""
    model = resolve_model(model)
    if model.scheme is None:
        raise NoSchemeFound("the model knows only its own points")
    shapes, pictures, mean = _aligned(dataset)
    first = _from_pictures(pictures, mean, model)
    # Turned faces blur the mean, and make it lopsided: look again without them.
    yaws = shape_fitter(model, first.scheme).poses(shapes)[:, 0]
    if np.isfinite(yaws).mean() < 0.5:
        raise NoSchemeFound("most of the shapes do not fit a face. Is every face labelled in the same order?")
    n_frontal = max(MIN_PHOTOS, np.count_nonzero(np.abs(yaws) < _FRONTAL_YAW))
    frontal = np.argsort(np.abs(yaws))[:n_frontal]
    frontal = frontal[np.isfinite(yaws[frontal])]
    aligned = np.array([_aligned_to(shape, mean) for shape in shapes[frontal]])
    front = _at_zero_yaw(aligned, yaws[frontal], mean)
    found = _from_pictures([aligned_picture(pictures[k], mean, front) for k in frontal], front, model)
    scheme = in_its_convention(shapes, model, found.scheme)
    return found._replace(scheme=find_scheme(shapes, model, scheme) or scheme)


def _aligned(dataset: Samples) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Align some of the faces. Return their (M, n, 2) shapes, their pictures, and the canvas's mean shape."""
    indices = spaced_indices(len(dataset), MOST_PHOTOS)
    labels = {index: labels_of(dataset, index) for index in indices}
    labels = {k: shape for k, shape in labels.items() if np.isfinite(shape).all(axis=1).sum() >= 3}
    labels = {k: shape for k, shape in labels.items() if np.nanstd(shape, axis=0).min() > 0.5}
    if len(labels) < MIN_PHOTOS:
        raise NoSchemeFound(
            f"that takes {MIN_PHOTOS} photos with 3 points or more, and there are {len(labels)}"
        )
    if len({len(shape) for shape in labels.values()}) > 1:
        raise NoSchemeFound("the faces have different numbers of points")
    shapes = np.array(list(labels.values()), np.float64)
    seen = np.isfinite(shapes).all(axis=2).any(axis=0)
    if not seen.all():
        raise NoSchemeFound(f"point {seen.argmin()} is labelled in none of {len(shapes)} faces")
    centred = shapes - np.nanmean(shapes, axis=1, keepdims=True)
    upright = mean = np.nanmean(centred / np.nanstd(centred, axis=(1, 2), keepdims=True), axis=0)
    for _ in range(3):
        mean = align(np.nanmean([_aligned_to(shape, mean) for shape in shapes], axis=0), upright)
    mean = transform_points(square_around(mean * CANVAS, (1, 1), CANVAS, _CANVAS_MARGIN), mean * CANVAS)
    pictures = {}
    for row, index in enumerate(labels):
        # A damaged photo is reported by whatever goes on to use it.
        with contextlib.suppress(ValueError, OSError):
            sample = as_sample(dataset[index])
            pictures[row] = aligned_picture(sample["image"], sample["keypoints"], mean)
    if len(pictures) < len(labels) / 2:
        # Too many are damaged to go on. Reading one of them again raises its error.
        damaged = next(index for row, index in enumerate(labels) if row not in pictures)
        as_sample(dataset[damaged])
    return shapes[list(pictures)], list(pictures.values()), mean


def _aligned_to(shape: np.ndarray, target: np.ndarray) -> np.ndarray:
    labelled = np.isfinite(shape).all(axis=1)
    return transform_points(fit_similarity(shape[labelled], target[labelled]), shape)


def _at_zero_yaw(shapes: np.ndarray, yaws: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Estimate the mean shape at zero yaw, by regressing the aligned shapes on their yaws."""
    filled = np.where(np.isnan(shapes), mean, shapes).reshape(len(shapes), -1)
    front = np.polyfit(yaws, filled, 1)[1] if yaws.std() > 1 else filled.mean(axis=0)
    return front.reshape(-1, 2)


def _from_pictures(pictures: list[np.ndarray], points: np.ndarray, model: UTAAM) -> Inference:
    """Infer a scheme from pictures that are aligned on the same (n, 2) ``points``."""
    picture = mean_picture(pictures)
    landmarks, likeness = find_landmarks(picture, model)
    if likeness < _LEAST_LIKENESS:
        raise NoSchemeFound("aligned by their points, the photos do not average to a face")
    reference = model.reference_shape
    matrix = fit_similarity(landmarks[_JAW:], reference[_JAW:])
    places, landmarks = transform_points(matrix, points), transform_points(matrix, landmarks)
    places += spreading_weights(landmarks[_JAW:], places) @ (reference - landmarks)[_JAW:]
    # From here on, x = 0 is the face's midline and the unit is the distance between the outer eye corners.
    unit = np.linalg.norm(reference[45] - reference[36])
    axis = reference[27, 0]
    places, sketch = (places - (axis, 0)) / unit, (reference - (axis, 0)) / unit

    jaw_steps, jaw_gaps = _along_jaw(places, sketch[:_JAW])
    inner_gaps = np.linalg.norm(places[:, None] - sketch[_JAW:], axis=2).min(axis=1)
    on_jaw = jaw_gaps < np.minimum(_ON_JAW, inner_gaps)
    if (mirror := _mirror_order(places, on_jaw)) is not None:
        places = (places + places[mirror] * (-1, 1)) / 2
        jaw_steps, _ = _along_jaw(places, sketch[:_JAW])
        on_jaw = on_jaw & on_jaw[mirror]
    mixes: dict[int, Mix] = {int(k): _jaw_mix(jaw_steps[k]) for k in np.flatnonzero(on_jaw)}
    mixes |= _same_points(places, sketch, np.flatnonzero(~on_jaw))
    others = [k for k in range(len(places)) if k not in mixes]
    estimates = dict(zip(others, surface_mixes(model, places[others] * unit + (axis, 0)), strict=True))
    # The second point of each pair takes the mirror image of the first one's mix.
    for point, twin in enumerate([] if mirror is None else mirror.tolist()):
        if point < twin:
            own, other = (mixes, estimates) if point in mixes else (estimates, mixes)
            other.pop(twin, None)
            own[twin] = {MIRROR_68[index]: weight for index, weight in own[point].items()}
    if len(places) <= _MOST_ANCHORS:
        below_brows = places[:, 1] > sketch[:, 1].min() - _SAME
        inside = below_brows & (np.abs(places[:, 0]) < sketch[_JAW - 1, 0])
        mixes |= {k: estimates.pop(k) for k in list(estimates) if inside[k]}
    try:
        scheme = Scheme(len(places), mixes, mirror, estimates=estimates, name="inferred")
    except ValueError as error:
        raise NoSchemeFound(str(error)) from None
    return Inference(scheme, picture, points)


def _along_jaw(places: np.ndarray, jaw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the nearest position on the jaw to each place, as a fractional index, and the distance to it."""
    steps = np.linspace(0, len(jaw) - 1, 20 * (len(jaw) - 1) + 1)
    line = np.column_stack([np.interp(steps, range(len(jaw)), axis) for axis in jaw.T])
    gaps = np.linalg.norm(places[:, None] - line, axis=2)
    return steps[gaps.argmin(axis=1)], gaps.min(axis=1)


def _jaw_mix(step: float) -> Mix:
    """Mix the two jaw points around a fractional index, or take just one if the index is near it."""
    first = int(step)
    along = round(step % 1, 2)
    return {round(step): 1.0} if abs(along - 0.5) > 0.2 else {first: 1 - along, first + 1: along}


def _same_points(places: np.ndarray, sketch: np.ndarray, chosen: np.ndarray) -> dict[int, Mix]:
    """Match the ``chosen`` places one-to-one with those of the 51 inner landmarks that they coincide with."""
    gaps = np.linalg.norm(places[chosen, None] - sketch[_JAW:], axis=2)
    pairs = zip(*linear_sum_assignment(np.minimum(gaps, _SAME) ** 2), strict=True)
    return {int(chosen[row]): {_JAW + int(column): 1.0} for row, column in pairs if gaps[row, column] < _SAME}


def _mirror_order(places: np.ndarray, on_jaw: np.ndarray) -> np.ndarray | None:
    """Find each place's twin across x = 0. Return None unless every place has one."""
    mirrored = places * (-1, 1)
    for _ in range(2):
        squares = np.square(places[:, None] - mirrored).sum(axis=2)
        twins = linear_sum_assignment(squares + squares.T)[1]
        mirrored = align(mirrored[twins], places)[np.argsort(twins)]
    gaps = np.linalg.norm(places - mirrored[twins], axis=1)
    paired = (twins[twins] == np.arange(len(twins))).all()
    near_axis = np.abs((places + places[twins])[:, 0].mean()) < _TWIN_GAP
    n_uneven = (~on_jaw & (gaps >= _TWIN_GAP)).sum()
    are_near = (gaps < _WIDE_TWIN_GAP).all() and n_uneven <= _UNEVEN_SHARE * len(places)
    return twins if paired and near_axis and are_near else None
