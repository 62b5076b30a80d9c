"""The reference shape and its mesh, shared by every pose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull

from .kernels import last_triangle_at
from .warp import drawing_order, triangulate

_DEPTH_MARGIN = 0.1
"""A triangle hides a point only if it is this much nearer, so a closed lip or lid does not hide the other."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """A triangle mesh of the face and two rings around it, laid out in the texture.

    Vertices come in this order: the ``n_points`` landmarks, any further points of the face, an inner
    ring (ears, hair line, neck), and an outer ring past the head. Each ring has one vertex for each
    vertex of ``outline``.
    """

    reference: np.ndarray
    """(V, 2) positions in the texture, in texels. The face's vertices form the mean frontal shape."""
    face_triangles: np.ndarray
    """(T, 3) int32, the Delaunay mesh of the face's vertices."""
    outline: np.ndarray
    """(L,) the face's boundary vertices, clockwise on screen."""
    n_points: int
    size: tuple[int, int]
    """Height and width of the texture."""
    mirror: np.ndarray | None = None
    """The face vertex that each face vertex becomes in a mirror, if known."""

    @property
    def n_face(self) -> int:
        return len(self.reference) - 2 * len(self.outline)

    @property
    def inner_ring(self) -> slice:
        return slice(self.n_face, self.n_face + len(self.outline))

    @property
    def outer_ring(self) -> slice:
        return slice(self.n_face + len(self.outline), len(self.reference))

    @cached_property
    def normals(self) -> np.ndarray:
        """(L, 2) outward unit normals of the outline in the front view."""
        return outward_normals(self.reference[self.outline])

    @cached_property
    def edges(self) -> np.ndarray:
        """(E, 2) int32 edges of the face's triangles."""
        return edges_of(self.face_triangles)

    @cached_property
    def triangles(self) -> np.ndarray:
        """The face's triangles, then the band from the outline to the inner ring, then the outer band."""
        index = np.arange(len(self.reference))
        inner, outer = index[self.inner_ring], index[self.outer_ring]
        return np.concatenate([self.face_triangles, band(self.outline, inner), band(inner, outer)])

    def drawn(self, vertices: np.ndarray) -> np.ndarray:
        """Return the triangles to draw for (V, 3) vertices: the bands, then the face from far to near."""
        return self.triangles.take(drawing_order(vertices, self.triangles, len(self.face_triangles)), axis=0)


def face_mesh(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the Delaunay triangles and the boundary of (N, 2) points, in the form that `Mesh` takes."""
    return triangulate(points), ConvexHull(points).vertices.astype(np.int64)


def edges_of(triangles: np.ndarray) -> np.ndarray:
    return np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1), axis=0)


def outward_normals(loop: np.ndarray) -> np.ndarray:
    """Compute the outward unit normals at the corners of a polygon that runs clockwise on screen."""
    sides = np.roll(loop, -1, axis=0) - loop
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    tangents = sides + np.roll(sides, 1, axis=0)
    return tangents[:, ::-1] * [1, -1] / np.linalg.norm(tangents, axis=1, keepdims=True)


def band(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Join two clockwise loops of L vertices each with (2 L, 3) triangles."""
    inner_next, outer_next = np.roll(inner, -1), np.roll(outer, -1)
    halves = [np.stack([inner, outer, outer_next], axis=1), np.stack([inner, outer_next, inner_next], axis=1)]
    return np.concatenate(halves).astype(np.int32)


def spreading_weights(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Find the (W, K) weights that interpolate values from (K, 2) ``known`` points to (W, 2) ``wanted``.

    This is radial basis interpolation, so it is smooth, and exact at the known points. The kernel is the
    plain distance, which does not overshoot between close points such as those of the lips.
    """
    system = np.ones((len(known) + 1, len(known) + 1))
    system[:-1, :-1] = np.linalg.norm(known[:, None] - known, axis=2)
    system[-1, -1] = 0
    right = np.vstack([np.linalg.norm(known[:, None] - wanted, axis=2), np.ones(len(wanted))])
    return np.ascontiguousarray(np.linalg.lstsq(system, right, rcond=None)[0][:-1].T)


def locate(vertices: np.ndarray, triangles: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the last triangle that holds each of (N, 2) points (or -1), and (N, 3) barycentric weights."""
    found = np.full((3, len(points)), -1.0)
    xs, ys = np.array(points[:, :2].T, np.float64, order="C")
    last_triangle_at(vertices.take(triangles, axis=0), xs, ys, found)
    index = found[0].astype(int)
    found[0] = 1 - found[1] - found[2]
    return index, (found * (index >= 0)).T


def covered(vertices: np.ndarray, drawn: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return which (N, 3) points lie behind a nearer ``drawn`` triangle, such as an eye behind the nose."""
    found, weights = locate(vertices, drawn, points)
    depths = (weights * vertices[:, 2].take(drawn.take(found, axis=0))).sum(axis=1)
    return (found >= 0) & (depths > points[:, 2] + _DEPTH_MARGIN)
