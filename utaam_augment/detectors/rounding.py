"""Convert a cascade from the form in which it is trained to the smaller one in which it runs and is saved."""

from collections.abc import Sequence

import numpy as np

from ..geometry.similarity import as_complex
from .confidence import Verifier
from .features.crops import Crop
from .features.shape_indexed import CompactFeatures
from .landmark_space import LandmarkSpace
from .regression.cascade import Cascade
from .regression.ridge import ByteRegressor, Regressor


def rounded(
    space: LandmarkSpace, cascade: Cascade, verifier: Verifier | None
) -> tuple[LandmarkSpace, Cascade, Verifier | None]:
    """Fold the descriptors' PCA bases into the regressors, and round those to bytes.

    The space that is returned has the uncompressed descriptors as its features.
    """
    compact = [stage for stage in space.stages if isinstance(stage, CompactFeatures)]
    # The rounding needs a mean descriptor, and that of random noise is close enough.
    noise = list(map(Crop, np.random.default_rng(0).integers(0, 256, (8, 160, 160), np.uint8)))
    points = as_complex(np.stack([100 * space.frame.reference + 80] * len(noise)))

    def to_bytes(stage: CompactFeatures, regressors: Sequence[Regressor]) -> list[Regressor]:
        mean = np.append(stage.features(noise, points, space.frame.factors(points)).mean(axis=0), [0, 0])
        return [ByteRegressor.rounding(stage.expand(each.matrix), each.bias, mean) for each in regressors]

    plain = LandmarkSpace(space.start_shape, [stage.features for stage in compact], space.mirror, space.turn)
    plain.edges = space.edges
    stages = [to_bytes(*stage) for stage in zip(compact, cascade.stages, strict=True)]
    if verifier:
        verifier = Verifier(verifier.stage, to_bytes(compact[verifier.stage], verifier.regressors))
    return plain, Cascade(stages), verifier
