"""What surrounds a virtual face: backgrounds, and the camera's colour, blur and noise.

Fresh random pixels would cost more than the face, so all of these are cut from small fixed banks.
"""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...io.images import is_image, read_image
from ...io.paths import files_under
from ...sample.images import as_rgb
from ...support.compiled import kernel

Backgrounds = str | os.PathLike[str] | Sequence[Any] | None
"""A folder of images, one image file, a sequence of paths or images, or None for made-up scenes."""

_SCENE = 256
_NOISE_VALUES = 2**20
_BLUR_FACE = 160
"""A camera's blur is drawn in pixels of a face of this size."""


@cache
def _scenes() -> np.ndarray:
    """Overlapping shapes of every size ("dead leaves"), which have the edges and contrasts of real photos."""
    rng = np.random.default_rng(0)
    scenes = np.empty((48, _SCENE, _SCENE, 3), np.uint8)
    for scene in scenes:
        palette = rng.uniform(10, 245, (5, 1)) + rng.normal(0, rng.uniform(5, 45), (5, 3))
        scene[:] = palette[0].clip(0, 255)
        for radius in np.sort(6 / rng.uniform(0.05, 1, rng.choice([6, 30, 150])) ** 1.1)[::-1]:
            colour = (palette[rng.integers(5)] + rng.normal(0, 18)).clip(0, 255).tolist()
            box = tuple(rng.uniform(0, _SCENE, 2)), (radius * rng.uniform(0.2, 2), radius * rng.uniform(1, 6))
            if rng.random() < 0.5:
                cv2.ellipse(scene, (*box, rng.uniform(0, 180)), colour, -1, cv2.LINE_AA)
            else:
                corners = cv2.boxPoints((*box, rng.normal(90 * rng.integers(2), 10))).astype(np.int32)
                cv2.fillConvexPoly(scene, corners, colour, cv2.LINE_AA)
        grainy = scene.astype(np.float32)
        for side, spread in (4, 25), (16, 12), (96, 9):
            grain = rng.normal(0, rng.uniform(0, spread), (side, side))
            grainy += cv2.resize(grain, scene.shape[:2], interpolation=cv2.INTER_CUBIC)[..., None]
        scene[:] = cv2.GaussianBlur(grainy, (0, 0), rng.choice([0.5, 1, 2, 4])).clip(0, 255)
    return scenes


@cache
def _noise() -> np.ndarray:
    """Gaussian noise with a deviation of 32."""
    return np.random.default_rng(0).normal(0, 32, _NOISE_VALUES).clip(-127, 127).round().astype(np.int8)


def _cut(image: np.ndarray, size: tuple[int, int], rng: np.random.Generator, least: float) -> np.ndarray:
    """A random square of at least the share ``least`` of the image's shorter side, resized to (w, h)."""
    scale, across, down = rng.random(3)
    side = max(int(min(image.shape[:2]) * (least + scale * (1 - least))), 1)
    top, left = int(down * (image.shape[0] - side + 1)), int(across * (image.shape[1] - side + 1))
    method = cv2.INTER_AREA if side > 2 * max(size) else cv2.INTER_LINEAR
    return cv2.resize(image[top : top + side, left : left + side], size, interpolation=method)


class Backdrops:
    """Draws square backgrounds."""

    def __init__(self, backgrounds: Backgrounds = None) -> None:
        if isinstance(backgrounds, str | os.PathLike):
            root = Path(backgrounds)
            if not root.exists():
                raise FileNotFoundError(f"no backgrounds at {root}")
            files = [root] if root.is_file() else files_under(root)
            backgrounds = sorted(file for file in files if is_image(file))
        elif isinstance(backgrounds, np.ndarray) and backgrounds.ndim == 3 and backgrounds.shape[2] <= 4:
            backgrounds = [backgrounds]
        if backgrounds is not None and not len(backgrounds):
            raise ValueError("there are no images among the backgrounds")
        self.own = backgrounds

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        images = _scenes() if self.own is None else self.own
        image: Any = images[int(rng.integers(len(images)))]
        if self.own is not None:
            image = as_rgb(read_image(image) if isinstance(image, str | os.PathLike) else image)
        return _cut(image, (size, size), rng, 0.45)


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    """Blur by a Gaussian whose tails are cut short, which halves the time."""
    return cv2.GaussianBlur(image, (2 * int(1.6 * sigma + 1) + 1,) * 2, sigma)


def photograph(image: np.ndarray, rng: np.random.Generator, face_size: float) -> np.ndarray:
    """A uint8 RGB or RGBA image as some camera would take it: exposure, white balance, blur and noise."""
    blur, bend, gain, black, grain, place = rng.random(6).tolist()
    sigma = (2.4 * blur**2 - 0.3) * face_size / _BLUR_FACE
    if sigma > 0.35:
        image = blurred(image, sigma)
    gains = np.empty(image.shape[1:], np.float32)
    gains[:] = (0.75 + 0.4 * gain) * rng.normal(1, 0.04, image.shape[2])
    alpha = image[..., 3:].copy()
    noise = _noise()[int(place * _NOISE_VALUES / 2) :]
    _expose(image.reshape(len(image), -1), gains.ravel(), bend - 0.4, 30 * black**2, noise, 0.2 * grain**2)
    image[..., 3:] = alpha
    return image


@kernel(fastmath=True)
def _expose(
    rows: np.ndarray, gains: np.ndarray, bend: float, black: float, noise: np.ndarray, grain: float
) -> None:
    """In place. The tone curve is a parabola, and a ``bend`` from -0.4 to 0.6 a gamma from 1.3 to 0.65."""
    linear, square = np.float32(1 + bend), np.float32(bend / 255)
    for y in range(rows.shape[0]):
        row, speckle = rows[y], noise[y * rows.shape[1] % (len(noise) - rows.shape[1]) :]
        for i in range(len(row)):
            level = np.float32(row[i])
            value = gains[i] * level * (linear - square * level) + np.float32(black)
            value += np.float32(grain) * np.float32(speckle[i])
            row[i] = np.int32(min(max(value, np.float32(0)), np.float32(255)))
