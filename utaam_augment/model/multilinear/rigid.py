"""Turning the head as a rigid body, to find where a hidden point lies behind the face."""

import numpy as np

_JAW_POINTS = 17


def rotation(yaw: float, pitch: float, roll: float = 0.0) -> np.ndarray:
    """Build the (3, 3) rotation for angles in degrees, with x to the right, y down and z toward the viewer.

    Yaw comes first, about the head's own axis; then pitch and roll, about the camera's.
    """
    angles = np.radians([yaw, pitch, roll])
    cy, cp, cr = np.cos(angles)
    sy, sp, sr = np.sin(angles)
    turn = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    nod = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    lean = np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return lean @ nod @ turn


def turned_rigidly(
    front: np.ndarray, posed: np.ndarray, hidden: np.ndarray, yaw: float, pitch: float
) -> np.ndarray:
    """Rotate the (..., N, 3) landmarks of ``front``, and shift them onto the visible ones of ``posed``.

    The hidden vertices of ``posed`` cannot be used themselves, since they gather on the cheek's outline.
    """
    turned = front @ rotation(yaw, pitch).T
    steady = ~hidden
    if steady[_JAW_POINTS:].any():  # Use the jaw only if nothing else is visible.
        steady[:_JAW_POINTS] = False
    return turned + (posed - turned)[..., steady, :].mean(axis=-2, keepdims=True)
