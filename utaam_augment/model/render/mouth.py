"""Painting the teeth and tongue that parted lips reveal, on a face of 68 points.

Lengths are in the model's unit, about 5 cm.
"""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates, median_filter

from ...geometry.warp import OUTSIDE, rasterize, resample

ACROSS = np.array([-1, -0.42, 0, 0.42, 1])
"""Where the inner lips' points lie from corner to corner."""
_PAINTED_SHARE = (0.2, 0.53)
"""The share of the lips' gap that is new when paint starts to show, and when it hides the photo's pixels."""
_THIN_GAP = 0.06
TEETH_FILE = Path(__file__).with_name("teeth.npz")
TEETH_DEPTH = 0.2
"""The file has (K, H, W, 4) RGBA upper teeth, from corner to corner and this far down from the upper lip."""
TEETH_WHITE = 160
"""The value in that file of the skin's brightness."""
_TEETH_HIDDEN = 0.09
"""A lip that is not smiling covers up to this much of the teeth."""
_TEETH_LIGHT = 0.82
_TONGUE_HEIGHT, _TONGUE_CLEARANCE, _TONGUE_FADE = 0.21, 0.12, 0.15
_EDGE_PIXELS = 1.3
_DARK, _TONGUE = np.array([(0.16, 0.07, 0.07), (0.55, 0.25, 0.26)], np.float32)
"""RGB, as shares of the skin's brightness."""
STUDIO_SKIN = np.array([1.0, 0.79, 0.71], np.float32)
"""The usual colour of the skin beside those colours, in the same unit."""
_PROBED = np.linspace(-0.8, 0.8, 17)
_PROBE_DEPTHS = np.linspace(0, 1, 15)[:, None, None]
_LIP_LINE_DEPTH = (0.03, 0.06)
"""How much darker than the lips their line is, when it starts to show and when it is sure."""


def bare_lips(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """From corner to corner, 1 where an (H, W, C) image shows the lips' line, and 0 where it is covered."""
    upper, lower = (
        np.column_stack([np.interp(_PROBED, ACROSS, axis) for axis in pixels[lip].T])
        for lip in ([60, 61, 62, 63, 64], [60, 67, 66, 65, 64])
    )
    reach = (pixels[57] - pixels[66] + pixels[62] - pixels[51]) / 2
    upper, lower = upper - reach, lower + reach
    places = (upper + _PROBE_DEPTHS * (lower - upper)).astype(np.float32)
    profiles = resample(image, places)[..., :3].sum(axis=2, dtype=np.float32)
    above, below = np.maximum.accumulate(profiles), np.maximum.accumulate(profiles[::-1])[::-1]
    depths = (np.minimum(above, below) - profiles).max(axis=0) / (above[-1] + 1e-6)
    # One column alone is noise, not a finger.
    return np.interp(median_filter(depths, 3), _LIP_LINE_DEPTH, (0, 1))


def paint_mouth(
    image: np.ndarray,
    drawn: np.ndarray,
    pixels: np.ndarray,
    unit: float,
    opened: float,
    look: float,
    match: np.ndarray | None = None,
    bare: np.ndarray | None = None,
) -> None:
    """Paint teeth and darkness, in place, between lips that have been parted.

    Parameters
    ----------
    image : (H, W, C), any dtype. Channels past the third are left alone.
    drawn : the mesh's triangles, in drawing order.
    pixels : (V, 2) vertices in ``image``.
    unit : pixels to the model's unit.
    opened : by how much the lips have parted.
    look : from 0 to 1, chooses whose teeth show, and how far.
    match : the (3, 3) matrix from `STUDIO_SKIN` to a photo's skin. The mouth then has the photo's colours.
    bare : from `bare_lips`. What lies over the lips is not painted on.
    """
    gaps = np.linalg.norm(pixels[[60, 67, 66, 65, 64]] - pixels[60:65], axis=1) / unit
    strength = np.interp(opened / max(gaps[2], _THIN_GAP), _PAINTED_SHARE, (0, 1))
    if not strength:
        return
    left, top = np.maximum(pixels[60:68].min(axis=0), 0).astype(int)
    right, bottom = np.maximum(pixels[60:68].max(axis=0) + 2, 0).astype(int)
    window = image[top:bottom, left:right, : 3 if image.shape[2] >= 3 else 1]

    # For each vertex of the inner lips: its place from corner to corner, and its distance below the upper.
    places = np.zeros((len(pixels), 2))
    places[60:65, 0] = ACROSS
    places[[67, 66, 65]] = np.column_stack([ACROSS, gaps])[1:4]
    values = places.take(drawn, axis=0)
    values[~((drawn >= 60) & (drawn < 68)).all(axis=1)] = OUTSIDE
    fields = np.full((*window.shape[:2], 2), OUTSIDE, np.float32)
    rasterize((pixels - (left, top)).take(drawn, axis=0), values, fields)
    inside = fields[..., 0] > OUTSIDE / 2
    across, below = fields[inside].T
    above = np.interp(across, ACROSS, gaps) - below

    colour = _colours(across, below, above, look)
    colour = colour * skin_brightness(image, pixels) if match is None else colour @ match[: window.shape[2]].T
    colour *= np.minimum(window.max(initial=0) / (colour.max(axis=1, keepdims=True) + 1e-9), 1)
    cover = strength * np.clip(np.minimum(below, above) * unit / _EDGE_PIXELS + 0.3, 0, 1)
    if bare is not None:
        cover *= np.interp(across, _PROBED, bare)
    window[inside] = window[inside] + cover[:, None] * (colour - window[inside])


def _colours(across: np.ndarray, below: np.ndarray, above: np.ndarray, look: float) -> np.ndarray:
    """(M, 3) for pixels at these places, and distances from the upper and the lower lip."""
    tongue = np.clip(np.minimum(_TONGUE_HEIGHT - above, below - _TONGUE_CLEARANCE) / _TONGUE_FADE, 0, 1)
    colour = _DARK + (np.maximum(1 - across**2, 0) * tongue)[:, None] * (_TONGUE - _DARK)
    which, hidden = divmod(look * len(_teeth()), 1)
    teeth = _teeth()[int(which) % len(_teeth())]
    rows = (below + _TEETH_HIDDEN * hidden) / TEETH_DEPTH * (len(teeth) - 1)
    seen = np.stack(
        [
            map_coordinates(plane, [rows, (across + 1) / 2 * (teeth.shape[1] - 1)], order=1)
            for plane in teeth.transpose(2, 0, 1)
        ],
        axis=1,
    )
    return colour + seen[:, 3:] / 255 * (seen[:, :3] * (_TEETH_LIGHT / TEETH_WHITE) - colour)


@cache
def _teeth() -> np.ndarray:
    with np.load(TEETH_FILE) as file:
        return file["teeth"].astype(np.float32)


def skin_brightness(image: np.ndarray, pixels: np.ndarray) -> float:
    """The median of the brightest channel beside each nostril and on the nose."""
    spots = (pixels[[31, 35, 30]] + pixels[[48, 54, 29]]) / 2
    x, y = np.clip(np.rint(spots), 0, np.array(image.shape[1::-1]) - 1).astype(int).T
    return float(sorted(image[y, x, :3].max(axis=1))[1])
