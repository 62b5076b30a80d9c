"""The UT-AAM's shape parameters (paper, eq. 14), as the space in which a cascade moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..features.crops import Crop, face_size
from ..features.shape_indexed import (
    CompactFeatures,
    ShapeFeatures,
    ShapeFrame,
    as_complex,
    as_pairs,
    spread_sites,
)
from ..geometry.outline import mesh_landmarks
from ..model.utaam import UTAAM

_LABEL_NOISE = 0.03
"""How far labels are expected to lie from the model's shape, in the model's unit."""
_FIT_ROUNDS = 12
_BATCH = 256
_COMPONENTS = 36
_BASIS_FACES = 1000


def mixing_matrix(states: np.ndarray, rank: int) -> np.ndarray:
    """(1 + K, S): turns ``[1, *coefficients]`` into weights over a mode's S states that sum to 1.

    Doubling one mode's weights and halving another's gives the same face, so raw weights are no target
    for a regressor. Weights that sum to 1 are unique. The first row weighs all states alike; the others
    sum to 0 and follow the principal directions of the rows of ``states``, with unit variance.
    """
    centred = (states - states.mean(axis=0)).astype(np.float64)
    energies, vectors = np.linalg.eigh(centred @ centred.T)
    keep = np.flatnonzero(energies > 1e-7 * energies[-1] + 1e-9)[::-1][:rank]
    return np.vstack([np.full(len(states), 1 / len(states)), vectors.T[keep] / np.sqrt(len(states))])


@dataclass(frozen=True, eq=False)
class ShapeParameters:
    """Landmarks as a multilinear function of identity, pose and expression coefficients.

    A *state* is the paper's p as one vector: the similarity as two complex numbers (scale and roll, then
    shift), followed by each mode's coefficients.
    """

    core: np.ndarray
    """(1 + identity, 1 + pose, 1 + expression coefficients, 2N) float32"""

    @classmethod
    def of(cls, model: UTAAM, mixers: Sequence[np.ndarray]) -> "ShapeParameters":
        """The model's uniform landmarks, for one `mixing_matrix` per mode."""
        shape, (people, poses, expressions) = model.shape, mixers
        rows = [
            (mixer @ factor).astype(np.float32) for mixer, factor in zip(mixers, shape.factors, strict=False)
        ]
        landmarks = shape.factors[3].reshape(len(shape.mean), 3, -1)[: model.n_points, :2]
        core = np.einsum("ijkv,ai,bj,ck,nxv->abcnx", shape.core, *rows, landmarks, optimize=True)
        core[0, 0, 0] += shape.mean[: model.n_points, :2]
        # Moving hidden points to the outline is not linear; the mean face's moves stand for everyone's.
        for view, pose in enumerate(np.eye(len(shape.views))):
            vertices = shape.instance(people[0], pose, expressions[0])
            hidden, yaw = shape.hidden[view] > 0.5, shape.views.angles[view, 0]
            moves = mesh_landmarks(vertices, model.mesh.edges, hidden, yaw) - vertices[: model.n_points, :2]
            core[0, :, 0] += poses[:, view, None, None] * moves
        return cls(np.ascontiguousarray(core.reshape(*core.shape[:3], -1), np.float32))

    @cached_property
    def _ends(self) -> list[int]:
        return np.cumsum([4, *(size - 1 for size in self.core.shape[:3])]).tolist()

    @property
    def size(self) -> int:
        return self._ends[-1]

    def vectors(self, states: np.ndarray) -> list[np.ndarray]:
        """For each mode, (B, 1 + K): a 1 and then its coefficients."""
        vectors = [
            states[:, start - 1 : end].copy() for start, end in zip(self._ends, self._ends[1:], strict=False)
        ]
        for vector in vectors:
            vector[:, 0] = 1
        return vectors

    def unplaced(self, states: np.ndarray) -> np.ndarray:
        """(B, N) complex points in the model's frame."""
        people, poses, expressions = self.vectors(states)
        rest = (people @ self.core.reshape(len(self.core), -1)).reshape(len(states), poses.shape[1], -1)
        rest = (poses[:, None] @ rest).reshape(len(states), expressions.shape[1], -1)
        return (expressions[:, None] @ rest)[:, 0].view(np.complex64)

    def points(self, states: np.ndarray) -> np.ndarray:
        """(B, N, 2) points, placed by each state's similarity."""
        factors, shifts = placements(states)
        return as_pairs(self.unplaced(states) * factors + shifts)

    def misses(self, states: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """(B, 2N): from each state's points to (B, N, 2) ``shapes``, in the model's frame."""
        factors, shifts = placements(states)
        return as_pairs((as_complex(shapes) - shifts) / factors - self.unplaced(states)).reshape(
            len(states), -1
        )

    def place(self, coefficients: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """States with these (size,) coefficients, whose similarities best match (B, N, 2) ``shapes``."""
        own, targets = self.unplaced(coefficients[None])[0], as_complex(shapes)
        centred = own - own.mean()
        factors = targets @ centred.conj() / np.vdot(centred, centred)
        states = np.tile(coefficients, (len(shapes), 1))
        states[:, :4] = as_pairs(np.stack([factors, targets.mean(axis=1) - factors * own.mean()], 1)).reshape(
            -1, 4
        )
        return states

    def fit(self, shapes: np.ndarray) -> np.ndarray:
        """The paper's p*: the most probable state of each of (B, N, 2) ``shapes``, by Gauss-Newton."""
        if len(shapes) > _BATCH:
            return np.concatenate(
                [self.fit(shapes[first : first + _BATCH]) for first in range(0, len(shapes), _BATCH)]
            )
        states = self.place(np.zeros(self.size, np.float32), shapes)
        # Stiff at first, so that the pose is found before the identity bends to make up for it.
        for noise in np.geomspace(1.0, _LABEL_NOISE, _FIT_ROUNDS // 2).tolist() + [_LABEL_NOISE] * (
            _FIT_ROUNDS // 2
        ):
            prior = np.full(self.size, noise**2)
            prior[:4] = 0
            jacobian = self._jacobian(states).astype(np.float64)
            descent = jacobian @ self.misses(states, shapes)[..., None] - (prior * states)[..., None]
            step = np.linalg.solve(jacobian @ jacobian.swapaxes(1, 2) + np.diag(prior + 1e-6), descent)[
                ..., 0
            ]
            states = advance(
                states,
                (step / np.abs(step[:, :2] * 4).max(axis=1, keepdims=True).clip(min=1)).astype(np.float32),
            )
        return states

    def _jacobian(self, states: np.ndarray) -> np.ndarray:
        """(B, size, 2N): how a step moves the points, in the model's frame."""
        people, poses, expressions = self.vectors(states)
        own, person = self.unplaced(states), np.tensordot(people, self.core, 1)
        rigid = np.stack([own, 1j * own, np.ones_like(own), np.full_like(own, 1j)], axis=1)
        conditions = poses[:, :, None] * expressions[:, None]
        by_mode = (
            np.tensordot(conditions, self.core, ((1, 2), (1, 2))),
            np.einsum("bpen,be->bpn", person, expressions),
            np.einsum("bpen,bp->ben", person, poses),
        )
        return np.concatenate([rigid.view(np.float32), *(part[:, 1:] for part in by_mode)], axis=1)


def placements(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state's (B, 1) complex scale and roll, and its shift."""
    both = as_complex(states[:, :4].reshape(-1, 2, 2))
    return both[:, :1], both[:, 1:]


def advance(states: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Add a step's coefficients, and compose its similarity, which is in the face's own frame."""
    (factors, shifts), (turns, moves) = placements(states), placements(steps)
    moved = states + steps
    moved[:, :4] = as_pairs(np.hstack([factors * (1 + turns), shifts + factors * moves])).reshape(-1, 4)
    return moved


class _KnownFrame(ShapeFrame):
    """States hold their own scale and roll, which a fit to the front view would get wrong in profile."""

    def __init__(self, factors: np.ndarray) -> None:
        self._factors = factors

    def factors(self, points: np.ndarray) -> np.ndarray:
        return self._factors


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """The cascade's `Space`: it sees HOG around a state's points, and steps in the model's parameters.

    For each stage, ``widths``, ``sites`` and ``bases`` are those of its `CompactFeatures`. ``usual`` is
    the state that a fit starts from, but for its similarity.
    """

    parameters: ShapeParameters
    usual: np.ndarray
    widths: list[float]
    sites: list[np.ndarray]
    bases: list[np.ndarray]

    @classmethod
    def learn(
        cls,
        parameters: ShapeParameters,
        stages: Sequence[tuple[float, int]],
        crops: Sequence[Crop],
        states: np.ndarray,
    ) -> "ParameterSpace":
        """From the true ``states`` of faces in these crops; ``stages`` are (width, number of sites)."""
        usual = np.append(np.zeros(4), states[:, 4:].mean(axis=0)).astype(np.float32)
        space = cls(parameters, usual, [width for width, _ in stages], [], [])
        crops, states = crops[:_BASIS_FACES], states[:_BASIS_FACES]
        for stage, (_, count) in enumerate(stages):
            space.sites.append(spread_sites(space.mean_shape, count))
            hog = space._hog(stage, states)
            space.bases.append(
                CompactFeatures.learn(hog, crops, parameters.points(states), _COMPONENTS).bases
            )
        return space

    @cached_property
    def mean_shape(self) -> np.ndarray:
        """(N, 2) points of the usual state, in the model's frame."""
        return as_pairs(self.parameters.unplaced(self.usual[None])[0])

    @cached_property
    def _face_width(self) -> float:
        return float(face_size(self.mean_shape))

    def n_features(self, stage: int) -> int:
        return CompactFeatures(self._hog(stage, self.usual[None]), self.bases[stage]).size

    def features(self, stage: int, images: Sequence[Crop], states: np.ndarray) -> np.ndarray:
        return CompactFeatures(self._hog(stage, states), self.bases[stage])(
            images, self.parameters.points(states)
        )

    def steps(self, states: np.ndarray, goals: np.ndarray) -> np.ndarray:
        (factors, shifts), (goal_factors, goal_shifts) = placements(states), placements(goals)
        steps = goals - states
        steps[:, :4] = as_pairs(np.hstack([goal_factors - factors, goal_shifts - shifts]) / factors).reshape(
            -1, 4
        )
        return steps

    def advance(self, states: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return advance(states, steps)

    def _hog(self, stage: int, states: np.ndarray) -> ShapeFeatures:
        frame = _KnownFrame(placements(states)[0] * self._face_width)
        return ShapeFeatures(frame, self.widths[stage], self.sites[stage])
