"""The mesh that warps a photo: the face as a layer over its surroundings.

Where the face moves outward it passes over what lay beside it, which stays put. Where it moves inward it
uncovers pixels that were never seen, so there the surroundings follow it and stretch. Nothing is ever
squeezed, and nothing moves past the outer ring.

Points here are complex, ``x + iy``, in model units.
"""

import numpy as np

from ..geometry.mesh import Mesh, band
from ..geometry.outline import outline_at
from ..support.compiled import kernel
from .fitted_face import PhotoFace, Posed

_MARGIN, _WIDE_MARGIN = 0.04, 0.07
"""The width of the margin around the face. Contour points that lie between vertices need the wide one."""
_LEAST_MARGIN_PIXELS = 1.5
_OUTER_REACH = 0.45
"""The share of the model's outer band that a warp may stretch."""
_SKULL_HOLD = 0.5
"""A skull is round, so its outline resists this share of an inward move: hair stretches, not background."""
_FAR_SIDE_DEGREES = (5, 15)
"""The yaws between which a side of the head becomes the far one."""
_FOREHEAD_DOUBT = 0.15
"""No label marks the far edge of the forehead, so the surroundings start this much farther out there."""
_OVERHANG_HEIGHTS = np.linspace(-0.35, 0.35, 5)
"""The heights, relative to an outline vertex, at which the nose and lips are looked for."""
_SIDEWAYS_NORMAL = 0.55
_EDGE_RETURN, _RING_RETURN = 0.1, 0.5
"""How far the face moves before the surroundings' edge, and their ring, close the gap left by a nose."""
_RING_CLEARANCE = 0.1
_FOLLOW_COSINES = (0.0, 0.4)
"""The surroundings stop following a move as its cosine with the outward normal crosses this range."""
_BODY_HOLD = 0.85
"""The share of a move that the neck and the top of the hair resist: they do not turn with the face."""
_EAR_FOLLOW = 0.45
"""An ear widens as it turns to the camera, but follows at least this share of the cheek's move."""


class Layers:
    """The warp's mesh: the model's vertices, a thin margin around the face, and the surroundings' inner edge.

    The margin moves with the face, which keeps the pixels on both sides of a jaw label together.
    """

    def __init__(self, mesh: Mesh) -> None:
        index = np.arange(len(mesh.reference))
        n_loop = len(mesh.outline)
        self.mesh = mesh
        self._normals = mesh.normals @ [1, 1j]
        self._on_skull = mesh.outline >= mesh.n_points
        margin = len(index) + np.arange(n_loop)
        inner, outer = index[mesh.inner_ring], index[mesh.outer_ring]
        top = np.concatenate([mesh.face_triangles, band(mesh.outline, margin)])
        self.triangles = np.concatenate([top, band(margin + n_loop, inner), band(inner, outer)])
        self.n_top = len(top)
        """The number of leading triangles that form the top layer: the face and its margin."""
        self.origin = np.concatenate([index, mesh.outline, mesh.outline])
        """For each vertex of this mesh, the model's vertex that it derives from."""

    def vertices(self, face: PhotoFace, target: Posed) -> np.ndarray:
        """Compute this mesh's V vertices for ``face`` at rest and at ``target``, as one (2, V, 3) array."""
        outline = self.mesh.outline
        both = np.array([face.rest.vertices, target.vertices]).take(self.origin, axis=1)
        before, after = both[..., :2].view(np.complex128)[..., 0]
        far = np.interp(face.rest.yaw * self._normals.real, _FAR_SIDE_DEGREES, (0, 1))
        # The skull's far side is not held: a turn toward the front brings it back from the cheek's outline.
        holds = _SKULL_HOLD * self._on_skull * (1 - far)
        margins = self._margins(face, target)
        overhangs = self._overhangs(face, far)
        _place_loops(before, after, outline, self._normals, holds, margins, overhangs, face.has_outline)
        return both

    def _margins(self, face: PhotoFace, target: Posed) -> np.ndarray:
        """Find the margin's width at each outline vertex.

        Only visible labels need a margin. Elsewhere it would draw a line of background around the face.
        """
        shown = np.zeros(self.mesh.n_face, bool)
        shown[: self.mesh.n_points] = ~target.hidden
        width = _WIDE_MARGIN if face.fitter.points.vertex.min() < 0 else _MARGIN
        return shown[self.mesh.outline] * max(width, _LEAST_MARGIN_PIXELS / face.unit)

    def _overhangs(self, face: PhotoFace, far: np.ndarray) -> np.ndarray:
        """Find how far the photo's face reaches past each vertex of its outline, toward the far side."""
        vertices = face.rest.vertices
        side = np.sign(face.rest.yaw)
        overhangs = _FOREHEAD_DOUBT * far * self._on_skull
        if face.on_nose.any():
            x, y, _ = vertices[self.mesh.outline].T
            heights = (y[:, None] + _OVERHANG_HEIGHTS).ravel()
            reach = outline_at(vertices, self.mesh.edges, heights, side)[:, 0].reshape(len(x), -1)
            nose = np.fmax.reduce(side * reach, axis=1) - side * x + _MARGIN
            overhangs += np.fmax(nose, 0) * (side * self._normals.real > _SIDEWAYS_NORMAL)
        return side * overhangs


