"""The flat pictures of the occluders, which `surfaces` then places on a head.

A sprite is an (H, W, 4) uint8 RGBA image whose top left pixel is clear. It is a function of its variant's
number alone, and is drawn once.
"""

from functools import cache

import cv2
import numpy as np

VARIANTS = 48
"""The number of sprites of each sort."""
MID_GREY = 160
"""In a grey sprite, this value stands for the colour that the sprite is given, such as the face's skin."""

_SIDE = 192
_SUBPIXEL_BITS = 4
_FINGERS = ((-0.72, 1.15, 0.17), (-0.26, 1.5, 0.195), (0.22, 1.65, 0.205), (0.68, 1.5, 0.205))
"""From the little finger on: where its knuckle lies across the palm, its length and its radius."""
HAND_BOX = (-2.0, -2.2, 2.0, 3.0)
"""The left, top, right and bottom of a hand's sprite, from the middle of its knuckles, in model units."""
_MASK_COLOURS = (
    (150, 195, 225),
    (150, 195, 225),
    (235, 235, 235),
    (35, 35, 40),
    (160, 210, 190),
    (50, 60, 110),
)


def _sprite(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Join an (H, W) or (H, W, 3) colour from 0 to 255 with an (H, W) alpha from 0 to 1."""
    rgba = np.dstack([np.broadcast_to(np.atleast_3d(colour), (*alpha.shape, 3)), 255 * alpha])
    rgba[0, 0, 3] = 0
    return rgba.clip(0, 255).astype(np.uint8)


def _places(width: int = _SIDE) -> tuple[np.ndarray, np.ndarray]:
    """Give each pixel's place across, from -1 to 1, and down, from 0 to 1."""
    across, down = np.meshgrid(np.linspace(-1, 1, width), np.linspace(0, 1, _SIDE))
    return across, down


def _grain(rng: np.random.Generator, cells: tuple[int, int], size: tuple[int, ...]) -> np.ndarray:
    """Make smooth noise of unit spread, with this many cells down and across."""
    return cv2.resize(rng.normal(size=cells), size[::-1], interpolation=cv2.INTER_CUBIC)


@cache
def hand(variant: int) -> np.ndarray:
    """Draw a grey hand with its fingers up, as shaded capsules. It is flat, spread, curled or pointing."""
    rng = np.random.default_rng(variant)
    left, top, right, bottom = HAND_BOX
    x, y = np.meshgrid(np.linspace(left, right, 160), np.linspace(top, bottom, 208))
    pixels = x + 1j * y
    height = np.full(x.shape, -1.0)
    creases = np.zeros(x.shape)

    def capsule(start: complex, end: complex, radius: float, flatness: float = 1.0) -> None:
        along = ((pixels - start) / (end - start)).real.clip(0, 1)
        depth = radius**2 - abs(pixels - start - along * (end - start)) ** 2
        np.maximum(height, np.where(depth > 0, flatness * np.sqrt(abs(depth)), -1), out=height)

    spread = rng.choice([0.02, 0.05, 0.2])
    curl = rng.choice([1.0, 1.0, 0.8, 0.45])
    is_pointing = rng.random() < 0.3
    for number, (across, length, radius) in enumerate(_FINGERS):
        joint = complex(across * 0.9, 0.3 * (across - 0.2) ** 2)
        capsule(joint, complex(across * 0.3, 1.55), 0.3, 0.75)
        heading = -1j * np.exp(1j * (spread * 1.6 * across + rng.normal(0, 0.025)))
        reach = length * (1.0 if is_pointing and number == len(_FINGERS) - 1 else curl)
        for part, thinning in (0.45, 1.04), (0.3, 0.97), (0.25, 0.88):
            capsule(joint, joint + part * reach * heading, radius * thinning)
            joint += part * reach * heading
            if thinning > 0.9:
                offsets = (pixels - joint) / heading
                creases += np.exp(-((offsets.real / 0.04) ** 2) - (offsets.imag / (0.7 * radius)) ** 2)
    thumb = -1j * np.exp(1j * rng.uniform(0.1, 0.7))
    capsule(0.3 + 1.5j, 0.95 + 0.85j, 0.33, 0.7)
    capsule(0.95 + 0.85j, 0.95 + 0.85j + 0.95 * thumb, 0.22)
    capsule(0.8j, 4j, 0.58, 0.45)

    solid = (height >= 0).astype(np.float32)
    relief = cv2.GaussianBlur(height.clip(0), (0, 0), 1.3)
    # The palm is one smooth surface, and only the fingers stand apart.
    relief += np.clip(y / 0.5, 0, 1) * (cv2.GaussianBlur(relief, (0, 0), 5) - relief)
    slope_down, slope_across = np.gradient(relief, x[0, 1] - x[0, 0])
    facing = (1 + rng.uniform(-0.4, 0.4) * slope_across + 0.2 * slope_down) / np.sqrt(
        1 + slope_across**2 + slope_down**2
    )
    shade = (0.42 + 0.62 * facing) * (1 - 0.14 * creases) + 0.018 * _grain(rng, (60, 50), x.shape)
    return _sprite(MID_GREY * shade, cv2.GaussianBlur(solid, (0, 0), 0.6))


def _strands(curves: np.ndarray, rng: np.random.Generator, matted: float) -> np.ndarray:
    """Draw (S, K, 2) curves, across from -1 to 1 and down from 0 to 1, as grey hairs.

    Hairs that lie close together hide what is behind them more, the more they are ``matted``.
    """
    side = 2 * _SIDE
    fixed_point = np.rint((curves + np.array([1, 0])) * (side / 2, side) * 2**_SUBPIXEL_BITS).astype(np.int32)
    shade = np.full((side, side), int(0.7 * MID_GREY), np.uint8)
    alpha = np.zeros_like(shade)
    for group, lightness in zip(np.array_split(fixed_point, 6), rng.permutation(6), strict=True):
        grey = MID_GREY * (0.55 + 0.19 * float(lightness))
        cv2.polylines(shade, list(group), False, grey, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
        cv2.polylines(alpha, list(group), False, 255, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    shade, alpha = (
        cv2.resize(plane, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for plane in (shade, alpha)
    )
    density = cv2.GaussianBlur(alpha / 255, (0, 0), 2)
    sheen = 1 + 0.13 * _grain(rng, (5, 16), shade.shape)
    return _sprite(shade * sheen, np.clip(alpha / 255 + matted * np.clip(density - 0.3, 0, 1), 0, 1))


@cache
def hair(variant: int) -> np.ndarray:
    """Draw hair that hangs from the crown: a fringe, a curtain over one side, or loose locks.

    The sprite runs from ear to ear, with the brows at 0.36 of its height and the chin at 0.9.
    """
    rng = np.random.default_rng(variant)
    count = 70
    style = variant % 3
    if style == 0:
        ends = rng.uniform(-1, 1, count)
        lengths = rng.uniform(0.38, 0.5) + rng.uniform(-0.15, 0.15) * ends + 0.5 * ends**4
        roots = 0.7 * ends + rng.uniform(-0.25, 0.25)
    elif style == 1:
        ends = rng.uniform(rng.uniform(0.1, 0.5), 1, count)
        lengths = rng.uniform(0.7, 1) - 0.25 * rng.random(count) * (1 - ends)
        roots = ends - rng.uniform(0.3, 0.8)
    else:
        ends = rng.choice(rng.uniform(-0.8, 0.8, 5), count // 3) + rng.normal(0, 0.07, count // 3)
        lengths = rng.uniform(0.5, 1, len(ends))
        roots = ends + rng.choice([-1, 1]) * rng.uniform(0.2, 0.6)
    # Each of those is a lock, whose hairs gather toward its tip.
    along = np.linspace(0, 1, 12)
    locks = np.arange(len(ends)).repeat(6 if style == 2 else 16)
    waves = rng.normal(0, 0.025, (len(ends), 1)) * np.sin(7 * along + rng.uniform(0, 7, (len(ends), 1)))
    across = roots[locks, None] + (ends - roots)[locks, None] * (1 - (1 - along) ** 2) + waves[locks]
    across += rng.normal(0, 0.04, (len(locks), 1)) * (1 - 0.65 * along)
    down = (lengths[locks] * rng.uniform(0.85, 1, len(locks)))[:, None] * along
    sprite = _strands(rng.permutation(np.dstack([across, down])), rng, matted=2.0)
    across, down = _places()
    sprite[..., 3] = sprite[..., 3] * np.clip(down / 0.14, 0, 1) * np.clip((1 - abs(across)) / 0.1, 0, 1)
    return sprite


@cache
def beard(variant: int) -> np.ndarray:
    """Draw a beard. The nose, upper lip, lower lip and chin lie at 0, 0.25, 0.5 and 0.75 of its height."""
    rng = np.random.default_rng(variant)
    count = int(rng.choice([5000, 12000]))
    across, down = rng.uniform(-1, 1, count), rng.uniform(0, 0.88, count)
    roughly = rng.normal(0, 0.03, count)
    on_lips = (across / 0.4) ** 2 + ((down - rng.uniform(0.3, 0.38)) / 0.17) ** 2 < 1 + 5 * roughly
    on_cheeks = down + roughly < np.interp(abs(across), (0.25, 0.5, 0.8, 1), (0, 0.32, 0.2, -0.1))
    grows = ~(on_lips | on_cheeks) & (abs(across) + roughly < rng.choice([0.55, 1, 1, 1]))
    roots = np.column_stack([across, down])[grows]
    heading = np.column_stack([0.6 * roots[:, 0] * (0.6 - roots[:, 1]), np.ones(len(roots))])
    steps = rng.uniform(0.015, 0.035) * (heading[:, None] + rng.normal(0, 0.4, (len(roots), 4, 2)))
    return _strands(roots[:, None] + steps.cumsum(axis=1) - steps[:, :1], rng, matted=1.5)


@cache
def glasses(variant: int) -> np.ndarray:
    """Draw glasses, or sunglasses if the variant is odd. The arms take up the outer eighths of the width."""
    rng = np.random.default_rng(variant)
    across, down = _places(2 * _SIDE)
    # In the model's unit, from the midpoint of the eyes.
    x, y = abs(across) * 1.8, down * 1.3 - 0.55
    is_dark = variant % 2
    half_height = rng.uniform(0.36, 0.5) if is_dark else rng.uniform(0.26, 0.42)
    half_width, squareness = rng.uniform(0.5, 0.58), rng.uniform(2, 4)
    from_centre = x - 0.72, y - 0.25 * half_height + rng.uniform(-0.1, 0.15) * (x - 0.72)
    radius = (
        abs(from_centre[0] / half_width) ** squareness + abs(from_centre[1] / half_height) ** squareness
    ) ** (1 / squareness)
    outside = (radius - 1) * half_height
    rim = rng.choice([0.014, 0.03, 0.05])
    bar = np.where(outside > 0, abs(y + 0.1 - 1.5 * np.minimum(x, 0.25) ** 2 * (x < 0.7)), 1)
    frame = np.clip((rim - np.minimum(abs(outside), bar / 1.2)) / 0.01 + 0.5, 0, 1)
    glint = np.clip(_grain(rng, (3, 10), x.shape) - 0.4, 0, 1) * rng.uniform(0, 1)
    if is_dark:
        lens_colour = rng.uniform(5, 30) * rng.uniform(0.7, 1.5, 3) + (90 * glint + 25 * down)[..., None]
        opacity = rng.uniform(0.8, 1.15) - 0.1 * down
    else:
        lens_colour = np.full((*x.shape, 3), 225.0)
        opacity = 0.04 + 0.3 * glint
    frame_colour = (15 + 190 * rng.random() ** 4) * rng.uniform(0.75, 1.25, 3)
    lit_frame = frame_colour + 30 * np.clip(_grain(rng, (6, 24), x.shape), 0, 2)[..., None]
    colour = np.where(((frame > 0) | (outside > 0))[..., None], lit_frame, lens_colour)
    return _sprite(colour, np.maximum(frame, (outside < 0) * opacity))


@cache
def mask(variant: int) -> np.ndarray:
    """Draw a pleated or a cloth mask. Its ear loops take up the outer tenths of the width."""
    rng = np.random.default_rng(variant)
    across, down = _places()
    colour = _MASK_COLOURS[variant % len(_MASK_COLOURS)] if variant % 4 else rng.uniform(30, 220, 3)
    pleats = (down * rng.uniform(4, 6) + 0.06 * _grain(rng, (4, 6), down.shape)) % 1
    folds = rng.choice([0.05, 0.22]) * (0.5 - pleats**2) * ((down > 0.15) & (down < 0.85))
    hem = (abs(abs(down - 0.5) - 0.45) < 0.008) | (abs(abs(across) - 0.75) < 0.01)
    shade = 1 - 0.3 * across**2 - 0.22 * down**2 + folds - 0.1 * hem
    shade += 0.035 * _grain(rng, (12, 7), down.shape) + 0.012 * _grain(rng, (96, 96), down.shape)
    cloth = (abs(across) < 0.8) & (down > 0.01)
    loops = abs(abs(down - 0.5) - 0.465) < 0.018
    return _sprite(shade[..., None] * colour, cv2.GaussianBlur((cloth | loops) * 1.0, (0, 0), 0.7))


@cache
def thing(variant: int) -> np.ndarray:
    """Draw the grey outline of an object: round, boxy or ragged, and a little darker toward its edge."""
    rng = np.random.default_rng(variant)
    across, down = _places()
    down = 2 * down - 1
    squareness = rng.choice([2, 2, 4, 12])
    radius = (abs(across) ** squareness + abs(down) ** squareness) ** (1 / squareness)
    radius += rng.choice([0, 0, 0.06, 0.13]) * abs(_grain(rng, (7, 7), down.shape))
    shade = 1.05 - rng.uniform(0, 0.45) * np.minimum(radius, 1) ** 4 - rng.uniform(0, 0.15) * down
    return _sprite(MID_GREY * shade, np.clip((0.98 - radius) / 0.015, 0, 1))
