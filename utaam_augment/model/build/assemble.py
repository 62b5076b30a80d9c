"""Making a `UTAAM` from the 2D landmarks and the photos of a complete grid.

An aligned shape is upright and in the model's unit, in which the mean frontal shape is centred and has an
RMS radius of 1.
"""

from collections.abc import Mapping

import cv2
import numpy as np

from ...geometry.mesh import Mesh, face_mesh, outward_normals
from ...geometry.similarity import fit_similarity, transform_points
from ...geometry.warp import warp
from ..multilinear.modes import Views
from ..multilinear.regions import fill_unseen, outer_fade, seen_texels, texel_triangles
from ..multilinear.shape import ShapeTensor
from ..multilinear.texture import TextureTensor
from ..multilinear.texture_vector import SIZE_STEP, pack, pack_mask
from ..utaam import UTAAM
from .alignment import frontal_view
from .grid import Grid

SHAPE_MODES = ("identity", "pose", "expression")
TEXTURE_MODES = ("identity", "pose", "illumination", "expression")

_RINGS = (0.4, 1.2)
"""How far the rings lie outside the outline, in the model's unit."""
_TEXTURE_RINGS = (0.25, 0.5)
"""The same distances in the texture. They are shorter, to spend fewer texels on the surroundings."""
_TEXTURE_STEP = 4.0
"""The texture core is rounded to multiples of this."""


def reference_mesh(frontal: np.ndarray, resolution: int, mirror: np.ndarray | None) -> Mesh:
    """Lay out the mesh of the aligned (N, 2) mean frontal shape in a square texture of ``resolution``."""
    if resolution < SIZE_STEP or resolution % SIZE_STEP:
        raise ValueError(f"the resolution must be a multiple of {SIZE_STEP}, not {resolution}")
    triangles, outline = face_mesh(frontal)
    normals = outward_normals(frontal[outline])
    points = np.concatenate([frontal, *(frontal[outline] + reach * normals for reach in _TEXTURE_RINGS)])
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    reference = (points / np.abs(points).max() + 1) * (resolution - 1) / 2
    order = None if mirror is None else np.asarray(mirror, np.int64)
    return Mesh(reference, triangles, outline, len(frontal), (resolution, resolution), order)


def add_rings(mesh: Mesh, shapes: np.ndarray) -> np.ndarray:
    """Extend aligned (..., N, 2) shapes to the (..., V, 2) vertices of a `reference_mesh`."""
    outline = shapes[..., mesh.outline, :]
    return np.concatenate([shapes, *(outline + reach * mesh.normals for reach in _RINGS)], axis=-2)


def shape_free(mesh: Mesh, image: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Warp what lies inside the (V, 2) vertices of ``image`` to the reference shape, as (H, W, C)."""
    face = slice(mesh.n_points)
    shrink = np.ptp(mesh.reference[face, 1]) / np.ptp(vertices[face, 1])
    if shrink < 0.75:
        # Sampling a much larger face directly would alias.
        low = np.clip(np.floor(vertices.min(axis=0)).astype(int), 0, np.array(image.shape[1::-1]) - 1)
        high = np.maximum(np.ceil(vertices.max(axis=0)).astype(int), low) + 1
        part = image[low[1] : high[1], low[0] : high[0]]
        size = np.ceil(np.array(part.shape[1::-1]) * shrink / 0.75).astype(int)
        image = cv2.resize(part, tuple(size), interpolation=cv2.INTER_AREA)
        vertices = (vertices - low + 0.5) * size / part.shape[1::-1] - 0.5
    return warp(image, vertices, mesh.reference, mesh.triangles, mesh.size)


def extract_texture(mesh: Mesh, image: np.ndarray, points: np.ndarray, aligned: np.ndarray) -> np.ndarray:
    """Extract the (D,) uint8 texture of an RGB photo from its (N, 2) ``points`` and their aligned copy."""
    vertices = transform_points(fit_similarity(aligned, points), add_rings(mesh, aligned))
    matte = np.rint(255 * outer_fade(mesh)).astype(np.uint8)
    return pack(np.dstack([shape_free(mesh, image, vertices), matte]))


def estimate_depth(vertices: np.ndarray, yaws: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Estimate (P, V) depths from the (P, V, 2) mean vertices of views at ``yaws``.

    A point at (X, Z) of a head that turns is seen at x = X cos + Z sin, with depth Z cos - X sin. X and Z are
    fitted by least squares, in which the (P, V) ``hidden`` vertices count for little.
    """
    cos, sin = np.cos(np.radians(yaws)), np.sin(np.radians(yaws))
    basis = np.stack([cos, sin], axis=1)
    trust = 1 - 0.95 * hidden
    normal = np.einsum("pv,pi,pj->vij", trust, basis, basis) + 1e-3 * np.eye(2)
    right = np.einsum("pv,pi->vi", trust * vertices[..., 0], basis)
    across, forward = np.linalg.solve(normal, right[..., None])[..., 0].T
    return np.outer(cos, forward) - np.outer(sin, across)


def assemble(
    grid: Grid,
    mesh: Mesh,
    shapes: np.ndarray,
    hidden: np.ndarray,
    textures: np.ndarray,
    ranks: Mapping[str, int],
    ibug68: bool,
) -> UTAAM:
    """Decompose the completed shapes and textures of a grid into a model.

    Parameters
    ----------
    shapes : (I, P, E, N, 2) ndarray
        The aligned shapes. The first expression is the resting one.
    hidden : (P, N) ndarray
        The share of each view's photos that hide each point.
    textures : (I, P, L, E, D) ndarray of float32
        The vectors from `extract_texture`. The array is overwritten.
    ranks : mapping
        The upper limit of each mode's rank, by name.
    ibug68 : bool
        Whether the points are iBUG's 68, so that other schemes can be mapped onto them.
    """
    views = Views(grid.angles)
    flat = add_rings(mesh, shapes)
    hidden_vertices = np.concatenate([hidden, hidden[:, mesh.outline], hidden[:, mesh.outline]], axis=1)
    depth = estimate_depth(flat.mean(axis=(0, 2)), views.angles[:, 0], hidden_vertices)
    depths = np.broadcast_to(depth[:, None, :, None], (*flat.shape[:-1], 1))
    vertices = np.concatenate([flat, depths], axis=-1)

    means = vertices.mean(axis=(0, 2))
    frontal = means[frontal_view(views.angles)]
    index = texel_triangles(mesh)
    surroundings = (index < 0) | (index >= len(mesh.face_triangles))
    seen = np.stack([pack_mask(np.maximum(seen_texels(mesh, mean, frontal), surroundings)) for mean in means])
    n_people, _, n_lights, n_expressions = grid.sizes
    for person, light, expression in np.ndindex(n_people, n_lights, n_expressions):
        cell = textures[person, :, light, expression]
        cell[:] = fill_unseen(cell, seen, views.angles)

    # The rings follow the points and depth follows the pose, so this rank loses nothing.
    vertex_rank = 2 * mesh.n_points + len(views)
    shape_ranks = [*(ranks[mode] for mode in SHAPE_MODES), vertex_rank]
    texture_ranks = [ranks[mode] for mode in TEXTURE_MODES]
    return UTAAM(
        mesh=mesh,
        shape=ShapeTensor.from_samples(vertices, views, hidden, shape_ranks),
        texture=TextureTensor.from_samples(textures, views, mesh.size, texture_ranks, _TEXTURE_STEP),
        identities=grid.identities,
        illuminations=grid.illuminations,
        expressions=grid.expressions,
        expression_textures=np.arange(n_expressions),
        ibug68=ibug68,
    )
