"""A cascade of ridge regressors (paper, eq. 19-20), for any kind of features and states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .ridge import Neighbourhood, Regressor


class Space(Protocol):
    """A cascade's states and their features. A state is any array, and every method takes a batch of B."""

    def features(self, stage: int, images: Sequence[Any], states: np.ndarray) -> np.ndarray:
        """Compute the (B, D) float32 features of ``states``. D may differ between stages."""

    def steps(self, states: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """Return the (B, T) steps that take ``states`` to ``goals``."""

    def advance(self, states: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return the states that ``steps`` lead to."""

    def regions(self, states: np.ndarray) -> np.ndarray:
        """Return the (B,) index of the regressor that serves each state, at a stage that has several."""
        return np.zeros(len(states), int)

    def neighbourhoods(self, stage: int) -> Sequence[Neighbourhood]:
        """Return the parts of a step that depend mostly on a few of the stage's features."""
        return ()


@dataclass
class Cascade:
    """A trained cascade. Each stage has one regressor, or one for each region of the space."""

    stages: list[list[Regressor]]

    def run(self, space: Space, images: Sequence[Any], states: np.ndarray) -> list[np.ndarray]:
        """Run every stage, and return ``states`` and each stage's result (Algorithm 1)."""
        path = [states]
        for stage in range(len(self.stages)):
            steps = self._steps(space, stage, images, path[-1])
            path.append(space.advance(path[-1], steps))
        return path

    def _steps(self, space: Space, stage: int, images: Sequence[Any], states: np.ndarray) -> np.ndarray:
        features = space.features(stage, images, states)
        regressors = self.stages[stage]
        regions = space.regions(states).tolist() if len(regressors) > 1 else [0]
        if len(set(regions)) == 1:
            return regressors[regions[0]](features)
        return np.stack([regressor(features) for regressor in regressors])[regions, np.arange(len(states))]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the named arrays to save."""
        regressors = [regressor for stage in self.stages for regressor in stage]
        arrays = {f"matrix{number}": regressor.matrix for number, regressor in enumerate(regressors)}
        arrays["biases"] = np.stack([regressor.bias for regressor in regressors])
        return arrays | {"regressors_per_stage": np.array([len(stage) for stage in self.stages])}

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], sizes: Sequence[int], n_targets: int, n_regions: int = 1
    ) -> "Cascade":
        """Rebuild a cascade from `to_arrays`, and check it against each stage's number of features."""
        counts = arrays.get("regressors_per_stage", np.ones(len(sizes), int)).tolist()
        biases = arrays["biases"].astype(np.float32)
        if not {*counts} <= {1, n_regions} or biases.shape != (sum(counts), n_targets):
            raise ValueError("its regressors do not match its stages")
        regressors = (
            Regressor(arrays[f"matrix{k}"].astype(np.float32), bias) for k, bias in enumerate(biases)
        )
        stages = [[next(regressors) for _ in range(count)] for count in counts]
        for stage, size in zip(stages, sizes, strict=True):
            if any(regressor.matrix.shape != (size, n_targets) for regressor in stage):
                raise ValueError("its regressors do not match its features")
        return cls(stages)
