"""The grid of textures: each photo cut from its grey backdrop and warped to the reference shape."""

import cv2
import numpy as np
from tqdm import tqdm

from utaam_augment.geometry.mesh import Mesh
from utaam_augment.geometry.similarity import transform_points
from utaam_augment.model.build.assemble import shape_free
from utaam_augment.model.multilinear.modes import Views
from utaam_augment.model.multilinear.regions import (
    fill_unseen,
    inner_face,
    outer_fade,
    seen_texels,
    spread,
    texel_triangles,
)
from utaam_augment.model.multilinear.texture import TextureTensor
from utaam_augment.model.multilinear.texture_vector import pack, pack_mask, planes_of, vector_length
from utaam_augment.tensor.completion import complete

from .london import VIEWS, Photo
from .shapes import People

_STEP = 7.5
_FAR_SIDE = (10, 22, np.inf, 22, 10)
"""For each view, how many texels past the midline it is trusted."""


def _extend(image: np.ndarray, known: np.ndarray, sigma: float) -> np.ndarray:
    """Spread the colours of the ``known`` pixels over the rest, the nearest counting most."""
    stack = np.dstack([image * known[..., None], known]).astype(np.float32)
    small = cv2.resize(stack, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    total = sum(
        weight * cv2.GaussianBlur(small, (0, 0), s / 4) for s, weight in ((sigma, 1), (5 * sigma, 0.003))
    )
    total += 1e-6 * small.mean(axis=(0, 1))
    return cv2.resize(total[..., :-1] / total[..., -1:], image.shape[1::-1])


def cut_out(image: np.ndarray, face: np.ndarray, chin: float) -> np.ndarray:
    """RGBA of a sitter, with the backdrop's grey taken out of the soft edges.

    ``face`` are points around a part that is surely the sitter, though it may shine as pale as the backdrop.
    """
    pixels = image.astype(np.float32)
    small = pixels[::5, ::5]
    y, x = np.indices(small.shape[:2]) / len(small)
    terms = np.dstack([x**i * y**j for i in range(5) for j in range(4) if i + j < 5])
    # Hair can reach the photo's edge, so the backdrop is told by being pale, grey and smooth.
    rough = cv2.morphologyEx(small.mean(axis=2), cv2.MORPH_GRADIENT, np.ones((3, 3)))
    plain = (small.min(axis=2) > 130) & (np.ptp(small, axis=2) < 14) & (rough < 5)
    plain &= y * len(image) < chin + 30 + 250 * np.maximum(np.abs(x - 0.5) - 0.25, 0)
    backdrop = plain
    for tolerance in 15, 8, 6:
        fitted = terms @ np.linalg.lstsq(terms[backdrop], small[backdrop], rcond=1e-4)[0]
        backdrop = plain & (np.abs(fitted - small).max(axis=2) < tolerance)
    # Below the chin the sitter hides the backdrop, and a polynomial would run wild.
    fitted[int(chin + 30) // 5 :] = fitted[min(int(chin + 30) // 5, len(fitted) - 1)]
    behind = cv2.resize(fitted.astype(np.float32), image.shape[1::-1])
    difference = pixels - behind
    lighter = difference.mean(axis=2)
    distance = np.abs(lighter) + 2.5 * np.linalg.norm(difference - lighter[..., None], axis=2)

    solid = distance > 38
    # The white shirts are a little lighter or bluer than the backdrop, and all below them is shirt too.
    shirt = (pixels.min(axis=2) > 150) & ((lighter > 12) | (difference[..., 2] - difference[..., 1] > 3.5))
    shirt = cv2.morphologyEx(shirt[int(chin) :].astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    solid[int(chin) :] |= np.maximum.accumulate(shirt, axis=0) > 0
    solid = cv2.morphologyEx(solid.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))
    inside = cv2.fillConvexPoly(np.zeros_like(solid), cv2.convexHull(np.rint(face).astype(np.int32)), 1)
    solid |= cv2.erode(inside, np.ones((25, 25)))
    _, parts, stats, _ = cv2.connectedComponentsWithStats(1 - solid, connectivity=4)
    solid |= (stats[:, cv2.CC_STAT_AREA] < 150)[parts]
    core = cv2.erode(solid, np.ones((5, 5)))
    colour = _extend(pixels, core, 5)
    away = colour - behind
    alpha = (difference * away).sum(axis=2) / np.maximum((away**2).sum(axis=2), 400)
    alpha = np.maximum(np.clip(1.3 * alpha - 0.15, 0, 1) * cv2.dilate(solid, np.ones((5, 5))), core)
    colour += cv2.GaussianBlur(core.astype(np.float32), (0, 0), 0.8)[..., None] * (pixels - colour)
    return np.clip(np.dstack([colour, 255 * alpha]) + 0.5, 0, 255).astype(np.uint8)


def _with_own_detail(completed: np.ndarray, own: np.ndarray, mesh: Mesh) -> np.ndarray:
    """A completed texture's broad shading on the person's ``own`` nearest view.

    Completion knows how a view is lit, but its fine detail and its hair are other people's.
    """
    out = own.copy()
    change = planes_of(completed, mesh.size)[0] - planes_of(own, mesh.size)[0]
    inside = inner_face(mesh)
    smooth, weight = (cv2.GaussianBlur(plane, (0, 0), 14) for plane in (change * inside, inside))
    planes_of(out, mesh.size)[0][:] += inside * smooth / np.maximum(weight, 1e-3)
    return out


def texture_tensor(people: People, photos: list[dict[tuple[int, int], Photo]]) -> TextureTensor:
    mesh = people.layout.mesh
    index, fade = texel_triangles(mesh), outer_fade(mesh)
    around = (index < 0) | (index >= len(mesh.face_triangles))
    # In a profile, what lies past the far outline is the nose and lips again.
    leaning = np.zeros((len(mesh.reference), 2))
    leaning[:, 0] = mesh.reference[:, 0] - mesh.size[1] / 2
    leaning[:, 1] = np.r_[mesh.reference[: mesh.n_face, 1], np.tile(mesh.reference[mesh.outline, 1], 2)]
    across, level = spread(mesh, leaning).transpose(2, 0, 1)
    beside_face = (
        around * np.clip((level - mesh.reference[19, 1] + 30) / 15, 0, 1) * (level < mesh.reference[7, 1])
    )

    without_nose = np.r_[
        0:27, 36:48, np.flatnonzero(mesh.reference[: mesh.n_face, 1] < mesh.reference[19, 1])
    ]
    skin = ~around & (np.indices(mesh.size)[0] > mesh.reference[19, 1] - 22)
    angles = np.column_stack([people.yaws, np.zeros(len(VIEWS))])
    textures = np.zeros((len(photos), len(VIEWS), 2, vector_length(mesh.size)), np.float32)
    observed = np.zeros(textures.shape[:3], bool)
    for person, own in enumerate(tqdm(photos, "Warping photos")):
        seen = np.zeros(textures.shape[1:], np.float32)
        frontal = people.photo_vertices(person, (2, 1))
        for cell, photo in own.items():
            view, vertices = people.views[person][cell], people.photo_vertices(person, cell)
            pixels = transform_points(view.placement, vertices[:, :2])
            picture = shape_free(
                mesh, cut_out(photo.image(), pixels[without_nose], photo.points[8, 1]), pixels
            )
            picture[index < 0, :3] = _extend(picture[..., :3], index >= 0, 3)[index < 0]
            shown, alpha = seen_texels(mesh, vertices, frontal), picture[..., 3] / 255
            shown = np.where(around, 1, shown * np.where(skin, alpha**2, 1))
            # The far cheek is seen edge-on and its labels are the least sure: the front has it better.
            far = across * np.sign(view.yaw) * ~around
            shown *= np.clip((_FAR_SIDE[cell[0]] - far) / 14, 0, 1)
            shown = cv2.GaussianBlur(cv2.erode(shown, np.ones((5, 5))), (0, 0), 2.5)
            if cell[0] in (0, 4):
                alpha *= 1 - beside_face * (across * view.yaw > 0)
            picture[..., 3] = 255 * np.where(skin, 1, alpha * fade)
            textures[person][cell] = pack(picture)
            seen[cell] = pack_mask(np.where(around, 1, shown))
            observed[person][cell] = True
        for expression in range(2):
            there = observed[person, :, expression]
            cells = textures[person, there, expression]
            textures[person, there, expression] = fill_unseen(cells, seen[there, expression], angles[there])
    textures = complete(textures, observed, progress=True, overwrite=True)
    for person, view, expression in zip(*np.nonzero(~observed), strict=True):
        shown = np.flatnonzero(observed[person, :, expression])
        nearest = min(shown, key=lambda other: (abs(other - view), abs(other - 2)))
        cell = textures[person, view, expression]
        cell[:] = _with_own_detail(cell, textures[person, nearest, expression], mesh)
    return TextureTensor.from_samples(
        textures[:, :, None], Views(angles), mesh.size, (len(photos), 5, 1, 2), _STEP
    )
