"""Examine a training set: what it lacks, which labels are probably wrong, and what a test set shares."""

import warnings
from collections.abc import Iterable, Iterator

import numpy as np
from tqdm import tqdm

from ..detectors.features.cropped_faces import MAX_POINTS, is_placeable
from ..edit.census import Census
from ..geometry.schemes import Scheme, SchemeLike
from ..pose.crossed_sides import Sides
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import known_fitter
from ..sample.sample import Sample, as_sample
from ..sample.sequences import Samples, labels_of, underlying
from .check_report import CheckReport
from .second_opinion import SecondOpinion, core_points, for_training
from .shared_photos import blank_thumbnails, shared_photos, thumbnails
from .suspects import CROSSED, NO_FACE, OFF_THE_PHOTO, suspects

LEAST_FACES = 20
"""With fewer usable faces than this, labels are not compared with their photos."""
_MOST_LEARNT = 1000
"""The detectors that judge the labels learn from at most this many faces, which bounds time and memory."""


def check(
    faces: Samples,
    test: Samples | None = None,
    seed: int | None = 0,
    *,
    scheme: SchemeLike = None,
    progress: bool = True,
) -> CheckReport:
    """Find what a training set lacks, and which of its labels are probably wrong.

    Two small detectors each learn from half of the faces, and label the other half again. A face is a suspect
    if its labels are unusually far from that second opinion. A mistake that most faces share is not found.

    Parameters
    ----------
    faces : sequence of samples
        The labelled faces, with no random transform.
    test : sequence of samples, optional
        A test set. The report then names the photos that are in both sets.
    seed : int or None
        The same seed gives the same report.
    scheme : Scheme, str or path, optional
        The layout of the points. By default it is recognised from the faces.
    progress : bool
        Whether to show progress bars.

    Returns
    -------
    CheckReport
        Print it, or `save` a sheet of its suspects.

    Examples
    --------
    >>> report = ua.check(ua.LandmarkDataset("photos/"), progress=False)
    >>> "closed eyes" in report.lacks
    True
    """
    if not len(faces):
        raise ValueError("there are no faces to check")
    if test is not None and not len(test):
        raise ValueError("the test set has no faces")
    scheme = settle_scheme(faces, None, scheme, required=False)
    examination = _Examination(faces, scheme, progress)
    ours = None if test is None else blank_thumbnails(len(faces))
    examination.compare_with_photos(np.random.default_rng(seed), ours)
    shared = []
    if test is not None and ours is not None:
        theirs = blank_thumbnails(len(test))
        for index in tqdm(range(len(test)), "reading the test set", unit="face", disable=not progress):
            theirs[index] = thumbnails(as_sample(test[index]))
        shared = shared_photos(ours, theirs)
    return CheckReport(faces, examination.reasons, examination.found, examination.census, test, shared)


class _Examination:
    """The findings about one set of faces.

    Attributes
    ----------
    reasons : dict of int to str
        The suspects so far, worst first, each with its reason.
    found : (M, N, 2) ndarray
        The second opinion on each face, or NaN.
    """

    def __init__(self, faces: Samples, scheme: Scheme | None, progress: bool) -> None:
        self._faces = faces
        self._scheme = scheme
        self._progress = progress
        self._labels = _stacked(
            [labels_of(faces, index) for index in self._each(range(len(faces)), "reading labels")]
        )
        self.found = np.full_like(self._labels, np.nan)

        fitter = known_fitter(None, scheme)
        crossed = {*Sides(fitter, self._labels).crossed.tolist(), *_renumbered(faces)}
        self.reasons = dict.fromkeys(sorted(crossed), CROSSED)
        self.census = None
        self._misshapen: list[int] = []
        if fitter:
            self.census = Census.of_shapes(fitter, list(self._labels), len(faces))
            self._misshapen = np.flatnonzero(np.isnan(fitter.poses(self._labels)[:, 0])).tolist()

    def _each(self, indices: Iterable[int], task: str) -> Iterable[int]:
        return tqdm(indices, task, unit="face", disable=not self._progress)

    def _samples(
        self, indices: Iterable[int], task: str, pictures: np.ndarray | None = None
    ) -> Iterator[tuple[int, Sample]]:
        """Read faces. One that cannot be judged becomes a suspect instead."""
        for index in self._each(indices, task):
            try:
                sample = as_sample(self._faces[index])
            except (ValueError, OSError) as error:
                self.reasons[index] = f"it cannot be read ({error})"
                continue
            if pictures is not None:
                pictures[index] = thumbnails(sample)
            if not np.isfinite(sample["keypoints"]).any():
                continue
            if is_placeable(core_points(sample["keypoints"]), sample["image"].shape):
                yield index, sample
            else:
                self.reasons[index] = OFF_THE_PHOTO

    def compare_with_photos(self, rng: np.random.Generator, pictures: np.ndarray | None) -> None:
        """Get a second opinion on every face, and add the suspects that it gives.

        While each photo is at hand, its thumbnails are put into ``pictures``, if that is given.
        """
        everyone = range(len(self._faces))
        sound = np.setdiff1d(everyone, [*self.reasons, *self._misshapen])
        chosen = sorted(rng.permutation(sound)[:_MOST_LEARNT].tolist())
        learnt = {index: for_training(sample) for index, sample in self._samples(chosen, "reading faces")}
        opinion = (
            SecondOpinion(learnt, self._scheme, rng, self._progress) if len(learnt) >= LEAST_FACES else None
        )
        if opinion is None:
            warnings.warn(
                f"{len(learnt)} usable face(s) are too few to compare the labels with their photos; "
                f"that needs at least {LEAST_FACES}",
                stacklevel=3,
            )
        for index, sample in self._samples(everyone, "checking", pictures):
            if opinion and index not in self.reasons:
                self.found[index] = opinion(index, sample)
        judged = np.flatnonzero(np.isfinite(self.found).all(axis=(1, 2)))
        if len(judged):
            doubted = suspects(self._labels[judged], self.found[judged])
            self.reasons |= {int(judged[place]): reason for place, reason in doubted.items()}
        for index in self._misshapen:
            if np.isfinite(self._labels[index]).all():
                self.reasons.setdefault(index, NO_FACE)


def _stacked(shapes: list[np.ndarray]) -> np.ndarray:
    """Stack the faces' points as (M, N, 2). A face with none gets NaN."""
    n_points = next(filter(None, map(len, shapes)), 0)
    if not 2 <= n_points <= MAX_POINTS:
        raise ValueError(f"a face must have 2 to {MAX_POINTS} points, but these have {n_points}")
    labels = np.full((len(shapes), n_points, 2), np.nan, np.float32)
    for index, shape in enumerate(shapes):
        if len(shape) not in (0, n_points):
            raise ValueError(f"sample {index} has {len(shape)} points, but the first has {n_points}")
        labels[index, : len(shape)] = shape
    return labels


def _renumbered(faces: Samples) -> Iterator[int]:
    """Yield the faces that are crossed in their file, which a `LandmarkDataset` has put right."""
    for index in range(len(faces)):
        source, place = underlying(faces, index)
        if place in getattr(source, "crossed", ()):
            yield index
