"""Fitting similarity, pose, identity and expression to given landmarks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from ..geometry.outline import mesh_landmarks
from ..geometry.schemes import SchemeLike
from ..model.storage import ModelLike, resolve_model
from ..model.utaam import UTAAM
from ..multilinear.points import PointMap, point_map
from ..sample import as_points
from .linear import cell, linear_shapes

_NOISE = 0.06
"""What labels are trusted to, in the model's unit. Their errors go together, so it is above their scatter."""
_EXPRESSION_SPREAD = 0.6
_PITCH_SPREAD = 15.0
_MAX_ERROR, _MAX_POINT_ERROR = 0.2, 0.9
"""The RMS and the single error past which points are no face. 300-W's worst RMS is 0.14."""


class UnfittableShape(ValueError):
    """The points do not form a face that the model can fit."""


@dataclass(frozen=True)
class ShapeFit:
    placement: np.ndarray
    """2 x 3, from the model's frame to the image. It reflects if ``mirrored``."""
    yaw: float
    """In the model's frame; see `pose` for the image's."""
    pitch: float
    coefficients: np.ndarray
    """See `LinearShapes`."""
    mirrored: bool
    """Whether the points were mirrored without swapping left and right, as by ``A.HorizontalFlip``."""
    error: float
    """RMS distance from the points, in the model's unit."""

    @property
    def pose(self) -> tuple[float, float, float]:
        """Yaw, pitch and roll as the image shows them."""
        roll = np.degrees(np.arctan2(-self.placement[0, 1], self.placement[1, 1]))
        return -self.yaw if self.mirrored else self.yaw, self.pitch, float(roll)


