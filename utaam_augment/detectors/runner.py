"""A trained cascade in the form in which it is saved, and runs on one face at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.similarity import as_complex
from ..support.compiled import kernel
from .confidence import Verifier, confidence_of
from .features.crops import Crop
from .features.shape_indexed import CompactFeatures, ShapeFeatures, describe_shape
from .landmark_space import LandmarkSpace, advanced, bias_features, to_one_side, turns_of
from .regression.cascade import Cascade
from .regression.ridge import Regressor
from .regression.rounded import RoundedRegressors, regress


@dataclass(frozen=True)
class Runner:
    """The rounded regressors of each of the ``stages``, and the ``verifier``'s stage and regressors.

    The features of ``space`` are the uncompressed descriptors. A shape is (N,) complex64, in a crop.
    """

    space: LandmarkSpace
    stages: list[RoundedRegressors]
    verifier: tuple[int, RoundedRegressors] | None

    @classmethod
    def of(cls, space: LandmarkSpace, cascade: Cascade, verifier: Verifier | None) -> "Runner":
        """Fold the descriptors' PCA bases into the trained regressors, and round those."""
        compact = [stage for stage in space.stages if isinstance(stage, CompactFeatures)]
        # The rounding needs a mean descriptor, and that of random noise is close enough.
        noise = list(map(Crop, np.random.default_rng(0).integers(0, 256, (8, 160, 160), np.uint8)))
        points = as_complex(np.stack([100 * space.frame.reference + 80] * len(noise)))

        def rounded(stage: CompactFeatures, regressors: Sequence[Regressor]) -> RoundedRegressors:
            mean = np.append(stage.features(noise, points, space.frame.factors(points)).mean(axis=0), [0, 0])
            return RoundedRegressors.of([Regressor(stage.expand(r.matrix), r.bias) for r in regressors], mean)

        plain = LandmarkSpace(
            space.start_shape, [stage.features for stage in compact], space.mirror, space.turn
        )
        plain.edges = space.edges
        stages = [rounded(*stage) for stage in zip(compact, cascade.stages, strict=True)]
        scores = (verifier.stage, rounded(compact[verifier.stage], verifier.regressors)) if verifier else None
        return cls(plain, stages, scores)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], verifier_stage: int | None) -> "Runner":
        """Rebuild a runner from `to_arrays`. Raises a ValueError if the arrays do not fit together."""
        space = LandmarkSpace.from_arrays(arrays, ShapeFeatures)
        n_ranges = len(space.edges) + 1
        stages = [
            RoundedRegressors.load(arrays, f"stage{stage}", size, space.start_shape.size, n_ranges)
            for stage, size in enumerate(space.sizes)
        ]
        if verifier_stage is None:
            return cls(space, stages, None)
        scores = RoundedRegressors.load(arrays, "verifier", space.sizes[verifier_stage], 1, n_ranges)
        return cls(space, stages, (verifier_stage, scores))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = self.space.to_arrays()
        for stage, regressors in enumerate(self.stages):
            arrays |= regressors.to_arrays(f"stage{stage}")
        return arrays | (self.verifier[1].to_arrays("verifier") if self.verifier else {})

    def run(self, crop: Crop, shape: np.ndarray, first_stage: int) -> tuple[np.ndarray, float]:
        """Run the stages from ``first_stage`` on. Return the shape, and its confidence or else NaN."""
        space = self.space
        fixed = crop.pixels, crop.at_half_size(), space.edges, *space.side_arrays
        for features, regressors in zip(space.stages[first_stage:], self.stages[first_stage:], strict=True):
            shape, _ = _stage(shape, features.sites, features.width, *regressors, *fixed)
        if self.verifier is None:
            return shape, np.nan
        stage, regressors = self.verifier
        features = space.stages[stage]
        return shape, confidence_of(_stage(shape, features.sites, features.width, *regressors, *fixed)[1])

    def simplified(self, shape: np.ndarray) -> np.ndarray:
        """Keep of a shape only what the first stage could make of the mean shape.

        Later stages cannot correct every small error of a start. Those would add up from frame to frame.
        """
        reference = as_complex(self.space.frame.reference)
        return _simplified(shape, reference, self.stages[0].directions[0], *self.space.side_arrays)


@kernel()
def _stage(
    shape: np.ndarray,
    sites: np.ndarray,
    width: float,
    levels: np.ndarray,
    scales: np.ndarray,
    directions: np.ndarray,
    biases: np.ndarray,
    pixels: np.ndarray,
    halved: np.ndarray,
    edges: np.ndarray,
    projector: np.ndarray,
    turn: np.ndarray,
    twins: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Apply one stage. Return the moved shape, or the same shape and its score if the stage is a verifier."""
    shapes = shape.reshape(1, -1)
    last = len(pixels) - 1
    points, factors, flips = to_one_side(shapes, projector, turn, twins, last)
    features = np.empty(scales.shape[1], np.float32)
    describe_shape(pixels, halved, points[0], factors[0], sites, width, flips[0], features)
    features[-2], features[-1] = bias_features(flips[0], False)
    distance = turns_of(shapes, projector, turn)[0]
    region = 0
    while region < len(levels) - 1 and edges[region] < distance:
        region += 1
    step = regress(features, levels[region], scales[region], directions[region], biases[region])
    if len(step) == 1:
        return shape, float(step[0])
    return advanced(shapes, step.view(np.complex64).reshape(1, -1), projector, turn, twins)[0], 0.0


@kernel(fastmath=True)
def _simplified(
    shape: np.ndarray,
    reference: np.ndarray,
    directions: np.ndarray,
    projector: np.ndarray,
    turn: np.ndarray,
    twins: np.ndarray,
) -> np.ndarray:
    """Take the step to the mean shape ``reference``, except along the (rank, 2N) ``directions``."""
    shapes = shape.reshape(1, -1)
    points, factors, _ = to_one_side(shapes, projector, turn, twins, 0)
    centre = points.sum() / len(shape)
    step = np.empty((1, len(shape)), np.complex64)
    for n in range(len(shape)):
        step[0, n] = reference[n] - (points[0, n] - centre) / factors[0]
    values = step[0].view(np.float32)
    for direction in directions:
        amount = np.float32(0)
        for t in range(len(values)):
            amount += values[t] * direction[t]
        for t in range(len(values)):
            values[t] -= amount * direction[t]
    return advanced(shapes, step, projector, turn, twins)[0]
