"""Closing the eyes of the 68 points by painting a lid, with its lashes, over each.

A warp would stretch the iris and bend whatever lies above the eye, such as a pair of glasses. Lengths here
are in the eye's own width: ``along`` runs from corner to corner, and ``down`` across it.
"""

import numpy as np

from ..geometry.warp import resample

EYES = np.arange(36, 48).reshape(2, 6)
_UPPER, _LOWER = EYES[:, [1, 2]].ravel(), EYES[:, [5, 4]].ravel()

_LEAST_WIDTH_PIXELS = 2.0
_OLD_LASHES, _FEATHER = 0.13, 0.1
"""The lid covers this much above the open eye, and fades out over this much more."""
_LOWER_RIM = 0.05
_COLUMNS = np.linspace(0.1, 0.9, 5)
_SKIN_DEPTHS = np.linspace(0.15, 0.35, 5)[:, None]
_BULGE_LIGHT, _RIM_SHADE = 0.1, 0.2
"""A lid is lighter where the eyeball bulges, and darker toward its lashes."""
_LASH_LENGTHS, _LASH_DARKNESS = (0.04, 0.22), (0.7, 1.0)
_LINE_WIDTHS = (0.04, 0.08)
_LASH_SHADE = 0.7
"""Lashes that lie together are darker than those of the open eye, by this factor."""


def lid_shifts(points: np.ndarray, closing: float) -> np.ndarray:
    """(68, 2): how the landmarks move as the eyes close by this share. A closed lid lies on the lower one."""
    shifts = np.zeros((68, 2))
    shifts[_UPPER] = closing * (points[_LOWER, :2] - points[_UPPER, :2])
    return shifts


class Lid:
    """The lid that closes an eye of (6, 2) ``points`` by the share ``closing``, in an image of ``size``."""

    def __init__(self, points: np.ndarray, closing: float, size: tuple[int, ...]) -> None:
        corners = points @ (1, 1j)
        self._origin, self._axis = corners[0], corners[3] - corners[0]
        self._pixel = 1 / max(abs(self._axis), _LEAST_WIDTH_PIXELS)
        own = (corners - self._origin) / (self._axis or 1)
        self._upper, self._lower, self._closing = own[[1, 2]], own[[5, 4]], closing

        reach = 0.4 * abs(self._axis)
        left, top = np.clip(points.min(axis=0) - reach, 0, size[1::-1]).astype(int)
        right, bottom = np.clip(points.max(axis=0) + reach + 1, 0, size[1::-1]).astype(int)
        self.window = np.s_[top:bottom, left:right]
        places = (np.arange(left, right) + 1j * np.arange(top, bottom)[:, None] - self._origin) / (
            self._axis or 1
        )
        self._along, self._down = places.real, places.imag
        old, lower = _curve(self._upper, self._along), _curve(self._lower, self._along)
        self._rim = old + closing * (lower - old)
        self._taper = np.sqrt(np.clip(1.15 - (2 * self._along - 1) ** 2 / 1.15, 0, 1))
        self._top = old - _OLD_LASHES * self._taper
        edge = self._rim + _LOWER_RIM * closing**8 - self._down
        self.cover = np.minimum((self._down - self._top) / _FEATHER + 1, edge / self._pixel + 0.5).clip(0, 1)
        self.cover *= np.clip(3 * self._taper, 0, 1) * (abs(self._axis) >= _LEAST_WIDTH_PIXELS)

    def paint(self, image: np.ndarray, look: float) -> None:
        """Paint an (H, W, C) image in place. ``look``, from 0 to 1, chooses the lashes."""
        if not self.cover.any():
            return
        colours = slice(3 if image.shape[2] >= 3 else 1)
        upper, lower = _curve(self._upper, _COLUMNS), _curve(self._lower, _COLUMNS)
        around = self._read(image, np.vstack([upper - _SKIN_DEPTHS, lower + _SKIN_DEPTHS]))[..., colours]
        skin = np.median(around, axis=0)
        skin = np.stack([np.interp(self._along, _COLUMNS, channel) for channel in skin.T], axis=-1)
        old_lashes = self._read(image, upper + np.array([[-0.04], [0], [0.04]]))[..., colours].sum(axis=2)
        lashes = skin * (_LASH_SHADE * old_lashes.min(axis=0).mean() / (skin.sum(axis=2).mean() + 1e-6))

        height = np.clip((self._down - self._top) / (self._rim - self._top + 1e-6), 0, 1)
        light = 1 + _BULGE_LIGHT * np.sin(np.pi * height) * self._taper - _RIM_SHADE * height**4
        lid = np.minimum(skin * light[..., None], around.max())
        window = image[self.window][..., colours]
        painted = window + self.cover[..., None] * (lid - window)
        window[:] = painted + self._lashes(look)[..., None] * (np.minimum(lashes, painted) - painted)

    def _lashes(self, look: float) -> np.ndarray:
        """How much of each pixel they cover: a line along the rim, and strands that hang from it."""
        below = self._down - self._rim
        width = max(float(np.interp(look * 3 % 1, (0, 1), _LINE_WIDTHS)), 0.6 * self._pixel)
        line = np.exp(-((below / width) ** 2))
        length = np.interp(look, (0, 1), _LASH_LENGTHS) * self._closing**2 + 1e-6
        strands = 0.75 + 0.25 * np.sin(45 * (self._along - below * (2 * self._along - 1)))
        hanging = strands * np.clip(1 - below / length, 0, 1) * (below > 0)
        return np.maximum(line, hanging) * self._taper * np.interp(look * 7 % 1, (0, 1), _LASH_DARKNESS)

    def relabel(self, mask: np.ndarray) -> None:
        """In a mask, give what the lid covers the value of the skin above it."""
        above = self._origin + self._axis * complex(0.5, _curve(self._upper, 0.5) - _OLD_LASHES)
        x, y = np.clip([above.real, above.imag], 0, np.subtract(mask.shape[1::-1], 1)).astype(int)
        mask[self.window][self.cover > 0.5] = mask[y, x]

    def _read(self, image: np.ndarray, down: np.ndarray) -> np.ndarray:
        places = (self._origin + self._axis * (_COLUMNS + 1j * down)).astype(np.complex64)
        return resample(image, places[..., None].view(np.float32)).astype(np.float32)


def _curve(points: np.ndarray, along: np.ndarray | float) -> np.ndarray:
    """How far down a lid lies: a cubic through the corners and its two complex ``points``."""
    knots = np.clip(points.real, (0.15, 0.55), (0.45, 0.85))
    first, second = points.imag / (knots * (1 - knots))
    along = np.clip(along, 0, 1)
    return along * (1 - along) * (first + (second - first) * (along - knots[0]) / (knots[1] - knots[0]))
