"""SDM and CCR: train a cascade on real and synthetic faces (paper, V-C)."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..features.faces import CroppedFaces, crop_faces
from ..features.starts import BoxHabits
from ..geometry.recognition import mirror_image, recognise_scheme, upright_mean
from ..geometry.schemes import SchemeLike, resolve_scheme
from ..regression.cascade import Starts, Weights, exchange_errors, train_cascade
from ..sample import Samples, as_sources, with_labels_like
from .detector import Detector, check_width, load_detector
from .origins import copies_of
from .space import LandmarkSpace
from .weighting import HeldOutSearch, Schedule, Trial, Weigh, balanced_weights, scheduled_weights

__all__ = ["CCR", "SDM", "load_detector"]

STAGES = ((44, 32), (56, 48), (72, 68), (92, 68), (112, 68))
"""For each stage, the face's width in pixels and the most places at which HOG is taken."""
STARTS = 30_000
MAX_STARTS_PER_FACE = 100
MIN_FACES = 5
RIDGE, RIDGE_GROWTH = 0.07, 1.3
"""The first stage's ridge times the root of the number of faces, and its factor from stage to stage."""
EXCHANGED = 0.4
"""The share of the starts that exchange their errors between stages."""
VIRTUAL_GAIN = 1.35
"""Virtual faces are easier than photos, so their exchanged errors are enlarged toward what a photo leaves."""
HELD_OUT_SHARE, MIN_HELD_OUT, MAX_HELD_OUT = 0.25, 5, 500
JUDGE_STARTS = 1000


