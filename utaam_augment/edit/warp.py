"""Warping a photo, with its labels, masks and boxes, from a face's own shape to a new one."""

from functools import cached_property

import numpy as np

from ..geometry.mesh import covered, locate
from ..geometry.silhouette import rounding_triangles
from ..geometry.similarity import invert, transform_points
from ..geometry.warp import drawing_order, identity_map, interpolate, rasterize
from ..sample.images import on_image
from .change import window_around
from .fitted_face import PhotoFace, Posed
from .framing import Pan, chained
from .warp_mesh import Layers

SIDE_YAWS = (35.0, 55.0)
"""A side of the head starts to be borrowed in a turn of the first size, and is whole at the second."""
_SIDE_SEEN = (20.0, 40.0)
"""Between these yaws, a photo comes to show enough of its own side that none is borrowed."""
_LARGE_FACE = 80
"""Above this many pixels per model unit, the corners of the mesh's silhouette would show, and are rounded."""
_MAX_OUTLINE_GAP = 0.1
"""A hidden label keeps up to this distance from the outline, so that a slight turn moves it only slightly."""
_HIDDEN_SHARE, _PROJECTED_SHARE = 0.7, 0.3
"""A point between landmarks is hidden once this share of them is: in the outline and the 3D convention."""
_EDGE_SHARE = 0.75
"""A point just off the face moves with the landmarks around it if their weights add up to more than this."""


