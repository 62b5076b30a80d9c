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
from .runner import Runner
from .search import Search
from .shadows import with_shadows
from .weighting import HeldOutSearch, Schedule, scheduled_weights
from .yaw_ranges import overlap, yaw_edges

STAGES = ((44, 32), (56, 48), (72, 68), (92, 68), (112, 68))
"""For each stage, the face's width in pixels and the maximum number of HOG descriptors."""
COARSE_STAGES = ((32, 20), (36, 24))
"""Two stages that run before those, to undo roll and find the range of yaw. The first serves all poses."""
COARSE_WEIGHT = 0.4
"""A factor on the synthetic faces' weights in the coarse stages, where profiles would outweigh the photos."""
RANKS = (16, 24, 32, 40, 48, 64)
"""The maximum rank of each stage's regressors, the coarse stages first. Low ranks keep `predict` quick."""
STARTS = 40_000
MAX_STARTS_PER_FACE = 100
MIN_FACES = 5
RIDGE = 0.025
"""The first stage's ridge, before it is divided by the square root of the effective number of faces."""
RIDGE_GROWTH = 1.3
"""The factor by which the ridge grows from stage to stage."""
LEANING_SHARE = 0.25
"""The share of the starts that get a large roll."""
EXCHANGED_SHARE = 0.4
"""The share of the starts that exchange their errors between stages."""
HELD_OUT_SHARE = 0.25
MIN_HELD_OUT, MAX_HELD_OUT = 5, 500
VALIDATION_STARTS = 2000
VALIDATION_STARTS_PER_FACE = 8

_DrawStarts = Callable[[CroppedFaces, np.ndarray, int], Starts]