@kernel()
def _place_loops(
    before: np.ndarray,
    after: np.ndarray,
    outline: np.ndarray,
    normals: np.ndarray,
    holds: np.ndarray,
    margins: np.ndarray,
    overhangs: np.ndarray,
    may_cover: bool,
) -> None:
    """Position the four loops of vertices around the face in ``before`` and ``after``, in place.

    With ``may_cover``, the face passes over its surroundings. Without it, the warp has no seam.
    """
    n_loop = len(outline)
    n_face = len(before) - 4 * n_loop
    travel = 0.0
    for v in range(n_face):
        travel = max(travel, abs(after[v].real - before[v].real))
    for i in range(n_loop):
        point, normal, overhang = outline[i], normals[i], overhangs[i]
        inner, outer = n_face + i, n_face + n_loop + i
        margin, edge = inner + 2 * n_loop, outer + 2 * n_loop
        inward = min(((after[point] - before[point]) * normal.conjugate()).real, 0.0)
        after[point] -= holds[i] * inward * normal
        before[margin] = before[point] + margins[i] * normal
        after[margin] = after[point] + margins[i] * normal
        # The surroundings start beyond the nose and lips, so that none of those is left behind.
        before[edge] = before[margin] + overhang
        after[edge] = after[margin] + overhang * max(1 - travel / _EDGE_RETURN, 0.0)
        crossing = (before[edge] - before[inner]).real
        push = (crossing if crossing * overhang > 0 else 0.0) + _RING_CLEARANCE * overhang
        before[inner] += push
        after[inner] += push * max(1 - travel / _RING_RETURN, 0.0)
        if may_cover:
            edge_move = _followed(after[edge] - before[edge], normal)
            ring_move = _followed(after[inner] - before[inner], normal) * (1 - _BODY_HOLD * abs(normal.imag))
            lag = (_EAR_FOLLOW * edge_move - ring_move).real
            after[edge] = before[edge] + edge_move
            after[inner] = before[inner] + ring_move + min(lag * normal.real, 0.0) * normal.real
        reach = _OUTER_REACH if may_cover else 1.0
        before[outer] = after[outer] = before[inner] + reach * (before[outer] - before[inner])


@kernel()
def _followed(move: complex, normal: complex) -> complex:
    """Return the part of the face's move that the surroundings follow: none where it passes over them."""
    outward = (move * normal.conjugate()).real / (abs(move) + 1e-9)
    start, stop = _FOLLOW_COSINES
    return move * min(max((stop - outward) / (stop - start), 0.0), 1.0)
