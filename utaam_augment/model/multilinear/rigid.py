"""The head as a rigid body: where a hidden point really is, in the 3D convention."""

import numpy as np

_JAW_POINTS = 17


def rotation(yaw: float, pitch: float, roll: float = 0.0) -> np.ndarray:
    """(3, 3), for x to the right, y down and z toward the viewer. Angles are in degrees.

    Yaw comes first, about the head's own axis; then pitch and roll, about the camera's.
    """
    (cy, cp, cr), (sy, sp, sr) = (
        np.cos(np.radians([yaw, pitch, roll])),
        np.sin(np.radians([yaw, pitch, roll])),
    )
    turn = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    nod = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    lean = np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return lean @ nod @ turn


def turned_rigidly(
    front: np.ndarray, posed: np.ndarray, hidden: np.ndarray, yaw: float, pitch: float
) -> np.ndarray:
    """The (..., N, 3) landmarks of ``front`` turned as one body, and laid on those of ``posed`` that show.

    The mesh's own hidden vertices will not do, since they gather on the cheek's outline.
    """
    turned = front @ rotation(yaw, pitch).T
    steady = ~hidden
    steady[:_JAW_POINTS] &= not steady[_JAW_POINTS:].any()
    return turned + (posed - turned)[..., steady, :].mean(axis=-2, keepdims=True)
