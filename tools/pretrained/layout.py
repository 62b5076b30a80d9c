"""The pretrained model's mesh, and where its vertices lie at each pose. Lengths are in centimetres."""

import itertools

import numpy as np

from utaam_augment.geometry.mesh import Mesh, edges_of, face_mesh, outward_normals
from utaam_augment.geometry.outline import outline_at
from utaam_augment.geometry.warp import areas

from .head import Head, rotation

TEXTURE_SIZE = (224, 240)
_TEXELS_PER_CM = 8.9
_NECK_HOLD = 0.6
"""The share of a nod that the neck does not follow."""
_CARRIED = 0.6
"""From the front, the share of the inner ring's move in a nod that it takes from the outline."""
_OUT_OF_SIGHT = (35, 65)
"""Between these yaws, the far side of the face ceases to show from above or below."""
_FREEZE_YAW = 50.0
"""Past this yaw the far side turns on behind the face. Kept on the outline, it would web nose to chin."""


def _rounded_box(directions: np.ndarray, half_sides: tuple[float, float], power: float) -> np.ndarray:
    """Where rays from the centre meet a superellipse."""
    return directions * half_sides / (np.abs(directions) ** power).sum(axis=1, keepdims=True) ** (1 / power)


def _bulged(loop: np.ndarray) -> np.ndarray:
    """A clockwise loop with its dents, as at the temples, pushed out, so that Delaunay keeps its edges."""
    for _ in range(30):
        normals = outward_normals(loop)
        bulge = ((loop - (np.roll(loop, 1, axis=0) + np.roll(loop, -1, axis=0)) / 2) * normals).sum(axis=1)
        loop = loop + normals * np.maximum(0.03 - bulge, 0)[:, None]
    return loop


def _follow_contours(points: np.ndarray, triangles: np.ndarray) -> None:
    """Flip, in place, the few Delaunay edges that cross a lid or a lip, so that these can open and close."""
    loops = range(36, 42), range(42, 48), range(60, 68)
    wanted = [(loop[k - 1], loop[k]) for loop in loops for k in range(len(loop))]
    # One flip can clear the way for another.
    for _ in range(2):
        missing = [edge for edge in wanted if not _join(points, triangles, *edge)]
    if missing:
        raise ValueError(f"no flip gives the edges {missing}")


def _join(points: np.ndarray, triangles: np.ndarray, a: int, b: int) -> bool:
    with_a, with_b = (np.flatnonzero((triangles == end).any(axis=1)) for end in (a, b))
    if np.intersect1d(with_a, with_b).size:
        return True
    for one, other in itertools.product(with_a, with_b):
        shared = np.intersect1d(triangles[one], triangles[other])
        if len(shared) == 2:
            flipped = np.array([[a, b, shared[0]], [b, a, shared[1]]], np.int32)
            signs = np.sign(areas(points, flipped))
            if signs[0] == signs[1]:
                triangles[[one, other]] = flipped[:, :: int(signs[0])]
                return True
    return False


