"""The Eigen-mode AAM of Jo, Moon and Kim (their eq. 8-10)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import qr

from ..tensor.completion import complete
from ..tensor.hosvd import hosvd
from .aam import AAM
from .patches import TrainingFaces
from .subspaces import Subspace, rigid_motions, without


def add_eigen_modes(model: Subspace, tensor: np.ndarray, count: int) -> Subspace:
    """Extend a PCA shape model by up to ``count`` eigen-modes of an (identity, pose, 2N) tensor (eq. 10).

    The eigen-modes (eq. 9) are the fibres of the HOSVD core with the feature mode multiplied back
    in, one per pair of an identity and a pose component. The paper does not say which to keep, and
    the largest lie almost inside the PCA basis, which would make the Hessian singular. So each loses
    its part along the similarities and the PCA basis, and a pivoted QR then takes, one at a time,
    the longest of what is left, orthogonal to those before it.
    """
    deviations = tensor - model.mean
    core, _ = hosvd(deviations, tensor.shape[:2])
    taken = np.concatenate([rigid_motions(model.mean), model.basis])
    remainders = without(core.reshape(-1, len(model.mean)), taken)
    directions, lengths, _ = qr(remainders.T, mode="economic", pivoting=True)
    independent = np.abs(lengths.diagonal()) > 1e-6 * np.linalg.norm(model.mean)
    modes = directions.T[independent][:count]
    variances = np.square(deviations @ modes.T).mean(axis=(0, 1))
    return Subspace(model.mean, np.concatenate([model.basis, modes]), np.append(model.variances, variances))


@dataclass(eq=False, kw_only=True)
class EigenModeAAM(AAM):
    """An `AAM` whose shape model is extended by the eigen-modes of an identity x pose tensor of shapes.

    The samples must name their ``identity`` and ``pose``. A person's shapes in one pose are averaged,
    and gaps are completed by M²SA. In a result, the eigen-modes' weights come last in ``shape``.
    It also takes the parameters of `AAM`.

    Parameters
    ----------
    eigen_modes : tuple of int
        How many eigen-modes each level has.
    """

    shape_components: tuple[int, ...] = (3, 5, 7)
    eigen_modes: tuple[int, ...] = (0, 3, 7)

    _required: ClassVar[tuple[str, ...]] = ("identity", "pose")

    def _shape_models(self, faces: TrainingFaces, aligned: np.ndarray) -> list[Subspace]:
        if len(self.eigen_modes) != len(self.widths):
            raise ValueError("eigen_modes must have one entry per level")
        tensor = complete(*faces.grid(aligned, self._required))
        pairs = zip(super()._shape_models(faces, aligned), self.eigen_modes, strict=True)
        return [add_eigen_modes(model, tensor, count) for model, count in pairs]
