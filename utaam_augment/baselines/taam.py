"""The tensor-based AAM, discrete and continuous (paper, III-B)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..detectors.fitter.result import FitResult
from ..tensor.completion import complete
from ..tensor.hosvd import blocked_hosvd
from .aam import AAM
from .frame import ReferenceFrame
from .patches import MODES, TrainingFaces, state_index
from .solver import Level
from .states import StateEstimator, mix, thumbnail
from .subspaces import Subspace, align_at_size, shape_subspace

_SHAPE_MODES = ("pose", "expression")


class _Textures:
    """One level's texture tensor, from which a model for any light is made (eq. 10 and 12)."""

    def __init__(self, frame: ReferenceFrame, tensor: np.ndarray, rank: int) -> None:
        self.frame = frame
        # Eq. 12 unfolds identity, pose and expression into one index, so they are truncated as one.
        faces = tensor.swapaxes(2, 3).reshape(-1, tensor.shape[2], tensor.shape[-1])
        self._count, self._means = len(faces), faces.mean(axis=0)
        self._core = np.ascontiguousarray(blocked_hosvd(faces - self._means, [rank])[0].swapaxes(0, 1))

    def under(self, light: np.ndarray) -> Subspace:
        deviations = mix(self._core, [light])
        return Subspace.spanning(light @ self._means, deviations, self._count, len(deviations))


@dataclass(eq=False, kw_only=True)
class TensorAAM(AAM):
    """A shape model for the face's pose and expression and a texture model for its light, then an `AAM` fit.

    The samples must name their ``identity``, and may name a ``pose``, ``illumination`` and
    ``expression``. A result also has those three mixtures, in the order of ``labels[mode]``.

    Parameters
    ----------
    continuous
        Estimate a mixture of each mode's states, and make its models for each face. Otherwise one
        state is picked, and its models are kept.
    completion
        What fills the gaps in the grid: ``"m2sa"`` or ``"cp-wopt"``.
    """

    shape_prior: float = 3.0
    texture_prior: float = 10.0
    continuous: bool = False
    completion: str = "m2sa"

    _required: ClassVar[tuple[str, ...]] = ("identity",)

    def predict(
        self,
        image: Any,
        box: Any,
        pose: Any = None,
        illumination: Any = None,
        expression: Any = None,
        *,
        start: Any = None,
    ) -> FitResult:
        """Fit from the mean shape of the face's states. Those that are not given are estimated.

        A given state is a label or, for a continuous model, a mapping from labels to weights.
        """
        patch = self._patch(image, box)
        pairs = zip(MODES[1:], (pose, illumination, expression), strict=True)
        given = [None if state is None else self._mixture(mode, state) for mode, state in pairs]
        mixtures = [mixture for mixture in given if mixture is not None]
        if len(mixtures) < len(given):
            estimate = self._estimator.continuous if self.continuous else self._estimator.discrete
            mixtures = estimate(thumbnail(patch), given)
        mean_shape = mix(self._starts, mixtures[::2]).reshape(-1, 2)
        result = self._solve(patch, self._levels(*mixtures), mean_shape, start)
        result.parameters.update(zip(MODES[1:], mixtures, strict=True))
        return result

    def _learn(self, faces: TrainingFaces) -> None:
        def completed(values: np.ndarray, modes: tuple[str, ...]) -> np.ndarray:
            return complete(*faces.grid(values, modes), self.completion, overwrite=True)

        aligned = align_at_size(faces.shapes)
        self._shapes = np.moveaxis(completed(aligned, ("identity", *_SHAPE_MODES)), 0, 2)
        starts, seen = faces.grid(faces.shapes, _SHAPE_MODES)
        self._starts = np.where(seen[..., None], starts, self._shapes.mean(axis=2))
        self._estimator = StateEstimator(completed(np.stack([thumbnail(p) for p in faces.patches]), MODES))
        self._textures = []
        for width in self.widths:
            frame = ReferenceFrame(aligned.mean(axis=0), width)
            tensor = completed(frame.textures(faces.patches, faces.shapes), MODES)
            self._textures.append(_Textures(frame, tensor, self.texture_components))
        self._kept: dict[int, list[Subspace]] = {}
        self._kept_levels: dict[tuple[int, ...], list[Level]] = {}

    def _mixture(self, mode: str, state: Any) -> np.ndarray:
        if isinstance(state, Mapping) and not self.continuous:
            raise ValueError(f"a discrete T-AAM takes one {mode}; pass continuous=True for a mixture")
        weights = np.zeros(len(self.labels[mode]), np.float32)
        for label, weight in state.items() if isinstance(state, Mapping) else [(state, 1.0)]:
            weights[state_index(self.labels[mode], mode, label)] = weight
        if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise ValueError(f"the weights of {mode} must not be negative, nor all zero")
        return weights / weights.sum()

    def _levels(self, pose: np.ndarray, light: np.ndarray, expression: np.ndarray) -> list[Level]:
        """The variation-specific models (eq. 9-12). Those of unmixed states are made once."""
        key = tuple(int(mixture.argmax()) for mixture in (pose, light, expression))
        unmixed = pose.max() == light.max() == expression.max() == 1
        if unmixed and key in self._kept_levels:
            return self._kept_levels[key]
        textures = self._kept.get(key[1]) if light.max() == 1 else None
        textures = textures or [level.under(light) for level in self._textures]
        people = mix(self._shapes, [pose, expression])
        shapes = [shape_subspace(people, rank) for rank in self.shape_components]
        levels = list(map(Level, [level.frame for level in self._textures], shapes, textures))
        if light.max() == 1:
            self._kept[key[1]] = textures
        if unmixed:
            self._kept_levels[key] = levels
        return levels
