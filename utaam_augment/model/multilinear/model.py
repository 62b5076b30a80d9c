"""The data of a Unified Tensor-based Active Appearance Model (paper, IV-A)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.mesh import Mesh
from .shape import ShapeTensor
from .texture import TextureTensor

_SYMMETRIC_DEGREES = 10
_JAW_SETBACK = 0.24
_JAW_YAWS = (25, 60, 85)


@dataclass(frozen=True, eq=False, repr=False)
class MultilinearModel:
    """A mesh, a shape and a texture tensor, and the labels of their states."""

    mesh: Mesh
    shape: ShapeTensor
    """Its first identities are `identities`; any further ones have a shape but no texture."""
    texture: TextureTensor
    identities: tuple[str, ...]
    illuminations: tuple[str, ...]
    expressions: tuple[str, ...]
    expression_textures: np.ndarray
    """The texture tensor's expression for each of `expressions`: a blink needs no photo of its own."""
    ibug68: bool = False
    """Whether the points are the 68 of iBUG and 300-W, onto which other schemes are mapped."""
    shading: np.ndarray | None = None
    """(L, H / 2, W / 2) gains. If given, they are the illumination mode, and the texture has one light."""
    credit: str = ""

    @property
    def n_points(self) -> int:
        return self.mesh.n_points

    @property
    def mirror(self) -> np.ndarray | None:
        """The point that each point becomes in a mirror, if known."""
        return None if self.mesh.mirror is None else self.mesh.mirror[: self.n_points]

    @property
    def sees_both_sides(self) -> bool:
        """Whether its poses reach as far to the left as to the right, so that they cover mirrored faces."""
        return abs(sum(self.yaw_range)) < _SYMMETRIC_DEGREES

    @property
    def has_whole_heads(self) -> bool:
        """Whether it comes from the pretrained recipe: 68 points, a skull, and heads without a backdrop."""
        return self.ibug68 and self.mesh.n_face > self.n_points

    def jaw_shifts(self, yaw: float) -> np.ndarray:
        """(V, 2) from the mesh's vertices to their labels at this yaw. Only the near jaw's are not zero.

        In the pretrained model's profiles the jaw ends about 1.2 cm in front of the ear, and foreshortening
        crowds its points at the chin. Labellers end it at the ear, and space its points as from the front.
        """
        shifts = np.zeros((len(self.mesh.reference), 2))
        if self.has_whole_heads and abs(yaw) > _JAW_YAWS[0]:
            step, along = divmod(np.interp(abs(yaw), _JAW_YAWS, range(len(_JAW_YAWS))) - 1e-9, 1)
            jaw = (1 - along) * self._jaw_shifts[int(step)] + along * self._jaw_shifts[int(step) + 1]
            if yaw > 0:
                shifts[:9] = jaw
            else:
                shifts[8:17] = jaw[::-1] * (-1, 1)
        return shifts

    @cached_property
    def _jaw_shifts(self) -> list[np.ndarray]:
        """Those of points 0 to 8 of the mean face, at each of `_JAW_YAWS`."""
        everyone, at_rest = (
            np.full(len(self.shape.factors[0]), 1 / len(self.shape.factors[0])),
            np.eye(len(self.expressions))[0],
        )
        poses = (self.shape.views.weights(yaw, 0, rigid=True) for yaw in (0, *_JAW_YAWS[1:]))
        front, *jaws = (self.shape.instance(everyone, pose, at_rest)[:9, :2] for pose in poses)
        shifts = [np.zeros((9, 2))]
        for jaw in jaws:
            set_back = jaw - np.linspace((_JAW_SETBACK, 0), (0, 0), 9)
            spaced = [np.interp(_arc_shares(front), _arc_shares(set_back), axis) for axis in set_back.T]
            shifts.append(np.transpose(spaced) - jaw)
        return shifts

    @property
    def reference_shape(self) -> np.ndarray:
        """(N, 2) mean frontal landmarks, in texels."""
        return self.mesh.reference[: self.n_points]

    @property
    def yaw_range(self) -> tuple[float, float]:
        return self.shape.views.yaw_range

    @property
    def pitch_range(self) -> tuple[float, float]:
        return self.shape.views.pitch_range


def _arc_shares(line: np.ndarray) -> np.ndarray:
    """How far along a polyline each of its points lies, from 0 to 1."""
    lengths = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    return lengths / lengths[-1]
