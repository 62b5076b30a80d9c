"""The space in which the detectors' cascade works: shapes in crops, mirrored so that all face one way."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from ..geometry.scheme_recognition import mirror_image
from ..geometry.similarity import as_complex, as_pairs
from ..support.compiled import kernel
from .features.crops import Crop
from .features.shape_indexed import CompactFeatures, ShapeFeatures, ShapeFrame, spread_sites
from .regression.ridge import Neighbourhood
from .regression.training import Starts

FRONTAL = 0.015
"""A shape is mirrored once it has turned the other way by this RMS, in face widths: about 5 degrees."""
_BASIS_ROWS = 600
_LOCAL_WIDTH = 70
"""From this face width on, a stage is fine enough to move each part of the face by its own descriptors."""
_PARTS = 16
_PART_REACH = 0.12
"""A part's descriptors lie within this distance of one of its points, in face sizes."""


class LandmarkSpace:
    """A cascade `Space` whose states are (N, 2) shapes in a crop. A step is in its shape's own frame.

    If the points have a ``mirror`` order, a face that turns one way is handled as its mirror image, which
    turns the other way. A linear stage then has only half of the poses to cover.

    ``turn`` is the (N, 2) direction in which yaw moves the points. The regions are ranges of yaw, and
    ``edges`` holds the distances along ``turn`` at which one range ends and the next begins.
    """

    def __init__(
        self,
        start_shape: np.ndarray,
        stages: Sequence[ShapeFeatures | CompactFeatures],
        mirror: np.ndarray | None,
        turn: np.ndarray,
    ) -> None:
        self.start_shape = start_shape
        self.stages = stages
        self.mirror = mirror
        self.turn = turn
        self.frame = ShapeFrame(start_shape)
        self.sizes = [stage.size + 2 for stage in stages]  # `features` adds two bias features.
        self.edges = np.empty(0, np.float32)
        self._twins = np.arange(len(turn)) if mirror is None else np.array(mirror, np.int64)
        self._conjugate_turn = as_complex(turn).conj()
        self.side_arrays = self.frame.projector, self._conjugate_turn, self._twins
        """The arguments of the kernels that mirror a shape."""

    @classmethod
    def learn(
        cls,
        start_shape: np.ndarray,
        stages: Sequence[tuple[float, int]],
        mirror: np.ndarray | None,
        groups: Sequence[Starts],
    ) -> "LandmarkSpace":
        """Learn each stage's features and the ``turn`` direction from a few hundred of the training rows.

        ``stages`` gives each stage's face width and its maximum number of descriptors.
        """
        n_rows = sum(len(group.states) for group in groups)
        stride = 1 + 2 * (n_rows // (2 * _BASIS_ROWS))  # Odd, since every other row is mirrored.
        some = slice(None, None, stride)
        crops = [crop for group in groups for crop in group.images[some]]
        starts = as_complex(np.concatenate([group.states[some] for group in groups]))
        goals = as_complex(np.concatenate([group.goals[some] for group in groups]))
        frame = ShapeFrame(start_shape)
        compact = []
        for index, (width, count) in enumerate(stages):
            features = ShapeFeatures(width, spread_sites(start_shape, count))
            # Each stage about halves the error, which is near enough to learn the descriptors' components.
            points = goals + (starts - goals) / 2**index
            compact.append(CompactFeatures.learn(features, features(crops, points, frame.factors(points))))
        turn = np.zeros_like(start_shape)
        if mirror is not None:
            # Yaw is the main way in which a shape differs from its mirror image.
            upright = as_pairs((goals - goals.mean(axis=1, keepdims=True)) / frame.factors(goals)[:, None])
            asymmetry = (upright - mirror_image(upright, mirror)).reshape(len(goals), -1)
            _, _, directions = np.linalg.svd(asymmetry, full_matrices=False)
            turn = directions[0].reshape(-1, 2) / len(turn) ** 0.5
            turn -= turn.mean(axis=0)
        return cls(start_shape, compact, mirror, turn.astype(np.float32))

    def features(self, stage: int, images: Sequence[Crop], states: np.ndarray) -> np.ndarray:
        points, factors, flips = to_one_side(as_complex(states), *self.side_arrays, len(images[0].pixels) - 1)
        crops = []
        biases = np.zeros((len(images), 2), np.float32)
        for row, (pixels, was_mirrored, virtual, halved) in enumerate(images):
            mirrored = was_mirrored != flips.item(row)
            crops.append(Crop(pixels, mirrored, virtual, halved))
            biases[row] = bias_features(mirrored, virtual)
        return np.concatenate([self.stages[stage](crops, points, factors), biases], axis=1)

    def steps(self, states: np.ndarray, goals: np.ndarray) -> np.ndarray:
        _, factors, flips = to_one_side(as_complex(states), *self.side_arrays, 0)
        moves = as_complex(goals - states)
        moves[flips] = -moves[flips][:, self._twins].conj()
        return as_pairs(moves / factors[:, None]).reshape(len(states), -1)

    def advance(self, states: np.ndarray, steps: np.ndarray) -> np.ndarray:
        moves = as_complex(steps.reshape(states.shape))
        return as_pairs(advanced(as_complex(states), moves, *self.side_arrays))

    def turns(self, states: np.ndarray) -> np.ndarray:
        """Measure the (B,) absolute distance of each shape along ``turn``, which grows with its yaw."""
        return turns_of(as_complex(states), self.frame.projector, self._conjugate_turn)

    def regions(self, states: np.ndarray) -> np.ndarray:
        return self.edges.searchsorted(self.turns(states))

    def neighbourhoods(self, stage: int) -> list[Neighbourhood]:
        """Group the points into parts of the face, each with the descriptors near it and the whole shape."""
        features = self.stages[stage]
        if features.width < _LOCAL_WIDTH:
            return []
        shape = self.frame.reference
        centres = shape[spread_sites(shape, _PARTS)].mean(axis=1)
        parts = cdist(shape, centres).argmin(axis=1)
        is_near = cdist(shape, shape[features.sites].mean(axis=1)) < _PART_REACH
        per_site = features.size // len(features.sites) - 2  # Each site also has its x and y.
        found = []
        for part in np.unique(parts):
            used = np.ones(self.sizes[stage], bool)
            described = is_near[parts == part].any(axis=0).repeat(per_site)
            used[: len(described)] = described
            found.append(Neighbourhood(np.flatnonzero((parts == part).repeat(2)), np.flatnonzero(used)))
        return found

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the named arrays to save."""
        widths = np.array([stage.width for stage in self.stages])
        arrays = {"start_shape": self.start_shape, "turn": self.turn, "widths": widths, "edges": self.edges}
        for index, stage in enumerate(self.stages):
            arrays |= stage.to_arrays(index)
        return arrays if self.mirror is None else arrays | {"mirror": self.mirror}

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], features: type[ShapeFeatures | CompactFeatures]
    ) -> "LandmarkSpace":
        """Rebuild a space from `to_arrays`. Raises a ValueError if the arrays do not fit together."""
        start_shape = arrays["start_shape"].astype(np.float32)
        turn = arrays["turn"].astype(np.float32)
        if start_shape.shape[1:] != (2,) or not 0.01 < np.ptp(start_shape, axis=0).max() < 100:
            raise ValueError("its mean shape is not a shape")
        mirror = arrays["mirror"].astype(int) if "mirror" in arrays else None
        paired = not turn.any() if mirror is None else np.array_equal(mirror[mirror], np.arange(len(turn)))
        if turn.shape != start_shape.shape or not paired:
            raise ValueError("its mirror order does not fit its points")
        widths = enumerate(arrays["widths"].tolist())
        stages = [features.load(arrays, index, width, len(turn)) for index, width in widths]
        space = cls(start_shape, stages, mirror, turn)
        space.edges = arrays.get("edges", space.edges).astype(np.float32).ravel()
        return space


@kernel()
def dot(first: np.ndarray, second: np.ndarray) -> complex:
    """Multiply two vectors, without conjugating either."""
    total: Any = np.complex64(0)
    for n in range(len(first)):
        total += first[n] * second[n]
    return total


@kernel()
def bias_features(mirrored: bool, virtual: bool) -> tuple[int, int]:
    """Return the two features that absorb two biases of the labels.

    The labels of photos lean to one side, which mirroring would otherwise average away. The labels of
    virtual faces keep a little of their own convention.
    """
    return (0, 1) if virtual else (-1 if mirrored else 1, 0)


@kernel()
def turns_of(shapes: np.ndarray, projector: np.ndarray, turn: np.ndarray) -> np.ndarray:
    out = np.empty(len(shapes), np.float32)
    for b in range(len(shapes)):
        factor = dot(shapes[b], projector)
        out[b] = abs((dot(shapes[b], turn) * factor.conjugate()).real) / abs(factor) ** 2
    return out


@kernel()
def to_one_side(
    shapes: np.ndarray, projector: np.ndarray, turn: np.ndarray, twins: np.ndarray, mirror_at: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mirror the (B, N) complex shapes that turn the wrong way, so that x becomes ``mirror_at - x``.

    Returns all the shapes, their (B,) complex scale and roll, and a (B,) mask of the mirrored ones.
    """
    out = shapes.copy()
    factors = np.empty(len(shapes), np.complex64)
    flips = np.empty(len(shapes), np.bool_)
    for b in range(len(shapes)):
        factor = dot(shapes[b], projector)
        flips[b] = (dot(shapes[b], turn) * factor.conjugate()).real < -FRONTAL * abs(factor) ** 2
        if flips[b]:
            for n in range(len(twins)):
                out[b, n] = mirror_at - shapes[b, twins[n]].conjugate()
        factors[b] = dot(out[b], projector)
    return out, factors, flips


@kernel()
def advanced(
    shapes: np.ndarray, steps: np.ndarray, projector: np.ndarray, turn: np.ndarray, twins: np.ndarray
) -> np.ndarray:
    """Apply (B, N) complex steps, which are given in the frames of the shapes from `to_one_side`."""
    moved, factors, flips = to_one_side(shapes, projector, turn, twins, 0)
    for b in range(len(shapes)):
        for n in range(len(twins)):
            move = -(steps[b, twins[n]] * factors[b]).conjugate() if flips[b] else steps[b, n] * factors[b]
            moved[b, n] = shapes[b, n] + move
    return moved
