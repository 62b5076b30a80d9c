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
    """The texture tensor of one pyramid level, which gives a texture model for any light (eq. 10 and 12)."""

    def __init__(self, frame: ReferenceFrame, tensor: np.ndarray, rank: int) -> None:
        self.frame = frame
        # Eq. 12 unfolds identity, pose and expression into one index, so they are truncated as one.
        faces = tensor.swapaxes(2, 3).reshape(-1, tensor.shape[2], tensor.shape[-1])
        self._count = len(faces)
        self._means = faces.mean(axis=0)
        core, _ = blocked_hosvd(faces - self._means, [rank])
        self._core = np.ascontiguousarray(core.swapaxes(0, 1))

    def under(self, light: np.ndarray) -> Subspace:
        deviations = mix(self._core, [light])
        return Subspace.spanning(light @ self._means, deviations, self._count, len(deviations))


@dataclass(eq=False, kw_only=True)
class TensorAAM(AAM):
    """T-AAM: an `AAM` with a shape model for each pose and expression, and a texture model for each light.

    The samples must name their ``identity``, and may name a ``pose``, ``illumination`` and ``expression``.
    The values of these three modes are called states. A result's parameters also hold a mixture for each
    mode: a weight for each state, in the order of ``labels[mode]``. It also takes the parameters of `AAM`.

    Parameters
    ----------
    continuous : bool
        Estimate a mixture of each mode's states, and build the models anew for each face. Otherwise one
        state is picked per mode, and its models are cached.
    completion : {"m2sa", "cp-wopt"}
        The method that fills the gaps in the training tensors.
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
        """Fit the face in ``box`` with the models of its pose, illumination and expression.

        Parameters
        ----------
        image, box : array_like
            As in `AAM.predict`.
        pose, illumination, expression : label or mapping, optional
            A state seen in training or, for a continuous model, a mapping from states to weights.
            Those that are not given are estimated.
        start : (N, 2) array_like, optional
            The points to start from, in pixels. The default is the mean shape of the pose and expression.

        Returns
        -------
        FitResult
            The fitted points and parameters.
        """
        patch = self._patch(image, box)
        pairs = zip(MODES[1:], (pose, illumination, expression), strict=True)
        given = [None if state is None else self._mixture(mode, state) for mode, state in pairs]
        mixtures = [mixture for mixture in given if mixture is not None]
        if len(mixtures) < len(given):
            estimate = self._estimator.continuous if self.continuous else self._estimator.discrete
            mixtures = estimate(thumbnail(patch), given)
        pose, _, expression = mixtures
        mean_shape = mix(self._starts, [pose, expression]).reshape(-1, 2)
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
        thumbnails = np.stack([thumbnail(patch) for patch in faces.patches])
        self._estimator = StateEstimator(completed(thumbnails, MODES))
        self._textures = []
        for width in self.widths:
            frame = ReferenceFrame(aligned.mean(axis=0), width)
            tensor = completed(frame.textures(faces.patches, faces.shapes), MODES)
            self._textures.append(_Textures(frame, tensor, self.texture_components))
        self._cached_textures: dict[int, list[Subspace]] = {}
        self._cached_levels: dict[tuple[int, ...], list[Level]] = {}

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
        """Build the variation-specific models (eq. 9-12). Those of unmixed states are cached."""
        key = tuple(int(mixture.argmax()) for mixture in (pose, light, expression))
        unmixed = pose.max() == light.max() == expression.max() == 1
        if unmixed and key in self._cached_levels:
            return self._cached_levels[key]
        people = mix(self._shapes, [pose, expression])
        shapes = [shape_subspace(people, rank) for rank in self.shape_components]
        frames = [level.frame for level in self._textures]
        levels = list(map(Level, frames, shapes, self._texture_models(light)))
        if unmixed:
            self._cached_levels[key] = levels
        return levels

    def _texture_models(self, light: np.ndarray) -> list[Subspace]:
        if light.max() != 1:
            return [level.under(light) for level in self._textures]
        state = int(light.argmax())
        if state not in self._cached_textures:
            self._cached_textures[state] = [level.under(light) for level in self._textures]
        return self._cached_textures[state]
