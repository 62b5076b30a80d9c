"""Where the occluders lie. A surface is a (rows, columns, 3) grid over which a sprite is spread evenly.

What is worn is built on the face's 68 landmarks in space, seen from the front, and so turns with the head.
What is held is flat, and lies in the picture's plane. Lengths are in the model's unit, about 5 cm.
"""

import numpy as np

from .sprites import HAND_BOX

_DOWN, _FORWARD = np.eye(3)[1:]
_ACROSS = np.linspace(-1, 1, 9)
_ARM_LENGTH = 8.0
_HAND_ROWS = 12


def _jaw(face: np.ndarray, place: float) -> np.ndarray:
    """Find the (2, 3) points on the left and right of the jaw, ``place`` landmarks down from the ears."""
    first, along = int(place), place % 1
    return (1 - along) * face[[first, 16 - first]] + along * face[[first + 1, 15 - first]]


def _arch(middle: np.ndarray, ends: np.ndarray, fullness: float = 2.6) -> np.ndarray:
    """Span a row of nine points around the face, from the left of its two ``ends`` through ``middle``."""
    shares = np.abs(_ACROSS)[:, None] ** np.array([1, 1.6, fullness])
    return middle + shares * (ends[(_ACROSS > 0).astype(int)] - middle)


def _widened(rows: list[np.ndarray], factor: float) -> np.ndarray:
    """Stack rows into a surface that stands a little off the cheeks."""
    surface = np.array(rows)
    midline = surface[..., 0].mean()
    surface[..., 0] = midline + factor * (surface[..., 0] - midline)
    return surface


def mask(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cover the face from the bridge of the nose to under the chin, with a loop to each ear."""
    top = face[28] + rng.uniform(-0.2, 0.8) * (face[29] - face[28]) + 0.08 * _FORWARD
    tip = face[30] + 0.12 * _FORWARD + 0.1 * _DOWN
    chin = face[8] + 0.3 * _FORWARD - 0.25 * _DOWN
    rows = [
        _arch(top, _jaw(face, 1.2), fullness=2.0),
        _arch(tip, _jaw(face, 2), fullness=2.0),
        _arch((tip + chin) / 2 + 0.12 * _FORWARD, _jaw(face, 2.7)),
        _arch(chin, _jaw(face, 3.4)),
        face[4:13] + 0.16 * (1 - _ACROSS[:, None] ** 2) * _DOWN,
    ]
    ears = np.linspace(_jaw(face, 0), _jaw(face, 2), len(rows)) - 0.4 * _FORWARD
    return np.concatenate([ears[:, :1], _widened(rows, 1.04), ears[:, 1:]], axis=1)


def beard(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cover the face from the nose down, and hang below the chin."""
    jaw = face[4:13] + 0.08 * _FORWARD
    length = 0.25 + 1.3 * rng.random() ** 2
    rows = [
        _arch(face[33], _jaw(face, 1)),
        _arch(face[51] + 0.05 * _FORWARD, _jaw(face, 2)),
        _arch(face[57] + 0.05 * _FORWARD, _jaw(face, 3)),
        jaw,
        jaw + length * (1 - 0.4 * _ACROSS[:, None] ** 2) * _DOWN,
    ]
    return _widened(rows, 1.06)


def glasses(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stand a slightly curved front before the eyes, with an arm to each ear."""
    left_eye, right_eye = face[36:42].mean(axis=0), face[42:48].mean(axis=0)
    scale = (right_eye[0] - left_eye[0]) / 1.3 * rng.uniform(0.95, 1.08)
    bridge = (left_eye + right_eye) / 2 + rng.uniform(-0.02, 0.1) * _DOWN
    bridge[2] = face[27, 2] + 0.14
    across = np.linspace(-1, 1, 7)[:, None]
    front = bridge + across * (1.35 * scale, 0, 0) - 0.22 * across**2 * _FORWARD
    ears = _jaw(face, 0) - 0.45 * _FORWARD
    ears[:, 1] = bridge[1] + 0.08
    row = np.vstack([ears[0], front, ears[1]])
    return np.array([row - 0.55 * scale * _DOWN, row + 0.75 * scale * _DOWN])


def hair(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Hang a shell from the crown to below the chin, around the front of the head from ear to ear."""
    brows = face[17:27].mean(axis=0)
    ears = _jaw(face, 0)
    heights = brows[1] + (np.linspace(0, 1, 8) - 0.36) / 0.54 * (face[8, 1] - brows[1]) + rng.normal(0, 0.06)
    radii = np.array([0.6, 0.88, 1, 1.02, 1.02, 1, 0.97, 0.92])[:, None]
    angles = np.radians(95) * np.linspace(-1, 1, 11)
    centre = ears.mean(axis=0)
    x = centre[0] + radii * np.sin(angles) * 0.56 * (ears[1, 0] - ears[0, 0])
    z = centre[2] + radii * np.cos(angles) * (face[27, 2] + 0.2 - centre[2])
    return np.dstack(np.broadcast_arrays(x, heights[:, None], z))


def _flat(corners: np.ndarray) -> np.ndarray:
    """Make a surface from a grid of complex points."""
    return np.dstack([corners.real, corners.imag, np.zeros(corners.shape)])


def _spot(points: np.ndarray, rng: np.random.Generator) -> complex:
    """Choose a place on the face that has these (N, 2 or more) points."""
    x, y = points[rng.integers(len(points)), :2] + rng.normal(0, 0.2, 2)
    return complex(x, y)


def hand(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Raise a hand from below or from a side, so that its fingers lie on the face."""
    spot = _spot(points, rng)
    # A hand comes from the side that it covers, and does not reach across the face.
    lean = rng.normal(-0.6 * (spot.real - points[:, 0].mean()), 0.45)
    left, top, right, bottom = HAND_BOX
    heights = np.linspace(top, bottom, _HAND_ROWS)
    heights[-1] = _ARM_LENGTH
    corners = np.array([left, right]) + 1j * (heights[:, None] + rng.uniform(0.2, 1.4))
    return _flat(spot + corners * rng.uniform(0.85, 1.1) * np.exp(1j * lean))


def thing(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Hold an object, from a stick to a book, so that it reaches onto the face from outside."""
    spot = _spot(points, rng)
    outward = np.angle(spot - complex(*points[:, :2].mean(axis=0))) + rng.normal(0, 0.5)
    half_length = rng.uniform(0.6, 1.6)
    half_width = np.exp(rng.uniform(np.log(0.2), np.log(2.0)))
    along = half_length * np.array([-1, 1]) + half_length - rng.uniform(0.2, 0.9)
    return _flat(spot + (along + 1j * half_width * np.array([[-1], [1]])) * np.exp(1j * outward))
