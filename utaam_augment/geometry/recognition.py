"""What a set of shapes says about its own layout."""

import numpy as np

from ..features.crops import face_size
from .schemes import Scheme, scheme_for_count
from .similarity import align, procrustes


def upright_mean(shapes: np.ndarray) -> np.ndarray:
    """The (N, 2) mean of (M, N, 2) shapes, centred, at their mean roll."""
    shapes = shapes[:: 1 + len(shapes) // 1000].astype(np.float64)
    plain = ((shapes - shapes.mean(axis=1, keepdims=True)) / face_size(shapes)[:, None, None]).mean(axis=0)
    return align(procrustes(shapes, 2)[1], plain)


def mirror_image(shape: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """The (..., N, 2) ``shape`` reflected about x = 0, with left and right points swapped."""
    return shape[..., mirror, :] * np.array([-1, 1], shape.dtype)


def recognise_scheme(mean_shape: np.ndarray) -> Scheme | None:
    """The built-in scheme with this many points, unless its mirror order shows that they are other points."""
    scheme = scheme_for_count(len(mean_shape))
    if scheme is None or scheme.mirror is None:
        return scheme
    gaps = np.linalg.norm(align(mirror_image(mean_shape, scheme.mirror), mean_shape) - mean_shape, axis=1)
    # The median lets in a set whose faces mostly turn one way, the maximum one with no pair out of order.
    size = face_size(mean_shape)
    return scheme if np.median(gaps) < 0.12 * size and gaps.max() < 0.3 * size else None