class SDM(Detector):
    """The supervised descent method: a cascade of ridge regressors on HOG, with every face weighted alike.

    Parameters
    ----------
    seed : int, optional
        The same seed and samples give the same detector.
    scheme : Scheme, str or path, optional
        The layout of the points, which gives their mirror order. The default is the built-in scheme that
        the faces fit, or else the one that `infer_scheme` finds. If there is neither, nothing is mirrored.
    starts : int, optional
        How many starting shapes to train on, shared among the sources; every face gets at least one.
        Training time grows with it. The default is 40,000, or 100 for each face if that is fewer.
    stages : sequence of (float, int)
        ``(face width in pixels, number of HOG descriptors)`` for each stage. Two coarse stages run first.
    ridge : float
        A factor on the regularisation, which already adapts to the number of faces.
    mirror : bool
        Whether to train on mirror images too.
    progress : bool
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
        self.seed = seed
        self.starts = starts
        self.ridge = ridge
        self.mirror = mirror
        self.progress = progress

    def fit(self, real: Samples | CroppedFaces | None, synthetic: Samples | Sequence[Samples] = ()) -> Self:
        """Train on real faces, synthetic faces or both.

        Parameters
        ----------
        real : sequence of samples or None
            The labelled photos. Their boxes show how a box lies on a face, and every training face starts
            from such a box.
        synthetic : sequence of samples, or a list of them
            The synthetic sources. Their boxes are not used, and virtual faces are first relabelled to follow
            the real faces' convention.

        Returns
        -------
        Self
            This trainer, which can now predict as a `Detector`.
        """
        rng = np.random.default_rng(self.seed)
        sources = self._read([] if real is None else real, as_sources(synthetic))
        mirror = self.scheme.mirror if self.scheme and self.mirror else None
        mean_shape = _mean_shape(sources, mirror)
        box_prior = _box_prior(mean_shape, sources[0])
        held_out = self._hold_out(sources, mean_shape, mirror, rng)
        for index in range(1, len(sources)):
            sources[index] = with_shadows(sources[index], rng)

        draw = partial(_draw_starts, box_prior, mirror, rng)
        groups = self._training_starts(sources, held_out, draw)
        space = LandmarkSpace.learn(box_prior.start_shape, [*COARSE_STAGES, *self.stages], mirror, groups)
        self._split_by_yaw(space, sources)
        groups += _validation_starts(sources[0], held_out[0], draw)

        cascade = self._train_cascade(space, groups, [len(faces) for faces in sources], rng)
        verifier = self._train_verifier(space, cascade, sources, draw, rng)
        source_weights = [1.0, *self.weights_by_yaw[:, 0].mean(axis=0).tolist()]
        eyelids = Eyelids.train(space.frame, self.scheme, sources, source_weights, rng)
        self._search = Search(Runner.of(space, cascade, verifier), eyelids)
        return self

    def _training_starts(
        self, sources: list[CroppedFaces], held_out: list[np.ndarray], draw: _DrawStarts
    ) -> list[Starts]:
        """Draw a group of starts for each source, and a separate group for its held-out faces."""
        counts = self.count_starts([len(faces) for faces in sources])
        groups = []
        for source, faces in enumerate(sources):
            for is_held in np.unique(held_out[source]).tolist():
                chosen = np.flatnonzero(held_out[source] == is_held)
                group = draw(faces, chosen, counts[source] * len(chosen) // len(faces))
                weight = len(chosen) / len(group.images)  # The starts on one face share a weight of 1.
                groups.append(replace(group, weight=weight, source=source, held_out=is_held))
        return groups

    def _split_by_yaw(self, space: LandmarkSpace, sources: list[CroppedFaces]) -> None:
        """Set the edges between the ranges of yaw. Without a mirror order there is only one range."""
        self.yaw_edges = np.empty(0)
        if space.mirror is not None:
            shapes = np.concatenate([faces.shapes for faces in sources if len(faces)])
            self.yaw_edges, space.edges = yaw_edges(space, shape_fitter(None, self.scheme), shapes)

    def _train_cascade(
        self, space: LandmarkSpace, groups: list[Starts], sizes: list[int], rng: np.random.Generator
    ) -> Cascade:
        """Learn the stages, and record the sources' weights in ``weights_by_yaw``."""
        n_coarse = len(COARSE_STAGES)
        n_stages = n_coarse + len(self.stages)
        search = HeldOutSearch(sizes, len(self.stages), len(space.edges) + 1)
        if self.schedule is not None:
            scheduled = scheduled_weights(self.schedule, len(self.stages), len(sizes) - 1)
            search.weights[..., 1:] = scheduled[:, None]
        coarse_factor = COARSE_WEIGHT if sizes[0] else 1
        coarse_weights = (1.0, *(search.weights[0, 0, 1:] * coarse_factor).tolist())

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
        scatter = partial(exchange_errors, space, rng=rng, share=EXCHANGED_SHARE)
        cascade = train_cascade(space, groups, overlaps, ridge, weigh, self.progress, scatter, ranks)
        self.weights_by_yaw = search.weights[..., 1:]
        return cascade

    def _train_verifier(
        self,
        space: LandmarkSpace,
        cascade: Cascade,
        sources: list[CroppedFaces],
        draw: _DrawStarts,
        rng: np.random.Generator,
    ) -> Verifier:
        """Learn the confidence from new starts, a fifth as many as the cascade had."""
        counts = self.count_starts([len(faces) for faces in sources])
        groups = [
            draw(faces, np.arange(len(faces)), 1 + count // 5)
            for faces, count in zip(sources, counts, strict=True)
            if len(faces)
        ]
        stage = len(COARSE_STAGES) + min(1, len(self.stages) - 1)
        return Verifier.train(space, cascade, stage, groups, rng)

    def _scheme_of(self, faces: CroppedFaces) -> Scheme | None:
        if not len(faces):
            return None
        return settle_scheme(faces.samples, None, self._scheme_argument, required=False)

    def _read(self, real: Samples | CroppedFaces, synthetic: list[Samples]) -> list[CroppedFaces]:
        """Crop the faces of every source, the real one first, and set ``scheme`` from them."""
        if self.schedule is not None:  # Refuse a bad schedule before the long work.
            scheduled_weights(self.schedule, len(self.stages), len(synthetic))
        n_points = self._given_scheme.n_points if self._given_scheme else None
        sources = [crop_faces(real, "real faces", self.progress, n_points)]
        self.scheme = self._scheme_of(sources[0])
        sides = Sides(shape_fitter(None, self.scheme) if self.scheme else None, sources[0].shapes)
        if len(sides.crossed):
            sides.report([f"sample {index}" for index in sources[0].indices])
            shapes = np.stack([shape[sides.order(shape)] for shape in sources[0].shapes])
            sources[0] = replace(sources[0], shapes=shapes)
        for number, source in enumerate(synthetic, 1):
            name = f"faces of synthetic source {number}"
            n_points = sources[-1].shapes.shape[1] or None
            relabel = _relabeller(source, sources[0], self.scheme)
            sources.append(crop_faces(source, name, self.progress, n_points, relabel))
        total = sum(map(len, sources))
        if total < MIN_FACES:
            raise ValueError(f"training needs at least {MIN_FACES} labelled faces, and got {total}")
        if not len(sources[0]):
            self.scheme = self._scheme_of(max(sources, key=len))
        return sources

    def _hold_out(
        self,
        sources: list[CroppedFaces],
        mean_shape: np.ndarray,
        mirror: np.ndarray | None,
        rng: np.random.Generator,
    ) -> list[np.ndarray]:
        """Choose the faces to leave out while weights are tried, as a bool mask for each source."""
        real, *synthetic = sources
        count = min(int(HELD_OUT_SHARE * len(real)), MAX_HELD_OUT)
        if self.schedule is not None or count < MIN_HELD_OUT or not any(map(len, synthetic)):
            return [np.zeros(len(faces), bool) for faces in sources]
        validation = rng.permutation(len(real)) < count
        return [validation, *(copies_of(validation, real, faces, mean_shape, mirror) for faces in synthetic)]

    def count_starts(self, sizes: list[int]) -> list[int]:
        """Share the starts among the sources.

        Parameters
        ----------
        sizes : list of int
            The number of faces in each source, the real one first.

        Returns
        -------
        list of int
            The number of starts that each source gets.
        """
        total = self.starts or default_starts(sum(sizes))
        # A start on a new face teaches more than a second start on the same face. Real faces teach most.
        shares = np.power(sizes, 0.25)
        shares[0] *= 4
        return np.maximum(sizes, np.rint(total * shares / shares.sum())).astype(int).tolist()


class CCR(SDM):
    """Cascaded collaborative regression: SDM with a weight for each synthetic source, stage and range of yaw.

    Parameters
    ----------
    seed : int, optional
        The same seed and samples give the same detector.
    weights : str, float, list or callable
        The weight of a synthetic face, where a real face has weight 1. After ``fit``, the attribute
        ``weights_by_yaw`` holds the weights that were used.

        - ``"falling"`` is the paper's schedule: 1 at the first stage, then half as much at each stage.
        - ``"auto"`` tries weights on a quarter of the real faces, held out with their re-posed copies, and
          then solves the stage on all faces. A range of yaw with few real faces trusts the synthetic ones.
          Use it for a source that may be harmful, such as one with labels of another convention.
        - A list has an entry for each stage, and a function returns the entry for a 0-based stage. An entry
          is one number, or one for each source.
    **settings : Any
        The other arguments of `SDM`.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> ccr = ua.CCR(starts=200, stages=[(44, 12), (60, 12)], progress=False)
    >>> ccr.fit(real, ua.ReposedDataset(real, copies=1)).weights.ravel().tolist()
    [1.0, 0.5]
    """

    def __init__(self, seed: int | None = None, *, weights: Schedule = "falling", **settings: Any) -> None:
        super().__init__(seed, **settings)
        self.schedule = None if isinstance(weights, str) and weights == "auto" else weights


def default_starts(n_faces: int) -> int:
    return min(STARTS, MAX_STARTS_PER_FACE * n_faces)


def _relabeller(source: Samples, real: CroppedFaces, scheme: Scheme | None) -> Callable[[Sample], Sample]:
    """Make the function that gives the virtual faces of ``source`` the real faces' labelling convention."""
    if scheme is None:
        return as_sample
    shapes = real.shapes[spaced_indices(len(real), MOST_SHAPES)]
    return Relabeller(shape_fitter(None, scheme), shapes, lambda index: as_sample(source[index]), len(source))


def _mean_shape(sources: list[CroppedFaces], mirror: np.ndarray | None) -> np.ndarray:
    """Average the real shapes, or the largest source's if those are too few, and make the mean symmetric."""
    faces = sources[0] if len(sources[0]) >= MIN_FACES else max(sources, key=len)
    mean = upright_mean(faces.shapes)
    return mean if mirror is None else (mean + mirror_image(mean, mirror)) / 2


def _draw_starts(
    box_prior: BoxPrior,
    mirror: np.ndarray | None,
    rng: np.random.Generator,
    faces: CroppedFaces,
    chosen: np.ndarray,
    count: int,
) -> Starts:
    """Draw ``count`` starting shapes, spread evenly over the faces whose indices are ``chosen``."""
    crops, goals = faces.views(chosen, count, mirror, rng)
    return Starts(crops, box_prior.draw(goals, rng, LEANING_SHARE), goals)


def _validation_starts(real: CroppedFaces, held_out: np.ndarray, draw: _DrawStarts) -> list[Starts]:
    """Draw the group of starts on which weights are judged, if any real face is held out."""
    chosen = np.flatnonzero(held_out)
    if not len(chosen):
        return []
    count = min(VALIDATION_STARTS, VALIDATION_STARTS_PER_FACE * len(chosen))
    return [replace(draw(real, chosen, count), weight=0)]


def _box_prior(mean_shape: np.ndarray, real: CroppedFaces) -> BoxPrior:
    """Learn how the real boxes lie on their faces. Warn of bad boxes, or raise if most are bad."""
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
