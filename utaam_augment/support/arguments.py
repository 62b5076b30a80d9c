"""Checks of the arguments that several public classes share."""

import os

import numpy as np

FilePath = str | os.PathLike[str]
Range = tuple[float, float]

MAX_SIZE = 4096
"""The longest side of a crop or a virtual face's image, in pixels."""
_MAX_QUOTE = 300


def check_size(size: int) -> int:
    if not isinstance(size, int | np.integer) or not 8 <= size <= MAX_SIZE:
        raise ValueError(f"size must be a whole number of pixels from 8 to {MAX_SIZE}, not {size!r}")
    return size


def check_margin(margin: float) -> float:
    if not 0 <= margin <= 10:
        raise ValueError(f"margin must be from 0 to 10, not {margin!r}")
    return margin


def check_share(value: float, name: str) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value!r}")
    return float(value)


def check_max_yaw(max_yaw: float) -> float:
    if not max_yaw >= 0:
        raise ValueError(f"max_yaw must be zero or more degrees, not {max_yaw!r}")
    return max_yaw


def as_range(value: float | Range, name: str) -> Range:
    """Return ``(low, high)`` from a pair, or ``(-value, value)`` from one number."""
    try:
        pair = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        pair = np.empty(0)
    if pair.ndim == 0:
        pair = np.array([-abs(pair), abs(pair)])
    if pair.shape != (2,) or not (np.isfinite(pair).all() and pair[0] <= pair[1]):
        raise ValueError(f"{name} must be a number or (low, high), not {value!r}")
    return float(pair[0]), float(pair[1])


def shortened(text: object) -> str:
    """Fit text on one line for an error message, cutting out the middle if it is long."""
    line = " ".join(str(text).splitlines())
    return line if len(line) <= _MAX_QUOTE else f"{line[: _MAX_QUOTE // 2]} ... {line[-_MAX_QUOTE // 2 :]}"


def printable(text: object) -> str:
    """Replace the control characters in a user's text with spaces, so that a terminal shows it as it is."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def check_min_yaw(min_yaw: float, max_yaw: float, yaw: object) -> float:
    if min_yaw and (yaw is not None or not 0 < min_yaw <= max_yaw):
        raise ValueError(f"min_yaw must lie from 0 to {max_yaw:g} degrees, and does not go with yaw=")
    return min_yaw
