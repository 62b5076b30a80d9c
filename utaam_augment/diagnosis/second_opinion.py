"""Label each face again, with a small detector that learnt from the other faces."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from tqdm import tqdm

from ..detectors.detector import Detector
from ..detectors.features.cropped_faces import crop_faces
from ..detectors.recipe import SYNTHETIC_SIZE
from ..detectors.trainers import SDM
from ..edit.plan import VIRTUAL, impossible_kinds
from ..edit.recipes import VirtualRecipe
from ..geometry.boxes import tight_box
from ..geometry.schemes import Scheme
from ..geometry.similarity import transform_points
from ..pose.fit import UnfittableShape, known_fitter
from ..sample.sample import Sample, make_sample
from ..sample.survey import small_crop

_FAR = 1.4
"""A point is left out of a face's box if it is this many times as far from the middle as the outer points."""
_OUTER_SHARE = 0.05
_CROP_SIDE = 1.8
_VIRTUAL_FACES = 600
_STARTS = 5000
_STAGES = ((44, 32), (64, 48), (92, 68))


def core_points(points: np.ndarray) -> np.ndarray:
    """Return a face's (N, 2) points with NaN for the few, if any, that lie far from all the others."""
    labelled = np.isfinite(points).all(axis=1)
    distances = np.linalg.norm(points - np.median(points[labelled], axis=0), axis=1)
    outer = np.quantile(distances[labelled], 1 - _OUTER_SHARE, method="lower")
    return np.where(distances[:, None] > _FAR * outer, np.nan, points)


def for_training(sample: Sample) -> Sample:
    """Reduce a sample to a small crop with a tight box, whichever kind of box it came with."""
    return small_crop(make_sample(sample["image"], sample["keypoints"]), _CROP_SIDE)


class SecondOpinion:
    """Two detectors, each trained on half of ``faces`` and on virtual ones.

    ``faces`` holds samples from `for_training`, by their index in the whole set.
    """

    def __init__(
        self, faces: Mapping[int, Sample], scheme: Scheme | None, rng: np.random.Generator, progress: bool
    ) -> None:
        self._fitter = known_fitter(None, scheme)
        order = rng.permutation(list(faces)).tolist()
        halves = order[::2], order[1::2]
        sources = []
        if VIRTUAL not in impossible_kinds(self._fitter.points if self._fitter else None):
            shapes = [face["keypoints"] for face in faces.values()]
            recipe = VirtualRecipe(size=SYNTHETIC_SIZE, scheme=scheme, labelled_like=shapes)
            sources.append(crop_faces([recipe(rng) for _ in range(_VIRTUAL_FACES)]))
        self._first_half = frozenset(halves[0])
        self._detectors: list[Detector] = []
        for half in tqdm(halves, "training", unit="detector", disable=not progress):
            trainer = SDM(
                int(rng.integers(2**62)), scheme=scheme, starts=_STARTS, stages=_STAGES, progress=False
            )
            self._detectors.append(trainer.fit([faces[index] for index in half], sources))

    def __call__(self, index: int, sample: Sample) -> np.ndarray:
        """Find the (N, 2) points of the face at ``index``.

        The detector starts once from the labels' box, and once from the model's fit to them. The result that
        is nearer to the labels is taken, since a detector that merely got lost casts no doubt on them.
        """
        detector = self._detectors[index in self._first_half]
        image, labels = sample["image"], sample["keypoints"]
        core = core_points(labels)
        opinions = [detector.predict(image, tight_box(core))]
        if self._fitter:
            # The labels themselves would be a poor start, because some may be missing or far astray.
            with suppress(UnfittableShape):
                fit = self._fitter.fit(core)
                fitted = transform_points(
                    fit.placement, self._fitter.points.weights @ self._fitter.landmarks(fit)
                )
                start = np.where(self._fitter.points.known[:, None], fitted, opinions[0])
                opinions.append(detector.predict(image, start=start))
        return min(opinions, key=lambda found: np.nanmean(np.linalg.norm(found - labels, axis=1)))
