"""Similarities (scale, rotation, shift) as 2 x 3 matrices acting on (x, y) points."""

import numpy as np

_AFFINE_SLACK = 2e-3
"""A change counts as affine if the fitted map misses no point by this share of the shape's extent."""


def similarity(scale: float = 1.0, roll: float = 0.0, shift: tuple[float, float] = (0.0, 0.0)) -> np.ndarray:
    """Build a similarity matrix (the paper's G). ``roll`` is in degrees, clockwise on screen."""
    a, b = scale * np.cos(np.radians(roll)), scale * np.sin(np.radians(roll))
    return np.array([[a, -b, shift[0]], [b, a, shift[1]]])


def fit_similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Fit the least-squares similarity, with no reflection, from (N, 2) ``source`` to ``target``."""
    s = source[:, 0].astype(np.float64) + 1j * source[:, 1]
    t = target[:, 0].astype(np.float64) + 1j * target[:, 1]
    centred = s - s.mean()
    factor = np.vdot(centred, t) / np.vdot(centred, centred)
    return similarity_of(factor, t.mean() - factor * s.mean())


def fit_affine(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, bool]:
    """Fit the least-squares affine map between two (N, 2) shapes, and say whether it fits every point.

    Points that are NaN in either shape are left out.
    """
    rows = np.ones((5, len(source)))
    rows[:2], rows[3:] = source.T, target.T
    if not np.isfinite(rows).all():
        rows = rows[:, np.isfinite(rows).all(axis=0)]
    if rows.shape[1] < 3:
        return np.eye(2, 3), False
    design, wanted = rows[:3], rows[3:]
    matrix = np.linalg.lstsq(design.T, wanted.T, rcond=None)[0].T
    extent = (wanted.max(axis=1) - wanted.min(axis=1)).max()
    return matrix, bool(np.abs(matrix @ design - wanted).max() < _AFFINE_SLACK * extent)


def similarity_of(factor: complex, shift: complex) -> np.ndarray:
    """Build the matrix that acts on points as ``factor * point + shift`` acts on complex numbers."""
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a 2 x 3 matrix to (..., 2) points."""
    return points @ matrix[:, :2].T + matrix[:, 2]


def invert(matrix: np.ndarray) -> np.ndarray:
    """Invert a 2 x 3 affine matrix."""
    (a, b, x), (c, d, y) = matrix.tolist()
    return np.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y]]) / (a * d - b * c)


def align(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Move ``source`` onto ``target`` by the least-squares similarity."""
    return transform_points(fit_similarity(source, target), source)


def procrustes(shapes: np.ndarray, iterations: int = 5) -> tuple[np.ndarray, np.ndarray]:
    """Align (M, N, 2) shapes to their mean. Return them and the mean, centred and of unit RMS radius."""
    aligned = shapes - shapes.mean(axis=1, keepdims=True)
    aligned = aligned / np.linalg.norm(aligned, axis=(1, 2), keepdims=True)
    for _ in range(iterations):
        mean = aligned.mean(axis=0)
        mean *= np.sqrt(len(mean)) / np.linalg.norm(mean)
        aligned = np.stack([align(shape, mean) for shape in aligned])
    return aligned, mean


def as_complex(shapes: np.ndarray) -> np.ndarray:
    """View (..., N, 2) points as (..., N) complex64 ``x + iy``, so that a scale and roll is one product."""
    return np.ascontiguousarray(shapes, np.float32).view(np.complex64)[..., 0]


def as_pairs(points: np.ndarray) -> np.ndarray:
    """View (..., N) complex points as (..., N, 2) float32, undoing `as_complex`."""
    return np.ascontiguousarray(points, np.complex64)[..., None].view(np.float32)
