"""Run a detector on test faces as they are, and turned, covered, relit and with new expressions."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from tqdm import tqdm

from ..edit.editor import Editor
from ..edit.fitted_face import PhotoFace
from ..geometry.schemes import SchemeLike
from ..model.utaam import ModelLike
from ..pose.annotation_bias import learn_offset
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import UnfittableShape
from ..sample.images import on_image
from ..sample.sample import Sample, as_sample
from ..sample.sequences import Samples, spaced_labels
from ..sample.survey import MOST_SHAPES
from .conditions import PLAIN, Condition, conditions
from .pictures import Tile
from .stress_report import Outcomes, StressReport, Worst

LEAST_FACES = 20
"""With fewer faces than this, a report comes with a warning."""
_MISS = 100.0
"""The error of a point that is NaN, or farther off than the box's size."""

Predict = Callable[[np.ndarray, np.ndarray], Any]


def stress_test(
    predict: Predict,
    faces: Samples,
    seed: int | None = 0,
    *,
    threshold: float = 7.0,
    model: ModelLike = None,
    scheme: SchemeLike = None,
    progress: bool = True,
) -> StressReport:
    """Find where a detector fails, by turning, pitching, covering and relighting your own test faces.

    A face's error is the mean distance of its points from their labels, in percent of the square root of its
    box's area. Points that are unlabelled, off the image or behind the head are left out.

    Parameters
    ----------
    predict : callable
        Called as ``predict(image, box)``, with (H, W, 3) uint8 RGB and (4,) ``x_min, y_min, x_max, y_max``.
        It returns (N, 2) points in the image's pixels, which are NaN if it finds no face.
    faces : sequence of samples
        Labelled faces that the detector did not train on. A sample with no ``box`` gets a tight one.
    seed : int or None
        The same seed gives the same test faces, so that detectors can be compared.
    threshold : float
        The error, in percent, above which a face counts as a failure.
    model : UTAAM, path or str, optional
        The face model. The default is the pretrained one.
    scheme : Scheme, str or path, optional
        The layout of the points. By default it is recognised from the faces.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    StressReport
        Print it for a table and advice, or `save` it as a picture.

    Examples
    --------
    >>> faces = ua.LandmarkDataset("photos/")
    >>> detector = ua.SDM(seed=0, starts=200, stages=[(44, 12)], progress=False).fit(faces)
    >>> report = ua.stress_test(detector.predict, faces, progress=False)
    >>> report.errors["yaw 60-90"] > report.errors["plain"]
    True
    """
    if not callable(predict):
        raise TypeError("predict must be a function of an image and a box, such as detector.predict")
    if not 0 < threshold < _MISS:
        raise ValueError(f"threshold must lie between 0 and {_MISS:g} percent, not {threshold}")
    if not len(faces):
        raise ValueError("there are no faces to test on")
    editor = Editor(model, settle_scheme(faces, model, scheme))
    editor.offset = learn_offset(editor.fitter, spaced_labels(faces, MOST_SHAPES))
    hardships = conditions(editor)
    outcomes = {name: Outcomes(len(faces)) for name in (PLAIN, *(condition.name for condition in hardships))}
    rng = np.random.default_rng(seed)
    for index in tqdm(range(len(faces)), "testing", unit="face", disable=not progress):
        for name, sample, face in _versions(as_sample(faces[index]), editor, hardships, rng):
            points = _predicted(predict, sample, f"sample {index} ({name})")
            found = outcomes[name]
            found.errors[index] = error = _error(points, sample, face)
            found.poses[index] = face.fit.pose
            # Ranked by error alone, a face that is hard as it is would be the worst in every condition.
            harm = error if name == PLAIN else error - outcomes[PLAIN].errors[index]
            if found.worst is None or harm > found.worst.harm:
                found.worst = Worst(index, harm, Tile.of(sample["image"], sample["keypoints"], points))
    _check_count(outcomes[PLAIN].n_faces, len(faces))
    return StressReport(outcomes, hardships, threshold)


def _versions(
    sample: Sample, editor: Editor, hardships: list[Condition], rng: np.random.Generator
) -> Iterator[tuple[str, Sample, PhotoFace]]:
    """Yield the name, sample and fit of a face in each condition that suits it, the plain one first."""
    face = _fitted(editor, sample)
    if face is None:
        return
    yield PLAIN, sample, face
    for condition in hardships:
        change = condition.change(face, sample["image"].shape, rng)
        changed = change.sample(sample) if change else None
        if changed and (refitted := _fitted(editor, changed)):
            yield condition.name, changed, refitted


def _fitted(editor: Editor, sample: Sample) -> PhotoFace | None:
    """Fit a face. Return None if it has no box, or no points that form a face and can be scored."""
    box = sample["box"]
    if not (len(sample["keypoints"]) and box.shape == (4,) and (box[2:] > box[:2]).all()):
        return None
    try:
        face = PhotoFace(editor.fitter, sample["keypoints"], editor.offset)
    except UnfittableShape:
        return None
    return face if _scored(sample, face).any() else None


def _scored(sample: Sample, face: PhotoFace) -> np.ndarray:
    """Choose the points to score. Datasets disagree on where those behind the head belong."""
    return on_image(sample["keypoints"], sample["image"].shape) & ~face.self_occluded


def _predicted(predict: Predict, sample: Sample, name: str) -> np.ndarray:
    """Call ``predict`` on copies, which it may change, and check its result. Messages use ``name``."""
    try:
        result = predict(sample["image"].copy(), sample["box"].copy())
    except Exception as error:
        raise ValueError(f"predict(image, box) raised {error!r} on {name}") from error
    shape = sample["keypoints"].shape
    expected = f"predict(image, box) must return {shape} points, which may be NaN, but on {name} it returned"
    try:
        points = np.array(result.tolist() if hasattr(result, "tolist") else result, np.float64)
    except (TypeError, ValueError):
        points = np.array(np.nan)
    if points.shape != shape:
        raise ValueError(f"{expected} {f'the shape {points.shape}' if points.ndim else type(result)}")
    return points


def _error(points: np.ndarray, sample: Sample, face: PhotoFace) -> float:
    box = sample["box"]
    distances = np.linalg.norm(points - sample["keypoints"], axis=1)[_scored(sample, face)]
    return float(np.fmin(100 * distances / np.sqrt(np.prod(box[2:] - box[:2])), _MISS).mean())


def _check_count(n_tested: int, n_given: int) -> None:
    reason = "the points form no face on their image, or the box is not x_min, y_min, x_max, y_max"
    if not n_tested:
        raise ValueError(f"no face could be tested: {reason}")
    if n_tested < n_given:
        warnings.warn(f"left out {n_given - n_tested:,} of {n_given:,} faces: {reason}", stacklevel=3)
    if n_tested < LEAST_FACES:
        message = f"{n_tested} face(s) are too few to judge a detector on; give at least {LEAST_FACES}"
        warnings.warn(message, stacklevel=3)
