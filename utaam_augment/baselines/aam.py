"""The PCA-based models: AAM, Fast-SIC and the view-based AAM (paper, III-A and V-B)."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from ..detectors.fitter.result import FitResult
from ..geometry.similarity import invert, transform_points
from ..sample.keypoints import as_points
from ..sample.sequences import Samples
from .frame import ReferenceFrame
from .patches import Patch, TrainingFaces, state_index
from .solver import Level, Solver
from .subspaces import Subspace, align_at_size, shape_subspace


@dataclass(eq=False, kw_only=True)
class AAM:
    """An active appearance model: PCAs of shape and grey texture, fitted by forward-additive Gauss-Newton.

    A result's parameters are ``similarity`` (2 x 3), the ``shape`` and ``texture`` weights of the
    finest level, and ``residual``, the share of the texture's variance that the model does not explain.

    Parameters
    ----------
    widths : tuple of int
        The box's longer side at each level of the image pyramid, in pixels, from coarse to fine.
    shape_components : tuple of int
        How many shape directions each level has, besides the similarity's four.
    texture_components : int
        How many texture directions every level has.
    iterations : int
        The maximum number of iterations per level.
    shape_prior, texture_prior : float
        The weights of Gaussian priors on the parameters. At 0 the cost is the paper's eq. 3.
    stop_early : bool
        End a level once a step moves the points by less than 0.02 px.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> AAM().fit(real).predict(real[0]["image"], real[0]["box"]).keypoints.shape
    (68, 2)
    """

    widths: tuple[int, ...] = (20, 36, 64)
    shape_components: tuple[int, ...] = (3, 8, 20)
    texture_components: int = 100
    iterations: int = 10
    shape_prior: float = 0.3
    texture_prior: float = 1.0
    stop_early: bool = True
    _models: list[tuple[list[Level], np.ndarray]] = field(default_factory=list, init=False, repr=False)

    _required: ClassVar[tuple[str, ...]] = ()
    _inverse: ClassVar[bool] = False

    def fit(self, samples: Samples) -> Self:
        """Learn from a sequence of samples, whose boxes should be of the kind that `predict` will get."""
        if len(self.widths) != len(self.shape_components) or not self.widths:
            raise ValueError("widths and shape_components must each have one entry per level")
        if min(*self.widths, *self.shape_components, self.texture_components, self.iterations) < 1:
            raise ValueError("widths, components and iterations must be at least 1")
        faces = TrainingFaces(samples, max(self.widths), self._required)
        self._learn(faces)
        self.labels = faces.labels
        return self

    def predict(self, image: Any, box: Any, *, start: Any = None) -> FitResult:
        """Fit the model to one face.

        Parameters
        ----------
        image : array_like
            An RGB or grey image.
        box : (4,) array_like
            The face's box, ``x_min, y_min, x_max, y_max``.
        start : (N, 2) array_like, optional
            The points to start from, in pixels. The default is the mean shape, placed in the box.

        Returns
        -------
        FitResult
            The fitted points and parameters.
        """
        return self._solve(self._patch(image, box), *self._models[0], start)

    def _learn(self, faces: TrainingFaces) -> None:
        self._models = [self._pyramid(faces, np.arange(len(faces.shapes)))]

    def _pyramid(self, faces: TrainingFaces, chosen: np.ndarray) -> tuple[list[Level], np.ndarray]:
        """Learn the pyramid's levels from the ``chosen`` faces. Also return their mean shape in the box."""
        shapes = faces.shapes[chosen]
        patches = [faces.patches[index] for index in chosen]
        levels = []
        for width, model in zip(self.widths, self._shape_models(faces, align_at_size(shapes)), strict=True):
            frame = ReferenceFrame(model.mean.reshape(-1, 2), width)
            textures = Subspace.pca(frame.textures(patches, shapes), self.texture_components)
            levels.append(Level(frame, model, textures))
        return levels, shapes.mean(axis=0)

    def _shape_models(self, faces: TrainingFaces, aligned: np.ndarray) -> list[Subspace]:
        return [shape_subspace(aligned, rank) for rank in self.shape_components]

    def _patch(self, image: Any, box: Any) -> Patch:
        if not hasattr(self, "labels"):
            raise ValueError(f"this {type(self).__name__} has not been trained: call fit first")
        return Patch(image, box, max(self.widths))

    def _solve(self, patch: Patch, levels: list[Level], mean: np.ndarray, start: Any) -> FitResult:
        start = mean if start is None else transform_points(invert(patch.to_image), as_points(start))
        if start.shape != mean.shape or not (np.isfinite(start).all() and np.ptp(start, axis=0).any()):
            raise ValueError(f"start must be {len(mean)} finite points, not all in one place")
        solver = Solver(self.iterations, self.shape_prior, self.texture_prior, self._inverse, self.stop_early)
        return solver.solve(levels, patch, start)


@dataclass(eq=False, kw_only=True)
class FastSIC(AAM):
    """The `AAM`, fitted by the fast simultaneous inverse compositional algorithm."""

    _inverse: ClassVar[bool] = True


@dataclass(eq=False, kw_only=True)
class ViewBasedAAM(AAM):
    """A separate `AAM` for each ``pose`` that the samples name, each in the frame of its own mean shape.

    A result's parameters also hold ``pose``: the chosen view, one-hot in the order of ``labels["pose"]``.
    """

    widths: tuple[int, ...] = (28, 52, 96)
    shape_components: tuple[int, ...] = (3, 9, 30)
    shape_prior: float = 1.0
    texture_prior: float = 100.0

    _required: ClassVar[tuple[str, ...]] = ("pose",)

    def predict(self, image: Any, box: Any, pose: Any = None, *, start: Any = None) -> FitResult:
        """Fit the model of ``pose``. Without a pose, fit every view and keep the smallest residual."""
        patch = self._patch(image, box)
        poses = self.labels["pose"]
        views = range(len(poses)) if pose is None else [state_index(poses, "pose", pose)]
        results = []
        for view in views:
            result = self._solve(patch, *self._models[view], start)
            result.parameters["pose"] = np.eye(len(poses))[view]
            results.append(result)
        return min(results, key=lambda result: float(result.parameters["residual"]))

    def _learn(self, faces: TrainingFaces) -> None:
        views = range(len(faces.labels["pose"]))
        self._models = [self._pyramid(faces, np.flatnonzero(faces.states["pose"] == view)) for view in views]
