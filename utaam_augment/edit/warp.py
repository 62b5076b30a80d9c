"""The warp of a photo, its labels, masks and boxes from a face's own shape to another."""

from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from ..geometry.mesh import covered, locate
from ..geometry.silhouette import rounding_triangles
from ..geometry.similarity import invert, transform_points
from ..geometry.warp import drawing_order, identity_map, interpolate, rasterize, triangle_index
from ..sample.images import on_image
from .change import window_around
from .fitted_face import PhotoFace, Posed
from .framing import Pan, chained
from .warp_mesh import Layers

WIDE_TURN = 35.0
_SIDE_SEEN = 28.0
"""A head that is turned by less shows too little of its side for a turn of over `WIDE_TURN` away."""
_LARGE_FACE = 80
"""Past this many pixels to the model's unit, the corners of the mesh's silhouette would show."""
_MAX_OUTLINE_GAP = 0.1
"""A hidden label keeps up to this much of its distance from the outline, so that a slight turn is slight."""
_HIDDEN_SHARE, _PROJECTED_SHARE = 0.7, 0.3
"""A point between landmarks is hidden when this share of them is; sooner in the 3D convention."""
_MASK_SPILL = 0.1
"""How far a face's mask may reach past its landmarks, in the model's unit."""
_EDGE_SHARE = 0.75
"""A point just off the face is carried with the landmarks around it if they make up this share of it."""


