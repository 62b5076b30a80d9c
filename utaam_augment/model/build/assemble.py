"""From landmarks and photos on a complete grid to a `UTAAM`: the steps that need only 2D points.

Aligned shapes, here, are upright and in the model's unit: the mean frontal shape is centred, with an
RMS radius of 1.
"""

from collections.abc import Sequence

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

_RINGS = (0.4, 1.2)
"""How far the rings lie outside the outline, in the model's unit."""
_TEXTURE_RINGS = (0.25, 0.5)
"""The same in the texture, which spends fewer texels on the surroundings."""


def reference_mesh(frontal: np.ndarray, resolution: int = 128, mirror: np.ndarray | None = None) -> Mesh:
    """The mesh of the aligned (N, 2) mean frontal shape, in a texture of ``resolution`` squared."""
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
    """(..., V, 2) vertices of a `reference_mesh` from aligned (..., N, 2) shapes."""
    outline = shapes[..., mesh.outline, :]
    return np.concatenate([shapes, *(outline + reach * mesh.normals for reach in _RINGS)], axis=-2)


def shape_free(mesh: Mesh, image: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """The (H, W, C) picture inside (V, 2) vertices of ``image``, warped to the reference shape."""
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
    """The (D,) uint8 texture of an RGB photo, given its (N, 2) ``points`` and their ``aligned`` copy."""
    vertices = transform_points(fit_similarity(aligned, points), add_rings(mesh, aligned))
    matte = np.rint(255 * outer_fade(mesh)).astype(np.uint8)
    return pack(np.dstack([shape_free(mesh, image, vertices), matte]))


def estimate_depth(vertices: np.ndarray, yaws: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """(P, V) depths from the (P, V, 2) mean vertices of views at ``yaws``, of which (P, V) are ``hidden``.

    A point at (X, Z) of a head that turns is seen at x = X cos + Z sin, with depth Z cos - X sin.
    """
    cos, sin = np.cos(np.radians(yaws)), np.sin(np.radians(yaws))
    basis, trust = np.stack([cos, sin], axis=1), 1 - 0.95 * hidden
    normal = np.einsum("pv,pi,pj->vij", trust, basis, basis) + 1e-3 * np.eye(2)
    right = np.einsum("pv,pi->vi", trust * vertices[..., 0], basis)
    across, forward = np.linalg.solve(normal, right[..., None])[..., 0].T
    return np.outer(cos, forward) - np.outer(sin, across)


def assemble(
    mesh: Mesh,
    shapes: np.ndarray,
    hidden: np.ndarray,
    textures: np.ndarray,
    angles: np.ndarray,
    identities: Sequence[str],
    illuminations: Sequence[str],
    expressions: Sequence[str],
    shape_ranks: Sequence[int],
    texture_ranks: Sequence[int],
    ibug68: bool = False,
    step: float = 4.0,
) -> UTAAM:
    """Decompose complete grids into a model.

    Parameters
    ----------
    mesh : from `reference_mesh`.
    shapes : (I, P, E, N, 2) aligned shapes.
    hidden : (P, N), the share of each view's photos that hide each point.
    textures : (I, P, L, E, D) float32 from `extract_texture`. It is overwritten.
    angles : (P, 2) yaw and pitch of each view.
    identities, illuminations, expressions : the labels; the first expression is the resting one.
    shape_ranks : upper limits for identity, pose, expression and vertices.
    texture_ranks : upper limits for identity, pose, illumination and expression.
    ibug68 : whether the points are iBUG's 68, so that other schemes can be mapped onto them.
    step : see `TextureTensor`.
    """
    views = Views(angles)
    flat = add_rings(mesh, shapes)
    hidden_vertices = np.concatenate([hidden, hidden[:, mesh.outline], hidden[:, mesh.outline]], axis=1)
    depth = estimate_depth(flat.mean(axis=(0, 2)), views.angles[:, 0], hidden_vertices)
    depths = np.broadcast_to(depth[:, None, :, None], (*flat.shape[:-1], 1))
    vertices = np.concatenate([flat, depths], axis=-1)

    means = vertices.mean(axis=(0, 2))
    frontal = means[np.argmin(np.abs(views.angles).sum(axis=1))]
    index = texel_triangles(mesh)
    surroundings = (index < 0) | (index >= len(mesh.face_triangles))
    seen = np.stack([pack_mask(np.maximum(seen_texels(mesh, mean, frontal), surroundings)) for mean in means])
    for person, light, expression in np.ndindex(len(identities), len(illuminations), len(expressions)):
        cell = textures[person, :, light, expression]
        cell[:] = fill_unseen(cell, seen, views.angles)

    return UTAAM(
        mesh=mesh,
        shape=ShapeTensor.from_samples(vertices, views, hidden, shape_ranks),
        texture=TextureTensor.from_samples(textures, views, mesh.size, texture_ranks, step),
        identities=tuple(identities),
        illuminations=tuple(illuminations),
        expressions=tuple(expressions),
        expression_textures=np.arange(len(expressions)),
        ibug68=ibug68,
    )
