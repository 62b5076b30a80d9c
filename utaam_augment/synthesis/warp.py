"""The warp of a photo, its labels, masks and boxes from one shape of a face to another."""

from functools import cached_property

import cv2
import numpy as np

from ..geometry.mesh import layered_order, locate
from ..geometry.outline import mesh_landmarks, outline_at
from ..geometry.similarity import invert, transform_points
from ..geometry.warp import pixel_map, planes, rasterize
from ..sample import on_image
from .layers import layer_vertices, layers_of
from .photo import PhotoFace, Posed

_RIM, _WIDE_RIM = 0.04, 0.07
"""In the model's unit. A scheme with contour points between the mesh's needs the wide one to carry them."""
_FOREHEAD_DOUBT = 0.15
_COVERED = 0.03
"""A point is covered where the picture shows a pixel this far from its own, and over 1.5 px."""


class FaceWarp:
    """From ``source`` to ``target``, for an image of ``shape``. Only the `window` around the head changes."""

    def __init__(self, face: PhotoFace, source: Posed, target: Posed, shape: tuple[int, ...]) -> None:
        self.face, self.source, self.target, self.shape = face, source, target, shape
        mesh, placement = face.model.mesh, face.fit.placement
        self.layers = layers = layers_of(face.model)
        hidden = np.zeros(mesh.n_face, bool)
        hidden[: mesh.n_points] = target.hidden
        # A rim along the far side would draw a line of what lay beside the jaw around the cheek.
        width = max(_WIDE_RIM if face.fitter.points.vertex.min() < 0 else _RIM, 1.5 / face.unit)
        rims = np.where(hidden[mesh.outline], 0.0, width)
        # The skull's far side, which a turn toward the front brings back from the cheek's outline, does move.
        far = np.clip((source.yaw * mesh.normals[:, 0] - 5) / 10, 0, 1)
        skull = (mesh.outline >= mesh.n_points) * 0.8 * (1 - far)
        self._before, self._after = layer_vertices(
            source.vertices,
            target.vertices,
            mesh.outline,
            mesh.normals,
            rims,
            self._overhangs(far),
            skull,
            face.has_outline,
        )
        self._order = layered_order(self._after, layers.triangles, layers.n_top)

        pixels = transform_points(placement, np.concatenate([self._before[:, :2], self._after[:, :2]]))
        limit = shape[1], shape[0]
        low = np.minimum(np.maximum(pixels.min(axis=0), 0), limit).astype(int)
        high = np.minimum(np.maximum(pixels.max(axis=0) + 2, 0), limit).astype(int)
        self.window = slice(low[1], high[1]), slice(low[0], high[0])
        self.size = int(high[1] - low[1]), int(high[0] - low[0])
        self.corner = low
        pixels -= low
        self.before, self.after = pixels[: len(self._before)], pixels[len(self._before) :]
        """The vertices of `Layers`, in the window's pixels."""

    def _overhangs(self, far: np.ndarray) -> np.ndarray:
        mesh, side = self.face.model.mesh, np.sign(self.source.yaw)
        # No label says where the far edge of the forehead is; none of it may be left behind.
        unsure = side * _FOREHEAD_DOUBT * far * (mesh.outline >= mesh.n_points)
        if not self.face.on_nose.any():
            return unsure
        loop = self.source.vertices[mesh.outline]
        heights = (loop[:, 1:2] + np.linspace(-0.35, 0.35, 5)).ravel()
        reach = side * outline_at(self.source.vertices, mesh.edges, heights, side)[:, 0].reshape(
            len(loop), -1
        )
        overhangs = np.fmax.reduce(reach, axis=1) - side * loop[:, 0] + _RIM
        return unsure + side * np.fmax(overhangs, 0) * (side * mesh.normals[:, 0] > 0.55)

    @cached_property
    def index(self) -> np.ndarray:
        """The triangle at each pixel of the window, or -1."""
        return rasterize(self.after, self.layers.triangles, self._order, *self.size)

    @cached_property
    def coordinates(self) -> np.ndarray:
        """Where in the window each of its pixels comes from."""
        return pixel_map(self.index, planes(self.after, self.before, self.layers.triangles), True)

    def pixels(self, window: np.ndarray) -> np.ndarray:
        """The warped (H, W, C) window of an image."""
        if window.shape[2] > 4:
            return np.dstack([self.pixels(window[..., c : c + 4]) for c in range(0, window.shape[2], 4)])
        out = cv2.remap(window, self.coordinates, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return out.reshape(window.shape)

    def labels(self, window: np.ndarray) -> np.ndarray:
        """The warped window of a mask of any dtype, with no new values."""
        x, y = np.rint(self.coordinates).astype(np.intp).transpose(2, 0, 1)
        return window[y.clip(0, self.size[0] - 1), x.clip(0, self.size[1] - 1)]

    def move(self, points: np.ndarray) -> np.ndarray:
        """Where the pixels at any (M, 2) points of the image go."""
        placement = self.face.fit.placement
        return transform_points(placement, self._ride(transform_points(invert(placement), points))[0])

    @cached_property
    def _source_order(self) -> np.ndarray:
        return layered_order(self._before, self.layers.triangles, self.layers.n_top)

    def _ride(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In the model's frame: where points go, the corners of their triangles, and their weights there."""
        found, weights = locate(self._before, self.layers.triangles, self._source_order, points)
        corners = self.layers.triangles[found]
        moved = points + np.einsum("nk,nkd->nd", weights, (self._after - self._before)[corners, :2])
        return moved, corners, weights

    @cached_property
    def landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        """The face's (n, 2) points after a warp from its rest shape, and whether each shows."""
        face, source, target, mesh = self.face, self.source, self.target, self.face.model.mesh
        vertex = face.fitter.points.vertex
        labels = mesh_landmarks(target.vertices, mesh.edges, target.hidden, target.yaw)
        both = source.hidden & target.hidden & (source.yaw * target.yaw > 0)
        if both.any():
            # A label that was hidden keeps its small distance from the outline, so a slight turn is slight.
            was = mesh_landmarks(source.vertices, mesh.edges, source.hidden, source.yaw)
            moved = labels[vertex] + both[vertex, None] * np.clip(face.given - was[vertex], -0.1, 0.1)
        else:
            moved = labels[vertex]
        hidden, origins = target.hidden[vertex], source.vertices[vertex, :2]

        if vertex.min() < 0:
            riding = np.flatnonzero(vertex < 0)
            origins[riding] = face.given[riding]
            moved[riding], corners, weights = self._ride(origins[riding])
            # A point between two hidden landmarks is hidden with them.
            corners = self.layers.origin[corners]
            weights = weights * (corners < mesh.n_points)
            share = (weights * target.hidden[np.minimum(corners, mesh.n_points - 1)]).sum(axis=1)
            hidden[riding] = share > np.maximum(0.9 * weights.sum(axis=1), 0.3)
            behind = riding[hidden[riding] & ~(np.abs(share - self._was_hidden(corners, weights)) < 0.1)]
            reach = outline_at(
                target.vertices, mesh.edges, moved[behind, 1], 1.0 if target.yaw >= 0 else -1.0
            )
            moved[behind, 0] = np.where(np.isnan(reach[:, 0]), moved[behind, 0], reach[:, 0])

        found, weights = locate(self._after, self.layers.triangles, self._order, moved)
        shift = (self._after - self._before)[self.layers.triangles[found], :2]
        astray = moved - np.einsum("nk,nkd->nd", weights, shift) - origins
        hidden |= np.hypot(astray[:, 0], astray[:, 1]) > max(_COVERED, 1.5 / face.unit)
        points = transform_points(face.fit.placement, moved)
        points[~face.labelled] = face.points[~face.labelled]
        return points, ~hidden & on_image(face.points, self.shape) & on_image(points, self.shape)

    def _was_hidden(self, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (weights * self.source.hidden[np.minimum(corners, len(self.source.hidden) - 1)]).sum(axis=1)
