"""SDM and CCR: train a cascade on real and synthetic faces (paper, V-C)."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from ..geometry.scheme_recognition import mirror_image, upright_mean
from ..geometry.schemes import Scheme, SchemeLike, resolve_scheme
from ..pose.annotation_bias import Relabeller
from ..pose.crossed_sides import Sides
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import shape_fitter
from ..sample.sample import Sample, as_sample
from ..sample.sequences import Samples, as_sources, spaced_indices
from ..sample.survey import MOST_SHAPES
from .confidence import Verifier
from .detector import Detector
from .eyelids import Eyelids
from .features.cropped_faces import CroppedFaces, crop_faces
from .features.crops import check_width
from .features.starts import BoxPrior
from .held_out import copies_of
from .landmark_space import LandmarkSpace
from .regression.cascade import Cascade
from .regression.training import ONE_REGION, Starts, Trial, Weights, exchange_errors, train_cascade
from .shadows import add_shadows
from .weighting import HeldOutSearch, Schedule, scheduled_weights
from .yaw_ranges import overlap, yaw_edges

STAGES = ((44, 32), (56, 48), (72, 68), (92, 68), (112, 68))
"""For each stage, the face's width in pixels and the most places at which HOG is taken."""
COARSE_STAGES = ((32, 20), (36, 24))
"""Two more that come first, to undo roll and find the range of yaw. The first serves all poses."""
COARSE_WEIGHT = 0.4
"""The share of its first weight that a synthetic face has in those. Profiles would outweigh photos."""
RANKS = (16, 24, 32, 40, 48, 64)
"""The most directions in which each stage, the coarse ones first, moves a shape. Few keep `predict` quick."""
STARTS = 40_000
MAX_STARTS_PER_FACE = 100
MIN_FACES = 5
RIDGE, RIDGE_GROWTH = 0.05, 1.3
"""The first stage's ridge times the root of the number of faces, and its factor from stage to stage."""
LEANING_SHARE = 0.25
EXCHANGED = 0.4
"""The share of the starts that exchange their errors between stages."""
HELD_OUT_SHARE, MIN_HELD_OUT, MAX_HELD_OUT = 0.25, 5, 500
VALIDATION_STARTS = 2000