class FaceWarp:
    """From ``face`` to ``target``, for an image of ``shape``. Only the `window` around the head changes."""

    def __init__(self, layers: Layers, face: PhotoFace, target: Posed, shape: tuple[int, ...]) -> None:
        self.layers, self.face, self.target, self.shape = layers, face, target, shape
        self.shows_new_side = _shows_new_side(face, target)
        vertices = layers.vertices(face, target, self.shows_new_side)
        self._before, self._after = vertices
        self._order = drawing_order(self._after, layers.triangles, layers.n_top)
        self.drawn = layers.triangles.take(self._order, axis=0)

        self.placement, self.unit = face.fit.placement, face.unit
        """From the model's frame to the image for the new face, and its pixels to the model's unit."""
        self._pan: Pan | None = None
        self._pixels = transform_points(self.placement, vertices[..., :2])
        self._set_window(self._reach())

    def reframe(self, matrix: np.ndarray) -> None:
        """Also scale and shift the new head by a `Framing`'s matrix. Call it before anything is drawn."""
        self._pan = Pan(matrix, np.vstack([self._reach().reshape(-1, 2), *self._pixels]))
        self.placement = chained(self.placement, matrix)
        self.unit *= float(matrix[0, 0])
        self._pixels[1] = transform_points(matrix, self._pixels[1])
        self._set_window(self._pan.after)

    def _reach(self) -> np.ndarray:
        return self._head_pixels() if self.shows_new_side else self._pixels

    def _set_window(self, reach: np.ndarray) -> None:
        self.window, self.corner, self.size = window_around(reach, self.shape)
        self.before, self.after = self._pixels - self.corner
        """The vertices of `Layers`, in the window's pixels."""

    def _head_pixels(self) -> np.ndarray:
        points = self.target.vertices[:, :2] - self.face.model.anatomy.jaw_shifts(self.target.yaw)
        return transform_points(self.placement, points)

    @cached_property
    def whole_head(self) -> tuple[np.ndarray, np.ndarray]:
        """The model's own mesh at the target: its vertices in the window, and its triangles in order."""
        return self._head_pixels() - self.corner, self.layers.mesh.drawn(self.target.vertices)

    @cached_property
    def sources(self) -> np.ndarray:
        """(H, W, 2): where in the window each of its pixels comes from."""
        corners, values = self.after.take(self.drawn, axis=0), self.before.take(self.drawn, axis=0)
        if self.face.unit > _LARGE_FACE:
            face = self.drawn[self._order < len(self.layers.mesh.face_triangles)]
            slivers, mixes = rounding_triangles(self.after, face)
            under = np.count_nonzero(self._order >= self.layers.n_top)
            corners = np.concatenate([corners[:under], slivers, corners[under:]])
            values = np.concatenate([values[:under], mixes @ self.before, values[under:]])
        sources = identity_map(*self.size)
        if pan := self._pan:
            rasterize(
                pan.after[pan.triangles] - self.corner, pan.before[pan.triangles] - self.corner, sources
            )
        return rasterize(corners, values, sources)

    def spread(self, values: np.ndarray, face_only: bool = False) -> np.ndarray:
        """(H, W, 2): two values for each vertex, over the warped window or only its face."""
        drawn = self.drawn[self._order < len(self.layers.mesh.face_triangles)] if face_only else self.drawn
        return interpolate(self.after, values, drawn, self.size)

    def labels(self, window: np.ndarray) -> np.ndarray:
        """The warped window of a mask of any dtype, with no new values."""
        return window[self._label_sources]

    @cached_property
    def _label_sources(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column from which each pixel of a mask comes."""
        x, y = np.rint(self.sources).astype(np.intp).transpose(2, 0, 1)
        x, y = x.clip(0, self.size[1] - 1), y.clip(0, self.size[0] - 1)
        if self.shows_new_side:
            # The old face lies under the borrowed side. There a mask takes the nearest value from around it.
            top = self.layers.triangles[: self.layers.n_top]
            old_face, new_face = (triangle_index(at, top, self.size) >= 0 for at in (self.before, self.after))
            distances = cv2.distanceTransform((~old_face).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
            stale = distances <= _MASK_SPILL * self.face.unit
            around = distance_transform_edt(stale, return_distances=False, return_indices=True)
            y, x = np.where(new_face, (y, x), around[:, y, x].clip(0))
        return y, x

    def move(self, points: np.ndarray) -> np.ndarray:
        """Where the pixels at any (M, 2) points of the image go."""
        placement = self.face.fit.placement
        moved, _, _ = self._follow_pixels(transform_points(invert(placement), points))
        moved = transform_points(placement, moved[:, :2])
        return self._pan.move(moved) if self._pan else moved

    def _follow_pixels(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In the model's frame: where points go (with a depth), their triangles' corners and weights."""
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
        """Which of `landmarks` show."""
        moved, hidden = self._moved
        hidden = hidden | covered(self._after, self.drawn[self._order < self.layers.n_top], moved)
        return ~hidden & on_image(self.face.points, self.shape) & on_image(self.landmarks, self.shape)

    @cached_property
    def _moved(self) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 3) new points in the model's frame, and which of them lie behind the outline."""
        source, target, vertex = self.face.rest, self.target, self.face.fitter.points.vertex
        was, labels = self.face.labels(source), self.face.labels(target)
        moved, hidden = target.vertices[vertex], target.hidden[vertex]
        moved[:, :2] = labels[vertex]
        still_hidden = source.hidden[vertex] & hidden
        if source.yaw * target.yaw > 0 and still_hidden.any():
            gaps = (self.face.given - was[vertex])[still_hidden]
            most = np.inf if self.face.fitter.points.projected else _MAX_OUTLINE_GAP
            moved[still_hidden, :2] += gaps.clip(-most, most)
        if (between := vertex < 0).any():
            moved[between], hidden[between] = self._moved_between_vertices(between, labels - was)
        return moved, hidden

    def _moved_between_vertices(
        self, chosen: np.ndarray, shifts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`_moved` for the points that are no vertices, which go where their pixels go.

        A point between hidden landmarks has no pixel. It goes with them, by their ``shifts``.
        """
        mixes, given, n_points = self.face.fitter.points, self.face.given[chosen], len(shifts)
        moved, corners, weights = self._follow_pixels(given)
        # Its landmarks are those that its scheme names, or else those of the triangle that it lies in.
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


def _shows_new_side(face: PhotoFace, target: Posed) -> bool:
    was = np.sign(target.yaw) * face.rest.yaw
    wide = abs(target.yaw) > max(was, 0) + WIDE_TURN
    return bool(wide and was < _SIDE_SEEN and face.model.anatomy.has_whole_heads)