class ShapeFitter:
    """Regularised Gauss-Newton on `LinearShapes`, for the points of one scheme."""

    def __init__(self, model: UTAAM, points: PointMap) -> None:
        self.model, self.points = model, points
        self.shapes = shapes = linear_shapes(model)
        mesh, mix, shares = model.mesh, points.weights[points.anchored], points.shares[points.anchored]
        vertices = shapes.table.reshape(*shapes.table.shape[:3], -1, 3)
        labels = vertices[..., : mesh.n_points, :2].astype(np.float64)
        for i, j in np.ndindex(labels.shape[:2]):
            mean = vertices[i, j, 0].astype(np.float64)
            labels[i, j, 0] = mesh_landmarks(mean, mesh.edges, shapes.hidden[i, j] > 0.5, shapes.yaws[i])
        self._table = (mix @ labels).astype(np.float32).reshape(*labels.shape[:3], -1)
        # Labellers agree least on the outline and on what they cannot see.
        trust = np.ones(mesh.n_points)
        trust[mesh.outline[mesh.outline < mesh.n_points]] = 0.5
        self._trust = np.ascontiguousarray((trust * (1 - 0.5 * shapes.hidden)) @ shares.T)
        agreed = np.ones(mesh.n_points)
        if model.standard:
            agreed[:17], agreed[17:27] = 0.2, 0.01
        self._agreed = shares @ agreed
        spreads = np.full(labels.shape[2] - 1, _EXPRESSION_SPREAD)
        spreads[: shapes.n_identity] = 1
        # A handful of points is placed more carefully, and with less shared error, than 68.
        noise = _NOISE * min(1.0, len(mix) / 68) ** 0.25
        self._prior = np.concatenate(
            [[0, 0, 0, 0, 1e-7, (noise / _PITCH_SPREAD) ** 2], (noise / spreads) ** 2]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return shape_fitter, (self.model, self.points.scheme)

    def fit(self, points: np.ndarray, rigid: bool = False) -> ShapeFit:
        """Fit (n, 2) points, of which some may be NaN.

        With ``rigid``, the identity stays the mean, and the brows and jaw, which each dataset labels in its
        own way, hardly count.
        """
        self.points.check_count(len(points))
        observed, prior, shapes = points[self.points.anchored].astype(np.float64), self._prior, self.shapes
        trust = self._trust
        if rigid:
            prior, trust = prior.copy(), trust * self._agreed
            prior[6 : 6 + shapes.n_identity] = 1e6
        placement, state, error, worst = _fit(
            observed, self._table, trust, shapes.yaws, shapes.pitches, prior
        )
        if not (error < _MAX_ERROR and worst < _MAX_POINT_ERROR):
            raise UnfittableShape("the keypoints do not form a face in this scheme")
        mirrored = bool(placement[0, 0] * placement[1, 1] < placement[0, 1] * placement[1, 0])
        return ShapeFit(placement, float(state[4]), float(state[5]), state[6:], mirrored, error)

    def labels(self, fit: ShapeFit) -> np.ndarray:
        """The fitted face's (n, 2) points in the model's frame."""
        vertices, hidden = self.shapes.at(fit.yaw, fit.pitch, fit.coefficients)
        return self.points.weights @ mesh_landmarks(vertices, self.model.mesh.edges, hidden, fit.yaw)


def shape_fitter(model: ModelLike, scheme: SchemeLike) -> ShapeFitter:
    """The fitter for ``model=`` and ``scheme=`` arguments, made once."""
    model = resolve_model(model)
    points = point_map(model, scheme)
    if points not in model.derived:
        model.derived[points] = ShapeFitter(model, points)
    return model.derived[points]


def estimate_pose(
    keypoints: Any, *, model: ModelLike = None, scheme: SchemeLike = None
) -> tuple[float, float, float]:
    """Yaw, pitch and roll of one face's (N, 2) keypoints, in degrees.

    Yaw is positive when the face points to image-right, pitch when it points up, and roll when it leans
    clockwise. Raises a ValueError if the points do not form a face.
    """
    return shape_fitter(model, scheme).fit(as_points(keypoints)).pose


@njit(cache=True, fastmath=True)
def _similarity(shape: np.ndarray, target: np.ndarray, trust: np.ndarray) -> tuple[float, complex, complex]:
    """The error, factor and shift of the weighted similarity from a flat shape to complex points."""
    total, length, power, centre, target_centre, product = 0.0, 0.0, 0.0, 0j, 0j, 0j
    for n in range(len(target)):
        point = complex(shape[2 * n], shape[2 * n + 1])
        total += trust[n]
        centre += trust[n] * point
        target_centre += trust[n] * target[n]
        length += trust[n] * (point.real**2 + point.imag**2)
        power += trust[n] * (target[n].real ** 2 + target[n].imag ** 2)
        product += trust[n] * point.conjugate() * target[n]
    length = max(length - abs(centre) ** 2 / total, 1e-12)
    factor = (product - centre.conjugate() * target_centre / total) / length
    error = power - abs(target_centre) ** 2 / total - abs(factor) ** 2 * length
    return error / total, factor, (target_centre - factor * centre) / total


@njit(cache=True, fastmath=True)
def _linearise(
    table: np.ndarray, yaws: np.ndarray, pitches: np.ndarray, state: np.ndarray, jacobian: np.ndarray
) -> np.ndarray:
    """The flat shape at ``state``, before its similarity. Its derivatives go into ``jacobian``."""
    left, right, u = cell(yaws, state[4])
    low, high, v = cell(pitches, state[5])
    per_yaw = 1 / (yaws[1] - yaws[0]) if right > left else 0.0
    per_pitch = 1 / (pitches[1] - pitches[0]) if high > low else 0.0
    shape, corner = np.zeros(table.shape[3], np.float32), np.empty(table.shape[3], np.float32)
    jacobian[:] = 0
    for i, along, d_along in (left, 1 - u, -per_yaw), (right, u, per_yaw):
        for j, up, d_up in (low, 1 - v, -per_pitch), (high, v, per_pitch):
            weight = np.float32(along * up)
            corner[:] = table[i, j, 0]
            for k in range(1, table.shape[2]):
                row, out, coefficient = table[i, j, k], jacobian[5 + k], np.float32(state[5 + k])
                for n in range(len(shape)):
                    corner[n] += coefficient * row[n]
                    out[n] += weight * row[n]
            for n in range(len(shape)):
                shape[n] += weight * corner[n]
                jacobian[4, n] += d_along * up * corner[n]
                jacobian[5, n] += along * d_up * corner[n]
    for n in range(0, len(shape), 2):
        jacobian[0, n], jacobian[0, n + 1] = shape[n], shape[n + 1]
        jacobian[1, n], jacobian[1, n + 1] = -shape[n + 1], shape[n]
        jacobian[2, n] = jacobian[3, n + 1] = 1
    return shape


@njit(cache=True, fastmath=True)
def _step(jacobian: np.ndarray, residual: np.ndarray, prior: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Solve the normal equations by Cholesky; at this size a call into LAPACK costs more than the work."""
    size = len(prior)
    lower, step = np.empty((size, size)), np.empty(size)
    for i in range(size):
        row, gradient = jacobian[i], np.float32(0)
        for n in range(len(row)):
            gradient += row[n] * residual[n]
        value = gradient - prior[i] * state[i]
        for j in range(i + 1):
            other, product = jacobian[j], np.float32(0)
            for n in range(len(row)):
                product += row[n] * other[n]
            rest = np.float64(product)
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = rest / lower[j, j]
                value -= lower[i, j] * step[j]
            else:
                lower[i, i] = np.sqrt(max(rest + prior[i], 1e-9))
        step[i] = value / lower[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            step[i] -= lower[k, i] * step[k]
        step[i] /= lower[i, i]
    return step


@njit(cache=True, error_model="numpy")
def _fit(
    observed: np.ndarray,
    table: np.ndarray,
    trust: np.ndarray,
    yaws: np.ndarray,
    pitches: np.ndarray,
    prior: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The placement, the state (4 unused, yaw, pitch, coefficients), and the RMS and largest error."""
    state, placement = np.zeros(len(prior)), np.zeros((2, 3))
    present = np.isfinite(observed[:, 0]) & np.isfinite(observed[:, 1])
    given = np.where(present, observed[:, 0] + 1j * observed[:, 1], 0j)
    if present.sum() < 3:
        return placement, state, np.inf, np.inf

    # Start from the best yaw of the mean face, in the image as it is or in its mirror.
    level = np.argmin(np.abs(pitches))
    best, sign, factor, shift = np.inf, 1.0, 0j, 0j
    weights = trust[np.argmin(np.abs(yaws)), level] * present
    for side in 1.0, -1.0:
        target = side * given.real + 1j * given.imag
        for i in range(len(yaws)):
            error, candidate, offset = _similarity(table[i, level, 0], target, weights)
            if error < best:
                best, sign, factor, shift = error, side, candidate, offset
                state[4], state[5] = yaws[i], pitches[level]
    target = sign * given.real + 1j * given.imag

    jacobian, residual = (
        np.empty((len(prior), table.shape[3]), np.float32),
        np.empty(table.shape[3], np.float32),
    )
    roots = np.empty(table.shape[3], np.float32)
    squares = worst = 0.0
    for iteration in range(5):
        # A face of under about four pixels has no shape to speak of.
        if not 1 < abs(factor) < 1e6:
            return placement, state, np.inf, np.inf
        shape = _linearise(table, yaws, pitches, state, jacobian)
        (left, right, u), (low, _, _) = cell(yaws, state[4]), cell(pitches, state[5])
        squares = worst = 0.0
        inverse = 1 / factor
        for n in range(len(target)):
            miss = ((target[n] - shift) * inverse - complex(shape[2 * n], shape[2 * n + 1])) * present[n]
            root = np.sqrt((1 - u) * trust[left, low, n] + u * trust[right, low, n]) * present[n]
            roots[2 * n] = roots[2 * n + 1] = root
            residual[2 * n], residual[2 * n + 1] = root * miss.real, root * miss.imag
            squares += miss.real**2 + miss.imag**2
            worst = max(worst, root**2 * (miss.real**2 + miss.imag**2))
        if iteration == 4:
            break
        for k in range(len(prior)):
            row = jacobian[k]
            for n in range(len(roots)):
                row[n] *= roots[n]
        step = _step(jacobian, residual, prior, state)
        for k, nodes in (4, yaws), (5, pitches):
            allowed = min(max(state[k] + min(max(step[k], -15.0), 15.0), nodes[0]), nodes[-1]) - state[k]
            if abs(allowed - step[k]) > 1e-3:
                # The angle stops at its limit, and the rest must not count on its going further.
                residual -= np.float32(allowed) * jacobian[k]
                jacobian[k] = 0
                state[k] += allowed
                step = _step(jacobian, residual, prior, state)
        step[4] *= jacobian[4].any()
        step[5] *= jacobian[5].any()
        shift += factor * complex(step[2], step[3])
        factor *= complex(1 + step[0], step[1])
        state[4] = min(max(state[4] + step[4], yaws[0]), yaws[-1])
        state[5] = min(max(state[5] + step[5], pitches[0]), pitches[-1])
        state[6:] += step[6:]
    placement[0] = sign * factor.real, -sign * factor.imag, sign * shift.real
    placement[1] = factor.imag, factor.real, shift.imag
    return placement, state, np.sqrt(squares / present.sum()), np.sqrt(worst)
