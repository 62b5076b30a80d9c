"""Fitting similarity, pose, identity and expression to given landmarks."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..geometry.mesh import spreading_weights
from ..geometry.schemes import Scheme, SchemeLike, resolve_scheme
from ..geometry.similarity import invert, similarity_of, transform_points
from ..model.multilinear.hidden_points import place_landmarks
from ..model.multilinear.point_map import point_map
from ..model.utaam import UTAAM, ModelLike, resolve_model
from ..sample.keypoints import as_points
from ..support.compiled import kernel
from .alignment import best_alignment, misfits
from .gauss_newton import free_limits, gauss_newton
from .linear_shapes import LinearShapes

_NOISE = 0.06
"""The assumed error of a label, in model units. It exceeds their scatter, as the errors are correlated."""
_EXPRESSION_SPREAD = 0.6
_PITCH_SPREAD = 15.0
_MAX_ERROR, _MAX_POINT_ERROR = 0.2, 0.9
"""Points form no face if their RMS error, or any one error, exceeds this. 300-W's worst RMS is 0.14."""
_STEPS = 4
_MAX_TURN_PER_STEP = 15.0
_YAW, _PITCH, _COEFFICIENTS = 4, 5, 6
"""Where these lie in a `gauss_newton` state, after the four numbers of the similarity."""
_UNSURE = 0.5
"""The factor on a point's weight for lying on the outline, and again for being hidden.

Labellers agree least on such points.
"""


class UnfittableShape(ValueError):
    def __str__(self) -> str:
        return "the keypoints do not form a face in this scheme"


@dataclass(frozen=True)
class ShapeFit:
    placement: np.ndarray
    """The 2 x 3 matrix from the model's frame to the image. It includes a reflection if ``mirrored``."""
    yaw: float
    """Degrees, in the model's frame. `pose` gives the angles as the image shows them."""
    pitch: float
    coefficients: np.ndarray
    """The identity and expression coefficients of `LinearShapes`."""
    mirrored: bool
    """Whether the points were mirrored without swapping left and right, as by ``A.HorizontalFlip``."""

    @property
    def pose(self) -> tuple[float, float, float]:
        """Yaw, pitch and roll as the image shows them."""
        roll = np.degrees(np.arctan2(-self.placement[0, 1], self.placement[1, 1]))
        return -self.yaw if self.mirrored else self.yaw, self.pitch, float(roll)


