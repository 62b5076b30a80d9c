"""The state that all edits share for one model and one landmark scheme."""

import warnings

import numpy as np

from ..geometry.schemes import SchemeLike
from ..model.utaam import ModelLike
from ..pose.fit import UnfittableShape, shape_fitter
from .fill import Filler
from .fitted_face import PhotoFace
from .head_side import SideFiller
from .light import Relighter
from .warp import SIDE_YAWS
from .warp_mesh import Layers


class Editor:
    """Fits the faces in photos, and holds the tools that `Retouch` edits them with."""

    def __init__(self, model: ModelLike, scheme: SchemeLike) -> None:
        self.fitter = shape_fitter(model, scheme)
        self.model = self.fitter.model
        self.layers = Layers(self.model.mesh)
        self.fill = Filler(self.model)
        self.add_side = SideFiller(self.model)
        self.relight = Relighter(self.model)
        self.offset: np.ndarray | None = None
        """The annotation bias of the faces, from `learn_offset`, if it is known."""
        self.warns = True
        """Whether the next set of points that forms no face raises a warning."""

    def prepare(self, max_yaw: float) -> None:
        """Load what turns up to ``max_yaw`` need now, so that workers forked later share it."""
        if max_yaw > SIDE_YAWS[0]:
            self.add_side.prepare()

    def face(self, points: np.ndarray) -> PhotoFace | None:
        """Fit the model to (n, 2) points. Return None if there are none, or if they form no face.

        Only the first set of points that forms no face raises a warning.
        """
        if len(points):
            self.fitter.points.check_count(len(points))
        try:
            return PhotoFace(self.fitter, points, self.offset) if np.isfinite(points).any() else None
        except UnfittableShape as error:
            if self.warns:
                self.warns = False
                warnings.warn(f"{error}; such samples pass through unchanged", stacklevel=3)
            return None
