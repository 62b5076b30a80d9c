"""Annotation bias: the offset between a dataset's way of labelling a face and the model's."""

import contextlib
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from ..geometry.boxes import carry_box
from ..geometry.schemes import Scheme
from ..geometry.similarity import invert, transform_points
from ..sample.sample import Sample, make_sample
from ..sample.sequences import spaced_indices
from .fit import ShapeFitter, UnfittableShape, shape_fitter
from .scheme_matching import find_scheme

_SIDE_YAW = 40.0
"""An offset is linear in yaw from the front to here, and constant beyond."""
_PRIOR_FACES = 5.0
"""The offset is shrunk as if this many faces had shown none, since a few faces' own shapes are no bias."""
_SIDE_PRIOR_FACES = 20.0
"""Likewise toward the frontal offset, which holds at the sides too where few faces are turned."""
_VIRTUAL_FACES = 300


def offsets_by_pose(poses: np.ndarray, misses: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The (P, n, 2) offsets whose mixes by (M, P) ``poses`` best explain (M, n, 2) ``misses``.

    It is ridge regression with a (P, P) ``prior``. NaN misses are left out.
    """
    present = np.isfinite(misses).all(axis=2)
    normal = np.tensordot(present.T, poses[:, :, None] * poses[:, None], 1) + prior
    right = np.einsum("mp,mnx->npx", poses, np.where(present[..., None], misses, 0))
    return np.linalg.solve(normal, right).transpose(1, 0, 2)


def learn_offset(fitter: ShapeFitter, shapes: Iterable[np.ndarray]) -> np.ndarray:
    """(3, n, 2): what labellers add to the model's points at a left, a frontal and a right yaw, in its unit.

    The mean face is fitted to each of the (n, 2) ``shapes``, with pose and expression free. People's own
    shapes average out of what remains. The labellers' bias, on the brows and the jaw above all, does not.
    """
    poses, misses = [], []
    for points in filter(len, shapes):
        with contextlib.suppress(UnfittableShape):
            fit = fitter.fit(points, rigid=True)
            poses.append(_side_weights(fit.yaw))
            misses.append(transform_points(invert(fit.placement), points) - fitter.labels(fit))
    to_sides = np.diff(np.eye(3), axis=0)
    prior = np.diag([0, _PRIOR_FACES, 0]) + _SIDE_PRIOR_FACES * to_sides.T @ to_sides
    stacked = np.reshape(misses, (-1, fitter.points.n_points, 2))
    offset = offsets_by_pose(np.reshape(poses, (-1, 3)), stacked, prior)
    offset[:, ~fitter.points.known] = 0
    if fitter.points.mirror is not None:
        # Turned faces are few, and what a turn does to the labels is the same to either side.
        change = offset - offset[1]
        offset = offset[1] + (change + change[::-1, fitter.points.mirror] * (-1, 1)) / 2
    return offset


def offset_at(offset: np.ndarray, yaw: float) -> np.ndarray:
    """(n, 2) from the result of `learn_offset`, for a face at this yaw."""
    return (_side_weights(yaw) @ offset.reshape(len(offset), -1)).reshape(-1, 2)


def _side_weights(yaw: float) -> np.ndarray:
    along = min(max(yaw / _SIDE_YAW, -1.0), 1.0)
    return np.array([max(-along, 0), 1 - abs(along), max(along, 0)])


class Relabeller:
    """Gives the virtual samples of a source the scheme and the annotation bias of the ``real`` shapes.

    The source's own bias is measured too, on ``read(index)`` for indices below ``length``. So its faces may
    come from any model, and labelling them twice changes nothing. Other samples pass through.
    """

    def __init__(
        self, fitter: ShapeFitter, real: Iterable[np.ndarray], read: Callable[[int], Sample], length: int
    ) -> None:
        self._fitter, self._real, self._read, self._length = fitter, real, read, length

    def __call__(self, sample: Sample) -> Sample:
        if not sample["virtual"]:
            return sample
        points, visible = self._in_scheme(sample)
        with contextlib.suppress(UnfittableShape):
            fit = self._fitter.fit(points)
            points = points + offset_at(self._offset, fit.yaw) @ fit.placement[:, :2].T
        box = carry_box(sample["box"], sample["keypoints"], points)
        return sample | make_sample(sample["image"], points, box, visible, virtual=True)

    def _in_scheme(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        mapping, points, visible = self._fitter.points, sample["keypoints"], sample["visible"]
        if len(points) != self._fitter.model.n_points:
            return points, visible
        if mapping.projected and self._source_on_outline:
            with contextlib.suppress(UnfittableShape):
                outlined = shape_fitter(self._fitter.model, None)
                fit = outlined.fit(points)
                points = (
                    points + (self._fitter.landmarks(fit) - outlined.landmarks(fit)) @ fit.placement[:, :2].T
                )
        if len(points) == mapping.n_points and not self._source_is_models:
            return points, visible
        mapping.check_complete()
        return mapping.convert(points, visible)

    @cached_property
    def _virtual_shapes(self) -> list[Sample]:
        samples = map(self._read, spaced_indices(self._length, _VIRTUAL_FACES))
        return [
            {key: sample[key] for key in ("keypoints", "visible")} for sample in samples if sample["virtual"]
        ]

    @cached_property
    def _source_scheme(self) -> Scheme | None:
        return find_scheme([sample["keypoints"] for sample in self._virtual_shapes], self._fitter.model)

    @property
    def _source_on_outline(self) -> bool:
        return (
            self._source_is_models
            and self._source_scheme is not None
            and self._source_scheme.hidden == "outline"
        )

    @property
    def _source_is_models(self) -> bool:
        """Whether the source has the model's points in the model's order, and not 68 others."""
        return self._source_scheme is not None and self._source_scheme.name == "68"

    @cached_property
    def _offset(self) -> np.ndarray:
        virtual = (self._in_scheme(sample)[0] for sample in self._virtual_shapes)
        return learn_offset(self._fitter, self._real) - learn_offset(self._fitter, virtual)
