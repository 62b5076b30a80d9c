"""The Unified Tensor-based Active Appearance Model (paper, IV-A)."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..geometry.mesh import Mesh
from ..geometry.schemes import SchemeLike
from ..multilinear.modes import State, state_weights
from ..multilinear.shape import ShapeTensor
from ..multilinear.texture import TextureTensor
from ..multilinear.weights import FaceWeights, random_face
from ..render.renderer import Renderer
from ..sample import Sample


@dataclass(frozen=True, eq=False, repr=False)
class UTAAM:
    """Face shape and texture over identity, pose, illumination and expression.

    Get one from `load_pretrained`, `load_model` or `build_model`.
    """

    mesh: Mesh
    shape: ShapeTensor
    """Its first identities are `identities`; any further ones have a shape but no texture."""
    texture: TextureTensor
    identities: tuple[str, ...]
    illuminations: tuple[str, ...]
    expressions: tuple[str, ...]
    expression_textures: np.ndarray
    """The texture tensor's expression for each of `expressions`: a blink needs no photo of its own."""
    standard: bool = False
    """Whether the points are the usual 68."""
    shading: np.ndarray | None = None
    """(L, H / 2, W / 2) gains. If given, they are the illumination mode, and the texture has one light."""
    credit: str = ""
    derived: dict[Any, Any] = field(default_factory=dict, init=False)
    """Tables that fitters and renderers work out from this model, kept for as long as it lives."""

    @property
    def n_points(self) -> int:
        return self.mesh.n_points

    @property
    def mirror(self) -> np.ndarray | None:
        """The point that each point becomes in a mirror, if known."""
        return None if self.mesh.mirror is None else self.mesh.mirror[: self.n_points]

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

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self)

    def weights(
        self,
        identity: State = 0,
        yaw: float | None = None,
        pitch: float | None = None,
        expression: State = 0,
        illumination: State = 0,
    ) -> FaceWeights:
        """The mode weights of a face; see `synthesize`."""
        yaw = float(np.clip(0, *self.yaw_range) if yaw is None else yaw)
        pitch = float(np.clip(0, *self.pitch_range) if pitch is None else pitch)
        self.shape.views.check(yaw, pitch)
        people = state_weights(identity, self.identities, "identity")
        return FaceWeights(
            shape_identity=np.pad(people, (0, len(self.shape.factors[0]) - len(people))),
            texture_identity=people,
            yaw=yaw,
            pitch=pitch,
            expression=state_weights(expression, self.expressions, "expression"),
            illumination=state_weights(illumination, self.illuminations, "illumination"),
        )

    def synthesize(
        self,
        identity: State = 0,
        yaw: float | None = None,
        pitch: float | None = None,
        expression: State = 0,
        illumination: State = 0,
        size: int = 256,
        *,
        roll: float = 0.0,
        margin: float = 0.3,
        scheme: SchemeLike = None,
    ) -> Sample:
        """Draw a face on plain grey and return it as a sample.

        Parameters
        ----------
        identity, expression, illumination : an index, a label, or a mixture such as
            ``{"neutral": 0.3, "smiling": 0.7}``, whose weights are scaled to sum to 1.
        yaw, pitch : degrees, positive to image-right and up, within `yaw_range` and `pitch_range`.
            Left out, as near to the front as the model reaches.
        size : the side of the square image, in pixels.
        roll : degrees, clockwise.
        margin : the room on each side of the points, as a share of their extent.
        scheme : the landmark scheme to label in; by default the model's own.
        """
        weights = self.weights(identity, yaw, pitch, expression, illumination)
        return self.renderer.portrait(weights, size, roll, margin, scheme)

    def sample(
        self, seed: int | np.random.Generator | None = None, size: int = 256, *, scheme: SchemeLike = None
    ) -> Sample:
        """Draw a new person in a random pose, expression and light."""
        return self.renderer.portrait(random_face(self, np.random.default_rng(seed)), size, scheme=scheme)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned ``.npz`` that `load_model` reads."""
        from .storage import save_model

        save_model(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        from .storage import pickled

        return pickled(self)

    def __repr__(self) -> str:
        return (
            f"UTAAM({self.n_points} points, {len(self.identities)} people, {len(self.shape.views)} poses, "
            f"{len(self.illuminations)} lights, {len(self.expressions)} expressions)"
        )
