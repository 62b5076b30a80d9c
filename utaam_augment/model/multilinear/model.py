"""The data of a Unified Tensor-based Active Appearance Model (paper, IV-A)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.mesh import Mesh
from ...geometry.schemes import Scheme
from .anatomy import Anatomy, IbugAnatomy, WholeHeadAnatomy
from .lights import PhotographedLights, RenderedLights
from .shape import ShapeTensor
from .texture import TextureTensor

_SYMMETRIC_DEGREES = 10
"""The most by which the yaws reached to the left and to the right may differ in a symmetric model."""


@dataclass(frozen=True, eq=False, repr=False)
class MultilinearModel:
    """A mesh, a shape and a texture tensor, and the labels of their states."""

    mesh: Mesh
    shape: ShapeTensor
    """The shape tensor. Its first people are `identities`; any further ones have a shape but no texture."""
    texture: TextureTensor
    identities: tuple[str, ...]
    illuminations: tuple[str, ...]
    expressions: tuple[str, ...]
    expression_textures: np.ndarray
    """For each of `expressions`, its state in the texture tensor. A blink, say, reuses another's photo."""
    ibug68: bool = False
    """Whether the points are the 68 of iBUG and 300-W, onto which other schemes are mapped."""
    shading: np.ndarray | None = None
    """(L, H / 2, W / 2) gains that serve as the illumination mode. If given, the texture has one light."""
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
        """Whether the poses reach as far to the left as to the right, so that they cover mirrored faces."""
        return abs(sum(self.yaw_range)) < _SYMMETRIC_DEGREES

    @cached_property
    def anatomy(self) -> Anatomy:
        """What is known about the points: which of them are lids, lips, brows or jaw."""
        if not self.ibug68:
            return Anatomy(self.mesh, self.shape)
        has_skull = self.mesh.n_face > self.n_points
        return (WholeHeadAnatomy if has_skull else IbugAnatomy)(self.mesh, self.shape)

    @cached_property
    def lights(self) -> PhotographedLights:
        """The illumination mode."""
        return PhotographedLights(self.texture) if self.shading is None else RenderedLights(self.shading)

    @property
    def scheme(self) -> Scheme | None:
        """The 68-point scheme, onto which all others are mapped; None if the model has points of its own."""
        return self.anatomy.scheme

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