class SDM(Detector):
    """The supervised descent method: a cascade of ridge regressors on HOG, with every face weighted alike.

    Parameters
    ----------
    seed
        The same seed and samples give the same detector.
    scheme
        The layout of the points, which gives their mirror order. Left out, it is the built-in scheme with
        the faces' number of points if their mean shape agrees with it, and otherwise nothing is mirrored.
    starts
        How many starting shapes to train on, shared among the sources; every face gets at least one.
        Time grows with it. The default is 30,000, or 100 for each face if that is fewer.
    stages
        ``(face width in pixels, number of HOG descriptors)`` for each stage.
    ridge
        A factor on the regularisation, which already follows the number of faces.
    mirror
        Whether to train on mirror images too.
    progress
        Whether to show progress bars on stderr.
    """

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
        self.seed, self.starts, self.ridge, self.mirror, self.progress = seed, starts, ridge, mirror, progress

    def fit(self, real: Samples | CroppedFaces | None, synthetic: Samples | Sequence[Samples] = ()) -> Self:
        """Train on the ``real`` samples and a list of ``synthetic`` sources. Either may be empty.

        Virtual faces are first relabelled by the real ones' convention. Only the real faces' boxes are used:
        they show how boxes lie on faces, and every face starts from such a box.
        """
        sources = self._read([] if real is None else real, as_sources(synthetic))
        sizes, rng = [len(faces) for faces in sources], np.random.default_rng(self.seed)
        mean_shape = upright_mean((sources[0] if sizes[0] >= MIN_FACES else max(sources, key=len)).shapes)
        scheme = self._given_scheme or recognise_scheme(mean_shape)
        mirror = scheme.mirror if scheme and self.mirror else None
        if mirror is not None:
            mean_shape = (mean_shape + mirror_image(mean_shape, mirror)) / 2
        habits = _box_habits(mean_shape, sources[0])
        held_out, weigh = self._weighting(sources, mean_shape, mirror, rng)

        groups = []
        for number, (faces, count) in enumerate(zip(sources, self.count_starts(sizes), strict=True)):
            for held in np.unique(held_out[number]).tolist():
                chosen = np.flatnonzero(held_out[number] == held)
                crops, goals = faces.views(chosen, count * len(chosen) // len(faces), mirror, rng)
                groups.append(
                    Starts(crops, habits.draw(goals, rng), goals, len(chosen) / len(crops), number, held)
                )
        space = LandmarkSpace.learn(habits.start_shape, self.stages, mirror, groups)
        if len(judges := np.flatnonzero(held_out[0])):
            crops, goals = sources[0].views(judges, min(JUDGE_STARTS, 8 * len(judges)), mirror, rng)
            groups.append(Starts(crops, habits.draw(goals, rng), goals, weight=0))
        used: list[Weights] = []

        def weigh_and_record(stage: int, trial: Trial) -> Weights:
            used.append(weigh(stage, trial))
            return used[-1]

        def ridge(stage: int, weights: Weights) -> float:
            faces = max(float(np.dot(sizes, weights)), 1)
            return self.ridge * RIDGE * RIDGE_GROWTH ** min(stage, 4) / faces**0.5

        def scatter(group: Starts) -> None:
            exchange_errors(space, group, rng, EXCHANGED, VIRTUAL_GAIN if group.images[0].virtual else 1.0)

        cascade = train_cascade(
            space, groups, len(self.stages), ridge, weigh_and_record, self.progress, scatter
        )
        return self._set(space, cascade, scheme, np.array(used)[:, 1:])

    def _read(self, real: Samples | CroppedFaces, synthetic: list[Samples]) -> list[CroppedFaces]:
        n_points = self._given_scheme.n_points if self._given_scheme else None
        sources = [crop_faces(real, "real faces", self.progress, n_points)]
        for number, source in enumerate(synthetic, 1):
            name, n_points = f"faces of synthetic source {number}", sources[-1].shapes.shape[1] or None
            sources.append(
                crop_faces(with_labels_like(source, sources[0].samples), name, self.progress, n_points)
            )
        if (total := sum(map(len, sources))) < MIN_FACES:
            raise ValueError(f"training needs at least {MIN_FACES} labelled faces, and got {total}")
        return sources

    def _weighting(
        self,
        sources: list[CroppedFaces],
        mean_shape: np.ndarray,
        mirror: np.ndarray | None,
        rng: np.random.Generator,
    ) -> tuple[list[np.ndarray], Weigh]:
        """Which faces of each source are held out while weights are tried, and what gives the weights."""
        return _fixed(sources, np.ones((len(self.stages), len(sources) - 1)))

    def count_starts(self, sizes: list[int]) -> list[int]:
        """How many starts each source gets, given their sizes, the real one first."""
        total = self.starts or min(STARTS, MAX_STARTS_PER_FACE * sum(sizes))
        # A start on a new face teaches more than another on the same one, and one on a real face most.
        shares = np.power(sizes, 0.25)
        shares[0] *= 4
        return np.maximum(sizes, np.rint(total * shares / shares.sum())).astype(int).tolist()


class CCR(SDM):
    """Cascaded collaborative regression: SDM with a weight for each synthetic source at each stage.

    Parameters
    ----------
    weights
        What a synthetic face counts for, against 1 for a real one. ``"auto"`` tries weights on a quarter of
        the real faces, held out with their re-posed copies, and then solves the stage on everything.
        ``"falling"`` is the paper's falling schedule: 1, then half as much at each stage. Or give a list
        with an entry for each stage, or a function of the 0-based stage; an entry is one number, or one for
        each source. After ``fit``, the attribute ``weights`` holds those that were used.

    The other parameters are those of `SDM`.
    """

    def __init__(self, seed: int | None = None, *, weights: Schedule = "auto", **settings: Any) -> None:
        super().__init__(seed, **settings)
        self.schedule = None if isinstance(weights, str) and weights == "auto" else weights

    def _read(self, real: Samples | CroppedFaces, synthetic: list[Samples]) -> list[CroppedFaces]:
        if self.schedule is not None:
            # Refuse a bad schedule before the long work.
            scheduled_weights(self.schedule, len(self.stages), len(synthetic))
        return super()._read(real, synthetic)

    def _weighting(
        self,
        sources: list[CroppedFaces],
        mean_shape: np.ndarray,
        mirror: np.ndarray | None,
        rng: np.random.Generator,
    ) -> tuple[list[np.ndarray], Weigh]:
        real, sizes = sources[0], [len(faces) for faces in sources]
        if self.schedule is not None:
            return _fixed(sources, scheduled_weights(self.schedule, len(self.stages), len(sources) - 1))
        count = min(int(HELD_OUT_SHARE * len(real)), MAX_HELD_OUT)
        if count < MIN_HELD_OUT or not any(sizes[1:]):
            return _fixed(sources, np.tile(balanced_weights(sizes)[1:], (len(self.stages), 1)))
        judges = rng.permutation(len(real)) < count
        copies = [copies_of(judges, real, faces, mean_shape, mirror) for faces in sources[1:]]
        return [judges, *copies], HeldOutSearch(sizes)


def _fixed(sources: list[CroppedFaces], table: np.ndarray) -> tuple[list[np.ndarray], Weigh]:
    return [np.zeros(len(faces), bool) for faces in sources], lambda stage, _: (1.0, *table[stage].tolist())


def _box_habits(mean_shape: np.ndarray, real: CroppedFaces) -> BoxHabits:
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
    return BoxHabits.learn(mean_shape, shapes, real.boxes[sound])
