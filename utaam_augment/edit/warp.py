"""The warp of a photo, its labels, masks and boxes from one shape of a face to another."""

from functools import cached_property

import cv2
import numpy as np
from numba import njit

from ..geometry.mesh import covered, layered_order, locate
from ..geometry.outline import mesh_landmarks, outline_at
from ..geometry.similarity import invert, transform_points
from ..geometry.warp import pixel_map, planes, rasterize
from ..sample import on_image
from .layers import layer_vertices, layers_of
from .photo import PhotoFace, Posed

_RIM, _WIDE_RIM = 0.04, 0.07
"""In the model's unit. A scheme with contour points between the mesh's needs the wide one to carry them."""
_FOREHEAD_DOUBT = 0.15


class FaceWarp:
    """From ``source`` to ``target``, for an image of ``shape``. Only the `window` around the head changes."""

    def __init__(self, face: PhotoFace, source: Posed, target: Posed, shape: tuple[int, ...]) -> None:
        self.face, self.source, self.target, self.shape = face, source, target, shape
        mesh, placement = face.model.mesh, face.fit.placement
        self.layers = layers = layers_of(face.model)
        hidden = np.ones(mesh.n_face, bool)
        hidden[: mesh.n_points] = target.hidden
        # Only labels that show need the rim. Elsewhere it would draw a line of background around the face.
        width = max(_WIDE_RIM if face.fitter.points.vertex.min() < 0 else _RIM, 1.5 / face.unit)
        rims = np.where(hidden[mesh.outline], 0.0, width)
        # The skull's far side, which a turn toward the front brings back from the cheek's outline, does move.
        far = np.clip((source.yaw * mesh.normals[:, 0] - 5) / 10, 0, 1)
        skull = (mesh.outline >= mesh.n_points) * 0.5 * (1 - far)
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
        self._top_order = self._order[self._order < layers.n_top]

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
        coordinates = pixel_map(self.index, planes(self.after, self.before, self.layers.triangles), True)
        _pin(coordinates, *self.pinned)
        return coordinates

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
        return transform_points(placement, self._ride(transform_points(invert(placement), points))[0][:, :2])

    @cached_property
    def _source_order(self) -> np.ndarray:
        return layered_order(self._before, self.layers.triangles, self.layers.n_top)

    def _ride(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In the model's frame: where points go (with a depth), their triangles' corners and weights."""
        found, weights = locate(self._before, self.layers.triangles, self._source_order, points)
        corners = self.layers.triangles[found]
        moved = np.einsum("nk,nkd->nd", weights, self._after[corners])
        moved[found < 0, :2] = points[found < 0]
        moved[(found < 0) | (found >= self.layers.n_top), 2] = -np.inf
        return moved, corners, weights

    @cached_property
    def landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        """The face's (n, 2) points after a warp from its rest shape, and whether each shows."""
        face, source, target, mesh = self.face, self.source, self.target, self.face.model.mesh
        vertex = face.fitter.points.vertex
        was, labels = (
            mesh_landmarks(posed.vertices, mesh.edges, posed.hidden, posed.yaw) for posed in (source, target)
        )
        moved, hidden = target.vertices[vertex], target.hidden[vertex]
        # A label that was hidden keeps its small distance from the outline, so a slight turn is slight.
        both = source.hidden[vertex] & hidden & (source.yaw * target.yaw > 0)
        moved[:, :2] = labels[vertex] + both[:, None] * np.clip(face.given - was[vertex], -0.1, 0.1)
        if vertex.min() < 0:
            moved[vertex < 0], hidden[vertex < 0] = self._riders(vertex < 0, labels - was)
        hidden |= covered(self._after, self.layers.triangles[: self.layers.n_top], self._top_order, moved)
        points = transform_points(face.fit.placement, moved[:, :2])
        points[~face.labelled] = face.points[~face.labelled]
        return points, ~hidden & on_image(face.points, self.shape) & on_image(points, self.shape)

    def _riders(self, chosen: np.ndarray, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the points that are no vertices go (with a depth), and which are behind the outline.

        A point between hidden landmarks has no pixel to ride. It goes with them, by their ``shifts``.
        """
        mixes, given, n_points = self.face.fitter.points, self.face.given[chosen], len(shifts)
        moved, corners, weights = self._ride(given)
        # Its landmarks are those that its scheme names, or else those of the triangle that it lies in.
        corners, around = self.layers.origin[corners], np.zeros((len(given), n_points + 1))
        np.add.at(around, (np.arange(len(given))[:, None], np.minimum(corners, n_points)), weights)
        shares = np.where(mixes.known[chosen, None], mixes.shares[chosen], around[:, :-1])
        total = np.maximum(shares.sum(axis=1), 1e-9)
        was, hidden = (
            shares @ posed.hidden > 0.7 * np.maximum(total, 0.9) for posed in (self.source, self.target)
        )
        # So does a point just off the face's edge, which the surroundings would leave behind.
        carried = was | hidden | (np.isinf(moved[:, 2]) & (total > 0.75))
        shares /= total[:, None]
        moved[carried, :2] = (given + shares @ shifts)[carried]
        moved[carried, 2] = (shares @ self.target.vertices[:n_points, 2])[carried]
        return moved, hidden

    @cached_property
    def pinned(self) -> tuple[np.ndarray, np.ndarray]:
        """From where to where, in the window, those labels go that show both before and after."""
        face, mesh, vertex = self.face, self.face.model.mesh, self.face.fitter.points.vertex
        if self.source is not face.rest:
            return np.empty((0, 2)), np.empty((0, 2))
        points, visible = self.landmarks
        # A jaw label on the cheek's outline has its own pixel; one on the nose's, or a hidden eye, has not.
        unseen = face.rest.hidden.copy()
        unseen[mesh.outline[mesh.outline < mesh.n_points]] = False
        chosen = visible & ~((unseen | face.on_nose)[vertex] & (vertex >= 0))
        return face.points[chosen].astype(np.float64) - self.corner, points[chosen] - self.corner


@njit(cache=True)
def _pin(coordinates: np.ndarray, origins: np.ndarray, points: np.ndarray) -> None:
    """Give each point its own four pixels, where an edge or a fold runs between them."""
    height, width, _ = coordinates.shape
    for i in range(len(points)):
        left, top = int(np.floor(points[i, 0])), int(np.floor(points[i, 1]))
        if not (0 <= left < width - 1 and 0 <= top < height - 1):
            continue
        u, v, astray = points[i, 0] - left, points[i, 1] - top, 0.0
        for k in range(2):
            upper = (1 - u) * coordinates[top, left, k] + u * coordinates[top, left + 1, k]
            lower = (1 - u) * coordinates[top + 1, left, k] + u * coordinates[top + 1, left + 1, k]
            astray += ((1 - v) * upper + v * lower - origins[i, k]) ** 2
        if astray > 0.3**2:
            for down in range(2):
                for right in range(2):
                    coordinates[top + down, left + right, 0] = origins[i, 0] + right - u
                    coordinates[top + down, left + right, 1] = origins[i, 1] + down - v
