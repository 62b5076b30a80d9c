"""Closing the eyes of the 68 points by painting a lid, with its lashes, over each.

A warp would stretch the iris and bend whatever lies above the eye, such as a pair of glasses. Lengths here
are in eye widths: ``along`` runs from one corner (0) to the other (1), and ``down`` is at right angles to it.
"""

import math
from typing import Any

import numpy as np

from ...geometry.warp import resample
from ...support.compiled import kernel
from ..multilinear.anatomy import EYES, LOWER_LIDS, UPPER_LIDS

CLOSED_RATIO = 0.15
"""Eyes with a lower aspect ratio count as closed."""

_LEAST_WIDTH_PIXELS = 2.0
_LEAST_LINE_PIXELS = 0.6
_REACH = 0.4
"""Nothing is painted farther than this from the eye's points."""
_FULLNESS = 1.15
"""Above 1, a lid keeps its full height around the middle and ends a little past the corners."""
_OLD_LASHES = 0.13
_FEATHER = 0.1
"""The lid covers `_OLD_LASHES` above the open eye, and fades out over this much more."""
_LOWER_RIM = 0.05
_FIRST_COLUMN = 0.1
_COLUMN_STEP = 0.2
_COLUMNS = _FIRST_COLUMN + _COLUMN_STEP * np.arange(5)
"""Where the colours of the skin and of the open eye's lashes are read, at the depths below."""
_LASH_DEPTHS = np.array([[-0.04], [0], [0.04]])
_SKIN_DEPTHS = np.linspace(0.15, 0.35, 5)[:, None]
_BULGE_LIGHT = 0.1
_RIM_SHADE = 0.2
"""A lid is lighter where the eyeball bulges, and darker toward its lashes."""
_LASH_LENGTHS = (0.04, 0.22)
_LASH_DARKNESS = (0.7, 1.0)
_STRAND_FREQUENCY = 45
_LINE_WIDTHS = (0.04, 0.08)
_LASH_SHADE = 0.7
"""Lashes that lie together are darker than those of the open eye, by this factor."""


def eye_aspect_ratio(points: np.ndarray) -> float:
    """Measure each eye's opening divided by its width, from the 68 points, and average the two."""
    gaps = np.linalg.norm(points[UPPER_LIDS, :2] - points[LOWER_LIDS, :2], axis=1)
    openings = gaps.reshape(2, 2).mean(axis=1)
    widths = np.linalg.norm(points[EYES[:, 0], :2] - points[EYES[:, 3], :2], axis=1)
    return float(np.mean(openings / (widths + 1e-9)))


def lid_shifts(points: np.ndarray, closing: float) -> np.ndarray:
    """Find the (68, 2) shifts that move the upper lids the share ``closing`` of the way to the lower."""
    shifts = np.zeros((68, 2))
    shifts[UPPER_LIDS] = closing * (points[LOWER_LIDS, :2] - points[UPPER_LIDS, :2])
    return shifts


class Lid:
    """The lid that closes an eye of (6, 2) ``points`` by the share ``closing``, in an image of ``size``."""

    def __init__(self, points: np.ndarray, closing: float, size: tuple[int, ...]) -> None:
        corners = points @ (1, 1j)
        self._origin = complex(corners[0])
        self._axis = complex(corners[3] - corners[0]) or 1e-6
        self._width = abs(self._axis)
        self._closing = float(closing)
        own = ((corners - self._origin) / self._axis).tolist()
        self._upper, self._lower = _cubic(own[1], own[2]), _cubic(own[5], own[4])
        left, top = np.maximum(points.min(axis=0) - _REACH * self._width, 0).astype(int).tolist()
        right, bottom = np.maximum(points.max(axis=0) + _REACH * self._width + 1, 0).astype(int).tolist()
        self.window = np.s_[top : min(bottom, size[0]), left : min(right, size[1])]
        self._first_place = (complex(left, top) - self._origin) / self._axis

    def paint(self, image: np.ndarray, look: float) -> None:
        """Paint an (H, W, C) image in place. ``look``, from 0 to 1, chooses the lashes."""
        window = image[self.window][..., : 3 if image.shape[2] >= 3 else 1]
        if self._width < _LEAST_WIDTH_PIXELS or not window.size:
            return
        upper, lower = _curve(self._upper, _COLUMNS), _curve(self._lower, _COLUMNS)
        depths = np.concatenate([upper - _SKIN_DEPTHS, lower + _SKIN_DEPTHS, upper + _LASH_DEPTHS])
        places = (self._origin + self._axis * (_COLUMNS + 1j * depths)).astype(np.complex64)
        read = resample(image, places[..., None].view(np.float32))[..., : window.shape[2]].astype(float)
        around, old_lashes = read[: -len(_LASH_DEPTHS)], read[-len(_LASH_DEPTHS) :]
        skin = np.median(around, axis=0)
        shade = _LASH_SHADE * old_lashes.sum(axis=2).min(axis=0).sum() / (skin.sum() + 1e-6)
        window[:] = self._painted(window, skin, around.max(), shade, look)

    def relabel(self, mask: np.ndarray) -> None:
        """In a mask, give what the lid covers the value of the skin above it."""
        if self._width < _LEAST_WIDTH_PIXELS:
            return
        above = self._origin + self._axis * complex(0.5, _curve(self._upper, 0.5) - _OLD_LASHES)
        x, y = np.clip([above.real, above.imag], 0, np.subtract(mask.shape[1::-1], 1)).astype(int)
        window = mask[self.window]
        # White skin on black shows how far each pixel is covered.
        cover = self._painted(np.zeros((*window.shape[:2], 1)), np.ones((len(_COLUMNS), 1)), 1.0, 1.0, 0.0)
        window[cover[..., 0] > 0.4] = mask[y, x]

    def _painted(
        self, window: np.ndarray, skin: np.ndarray, brightest: float, lash_shade: float, look: float
    ) -> np.ndarray:
        pixels = np.array(window, float, order="C")
        line_width = max(_between(_LINE_WIDTHS, look * 3 % 1), _LEAST_LINE_PIXELS / self._width)
        length = _between(_LASH_LENGTHS, look) * self._closing**2 + 1e-6
        darkness = _between(_LASH_DARKNESS, look * 7 % 1)
        lashes = line_width, length, darkness, float(lash_shade)
        shape = self._upper, self._lower, self._closing
        _paint_lid(pixels, self._first_place, 1 / self._axis, *shape, skin, float(brightest), lashes)
        return pixels