class FaceWarp:
    """The warp from ``face`` to ``target`` in an image of ``shape``. Only the head's window changes."""

    def __init__(self, layers: Layers, face: PhotoFace, target: Posed, shape: tuple[int, ...]) -> None:
        self.layers = layers
        self.face = face
        self.target = target
        self.shape = shape
        self.borrowed_side = _borrowed_side(face, target)
        vertices = layers.vertices(face, target)
        self._before, self._after = vertices
        self._order = drawing_order(self._after, layers.triangles, layers.n_top)
        self.drawn = layers.triangles.take(self._order, axis=0)

        self.placement = face.fit.placement
        """The 2 x 3 matrix from the model's frame to the image, for the new face."""
        self.unit = face.unit
        """The length of one model unit on the new face, in pixels."""
        self._pan: Pan | None = None
        self._pixels = transform_points(self.placement, vertices[..., :2])
        self._set_window(self._pixels)

    def reframe(self, matrix: np.ndarray) -> None:
        """Also scale and shift the new head by a `Framing`'s matrix. Call it before anything is drawn."""
        self._pan = Pan(matrix, self._pixels)
        self.placement = chained(self.placement, matrix)
        self.unit *= float(matrix[0, 0])
        self._pixels[1] = transform_points(matrix, self._pixels[1])
        self._set_window(self._pan.after)

    def _set_window(self, reach: np.ndarray) -> None:
        self.window, self.corner, self.size = window_around(reach, self.shape)
        self.before, self.after = self._pixels - self.corner
        """The vertices of `Layers`, in the window's pixels."""

    @cached_property
    def whole_head(self) -> tuple[np.ndarray, np.ndarray]:
        """The model's own mesh at the target: its vertices in the window, and its depth-sorted triangles."""
        points = self.target.vertices[:, :2] - self.face.model.anatomy.jaw_shifts(self.target.yaw)
        return transform_points(self.placement, points) - self.corner, self.layers.mesh.drawn(
            self.target.vertices
        )

    @property
    def _drawn_face(self) -> np.ndarray:
        return self.drawn[self._order < len(self.layers.mesh.face_triangles)]

    @cached_property
    def sources(self) -> np.ndarray:
        """The (H, W, 2) x and y in the window that each of its new pixels comes from."""
        corners = self.after.take(self.drawn, axis=0)
        values = self.before.take(self.drawn, axis=0)
        if self.face.unit > _LARGE_FACE:
            slivers, mixes = rounding_triangles(self.after, self._drawn_face)
            under = np.count_nonzero(self._order >= self.layers.n_top)
            corners = np.concatenate([corners[:under], slivers, corners[under:]])
            values = np.concatenate([values[:under], mixes @ self.before, values[under:]])
        sources = identity_map(*self.size)
        if pan := self._pan:
            before, after = pan.before - self.corner, pan.after - self.corner
            rasterize(after[pan.triangles], before[pan.triangles], sources)
        return rasterize(corners, values, sources)

    def spread(self, values: np.ndarray, face_only: bool = False) -> np.ndarray:
        """Interpolate two values per vertex into an (H, W, 2) map of the warped window, or of its face."""
        return interpolate(self.after, values, self._drawn_face if face_only else self.drawn, self.size)

    def labels(self, window: np.ndarray) -> np.ndarray:
        """Warp the window of a mask. It may have any dtype, and its values are never interpolated."""
        return window[self._label_sources]

    @cached_property
    def _label_sources(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column from which each pixel of a mask comes."""
        x, y = np.rint(self.sources).astype(np.intp).transpose(2, 0, 1)
        return y.clip(0, self.size[0] - 1), x.clip(0, self.size[1] - 1)

    def move(self, points: np.ndarray) -> np.ndarray:
        """Move any (M, 2) points of the image with the pixels under them."""
        placement = self.face.fit.placement
        moved, _, _ = self._follow_pixels(transform_points(invert(placement), points))
        moved = transform_points(placement, moved[:, :2])
        return self._pan.move(moved) if self._pan else moved

    def _follow_pixels(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Move (M, 2) points in the model's frame with the mesh.

        Return their (M, 3) new places, and the corners and barycentric weights of the triangles that hold
        them. A point off the face and its margin gets a depth of minus infinity.
        """
        layers = self.layers
        order = drawing_order(self._before, layers.triangles, layers.n_top)
        found, weights = locate(self._before, layers.triangles[order], points)
        corners = layers.triangles[order[found]]
        moved = np.einsum("nk,nkd->nd", weights, self._after[corners])
        moved[found < 0, :2] = points[found < 0]
        moved[(found < 0) | (order[found] >= layers.n_top), 2] = -np.inf
        return moved, corners, weights

    @property
    def landmarks(self) -> np.ndarray:
        """The face's new (n, 2) points."""
        face = self.face
        if self.target is face.rest:
            return face.points
        points = transform_points(self.placement, self._moved[0][:, :2])
        return np.where(face.labelled[:, None], points, face.points)

    @cached_property
    def visible(self) -> np.ndarray:
        """(n,) bool: which of the new `landmarks` are visible."""
        moved, hidden = self._moved
        hidden = hidden | covered(self._after, self.drawn[self._order < self.layers.n_top], moved)
        return ~hidden & on_image(self.face.points, self.shape) & on_image(self.landmarks, self.shape)

    @cached_property
    def _moved(self) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 3) new points in the model's frame, and which of them lie behind the outline."""
        source, target = self.face.rest, self.target
        vertex = self.face.fitter.points.vertex
        old_labels, labels = self.face.labels(source), self.face.labels(target)
        moved, hidden = target.vertices[vertex], target.hidden[vertex]
        moved[:, :2] = labels[vertex]
        still_hidden = source.hidden[vertex] & hidden
        if source.yaw * target.yaw > 0 and still_hidden.any():
            gaps = (self.face.given - old_labels[vertex])[still_hidden]
            most = np.inf if self.face.fitter.points.projected else _MAX_OUTLINE_GAP
            moved[still_hidden, :2] += gaps.clip(-most, most)
        between = vertex < 0
        if between.any():
            moved[between], hidden[between] = self._moved_between_vertices(between, labels - old_labels)
        return moved, hidden

    def _moved_between_vertices(
        self, chosen: np.ndarray, shifts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute `_moved` for the ``chosen`` points, which are not vertices and so follow their pixels.

        A point between hidden landmarks has no pixel. It follows those landmarks' (N, 2) ``shifts`` instead.
        """
        mixes = self.face.fitter.points
        given = self.face.given[chosen]
        n_points = len(shifts)
        moved, corners, weights = self._follow_pixels(given)
        # A point's landmarks are those that the scheme names, or else those of the triangle that it lies in.
        around = np.zeros((len(given), n_points + 1))
        landmarks = np.minimum(self.layers.origin[corners], n_points)
        np.add.at(around, (np.arange(len(given))[:, None], landmarks), weights)
        shares = np.where(mixes.known[chosen, None], mixes.shares[chosen], around[:, :-1])
        total = np.maximum(shares.sum(axis=1), 1e-9)
        needed = (_PROJECTED_SHARE if mixes.projected else _HIDDEN_SHARE) * np.maximum(total, 0.9)
        hidden = shares @ self.target.hidden > needed
        just_off_the_face = np.isinf(moved[:, 2]) & (total > _EDGE_SHARE)
        carried = hidden | (shares @ self.face.rest.hidden > needed) | just_off_the_face
        shares /= total[:, None]
        moved[carried, :2] = (given + shares @ shifts)[carried]
        moved[carried, 2] = (shares @ self.target.vertices[:n_points, 2])[carried]
        return moved, hidden


def _borrowed_side(face: PhotoFace, target: Posed) -> float:
    """Rate, from 0 to 1, how much of the side of the head that a turn reveals is borrowed from the model."""
    if abs(target.yaw) <= SIDE_YAWS[0] or not face.model.anatomy.has_whole_heads:
        return 0.0
    old_yaw = max(np.sign(target.yaw) * face.rest.yaw, 0)  # Counted toward the side that the head turns to.
    revealed = np.interp(abs(target.yaw) - old_yaw, SIDE_YAWS, (0, 1))
    return float(revealed * np.interp(old_yaw, _SIDE_SEEN, (1, 0)))
