"""What the edits of one model's faces, in one scheme, have in common."""

import warnings

import numpy as np

from ..geometry.schemes import SchemeLike
from ..model.utaam import ModelLike
from ..pose.fit import UnfittableShape, shape_fitter
from .fill import Filler
from .fitted_face import PhotoFace
from .head_side import SideFiller
from .light import Relighter
from .warp import WIDE_TURN
from .warp_mesh import Layers


class Editor:
    def __init__(self, model: ModelLike, scheme: SchemeLike) -> None:
        self.fitter = shape_fitter(model, scheme)
        self.model = self.fitter.model
        self.layers = Layers(self.model.mesh)
        self.fill = Filler(self.model)
        self.add_side = SideFiller(self.model)
        self.relight = Relighter(self.model)
        self.offset: np.ndarray | None = None
        """The annotation bias of the faces, from `learn_offset`, if it is known."""
        self._warned = False

    def prepare(self, max_yaw: float) -> None:
        """Load now what turns out to this yaw need, so that workers forked later share it."""
        if max_yaw > WIDE_TURN:
            self.add_side.prepare()

    def face(self, points: np.ndarray) -> PhotoFace | None:
        """The fitted face, or None if there are no points or, with one warning in all, they are no face."""
        if len(points):
            self.fitter.points.check_count(len(points))
        try:
            return PhotoFace(self.fitter, points, self.offset) if np.isfinite(points).any() else None
        except UnfittableShape as error:
            if not self._warned:
                self._warned = True
                warnings.warn(f"{error}; such samples pass through unchanged", stacklevel=3)
            return None