class SDM(Detector):
    """The supervised descent method: a cascade of ridge regressors on HOG, with every face weighted alike.

    Parameters
    ----------
    seed
        The same seed and samples give the same detector.
    scheme
        The layout of the points, which gives their mirror order. Left out, it is the built-in scheme that
        the faces fit, or the one that `infer_scheme` finds. With neither, nothing is mirrored.
    starts
        How many starting shapes to train on, shared among the sources; every face gets at least one.
        Time grows with it. The default is 40,000, or 100 for each face if that is fewer.
    stages
        ``(face width in pixels, number of HOG descriptors)`` for each stage. Two coarse ones come first.
    ridge
        A factor on the regularisation, which already follows the number of faces.
    mirror
        Whether to train on mirror images too.
    progress
        Whether to show progress bars on stderr.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> detector = ua.SDM(seed=0, starts=200, stages=[(44, 12)], progress=False).fit(real)
    >>> detector.predict(real[0]["image"], real[0]["box"]).shape
    (68, 2)
    """

    schedule: Schedule | None = 1.0
    """The synthetic faces' weights, or None to choose them on held-out faces."""
    source_sizes: dict[str, int]
    """The number of faces of each kind, if `train_detector` chose them."""

    def __init__(
        self,
        seed: int | None = None,
        *,
        scheme: SchemeLike = None,
        starts: int | None = None,
        stages: Sequence[tuple[float, int]] = STAGES,
        ridge: float = 1.0,
        mirror: bool = True,
        progress: bool = True,
    ) -> None:
        if (starts is not None and starts < 1) or not 0 < ridge < np.inf:
            raise ValueError("starts and ridge must be positive")
        self.stages = [(check_width(width), int(count)) for width, count in stages]
        if not self.stages or not all(1 <= count <= 200 for _, count in self.stages):
            raise ValueError("there must be at least one stage, each with 1 to 200 descriptors")
        self.scheme = self._given_scheme = None if scheme is None else resolve_scheme(scheme)
        self._scheme_argument = scheme
        self.seed, self.starts, self.ridge, self.mirror, self.progress = seed, starts, ridge, mirror, progress

    def fit(self, real: Samples | CroppedFaces | None, synthetic: Samples | Sequence[Samples] = ()) -> Self:
        """Train on the ``real`` samples and a list of ``synthetic`` sources. Either may be empty.

        Virtual faces are first relabelled by the real ones' convention. Only the real faces' boxes are used:
        they show how boxes lie on faces, and every face starts from such a box.

        Returns
        -------
        This trainer, which is now a `Detector`.
        """
        sources = self._read([] if real is None else real, as_sources(synthetic))
        sizes, rng = [len(faces) for faces in sources], np.random.default_rng(self.seed)
        mean_shape = upright_mean((sources[0] if sizes[0] >= MIN_FACES else max(sources, key=len)).shapes)
        if not sizes[0]:
            self.scheme = self._scheme_of(max(sources, key=len))
        mirror = self.scheme.mirror if self.scheme and self.mirror else None
        if mirror is not None:
            mean_shape = (mean_shape + mirror_image(mean_shape, mirror)) / 2
        box_prior = _box_prior(mean_shape, sources[0])
        held_out = self._held_out(sources, mean_shape, mirror, rng)

        # The lists are copied, since the caller may hold the faces too.
        sources[1:] = [replace(faces, crops=list(faces.crops)) for faces in sources[1:]]
        for faces in sources[1:]:
            add_shadows(faces.crops, rng)

        def starts_on(faces: CroppedFaces, chosen: np.ndarray, count: int) -> Starts:
            crops, goals = faces.views(chosen, count, mirror, rng)
            return Starts(crops, box_prior.draw(goals, rng, LEANING_SHARE), goals)

        groups = []
        for number, (faces, count) in enumerate(zip(sources, self.count_starts(sizes), strict=True)):
            for held in np.unique(held_out[number]).tolist():
                chosen = np.flatnonzero(held_out[number] == held)
                group = starts_on(faces, chosen, count * len(chosen) // len(faces))
                groups.append(
                    replace(group, weight=len(chosen) / len(group.images), source=number, held_out=held)
                )
        space = LandmarkSpace.learn(box_prior.start_shape, [*COARSE_STAGES, *self.stages], mirror, groups)
        self.yaw_edges = np.empty(0)
        if mirror is not None:
            shapes = np.concatenate([faces.shapes for faces in sources if len(faces)])
            self.yaw_edges, space.edges = yaw_edges(space, shape_fitter(None, self.scheme), shapes)
        if len(validation := np.flatnonzero(held_out[0])):
            group = starts_on(sources[0], validation, min(VALIDATION_STARTS, 8 * len(validation)))
            groups.append(replace(group, weight=0))
        cascade = self._train(space, groups, sizes, rng)

        counts = zip(sources, self.count_starts(sizes), strict=True)
        trials = [
            starts_on(faces, np.arange(len(faces)), 1 + count // 5) for faces, count in counts if len(faces)
        ]
        stage = len(COARSE_STAGES) + min(1, len(self.stages) - 1)
        verifier = Verifier.train(space, cascade, stage, trials, rng)
        source_weights = [1.0, *self.weights.mean(axis=0).tolist()]
        eyelids = Eyelids.train(space.frame, self.scheme, sources, source_weights, rng)
        return self._set(space, cascade, verifier, eyelids)

    def _train(
        self, space: LandmarkSpace, groups: list[Starts], sizes: list[int], rng: np.random.Generator
    ) -> Cascade:
        """Learn the stages, and record their weights."""
        n_coarse, n_stages = len(COARSE_STAGES), len(COARSE_STAGES) + len(self.stages)
        search = HeldOutSearch(sizes, len(self.stages), len(space.edges) + 1)
        if self.schedule is not None:
            search.weights[..., 1:] = scheduled_weights(self.schedule, len(self.stages), len(sizes) - 1)[
                :, None
            ]
        coarse_weights = (1.0, *(search.weights[0, 0, 1:] * (COARSE_WEIGHT if sizes[0] else 1)).tolist())

        def weigh(stage: int, yaw_range: int, trial: Trial) -> Weights:
            if stage < n_coarse:
                return coarse_weights
            if self.schedule is None:
                return search(stage - n_coarse, yaw_range, trial)
            return tuple(search.weights[stage - n_coarse, yaw_range].tolist())

        def ridge(stage: int, faces: float) -> float:
            growth = RIDGE_GROWTH ** min(max(stage - n_coarse, 0), 4)
            return self.ridge * RIDGE * growth / max(faces, 1) ** 0.5

        overlaps = [ONE_REGION] + [overlap(space.edges)] * (n_stages - 1)
        ranks = [RANKS[min(stage, len(RANKS) - 1)] for stage in range(n_stages - 1)] + [RANKS[-1]]
        scatter = partial(exchange_errors, space, rng=rng, share=EXCHANGED)
        cascade = train_cascade(space, groups, overlaps, ridge, weigh, self.progress, scatter, ranks)
        self.weights_by_yaw = search.weights[..., 1:]
        return cascade

    def _scheme_of(self, faces: CroppedFaces) -> Scheme | None:
        return (
            settle_scheme(faces.samples, None, self._scheme_argument, required=False) if len(faces) else None
        )

    def _read(self, real: Samples | CroppedFaces, synthetic: list[Samples]) -> list[CroppedFaces]:
        if self.schedule is not None:  # Refuse a bad schedule before the long work.
            scheduled_weights(self.schedule, len(self.stages), len(synthetic))
        n_points = self._given_scheme.n_points if self._given_scheme else None
        sources = [crop_faces(real, "real faces", self.progress, n_points)]
        self.scheme = scheme = self._scheme_of(sources[0])
        sides = Sides(shape_fitter(None, scheme) if scheme else None, sources[0].shapes)
        if len(sides.crossed):
            sides.report([f"sample {index}" for index in sources[0].indices])
            shapes = np.stack([shape[sides.order(shape)] for shape in sources[0].shapes])
            sources[0] = replace(sources[0], shapes=shapes)
        for number, source in enumerate(synthetic, 1):
            name, n_points = f"faces of synthetic source {number}", sources[-1].shapes.shape[1] or None
            relabel: Callable[[Sample], Sample] = as_sample
            if scheme is not None:
                read = partial(_sample_at, source)
                shapes = sources[0].shapes[spaced_indices(len(sources[0]), MOST_SHAPES)]
                relabel = Relabeller(shape_fitter(None, scheme), shapes, read, len(source))
            sources.append(crop_faces(source, name, self.progress, n_points, relabel))
        if (total := sum(map(len, sources))) < MIN_FACES:
            raise ValueError(f"training needs at least {MIN_FACES} labelled faces, and got {total}")
        return sources

    def _held_out(
        self,
        sources: list[CroppedFaces],
        mean_shape: np.ndarray,
        mirror: np.ndarray | None,
        rng: np.random.Generator,
    ) -> list[np.ndarray]:
        """Which faces of each source are held out while weights are tried."""
        real, *synthetic = sources
        count = min(int(HELD_OUT_SHARE * len(real)), MAX_HELD_OUT)
        if self.schedule is not None or count < MIN_HELD_OUT or not any(map(len, synthetic)):
            return [np.zeros(len(faces), bool) for faces in sources]
        validation = rng.permutation(len(real)) < count
        return [validation, *(copies_of(validation, real, faces, mean_shape, mirror) for faces in synthetic)]

    def count_starts(self, sizes: list[int]) -> list[int]:
        """How many starts each source gets, given their sizes, the real one first."""
        total = self.starts or min(STARTS, MAX_STARTS_PER_FACE * sum(sizes))
        # A start on a new face teaches more than another on the same one, and one on a real face most.
        shares = np.power(sizes, 0.25)
        shares[0] *= 4
        return np.maximum(sizes, np.rint(total * shares / shares.sum())).astype(int).tolist()


class CCR(SDM):
    """Cascaded collaborative regression: SDM with a weight for each synthetic source, stage and range of yaw.

    Parameters
    ----------
    weights
        What a synthetic face counts for, against 1 for a real one. ``"auto"`` tries weights on a quarter of
        the real faces, held out with their re-posed copies, and then solves the stage on everything. In a
        range of yaw that has few real faces it trusts the synthetic ones.
        ``"falling"`` is the paper's falling schedule: 1, then half as much at each stage. Or give a list
        with an entry for each stage, or a function of the 0-based stage; an entry is one number, or one for
        each source. After ``fit``, the attribute ``weights_by_yaw`` holds those that were used.
    seed, **settings
        As in `SDM`.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> ccr = ua.CCR(weights="falling", starts=200, stages=[(44, 12), (60, 12)], progress=False)
    >>> ccr.fit(real, ua.ReposedDataset(real, copies=1)).weights.ravel().tolist()
    [1.0, 0.5]
    """

    def __init__(self, seed: int | None = None, *, weights: Schedule = "auto", **settings: Any) -> None:
        super().__init__(seed, **settings)
        self.schedule = None if isinstance(weights, str) and weights == "auto" else weights


def _sample_at(samples: Samples, index: int) -> Sample:
    return as_sample(samples[index])


def _box_prior(mean_shape: np.ndarray, real: CroppedFaces) -> BoxPrior:
    sound = np.isfinite(real.boxes).all(axis=1)
    if not sound.all():
        message = (
            f"{len(real) - sound.sum()} of the {len(real)} real faces' boxes are not around their points "
            f"(the first is sample {real.indices[sound.argmin()]})"
        )
        if sound.mean() < 0.5:
            raise ValueError(f"{message}: a box is x_min, y_min, x_max, y_max, in pixels")
        warnings.warn(f"{message}, and are ignored", stacklevel=3)
    shapes = real.shapes[sound] if len(real) else np.empty((0, *mean_shape.shape))
    return BoxPrior.learn(mean_shape, shapes, real.boxes[sound])
