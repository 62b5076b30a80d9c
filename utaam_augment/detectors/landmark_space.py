"""What the detectors' cascade moves and sees: shapes in crops, all turned to one side."""

import copy
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..geometry.scheme_recognition import mirror_image
from ..geometry.similarity import as_complex, as_pairs
from ..support.compiled import kernel
from .features.crops import Crop
from .features.shape_indexed import CompactFeatures, ShapeFeatures, ShapeFrame, spread_sites
from .regression.ridge import ByteRegressor, Regressor
from .regression.training import Starts

FRONTAL = 0.015
"""A shape is mirrored once its points have moved sideways by this RMS, in face widths: about 5 degrees."""
_BASIS_ROWS = 600


class LandmarkSpace:
    """The states are (N, 2) shapes in a crop, and a step is taken in its shape's own frame.

    Where the points have a ``mirror`` order, a face that turns one way is handled as its mirror image,
    which turns the other. A linear stage then has only half the poses to cover. ``turn`` is the (N, 2)
    direction in which a turn moves the points. The regions are ranges of yaw: `edges` says at what distances
    along ``turn`` one ends and the next begins.
    """

    def __init__(
        self,
        start_shape: np.ndarray,
        stages: Sequence[CompactFeatures],
        mirror: np.ndarray | None,
        turn: np.ndarray,
    ) -> None:
        self.start_shape, self.stages, self.mirror, self.turn = start_shape, stages, mirror, turn
        self.frame = ShapeFrame(start_shape)
        self.sizes = [stage.size + 2 for stage in stages]
        self.edges = np.empty(0, np.float32)
        self._describe: Sequence[Callable[..., np.ndarray]] = stages
        self._twins = np.arange(len(turn)) if mirror is None else np.array(mirror, np.int64)
        self._sides = self.frame.projector, as_complex(turn).conj(), self._twins

    @classmethod
    def learn(
        cls,
        start_shape: np.ndarray,
        stages: Sequence[tuple[float, int]],
        mirror: np.ndarray | None,
        groups: Sequence[Starts],
    ) -> "LandmarkSpace":
        """From a few hundred of the training rows. ``stages`` gives each one's face width and most sites."""
        # An odd stride, since every other row is mirrored.
        some = slice(None, None, 1 + 2 * (sum(len(group.states) for group in groups) // (2 * _BASIS_ROWS)))
        crops = [crop for group in groups for crop in group.images[some]]
        starts = as_complex(np.concatenate([group.states[some] for group in groups]))
        goals = as_complex(np.concatenate([group.goals[some] for group in groups]))
        frame, compact = ShapeFrame(start_shape), []
        for index, (width, count) in enumerate(stages):
            features = ShapeFeatures(width, spread_sites(start_shape, count))
            # Each stage about halves the error, which is near enough to learn the descriptors' components.
            points = goals + (starts - goals) / 2**index
            compact.append(CompactFeatures.learn(features, features(crops, points, frame.factors(points))))
        turn = np.zeros_like(start_shape)
        if mirror is not None:
            upright = as_pairs((goals - goals.mean(axis=1, keepdims=True)) / frame.factors(goals)[:, None])
            lopsided = (upright - mirror_image(upright, mirror)).reshape(len(goals), -1)
            turn = np.linalg.svd(lopsided, full_matrices=False)[2][0].reshape(-1, 2) / len(turn) ** 0.5
            turn -= turn.mean(axis=0)
        return cls(start_shape, compact, mirror, turn.astype(np.float32))

    def features(self, stage: int, images: Sequence[Crop], states: np.ndarray) -> np.ndarray:
        points, factors, flips = _to_one_side(as_complex(states), *self._sides, len(images[0].pixels) - 1)
        crops, biases = [], np.zeros((len(images), 2), np.float32)
        for row, (pixels, mirrored, virtual, halved) in enumerate(images):
            crops.append(Crop(pixels, mirrored != flips.item(row), virtual, halved))
            # Labels of photos lean to one side, which mirroring would otherwise average away, and those of
            # virtual faces keep a little of their own convention. Two features take up both biases.
            biases[row, int(virtual)] = -1 if crops[-1].mirrored and not virtual else 1
        return np.concatenate([self._describe[stage](crops, points, factors), biases], axis=1)

    def steps(self, states: np.ndarray, goals: np.ndarray) -> np.ndarray:
        _, factors, flips = _to_one_side(as_complex(states), *self._sides, 0)
        moves = as_complex(goals - states)
        moves[flips] = -moves[flips][:, self._twins].conj()
        return as_pairs(moves / factors[:, None]).reshape(len(states), -1)

    def advance(self, states: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return as_pairs(_advanced(as_complex(states), as_complex(steps.reshape(states.shape)), *self._sides))

    def turns(self, states: np.ndarray) -> np.ndarray:
        """(B,) how far each shape has moved along ``turn``, either way. It grows with the yaw."""
        return _turns(as_complex(states), *self._sides[:2])

    def regions(self, states: np.ndarray) -> np.ndarray:
        return self.edges.searchsorted(self.turns(states))

    def for_single_faces(self) -> "LandmarkSpace":
        """This space with whole descriptors as its features, for regressors from `quickened`."""
        space = copy.copy(self)
        space._describe = [stage.features for stage in self.stages]
        return space

    def quickened(self, stage: int, regressors: Sequence[Regressor]) -> list[Regressor]:
        """Each regressor joined with its stage's bases into one matrix of bytes, a third as much to read."""
        compact = self.stages[stage]
        # Noise has about the mean of all descriptors.
        noise = list(map(Crop, np.random.default_rng(0).integers(0, 256, (8, 160, 160), np.uint8)))
        points = as_complex(np.stack([100 * self.frame.reference + 80] * len(noise)))
        mean = np.append(compact.features(noise, points, self.frame.factors(points)).mean(axis=0), [0, 0])
        return [ByteRegressor.rounding(compact.expand(each.matrix), each.bias, mean) for each in regressors]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Named arrays, for an archive."""
        widths = np.array([stage.features.width for stage in self.stages])
        arrays = {"start_shape": self.start_shape, "turn": self.turn, "widths": widths, "edges": self.edges}
        for index, stage in enumerate(self.stages):
            arrays |= stage.to_arrays(index)
        return arrays if self.mirror is None else arrays | {"mirror": self.mirror}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "LandmarkSpace":
        """The inverse of ``to_arrays``. Raises a ValueError if they do not fit together."""
        start_shape, turn = arrays["start_shape"].astype(np.float32), arrays["turn"].astype(np.float32)
        if start_shape.shape[1:] != (2,) or not 0.01 < np.ptp(start_shape, axis=0).max() < 100:
            raise ValueError("its mean shape is not a shape")
        mirror = arrays["mirror"].astype(int) if "mirror" in arrays else None
        paired = not turn.any() if mirror is None else np.array_equal(mirror[mirror], np.arange(len(turn)))
        if turn.shape != start_shape.shape or not paired:
            raise ValueError("its mirror order does not fit its points")
        widths = enumerate(arrays["widths"].tolist())
        stages = [CompactFeatures.load(arrays, index, width, len(turn)) for index, width in widths]
        space = cls(start_shape, stages, mirror, turn)
        space.edges = arrays.get("edges", space.edges).astype(np.float32).ravel()
        return space


@kernel()
def _turns(shapes: np.ndarray, projector: np.ndarray, turn: np.ndarray) -> np.ndarray:
    out = np.empty(len(shapes), np.float32)
    for b in range(len(shapes)):
        factor = (shapes[b] * projector).sum()
        out[b] = abs(((shapes[b] * turn).sum() * factor.conjugate()).real) / abs(factor) ** 2
    return out


@kernel()
def _to_one_side(
    shapes: np.ndarray, projector: np.ndarray, turn: np.ndarray, twins: np.ndarray, mirror_at: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (B, N) complex shapes, some mirrored to ``mirror_at - x``; their frames' factors; and which."""
    out = shapes.copy()
    factors = np.empty(len(shapes), np.complex64)
    flips = np.empty(len(shapes), np.bool_)
    for b in range(len(shapes)):
        factor = (shapes[b] * projector).sum()
        flips[b] = ((shapes[b] * turn).sum() * factor.conjugate()).real < -FRONTAL * abs(factor) ** 2
        if flips[b]:
            for n in range(len(twins)):
                out[b, n] = mirror_at - shapes[b, twins[n]].conjugate()
        factors[b] = (out[b] * projector).sum()
    return out, factors, flips


@kernel()
def _advanced(
    shapes: np.ndarray, steps: np.ndarray, projector: np.ndarray, turn: np.ndarray, twins: np.ndarray
) -> np.ndarray:
    moved, factors, flips = _to_one_side(shapes, projector, turn, twins, 0)
    for b in range(len(shapes)):
        for n in range(len(twins)):
            move = -(steps[b, twins[n]] * factors[b]).conjugate() if flips[b] else steps[b, n] * factors[b]
            moved[b, n] = shapes[b, n] + move
    return moved