def _between(ends: tuple[float, float], share: float) -> float:
    return ends[0] + float(share) * (ends[1] - ends[0])


def _cubic(first: complex, second: complex) -> tuple[float, float]:
    """Find the two coefficients with which `_curve` passes through two points of a lid."""
    near, far = min(max(first.real, 0.15), 0.45), min(max(second.real, 0.55), 0.85)
    near_height, far_height = first.imag / (near * (1 - near)), second.imag / (far * (1 - far))
    slope = (far_height - near_height) / (far - near)
    return near_height - slope * near, slope


def _curve(cubic: tuple[float, float], along: Any) -> Any:
    """Find how far down a lid lies at ``along``, which runs from 0 to 1."""
    return along * (1 - along) * (cubic[0] + cubic[1] * along)


@kernel(fastmath=True)
def _paint_lid(
    pixels: np.ndarray,
    first_place: complex,
    step: complex,
    upper: tuple[float, float],
    lower: tuple[float, float],
    closing: float,
    skin: np.ndarray,
    brightest: float,
    lashes: tuple[float, float, float, float],
) -> None:
    """Paint (H, W, C) ``pixels``, which lie ``step`` apart. ``skin`` has a colour for each of `_COLUMNS`."""
    line_width, lash_length, lash_darkness, lash_shade = lashes
    width = 1 / abs(step)
    overlap = _LOWER_RIM * math.pow(closing, 8.0)
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            place = first_place + step * complex(x, y)
            along, down = place.real, place.imag
            off_centre = 2 * along - 1
            taper = math.sqrt(min(max(_FULLNESS - off_centre * off_centre / _FULLNESS, 0.0), 1.0))
            inside = min(max(along, 0.0), 1.0)
            old = inside * (1 - inside) * (upper[0] + upper[1] * inside)
            rim = old + closing * (inside * (1 - inside) * (lower[0] + lower[1] * inside) - old)
            top = old - _OLD_LASHES * taper
            below = down - rim
            highest = min(top - _FEATHER, rim - 3 * line_width)
            lowest = max(lash_length, 3 * line_width)
            if taper == 0 or down < highest or below > lowest:
                continue
            cover = min((down - top) / _FEATHER + 1, (overlap - below) * width + 0.5)
            cover = min(max(cover, 0.0), 1.0) * min(3 * taper, 1.0)
            height = min(max((down - top) / (rim - top + 1e-6), 0.0), 1.0)
            light = 1 + _BULGE_LIGHT * math.sin(math.pi * height) * taper - _RIM_SHADE * math.pow(height, 4.0)

            # The lashes are a line along the rim, and strands that hang from it.
            line = math.exp(-below * below / (line_width * line_width))
            strands = 0.75 + 0.25 * math.sin(_STRAND_FREQUENCY * (along - below * off_centre))
            hanging = strands * max(1 - below / lash_length, 0.0) if below > 0 else 0.0
            lash = max(line, hanging) * taper * lash_darkness

            column = min(max((along - _FIRST_COLUMN) / _COLUMN_STEP, 0.0), len(skin) - 1.001)
            left = int(column)
            for c in range(pixels.shape[2]):
                colour = skin[left, c] + (column - left) * (skin[left + 1, c] - skin[left, c])
                value = pixels[y, x, c] + cover * (min(colour * light, brightest) - pixels[y, x, c])
                pixels[y, x, c] = value + lash * (min(colour * lash_shade, value) - value)
