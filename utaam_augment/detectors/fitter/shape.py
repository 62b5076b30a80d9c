"""The UT-AAM's shape parameters (paper, eq. 14), as the space in which a cascade moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ...geometry.boxes import face_size
from ...geometry.outline import mesh_landmarks
from ...geometry.similarity import as_complex, as_pairs
from ...model.utaam import UTAAM
from ...pose.gauss_newton import free_limits, gauss_newton
from ..features.crops import Crop
from ..features.shape_indexed import CompactFeatures, ShapeFeatures, spread_sites
from ..regression.cascade import Space

_LABEL_NOISE = 0.03
"""How far labels are expected to lie from the model's shape, in the model's unit."""
_NOISE_BY_STEP = [*np.geomspace(1.0, _LABEL_NOISE, 6), *[_LABEL_NOISE] * 6]
"""A fit is stiff at first, so that the pose is found before the identity bends to make up for it."""
_BATCH = 256
_BASIS_FACES = 1000


def mixing_matrix(states: np.ndarray, rank: int) -> np.ndarray:
    """Make the (1 + K, S) matrix that turns ``[1, *coefficients]`` into weights over a mode's S states.

    Doubling one mode's weights and halving another's gives the same face, so raw weights are no target
    for a regressor. These weights sum to 1, which makes them unique. The first row weighs all states alike.
    The others sum to 0 and follow the principal directions of the rows of ``states``, with unit variance.
    """
    centred = (states - states.mean(axis=0)).astype(np.float64)
    energies, vectors = np.linalg.eigh(centred @ centred.T)
    keep = np.flatnonzero(energies > 1e-7 * energies[-1] + 1e-9)[::-1][:rank]
    return np.vstack([np.full(len(states), 1 / len(states)), vectors.T[keep] / np.sqrt(len(states))])


@dataclass(frozen=True, eq=False)
class ShapeParameters:
    """Landmarks as a multilinear function of identity, pose and expression coefficients.

    A state is as in `gauss_newton`: four numbers for the similarity, then each mode's coefficients in turn.
    """

    core: np.ndarray
    """(1 + identity, 1 + pose, 1 + expression coefficients, 2N) float32"""

    @classmethod
    def of(cls, model: UTAAM, mixers: Sequence[np.ndarray]) -> "ShapeParameters":
        """Take the parameters of a model's uniform landmarks, given one `mixing_matrix` for each mode."""
        shape = model.shape
        people, poses, expressions = mixers
        rows = [(mixers[mode] @ shape.factors[mode]).astype(np.float32) for mode in range(3)]
        landmarks = shape.factors[3].reshape(len(shape.mean), 3, -1)[: model.n_points, :2]
        core = np.einsum("ijkv,ai,bj,ck,nxv->abcnx", shape.core, *rows, landmarks, optimize=True)
        core[0, 0, 0] += shape.mean[: model.n_points, :2]
        # Moving hidden points to the outline is not linear; the mean face's moves stand for everyone's.
        for view, pose in enumerate(np.eye(len(shape.views))):
            vertices = shape.instance(people[0], pose, expressions[0])
            hidden = shape.hidden[view] > 0.5
            yaw = shape.views.angles[view, 0]
            moves = mesh_landmarks(vertices, model.mesh.edges, hidden, yaw) - vertices[: model.n_points, :2]
            core[0, :, 0] += poses[:, view, None, None] * moves
        return cls(np.ascontiguousarray(core.reshape(*core.shape[:3], -1), np.float32))

    @cached_property
    def _ends(self) -> list[int]:
        return np.cumsum([0, *(size - 1 for size in self.core.shape[:3])]).tolist()

    @property
    def size(self) -> int:
        return 4 + self._ends[-1]

    def vectors(self, coefficients: np.ndarray) -> list[np.ndarray]:
        """Split ``coefficients`` by mode, and put a 1 before each part to make it (B, 1 + K) float32."""
        ones = np.ones((len(coefficients), 1))
        return [np.hstack([ones, coefficients[:, a:b]], dtype=np.float32) for a, b in pairwise(self._ends)]

    def unplaced(self, states: np.ndarray) -> np.ndarray:
        """Return the states' (B, N) complex points in the model's frame."""
        people, poses, expressions = self.vectors(states[:, 4:])
        rest = (people @ self.core.reshape(len(self.core), -1)).reshape(len(states), poses.shape[1], -1)
        rest = (poses[:, None] @ rest).reshape(len(states), expressions.shape[1], -1)
        return (expressions[:, None] @ rest)[:, 0].view(np.complex64)

    def points(self, states: np.ndarray) -> np.ndarray:
        """Return the states' (B, N, 2) points, each placed by its similarity."""
        factors, shifts = placements(states)
        return as_pairs(self.unplaced(states) * factors + shifts)

    def misses(self, states: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Return the (B, N, 2) offsets from each state's points to ``shapes``, in the model's frame."""
        factors, shifts = placements(states)
        return as_pairs((as_complex(shapes) - shifts) / factors - self.unplaced(states))

    def place(self, state: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Copy ``state`` for each of the (B, N, 2) ``shapes``, with the similarity that matches it best."""
        own = self.unplaced(state[None])[0]
        targets = as_complex(shapes)
        centred = own - own.mean()
        factors = targets @ centred.conj() / np.vdot(centred, centred)
        shifts = targets.mean(axis=1) - factors * own.mean()
        return _with_placements(np.tile(state, (len(shapes), 1)), factors, shifts)

    def fit(self, shapes: np.ndarray) -> np.ndarray:
        """Find the most probable state, the paper's p*, of each of the (B, N, 2) ``shapes``."""
        states = self.place(np.zeros(self.size), shapes)
        targets = as_complex(shapes).astype(np.complex128)
        weights = np.ones(shapes.shape[1])
        is_coefficient = np.arange(self.size) >= 4
        priors = [noise**2 * is_coefficient for noise in _NOISE_BY_STEP]
        limits = free_limits(self.size)
        for first in range(0, len(shapes), _BATCH):
            rows = slice(first, first + _BATCH)
            gauss_newton(self._linearise, targets[rows], weights, states[rows], priors, limits)
        return states.astype(np.float32)

    def _linearise(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        people, poses, expressions = self.vectors(coefficients)
        person = np.tensordot(people, self.core, 1)
        by_person = np.tensordot(poses[:, :, None] * expressions[:, None], self.core, ((1, 2), (1, 2)))
        by_pose = np.einsum("bpen,be->bpn", person, expressions)
        by_expression = np.einsum("bpen,bp->ben", person, poses)
        derivatives = np.concatenate([part[:, 1:] for part in (by_person, by_pose, by_expression)], axis=1)
        return np.einsum("bpn,bp->bn", by_pose, poses), derivatives


def placements(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each state's scale and roll as one complex factor, and its complex shift. Both are (B, 1)."""
    both = as_complex(states[:, :4].reshape(-1, 2, 2))
    return both[:, :1], both[:, 1:]


def _with_placements(states: np.ndarray, factors: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    states[:, :4] = as_pairs(np.column_stack([factors, shifts])).reshape(-1, 4)
    return states


@dataclass(eq=False)
class ParameterSpace(Space):
    """A cascade `Space` whose states are the model's parameters, with HOG features around their points.

    A fit starts from the coefficients of ``mean_state``, and takes its similarity from the box.
    """

    parameters: ShapeParameters
    mean_state: np.ndarray
    stages: list[CompactFeatures]

    def __post_init__(self) -> None:
        self.mean_shape = as_pairs(self.parameters.unplaced(self.mean_state[None])[0])
        self._face_width = float(face_size(self.mean_shape))

    @classmethod
    def learn(
        cls,
        parameters: ShapeParameters,
        stages: Sequence[tuple[float, int]],
        crops: Sequence[Crop],
        states: np.ndarray,
    ) -> "ParameterSpace":
        """Learn the features from the faces' true ``states``. ``stages`` are (width, number of sites)."""
        mean_state = np.append(np.zeros(4), states[:, 4:].mean(axis=0)).astype(np.float32)
        space = cls(parameters, mean_state, [])
        for width, count in stages:
            features = ShapeFeatures(width, spread_sites(space.mean_shape, count))
            examples = features(crops[:_BASIS_FACES], *space._views(states[:_BASIS_FACES]))
            space.stages.append(CompactFeatures.learn(features, examples))
        return space

    def features(self, stage: int, images: Sequence[Crop], states: np.ndarray) -> np.ndarray:
        return self.stages[stage](images, *self._views(states))

    def steps(self, states: np.ndarray, goals: np.ndarray) -> np.ndarray:
        factors, shifts = placements(states)
        goal_factors, goal_shifts = placements(goals)
        return _with_placements(goals - states, goal_factors / factors - 1, (goal_shifts - shifts) / factors)

    def advance(self, states: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Add a step's coefficients, and compose its similarity, which is in the face's own frame."""
        factors, shifts = placements(states)
        turns, moves = placements(steps)
        return _with_placements(states + steps, factors * (1 + turns), shifts + factors * moves)

    def _views(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the states' (B, N) complex points and (B,) scale and roll, for `ShapeFeatures`."""
        # The state's own scale and roll are used, since a fit to the frontal shape goes wrong in profile.
        factors, _ = placements(states)
        return as_complex(self.parameters.points(states)), factors[:, 0] * self._face_width
