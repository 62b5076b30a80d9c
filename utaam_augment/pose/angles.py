"""Our angles in other datasets' terms."""

from typing import Any

import numpy as np

from ..model.multilinear.rigid import rotation


def to_300w_lp(poses: Any) -> np.ndarray:
    """Our (..., 3) yaw, pitch and roll as 300W-LP and AFLW2000 give them, in degrees.

    They roll first, then turn, then nod, and their yaw is positive toward image-left. Their ``Pose_Para``
    starts with the same three angles as pitch, yaw, roll, in radians.

    Returns
    -------
    (..., 3) yaw, pitch and roll.

    Examples
    --------
    >>> to_300w_lp([30, 10, 0]).round().tolist()
    [-30.0, 10.0, 0.0]
    """
    matrices = np.array([rotation(*pose) for pose in np.reshape(poses, (-1, 3))]).reshape(-1, 3, 3)
    yaw = -np.arcsin(matrices[:, 0, 2].clip(-1, 1))
    pitch = np.arctan2(-matrices[:, 1, 2], matrices[:, 2, 2])
    roll = np.arctan2(-matrices[:, 0, 1], matrices[:, 0, 0])
    return np.degrees(np.column_stack([yaw, pitch, roll])).reshape(np.shape(poses)) + 0.0
