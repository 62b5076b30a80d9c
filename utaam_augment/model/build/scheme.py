"""What a builder may assume about its points: a mirror order, and whether they are iBUG's 68."""

from collections.abc import Sequence

import numpy as np

from ...geometry.scheme_recognition import asymmetry, bears_out, recognise_scheme
from ...geometry.schemes import SchemeLike, resolve_scheme
from .alignment import frontal_view
from .assemble import estimate_depth


def settle_scheme(
    means: np.ndarray,
    angles: np.ndarray,
    hidden: np.ndarray,
    scheme: SchemeLike,
    mirror: Sequence[int] | np.ndarray | None,
) -> tuple[np.ndarray | None, bool]:
    """Decide on a mirror order (or None), and on whether the points are iBUG's 68.

    ``means`` holds the (P, N, 2) aligned mean shapes of the views. A ``scheme`` or ``mirror`` from the user
    is refused if the faces contradict it. A built-in scheme with the same number of points is assumed only
    if the faces agree with it, since a wrong order would mislabel every mirrored face.
    """
    front = frontal_view(angles)
    frontal = means[front]
    n_points = len(frontal)
    if np.linalg.svd(frontal, compute_uv=False)[1] < 0.05 * np.sqrt(n_points):
        raise ValueError("the points of the most frontal view lie on one line, so they enclose no face")
    # A face that is turned is not symmetric: its nose lies to one side.
    tolerance = 0.2 + 2 * abs(np.sin(np.radians(angles[front, 0])))
    if scheme is None:
        known = recognise_scheme(frontal, tolerance)
    else:
        known = resolve_scheme(scheme)
        if known.n_points != n_points:
            raise ValueError(f"the scheme has {known.n_points} points, but the photos have {n_points}")
        if not bears_out(frontal, known, tolerance):
            raise ValueError(f"the photos' points do not lie where the scheme {known.name!r} has them")
    if known and np.ptp(angles[:, 0]) >= 15:
        depth = estimate_depth(means, angles[:, 0], hidden)[front]
        # The middle of a face is nearer than its sides, unless the yaws are reversed.
        if np.corrcoef(depth, np.abs(frontal[:, 0]))[0, 1] > 0.4:
            raise ValueError(
                "the yaws have the wrong sign: yaw is positive when the face points to image-right"
            )
    ibug68 = known == resolve_scheme(68)
    if mirror is None:
        return (known.mirror if known else None), ibug68
    order = np.asarray(mirror)
    if order.dtype.kind not in "iu" or not np.array_equal(np.sort(order, axis=-1), np.arange(n_points)):
        raise ValueError(f"mirror must list a twin for each of the {n_points} points, counting from 0")
    if (order[order] != np.arange(n_points)).any():
        raise ValueError("mirror must swap points in pairs")
    gaps = asymmetry(frontal, order)
    if gaps.max() > tolerance:
        point = gaps.argmax()
        raise ValueError(f"mirror sends point {point} to {order[point]}, which is not its twin in the photos")
    return order, ibug68
