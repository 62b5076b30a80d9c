"""The reference frame in which an AAM compares shape-free textures."""

import cv2
import numpy as np

from ..geometry.mesh import locate
from ..geometry.warp import areas, interpolate, resample, triangle_index, triangulate, warp
from .patches import Patch, level_pixels

_MIN_PIXELS = 16


class ReferenceFrame:
    """The P pixels inside the Delaunay mesh of a shape, drawn at ``width`` pixels to the box's side."""

    def __init__(self, shape: np.ndarray, width: int) -> None:
        self.width = width
        self.points = (shape - shape.min(axis=0)) * width + 1
        self.triangles = triangulate(self.points)
        columns, rows = np.ceil(self.points.max(axis=0)).astype(int) + 2
        self._index = triangle_index(self.points, self.triangles, (rows, columns))
        self._inside = self._index >= 0
        self._pixels = np.flatnonzero(self._inside)
        if len(self._pixels) < _MIN_PIXELS:
            raise ValueError("the faces fill too little of their boxes to compare textures")

        # Each pixel is a fixed barycentric mix of the vertices. These (P, N) weights are the warp's Jacobian.
        y, x = np.nonzero(self._inside)
        found, weights = locate(self.points, self.triangles, np.column_stack([x, y]))
        self.mixes = np.zeros((len(x), len(shape)), np.float32)
        np.put_along_axis(self.mixes, self.triangles[found], weights, axis=1)
        self._inverse_sides = np.linalg.pinv(self._sides(self.points), rcond=1e-4)

        # A pixel on the edge gets pixel 0 as all four of its neighbours, which makes its gradient 0.
        number = np.full(self._index.shape, -1)
        number[y, x] = np.arange(len(x))
        neighbours = np.array([[number[y, x + 1], number[y + 1, x]], [number[y, x - 1], number[y - 1, x]]])
        self._neighbours = np.where((neighbours >= 0).all(axis=(0, 1)), neighbours, 0)

        # (N, T): each triangle's share of the area around each vertex.
        touching = np.zeros((len(shape), len(self.triangles)))
        touching[self.triangles.T, np.arange(len(self.triangles))] = areas(self.points, self.triangles)
        self._touching = touching / touching.sum(axis=1, keepdims=True).clip(min=1e-9)

    def sample(self, level: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """Warp the part of a pyramid level inside ``shape`` (box coordinates) to (P,) or (P, C) values."""
        sources = interpolate(self.points, level_pixels(shape, self.width), self.triangles, self._index.shape)
        warped = resample(level, sources)
        return warped.reshape(self._index.size, *level.shape[2:]).take(self._pixels, axis=0)

    def textures(self, patches: list[Patch], shapes: np.ndarray) -> np.ndarray:
        """Return the faces' (M, P) shape-free textures, each with mean 0 and variance 1."""
        pairs = zip(patches, shapes, strict=True)
        return np.stack([normalise(self.sample(patch.level(self.width), shape))[0] for patch, shape in pairs])

    def gradient(self, texture: np.ndarray) -> np.ndarray:
        """Return the (2, P) gradient in box coordinates. It is 0 at the edge, where background leaks in."""
        after, before = self._neighbours
        return (texture[after] - texture[before]) * (self.width / 2)

    def vertex_jacobians(self, shape: np.ndarray) -> np.ndarray:
        """Return the warp's (N, 2, 2) derivative at each vertex, averaged over its triangles by area."""
        linear = self._sides(shape * self.width) @ self._inverse_sides
        return (self._touching @ linear.reshape(-1, 4)).reshape(-1, 2, 2)

    def _sides(self, shape: np.ndarray) -> np.ndarray:
        """Return two sides of each triangle, as the columns of (T, 2, 2) matrices."""
        corners = shape.take(self.triangles, axis=0)
        return (corners[:, 1:] - corners[:, :1]).swapaxes(1, 2)

    def draw(self, texture: np.ndarray, points: np.ndarray, image_shape: tuple[int, int]) -> np.ndarray:
        """Warp a texture of grey levels onto ``points`` in a black (H, W, 3) uint8 image."""
        picture = np.full(self._index.shape, texture.mean(), np.float32)
        picture[self._inside] = texture
        grey = picture.clip(0, 255).round().astype(np.uint8)
        return cv2.cvtColor(warp(grey, self.points, points, self.triangles, image_shape), cv2.COLOR_GRAY2RGB)


def normalise(texture: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Scale a texture to mean 0 and variance 1. Also return the brightness and contrast that it had."""
    brightness = float(texture.mean())
    centred = texture - brightness
    contrast = float(np.sqrt(centred @ centred / len(centred))) + 1e-3
    return centred / contrast, brightness, contrast
