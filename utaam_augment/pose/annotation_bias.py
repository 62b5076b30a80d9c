"""Annotation bias: the offset between a dataset's way of labelling a face and the model's."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry.boxes import carry_box
from ..geometry.schemes import Scheme
from ..sample.sample import Sample, make_sample
from ..sample.sequences import spaced_indices
from .fit import ShapeFitter, UnfittableShape, shape_fitter
from .scheme_matching import find_scheme

_SIDE_YAW = 40.0
"""An offset is linear in yaw from the front to here, and constant beyond."""
_PRIOR_FACES = 5.0
"""The offset is shrunk as if this many faces had none, so that a few people's shapes do not pass for bias."""
_SIDE_PRIOR_FACES = 20.0
"""The side offsets are shrunk toward the frontal one in the same way, for sets with few turned faces."""
_VIRTUAL_FACES = 300


def offsets_by_pose(poses: np.ndarray, misses: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Fit one offset for each of P poses to the residuals of M faces, by ridge regression.

    Parameters
    ----------
    poses : (M, P) ndarray
        Each face's weight on each pose.
    misses : (M, n, 2) ndarray
        The residuals to explain. NaN ones are left out.
    prior : (P, P) ndarray
        The ridge penalty.

    Returns
    -------
    (P, n, 2) ndarray
    """
    present = np.isfinite(misses).all(axis=2)
    normal = np.tensordot(present.T, poses[:, :, None] * poses[:, None], 1) + prior
    right = np.einsum("mp,mnx->npx", poses, np.where(present[..., None], misses, 0))
    return np.linalg.solve(normal, right).transpose(1, 0, 2)


def learn_offset(fitter: ShapeFitter, shapes: Iterable[np.ndarray]) -> np.ndarray:
    """Learn how the labels in ``shapes``, each (n, 2), differ from the model's points.

    The mean face is fitted to each shape, with pose and expression free. People's own shapes average out of
    the residuals. The labellers' bias, on the brows and the jaw above all, does not.

    Returns
    -------
    (3, n, 2) ndarray
        What to add to the model's points at a left, a frontal and a right yaw, in model units.
    """
    poses, misses = [], []
    for points in filter(len, shapes):
        with contextlib.suppress(UnfittableShape):
            fit = fitter.fit(points, rigid=True)
            poses.append(_side_weights(fit.yaw))
            misses.append(fitter.residuals(fit, points))
    to_sides = np.diff(np.eye(3), axis=0)
    prior = np.diag([0, _PRIOR_FACES, 0]) + _SIDE_PRIOR_FACES * to_sides.T @ to_sides
    stacked = np.reshape(misses, (-1, fitter.points.n_points, 2))
    offset = offsets_by_pose(np.reshape(poses, (-1, 3)), stacked, prior)
    offset[:, ~fitter.points.known] = 0
    if fitter.points.mirror is not None:
        # Turned faces are few, and a turn changes the labels alike on either side, so both sides are pooled.
        change = offset - offset[1]
        offset = offset[1] + (change + change[::-1, fitter.points.mirror] * (-1, 1)) / 2
    return offset


def offset_at(offset: np.ndarray, yaw: float) -> np.ndarray:
    """Interpolate the result of `learn_offset` at this yaw, giving an (n, 2) offset."""
    return (_side_weights(yaw) @ offset.reshape(len(offset), -1)).reshape(-1, 2)


def _side_weights(yaw: float) -> np.ndarray:
    along = min(max(yaw / _SIDE_YAW, -1.0), 1.0)
    return np.array([max(-along, 0), 1 - abs(along), max(along, 0)])


@dataclass(eq=False)
class Relabeller:
    """Gives the virtual samples of a source the scheme and the annotation bias of the ``real`` shapes.

    The source's own bias is measured too, on ``read(index)`` for indices below ``length``. So its faces may
    come from any model, and labelling them twice changes nothing. Other samples pass through.
    """

    fitter: ShapeFitter
    real: Iterable[np.ndarray]
    read: Callable[[int], Sample]
    length: int

    def __call__(self, sample: Sample) -> Sample:
        if not sample["virtual"]:
            return sample
        points, visible = self._in_scheme(sample)
        with contextlib.suppress(UnfittableShape):
            fit = self.fitter.fit(points)
            points = points + offset_at(self._offset, fit.yaw) @ fit.placement[:, :2].T
        box = carry_box(sample["box"], sample["keypoints"], points)
        return sample | make_sample(sample["image"], points, box, visible, virtual=True)

    def _in_scheme(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Convert a virtual sample's points and flags to the fitter's scheme."""
        mapping = self.fitter.points
        points, visible = sample["keypoints"], sample["visible"]
        if len(points) != self.fitter.model.n_points:
            return points, visible
        if mapping.projected and self._source_is_models and self._source_on_outline:
            with contextlib.suppress(UnfittableShape):
                outlined = shape_fitter(self.fitter.model, None)
                fit = outlined.fit(points)
                shifts = self.fitter.landmarks(fit) - outlined.landmarks(fit)
                points = points + shifts @ fit.placement[:, :2].T
        if len(points) == mapping.n_points and not self._source_is_models:
            return points, visible
        mapping.check_complete()
        return mapping.convert(points, visible)

    @cached_property
    def _virtual_shapes(self) -> list[Sample]:
        samples = map(self.read, spaced_indices(self.length, _VIRTUAL_FACES))
        return [
            {key: sample[key] for key in ("keypoints", "visible")} for sample in samples if sample["virtual"]
        ]

    @cached_property
    def _source_scheme(self) -> Scheme | None:
        return find_scheme([sample["keypoints"] for sample in self._virtual_shapes], self.fitter.model)

    @property
    def _source_on_outline(self) -> bool:
        return self._source_scheme is not None and self._source_scheme.hidden == "outline"

    @property
    def _source_is_models(self) -> bool:
        """Whether the source has the model's points in the model's order, and not 68 others."""
        return self._source_scheme is not None and self._source_scheme.name == "68"

    @cached_property
    def _offset(self) -> np.ndarray:
        virtual = (self._in_scheme(sample)[0] for sample in self._virtual_shapes)
        return learn_offset(self.fitter, self.real) - learn_offset(self.fitter, virtual)
