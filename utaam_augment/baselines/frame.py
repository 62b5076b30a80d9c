"""The reference frame in which an AAM compares shape-free textures."""

import cv2
import numpy as np

from ..geometry.mesh import locate
from ..geometry.warp import areas, interpolate, resample, triangle_index, triangulate, warp
from .patches import Patch, level_pixels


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
        if len(self._pixels) < 16:
            raise ValueError("the faces fill too little of their boxes to compare textures")
        # Each pixel is a fixed mix of the vertices, which is the derivative of the warp.
        y, x = np.nonzero(self._inside)
        found, weights = locate(self.points, self.triangles, np.column_stack([x, y]))
        self.mixes = np.zeros((len(x), len(shape)), np.float32)
        np.put_along_axis(self.mixes, self.triangles[found], weights, axis=1)
        self._inverse_sides = np.linalg.pinv(self._sides(self.points), rcond=1e-4)
        number = np.full(self._index.shape, -1)
        number[y, x] = np.arange(len(x))
        neighbours = np.array([[number[y, x + 1], number[y + 1, x]], [number[y, x - 1], number[y - 1, x]]])
        self._neighbours = neighbours * (neighbours >= 0).all(axis=(0, 1))
        touching = np.zeros((len(shape), len(self.triangles)))
        touching[self.triangles.T, np.arange(len(self.triangles))] = areas(self.points, self.triangles)
        self._touching = touching / touching.sum(axis=1, keepdims=True).clip(min=1e-9)

    def sample(self, level: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """(P,) or (P, C): a pyramid level's values inside ``shape``, which is in box coordinates."""
        sources = interpolate(self.points, level_pixels(shape, self.width), self.triangles, self._index.shape)
        warped = resample(level, sources)
        return warped.reshape(self._index.size, *level.shape[2:]).take(self._pixels, axis=0)

    def textures(self, patches: list[Patch], shapes: np.ndarray) -> np.ndarray:
        """(M, P) shape-free textures, each of mean 0 and variance 1."""
        pairs = zip(patches, shapes, strict=True)
        return np.stack([normalise(self.sample(patch.level(self.width), shape))[0] for patch, shape in pairs])

    def gradient(self, texture: np.ndarray) -> np.ndarray:
        """(2, P): a texture's slope along x and y per box side; 0 at the edge, where backdrop leaks in."""
        after, before = self._neighbours
        return (texture[after] - texture[before]) * (self.width / 2)

    def vertex_jacobians(self, shape: np.ndarray) -> np.ndarray:
        """(N, 2, 2): the warp's derivative at each vertex, averaged over its triangles by area."""
        linear = self._sides(shape * self.width) @ self._inverse_sides
        return (self._touching @ linear.reshape(-1, 4)).reshape(-1, 2, 2)

    def _sides(self, shape: np.ndarray) -> np.ndarray:
        """(T, 2, 2): two sides of each triangle, as columns."""
        corners = shape.take(self.triangles, axis=0)
        return (corners[:, 1:] - corners[:, :1]).swapaxes(1, 2)

    def draw(self, texture: np.ndarray, points: np.ndarray, image_shape: tuple[int, int]) -> np.ndarray:
        """(H, W, 3) uint8: grey levels warped from this frame onto ``points``, on black."""
        picture = np.full(self._index.shape, texture.mean(), np.float32)
        picture[self._inside] = texture
        grey = picture.clip(0, 255).round().astype(np.uint8)
        return cv2.cvtColor(warp(grey, self.points, points, self.triangles, image_shape), cv2.COLOR_GRAY2RGB)


def normalise(texture: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The texture at mean 0 and variance 1, and the brightness and contrast that were taken out."""
    brightness = float(texture.mean())
    centred = texture - brightness
    contrast = float(np.sqrt(centred @ centred / len(centred))) + 1e-3
    return centred / contrast, brightness, contrast
