"""Masks over the texture: which texels belong to the face, and which of them a view shows."""

import cv2
import numpy as np

from ...geometry.mesh import Mesh
from ...geometry.warp import areas, identity_map, interpolate, triangle_index


def texel_triangles(mesh: Mesh) -> np.ndarray:
    """Return the (H, W) index into ``mesh.triangles`` of each texel, or -1 outside the mesh."""
    return triangle_index(mesh.reference, mesh.triangles, mesh.size)


def spread(mesh: Mesh, values: np.ndarray) -> np.ndarray:
    """Interpolate (V, 2) vertex values over the texture, as (H, W, 2) float32 that is -10 off the mesh."""
    return interpolate(mesh.reference, values, mesh.triangles, mesh.size)


def landmark_hull(mesh: Mesh) -> np.ndarray:
    """Return an (H, W) uint8 mask that is 1 inside the convex hull of the landmarks."""
    hull = cv2.convexHull(np.rint(mesh.reference[: mesh.n_points]).astype(np.int32))
    return cv2.fillConvexPoly(np.zeros(mesh.size, np.uint8), hull, 1)


def inner_face(mesh: Mesh) -> np.ndarray:
    """Return an (H, W) float32 mask that is 1 inside the face, fading to 0 at the jaw and over the brows.

    This is the region in which the landmarks align different faces with each other.
    """
    points = mesh.reference[: mesh.n_points]
    feather = 0.07 * np.ptp(points[:, 0])
    hull = landmark_hull(mesh)
    lift = round(1.3 * feather)
    hull[: len(hull) - lift] |= hull[lift:].copy()
    return np.clip(cv2.distanceTransform(hull, cv2.DIST_L2, 3) / feather, 0, 1).astype(np.float32)


def outer_fade(mesh: Mesh) -> np.ndarray:
    """Return an (H, W) float32 mask that fades from 1 in the middle of the outer band to 0 at its edge."""
    values = np.full((len(mesh.reference), 2), 2.0)
    values[mesh.outer_ring] = -0.15
    return np.clip(spread(mesh, values)[..., 0], 0, 1)


def seen_texels(mesh: Mesh, vertices: np.ndarray, frontal: np.ndarray) -> np.ndarray:
    """Rate how well a view with these (V, 3) vertices shows each texel, as (H, W) float32 from 0 to 1.

    A texel is unseen behind another part of the face, or where the view squeezes its triangle to a
    fraction of its area in the ``frontal`` vertices.
    """
    index = texel_triangles(mesh)
    shrink = areas(vertices, mesh.triangles) / np.maximum(areas(frontal, mesh.triangles), 1e-9)
    shrink[len(mesh.face_triangles) :] = 1
    # Draw the view, then look each texel up in it. A covered texel finds a different texel there.
    side = 2 * max(mesh.size)
    flat = vertices[:, :2] - vertices[:, :2].min(axis=0)
    flat *= (side - 1) / flat.max()
    shown = interpolate(flat, mesh.reference, mesh.drawn(vertices), (side, side))
    found = cv2.remap(shown, spread(mesh, flat), None, cv2.INTER_NEAREST)
    uncovered = np.linalg.norm(found - identity_map(*mesh.size), axis=2) < 0.025 * mesh.size[1]
    seen = np.clip((shrink[index] - 0.15) / 0.25, 0, 1) * uncovered
    return np.where(index < 0, 0, seen).astype(np.float32)


def fill_unseen(textures: np.ndarray, seen: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Fill the unseen parts of (P, D) textures from the nearest views that show them, by (P, D) ``seen``.

    Otherwise the outline's pixels, smeared over the hidden side, would leak into every blend of two views.
    """
    nearness = np.exp(-np.linalg.norm(angles[:, None] - angles, axis=2) / 15).astype(np.float32)
    weights = seen**2 + np.float32(1e-6)
    borrowed = (nearness @ (weights * textures)) / (nearness @ weights)
    return borrowed + seen * (textures - borrowed)