class ShapeFitter:
    """Fits `LinearShapes` to the points of one scheme. Get one from `shape_fitter`."""

    def __init__(self, model: UTAAM, scheme: Scheme | None) -> None:
        self.model = model
        self.points = points = point_map(model, scheme)
        self.shapes = shapes = LinearShapes(model)
        mesh = model.mesh
        shares = points.shares[points.anchored]
        front_node = np.abs(shapes.angles).sum(axis=1).argmin()

        vertices = shapes.table.reshape(*shapes.table.shape[:2], -1, 3).astype(np.float64)
        labels = vertices[..., : mesh.n_points, :2]
        front = vertices[front_node, :, : mesh.n_points].copy()
        for node, (yaw, pitch) in enumerate(shapes.angles):
            hidden = shapes.hidden[node] > 0.5
            if points.projected:
                labels[node] = place_landmarks(mesh, vertices[node], hidden, yaw, pitch, front)
            else:
                # Moving a point to the outline is not linear, so only the mean face's points are moved.
                labels[node, 0] = place_landmarks(mesh, vertices[node, 0], hidden, yaw, pitch)
        anchors = points.weights[points.anchored] @ labels
        self._table = anchors.astype(np.float32).reshape(*labels.shape[:2], -1)
        # A fit starts from the mean face at one of the nodes that have no pitch.
        self._level = np.flatnonzero(shapes.angles[:, 1] == min(shapes.pitches, key=abs))
        self._level_means = self._table[self._level, 0].astype(np.float64).view(np.complex128)

        on_outline = np.isin(np.arange(mesh.n_points), mesh.outline)
        self._trust = _UNSURE ** (on_outline + shapes.hidden) @ shares.T
        self._front_trust = self._trust[front_node]
        self._agreement = shares @ model.anatomy.agreement

        # A handful of points is placed more carefully, and with less shared error, than 68.
        noise = _NOISE * min(1.0, len(shares) / 68) ** 0.25
        spreads = [_PITCH_SPREAD] + [1] * shapes.n_identity
        spreads += [_EXPRESSION_SPREAD] * (len(model.expressions) - 1)
        self._prior = np.concatenate([[0, 0, 0, 0, 1e-7], (noise / np.array(spreads)) ** 2])
        self._limits = free_limits(len(self._prior))
        self._limits[:, _YAW] = *model.yaw_range, _MAX_TURN_PER_STEP
        self._limits[:, _PITCH] = *model.pitch_range, _MAX_TURN_PER_STEP

    def __reduce__(self) -> tuple[Any, ...]:
        return shape_fitter, (self.model, self.points.scheme)

    def fit(self, points: np.ndarray, rigid: bool = False) -> ShapeFit:
        """Fit the model to (n, 2) points, some of which may be NaN. Raises `UnfittableShape` on failure.

        With ``rigid``, the identity stays the mean, and the brows and jaw hardly count.
        """
        self.points.check_count(len(points))
        target = np.ascontiguousarray(points[self.points.anchored], np.float64).view(np.complex128)[:, 0]
        present = np.isfinite(target)
        if np.count_nonzero(present) < 3:
            raise UnfittableShape
        target[~present] = 0
        prior = self._prior
        weights = present
        if rigid:
            prior = prior.copy()
            prior[_COEFFICIENTS : _COEFFICIENTS + self.shapes.n_identity] = 1e6
            weights = present * self._agreement
        state, node, mirrored = self._start(target, weights * self._front_trust)
        if mirrored:
            target = -target.conj()
        weights = weights * self._trust[node]
        gauss_newton(self._linearise, target[None], weights, state[None], [prior] * _STEPS, self._limits)

        factor, shift = state[:_YAW].view(np.complex128).tolist()
        if not 1 < abs(factor) < 1e6:  # A face of under about four pixels has no shape to speak of.
            raise UnfittableShape
        fitted = self._linearise(state[None, _YAW:])[0][0].view(np.complex64)
        mean_square, worst = _errors(target, present, weights, factor, shift, fitted)
        if not (mean_square < _MAX_ERROR**2 and worst < _MAX_POINT_ERROR**2):
            raise UnfittableShape
        placement = similarity_of(factor, shift)
        if mirrored:
            placement[0] *= -1
        return ShapeFit(placement, float(state[_YAW]), float(state[_PITCH]), state[_COEFFICIENTS:], mirrored)

    def _start(self, target: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, int, bool]:
        """Align the mean face to the complex ``target`` at the yaw that fits best.

        Return that state, its node of the pose grid, and whether the target must be mirrored.
        """
        mirrored, best, factor, shift, _ = best_alignment(target, weights, self._level_means)
        node = self._level[best]
        state = np.zeros(len(self._prior))
        state[:_COEFFICIENTS] = factor.real, factor.imag, shift.real, shift.imag, *self.shapes.angles[node]
        return state, node, bool(mirrored)

    def mean_misfits(self, shapes: np.ndarray) -> np.ndarray:
        """Measure the share of each shape's spread that the mean face leaves unexplained at its best yaw.

        ``shapes`` are (M, n) complex. The result is (2, M): a row for the shapes, and a row for their mirror
        images. A shape with too few points gets NaN.
        """
        targets = np.ascontiguousarray(shapes[:, self.points.anchored], np.complex128)
        return misfits(targets, self._level_means)

    def _linearise(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Implement `Linearise` for one face, whose coefficients start with its yaw and pitch."""
        rows = self.shapes.linearise(self._table, coefficients[0], coefficients.shape[1])
        return rows[:1], rows[None, 1:]

    def residuals(self, fit: ShapeFit, points: np.ndarray) -> np.ndarray:
        """Return the (n, 2) offsets of the given ``points`` from their fit, in the model's frame."""
        return transform_points(invert(fit.placement), points) - self.points.weights @ self.landmarks(fit)

    def landmarks(self, fit: ShapeFit) -> np.ndarray:
        """Return the model's own (N, 2) points of a fit, with hidden ones placed as this scheme does."""
        vertices, hidden = self.shapes.at(fit.yaw, fit.pitch, fit.coefficients)
        frontal = self.frontal(fit.coefficients)
        return place_landmarks(self.model.mesh, vertices, hidden, fit.yaw, fit.pitch, frontal)

    def frontal(self, coefficients: np.ndarray) -> np.ndarray | None:
        """Get the ``frontal`` vertices for `place_landmarks`; None if hidden points go on the outline."""
        return self.shapes.at(0, 0, coefficients)[0] if self.points.projected else None

    def poses(self, shapes: Iterable[np.ndarray]) -> np.ndarray:
        """Estimate the (M, 3) yaw, pitch and roll of (n, 2) shapes. An empty or unfittable one gets NaN."""
        poses = []
        for points in shapes:
            pose = (np.nan, np.nan, np.nan)
            if len(points):
                with contextlib.suppress(UnfittableShape):
                    pose = self.fit(points).pose
            poses.append(pose)
        return np.reshape(poses, (-1, 3))

    def spreading(self, used: np.ndarray) -> np.ndarray:
        """Return the (V, K) weights that interpolate over the mesh from the K points in the mask ``used``."""
        return self._full_spreading if (used == self.points.anchored).all() else self._spreading(used)

    @cached_property
    def _full_spreading(self) -> np.ndarray:
        return self._spreading(self.points.anchored)

    def _spreading(self, used: np.ndarray) -> np.ndarray:
        anchors = self.points.weights[used] @ self.model.reference_shape
        return spreading_weights(anchors, self.model.mesh.reference)


@kernel()
def _errors(
    target: np.ndarray,
    present: np.ndarray,
    weights: np.ndarray,
    factor: complex,
    shift: complex,
    fitted: np.ndarray,
) -> tuple[float, float]:
    """Return the mean squared error of the ``present`` points, and the largest weighted one."""
    total = worst = count = 0.0
    for n in range(len(target)):
        if present[n]:
            miss = (target[n] - shift) / factor - fitted[n]
            square = miss.real**2 + miss.imag**2
            total += square
            count += 1
            worst = max(worst, weights[n] * square)
    return total / count, worst


_shared_fitter = lru_cache(maxsize=16)(ShapeFitter)


def shape_fitter(model: ModelLike, scheme: SchemeLike) -> ShapeFitter:
    """Get the shared fitter for a user's ``model=`` and ``scheme=`` arguments."""
    model = resolve_model(model)
    return _shared_fitter(model, model.scheme if scheme is None else resolve_scheme(scheme))


def known_fitter(model: ModelLike, scheme: SchemeLike) -> ShapeFitter | None:
    """Get the fitter for a scheme from `settle_scheme`; None if that could not tell which point is which."""
    is_unknown = scheme is None and resolve_model(model).scheme is not None
    return None if is_unknown else shape_fitter(model, scheme)


def estimate_pose(keypoints: Any, *, model: ModelLike = None, scheme: SchemeLike = None) -> Any:
    """Estimate the head pose of one face, or of each face in a batch, from its keypoints.

    Parameters
    ----------
    keypoints : (N, 2) or (B, N, 2) array_like
        The x and y of each point, in pixels.
    model : UTAAM, path or str, optional
        A model, its file, or the name of a pretrained one.
    scheme : Scheme, str, int, mapping or path, optional
        The keypoints' scheme. The default is the model's own, which for the pretrained model is 68.

    Returns
    -------
    tuple of float, or (B, 3) ndarray
        Yaw, pitch and roll in degrees. Yaw is positive when the face points to image-right, pitch when it
        points up, and roll when it leans clockwise. In a batch, points that form no face get NaN.

    Raises
    ------
    ValueError
        If the keypoints of a single face form no face.

    Examples
    --------
    >>> yaw, pitch, roll = ua.estimate_pose(ua.load_pretrained().synthesize(yaw=30)["keypoints"])
    >>> round(yaw, -1)
    30.0
    """
    fitter = shape_fitter(model, scheme)
    if np.ndim(keypoints) == 3:
        return fitter.poses(map(as_points, keypoints))
    return fitter.fit(as_points(keypoints)).pose