class Layout:
    """Made from the mean frontal (V, 2) vertices of the face."""

    def __init__(self, head: Head, frontal: np.ndarray) -> None:
        frontal = (frontal + frontal[head.mirror] * (-1, 1)) / 2
        # The forehead needs fewer texels. Parted lips leave some for the teeth.
        flat = frontal.copy()
        flat[:, 1] += 0.35 * np.maximum(-7.5 - flat[:, 1], 0)
        parted = flat.copy()
        parted[[55, 56, 57, 58, 59, 65, 66, 67], 1] += 0.25
        parted[head.outline] = _bulged(parted[head.outline])
        triangles, outline = face_mesh(parted)
        _follow_contours(parted, triangles)
        if set(outline) != set(head.outline):
            raise ValueError("the jaw and the crown must be the face's convex hull")
        height, width = TEXTURE_SIZE
        face = (parted - (0, parted[:, 1].min())) * _TEXELS_PER_CM + ((width - 1) / 2, 19)
        centre = np.array([width - 1, height - 1]) / 2
        self.directions = (face[outline] - centre) / np.ptp(face, axis=0)
        outer = centre + _rounded_box(self.directions, tuple(centre), 6)
        inner = face[outline] + 0.42 * (outer - face[outline])
        self.mesh = Mesh(
            np.concatenate([face, inner, outer]), triangles, outline, 68, TEXTURE_SIZE, head.mirror
        )
        self.side = np.sign(frontal[:, 0].round(6))
        self._cheek_edges = edges_of(triangles[~np.isin(triangles, head.nose).any(axis=1)])
        self._normals = outward_normals(frontal[outline])
        # 0 from the ears up, 1 under the chin; and 1 at the top of the head.
        self._neck = np.clip((frontal[outline, 1] - 1.0) / 6.5, 0, 1) ** 1.5
        self._top = np.clip(-self._normals[:, 1], 0, 1) ** 2

    def _past_outline(
        self, vertices: np.ndarray, edges: np.ndarray, yaw: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which vertices have turned away behind the outline, and the outline's point at their height."""
        side = 1.0 if yaw >= 0 else -1.0
        reach = outline_at(vertices, edges, vertices[:, 1], side)
        behind = (reach[:, 2] > vertices[:, 2] + 0.2) & (side * (reach[:, 0] - vertices[:, 0]) > 0.03)
        return behind & (self.side == side) & (abs(yaw) > 5), reach

    def hidden(self, solid: np.ndarray, yaw: float, pitch: float) -> np.ndarray:
        """(68,) bool: the landmarks that uniform landmarking moves at this pose."""
        return self._past_outline(solid @ rotation(yaw, pitch).T, self.mesh.edges, yaw)[0][:68]

    def face(self, solid: np.ndarray, yaw: float, pitch: float) -> np.ndarray:
        """The face's (V, 3) vertices at a pose, with the far side gathered on the cheek's outline."""
        capped = float(np.clip(yaw, -_FREEZE_YAW, _FREEZE_YAW))
        turn = rotation(capped, pitch)
        vertices = solid @ turn.T
        behind, reach = self._past_outline(vertices, self._cheek_edges, capped)
        vertices[behind] = reach[behind]
        return vertices if capped == yaw else vertices @ (turn @ rotation(yaw, pitch).T)

    def posed(self, face: np.ndarray, solid: np.ndarray, yaw: float, pitch: float) -> np.ndarray:
        """Do what `with_rings` does, for a pitch that the level photos do not show.

        The skull's outline and the rings are only loops around a round head. Nodded as one body they would
        leave its silhouette, and draw hair and neck out into horns. So in a side view the crown and the far
        side nod as the midline does, and the inner ring mostly keeps its offset from the outline.
        """
        level = self.with_rings(face @ rotation(0, pitch), solid, yaw, 0)
        midline = solid * (0, 1, 1)
        midline_moves = midline @ (rotation(yaw, pitch) - rotation(yaw, 0)).T
        sideways = min(abs(yaw) / _FREEZE_YAW, 1.0) ** 2
        on_crown = np.clip((-solid[:, 1] - 6) / 5, 0, 1) * (pitch < 0)
        is_behind, _ = self._past_outline(solid @ rotation(yaw, 0).T, self.mesh.edges, yaw)
        shares = np.maximum(sideways * on_crown, is_behind * np.interp(abs(yaw), _OUT_OF_SIGHT, (0, 1)))
        moves = face - level[: len(face)]
        moves[:, 1] += shares * (midline_moves[:, 1] - moves[:, 1])

        vertices = self.with_rings(level[: len(face)] + moves, solid, yaw, pitch)
        ring = self.mesh.inner_ring
        # In front of the throat lies background, whose edge would fray if it were stretched.
        before_throat = sideways * (self.side[self.mesh.outline] != -np.sign(yaw))
        holds = _NECK_HOLD * self._neck * (1 - before_throat)
        carried = level[ring] + moves[self.mesh.outline] * (1 - holds[:, None])
        vertices[ring, :2] += (_CARRIED + (1 - _CARRIED) * sideways) * (carried - vertices[ring])[:, :2]
        return vertices

    def with_rings(self, face: np.ndarray, solid: np.ndarray, yaw: float, pitch: float) -> np.ndarray:
        """All the mesh's vertices, from the posed ``face`` and the ``solid`` that it came from."""
        outline, normals, neck = self.mesh.outline, self._normals, self._neck
        # The inner ring runs behind the ears and over the hair, and comes forward onto the neck, which
        # follows a nod only in part.
        ring = np.column_stack(
            [solid[outline, :2] + (2.4 + 1.4 * neck[:, None]) * normals, -3.5 + 9.0 * neck + 3.0 * self._top]
        )
        nodded, level = ring @ rotation(yaw, pitch).T, ring @ rotation(yaw, 0).T
        ring = nodded + _NECK_HOLD * neck[:, None] * (level - nodded)
        side, edge = self.side[outline], face[outline, :2]
        far = side == np.sign(yaw)
        ring[:, 0] += far * side * np.maximum(0.6 - side * (ring[:, 0] - edge[:, 0]), 0) * (abs(yaw) > 5)
        ring[:, :2] += normals * np.maximum(0.6 - ((ring[:, :2] - edge) * normals).sum(axis=1), 0)[:, None]
        outer = _rounded_box(self.directions, (15.5, 18.0), 3.5) + np.array(
            [-1.8 * np.sin(np.radians(yaw)), -1.8]
        )
        return np.concatenate([face, ring, np.column_stack([outer, np.full(len(outer), -8.0)])])
