"""The solver that all baselines share: coarse-to-fine Gauss-Newton on the texture error (paper, eq. 3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from ..detectors.fitter.result import FitResult
from ..geometry.similarity import transform_points
from .frame import ReferenceFrame, normalise
from .patches import Patch
from .subspaces import Subspace, project, rigid_motions

_CONVERGED_PIXELS = 0.02
_MAX_STEP_PIXELS = 3.0
_INDEPENDENT_PIXELS = 100
_SIMILARITY_PARAMETERS = 4


class Level:
    """The shape and texture models of one level of the pyramid."""

    def __init__(self, frame: ReferenceFrame, shape: Subspace, texture: Subspace) -> None:
        self.frame = frame
        self.shape = shape
        self.texture = texture
        self.motions = np.concatenate([rigid_motions(shape.mean), shape.basis])
        """(K, 2N): how each parameter moves the points. The similarity's parameters come first."""
        self.precisions = np.concatenate([np.zeros(_SIMILARITY_PARAMETERS), 1 / shape.variances])
        by_axis = self.motions.reshape(len(self.motions), -1, 2).transpose(2, 0, 1)
        self.flows = np.ascontiguousarray(by_axis, np.float32) @ frame.mixes.T
        """(2, K, P): how each parameter moves the pixels, along x and y."""


@dataclass(frozen=True)
class Solver:
    """A minimiser of the texture error over shape and texture parameters at once, with Gaussian priors.

    The texture parameters enter linearly, so each step eliminates them in closed form and solves
    only for the shape's. The forward-additive step differentiates the image. The ``inverse``
    compositional step differentiates the model's current texture and composes the warp with the
    inverse of the increment, which makes it Fast-SIC.
    """

    iterations: int
    shape_prior: float
    texture_prior: float
    inverse: bool
    stop_early: bool

    def solve(self, levels: Sequence[Level], patch: Patch, start: np.ndarray) -> FitResult:
        """Fit each level in turn, beginning at the (N, 2) points ``start`` in box coordinates."""
        steps = [start]
        for level in levels:
            image = grey = patch.level(level.frame.width)
            if not self.inverse:
                scale = level.frame.width / 2
                slopes = [cv2.Sobel(grey, -1, *axis, ksize=1, scale=scale) for axis in ((1, 0), (0, 1))]
                image = cv2.merge([grey, *slopes])
            placement, weights, points = project(level.shape, steps[-1])
            for _ in range(self.iterations):
                move = self._step(level, image, placement, weights, points)
                pixels = float(np.sqrt(np.square(move).sum(axis=1).mean())) * level.frame.width
                # The linearisation holds for a pixel or two; a longer step is a guess.
                move *= _MAX_STEP_PIXELS / max(pixels, _MAX_STEP_PIXELS)
                placement, weights, points = project(level.shape, points + move)
                steps.append(points)
                if self.stop_early and pixels < _CONVERGED_PIXELS:
                    break
        texture, brightness, contrast = normalise(level.frame.sample(grey, points))
        texture_weights = level.texture.basis @ (texture - level.texture.mean)
        modelled = level.texture.mean + texture_weights @ level.texture.basis
        path = transform_points(patch.to_image, np.stack(steps)).astype(np.float32)
        parameters = {
            "similarity": patch.to_image @ np.vstack([placement, [0, 0, 1]]),
            "shape": weights,
            "texture": texture_weights,
            "residual": np.square(texture - modelled).mean(),
        }
        draw = partial(level.frame.draw, brightness + contrast * modelled, path[-1], patch.image_shape)
        return FitResult(path, parameters, draw)

    def _step(
        self, level: Level, image: np.ndarray, placement: np.ndarray, weights: np.ndarray, points: np.ndarray
    ) -> np.ndarray:
        """Return the (N, 2) move of the points in one Gauss-Newton step, in box coordinates."""
        model = level.texture
        linear = placement[:, :2]
        sampled = level.frame.sample(image, points)
        texture, _, contrast = normalise(sampled if self.inverse else sampled[:, 0])
        error = texture - model.mean
        explained = model.basis @ error
        # Neighbouring pixels' errors are correlated, so the priors are weighed against a fixed pixel count.
        noise = max(float(error @ error - explained @ explained), 1e-3) / _INDEPENDENT_PIXELS
        # The texture prior shrinks each texture weight by this factor.
        trust = model.variances / (model.variances + self.texture_prior * noise)

        # `change` maps the increment that is solved for to a change of the shape's parameters.
        if self.inverse:
            slope = level.frame.gradient(model.mean + (trust * explained) @ model.basis)
            by_vertex = level.motions.T.reshape(len(points), 2, -1)
            moves = (level.frame.vertex_jacobians(points) @ by_vertex).reshape(points.size, -1)
            unplaced = np.linalg.inv(linear) @ moves.reshape(len(points), 2, -1)
            change = level.motions @ unplaced.reshape(points.size, -1)
        else:
            slope = (linear.T / contrast).astype(np.float32) @ sampled[:, 1:].T
            change = np.eye(len(level.motions))
        jacobian = level.flows[0] * slope[0]
        jacobian += level.flows[1] * slope[1]
        along = jacobian @ model.basis.T
        hessian = jacobian @ jacobian.T
        descent = jacobian @ error
        if not self.inverse:
            # Normalising the image's texture cancels any change of its brightness or contrast.
            for cancelled in np.ones_like(texture), texture:
                amount = jacobian @ cancelled / len(texture)
                hessian -= len(texture) * np.outer(amount, amount)
                descent -= amount * (cancelled @ error)
                along -= np.outer(amount, model.basis @ cancelled)

        # Eliminate the texture parameters, and add the shape prior.
        prior = self.shape_prior * noise * change.T * level.precisions
        hessian = hessian - (along * trust) @ along.T + prior @ change
        descent = descent - along @ (trust * explained) + prior[:, _SIMILARITY_PARAMETERS:] @ weights
        damping = 1e-5 * np.abs(hessian.diagonal()).mean() + 1e-9
        increment = np.linalg.solve(hessian + damping * np.eye(len(hessian)), descent)
        return -(change @ increment @ level.motions).reshape(-1, 2) @ linear.T
