"""What the detectors' cascade moves and sees: shapes in crops, folded onto one side."""

from collections.abc import Mapping, Sequence

import numba
import numpy as np

from ..features.crops import Crop
from ..features.shape_indexed import (
    CompactFeatures,
    ShapeFeatures,
    ShapeFrame,
    as_complex,
    as_pairs,
    frame_factor,
    spread_sites,
)
from ..geometry.recognition import mirror_image
from ..regression.cascade import Starts

COMPONENTS = 36
FRONTAL = 0.015
"""A shape is not folded until its points have moved sideways by this RMS, in face widths: about 5 degrees."""


class LandmarkSpace:
    """The states are (N, 2) shapes in a crop, and a step is taken in its shape's own frame.

    Where the points have a ``mirror`` order, a face that turns one way is handled as its mirror image,
    which turns the other. A linear stage then has only half the poses to cover. ``turn`` is the (N, 2)
    direction in which a turn moves the points.
    """

    def __init__(
        self,
        start_shape: np.ndarray,
        stages: Sequence[CompactFeatures],
        mirror: np.ndarray | None,
        turn: np.ndarray,
    ) -> None:
        self.start_shape, self.stages, self.mirror, self.turn = start_shape, stages, mirror, turn
        self.frame = stages[0].features.frame
        self.sizes = [stage.size + 2 for stage in stages]
        twins = np.arange(len(turn)) if mirror is None else np.array(mirror, np.int64)
        self.folding = self.frame.projector, as_complex(turn).conj(), twins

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
        some = slice(None, None, 1 + 2 * (sum(len(group.states) for group in groups) // 1200))
        crops = [crop for group in groups for crop in group.images[some]]
        starts = np.concatenate([group.states[some] for group in groups])
        goals = np.concatenate([group.goals[some] for group in groups])
        frame, compact = ShapeFrame(start_shape), []
        for index, (width, count) in enumerate(stages):
            features = ShapeFeatures(frame, width, spread_sites(start_shape, count))
            # Each stage about halves the error, which is near enough to learn the descriptors' components.
            shapes = goals + (starts - goals) / 2**index
            compact.append(CompactFeatures.learn(features, crops, shapes, COMPONENTS))
        turn = np.zeros_like(start_shape)
        if mirror is not None:
            points = as_complex(goals)
            upright = as_pairs((points - points.mean(axis=1, keepdims=True)) / frame.factors(points))
            lopsided = (upright - mirror_image(upright, mirror)).reshape(len(goals), -1)
            turn = np.linalg.svd(lopsided, full_matrices=False)[2][0].reshape(-1, 2) / len(turn) ** 0.5
            turn -= turn.mean(axis=0)
        return cls(start_shape, compact, mirror, turn.astype(np.float32))

    def features(self, stage: int, images: Sequence[Crop], states: np.ndarray) -> np.ndarray:
        folded, _, folds = fold_shapes(as_complex(states), *self.folding, len(images[0].pixels) - 1)
        pairs = zip(images, folds.tolist(), strict=True)
        crops = [Crop(crop.pixels, crop.mirrored != fold, crop.virtual) for crop, fold in pairs]
        # Labels of photos lean to one side, which mirroring would otherwise average away, and those of
        # virtual faces keep a little of their own convention. These two features take up both.
        habits = [(0, 1) if crop.virtual else (-1 if crop.mirrored else 1, 0) for crop in crops]
        return np.hstack([self.stages[stage](crops, as_pairs(folded)), np.array(habits, np.float32)])

    def steps(self, states: np.ndarray, goals: np.ndarray) -> np.ndarray:
        _, factors, folds = fold_shapes(as_complex(states), *self.folding, 0)
        moves = as_complex(goals - states)
        moves[folds] = -moves[folds][:, self.folding[2]].conj()
        return as_pairs(moves / factors[:, None]).reshape(len(states), -1)

    def advance(self, states: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return as_pairs(
            advance_shapes(as_complex(states), as_complex(steps.reshape(states.shape)), *self.folding)
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Named arrays, for an archive."""
        widths = np.array([stage.features.width for stage in self.stages])
        arrays = {"start_shape": self.start_shape, "turn": self.turn, "widths": widths}
        for index, stage in enumerate(self.stages):
            arrays |= {f"sites{index}": stage.features.sites, f"bases{index}": stage.bases}
        return arrays if self.mirror is None else arrays | {"mirror": self.mirror}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "LandmarkSpace":
        """The inverse of ``to_arrays``. Raises a ValueError if they do not fit together."""
        start_shape, turn = arrays["start_shape"].astype(np.float32), arrays["turn"].astype(np.float32)
        if start_shape.shape[1:] != (2,) or not 0.01 < np.ptp(start_shape, axis=0).max() < 100:
            raise ValueError("its mean shape is not a shape")
        mirror = arrays["mirror"].astype(int) if "mirror" in arrays else None
        points = np.arange(len(start_shape))
        if turn.shape != start_shape.shape or (
            turn.any() if mirror is None else not np.array_equal(mirror[mirror], points)
        ):
            raise ValueError("its mirror order does not fit its points")
        frame, stages = ShapeFrame(start_shape), []
        for index, width in enumerate(arrays["widths"].tolist()):
            sites = arrays[f"sites{index}"].astype(int)
            if sites.shape[1:] != (2,) or not len(sites) or not np.isin(sites, points).all():
                raise ValueError("its features lie at points that it does not have")
            stages.append(CompactFeatures(ShapeFeatures(frame, width, sites), arrays[f"bases{index}"]))
        return cls(start_shape, stages, mirror, turn)


@numba.njit(cache=True, nogil=True)
def fold_shapes(
    shapes: np.ndarray, projector: np.ndarray, turn: np.ndarray, twins: np.ndarray, mirror_at: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (B, N) complex shapes with ``mirror_at - x`` for x where they fold, their factors, and where."""
    folded, factors, folds = (
        shapes.copy(),
        np.empty(len(shapes), np.complex64),
        np.empty(len(shapes), np.bool_),
    )
    for b in range(len(shapes)):
        folds[b] = ((shapes[b] * turn).sum() / frame_factor(shapes[b], projector)).real < -FRONTAL
        if folds[b]:
            for n in range(len(twins)):
                folded[b, n] = mirror_at - shapes[b, twins[n]].conjugate()
        factors[b] = frame_factor(folded[b], projector)
    return folded, factors, folds


@numba.njit(cache=True, nogil=True)
def advance_shapes(
    shapes: np.ndarray, steps: np.ndarray, projector: np.ndarray, turn: np.ndarray, twins: np.ndarray
) -> np.ndarray:
    """The (B, N) complex shapes after ``steps``, which are in their folded frames."""
    moved, factors, folds = fold_shapes(shapes, projector, turn, twins, 0)
    for b in range(len(shapes)):
        for n in range(len(twins)):
            move = -(steps[b, twins[n]] * factors[b]).conjugate() if folds[b] else steps[b, n] * factors[b]
            moved[b, n] = shapes[b, n] + move
    return moved
