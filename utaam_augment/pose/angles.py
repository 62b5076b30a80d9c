"""Converting head poses to the angle conventions of other datasets."""

from typing import Any

import numpy as np

from ..model.multilinear.rigid import rotation


def to_300w_lp(poses: Any) -> np.ndarray:
    """Convert this library's yaw, pitch and roll to the convention of 300W-LP and AFLW2000.

    Those datasets apply the roll first, then the yaw, then the pitch, and their yaw is positive toward
    image-left. Their ``Pose_Para`` starts with the same three angles as pitch, yaw, roll, in radians.

    Parameters
    ----------
    poses : (..., 3) array_like
        Yaw, pitch and roll in degrees, as `estimate_pose` returns them.

    Returns
    -------
    (..., 3) ndarray
        Yaw, pitch and roll in degrees.

    Examples
    --------
    >>> to_300w_lp([30, 10, 0]).round().tolist()
    [-30.0, 10.0, 0.0]
    """
    matrices = np.array([rotation(*pose) for pose in np.reshape(poses, (-1, 3))]).reshape(-1, 3, 3)
    yaw = -np.arcsin(matrices[:, 0, 2].clip(-1, 1))
    pitch = np.arctan2(-matrices[:, 1, 2], matrices[:, 2, 2])
    roll = np.arctan2(-matrices[:, 0, 1], matrices[:, 0, 0])
    angles = np.degrees(np.column_stack([yaw, pitch, roll]))
    return angles.reshape(np.shape(poses)) + 0.0  # Adding zero turns -0.0 into 0.0.
