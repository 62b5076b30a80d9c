"""The mesh that warps a photo: the head's face as a layer over its surroundings.

Where the face moves outward it passes over what lay beside it, which stays put. Where it moves inward it
uncovers pixels that were never seen, so there the surroundings follow it and stretch. Nothing is ever
squeezed, and nothing moves past the outer ring.
"""

import numpy as np
from numba import njit

from ..geometry.mesh import Mesh, band
from ..model.utaam import UTAAM

_REACH = 0.45
"""The share of the model's outer band that a warp may stretch."""


class Layers:
    """The model's vertices, then a thin rim that moves with the face, then the surroundings' inner edge.

    The rim keeps the pixels on both sides of a jaw label together.
    """

    def __init__(self, mesh: Mesh) -> None:
        index, n_loop = np.arange(len(mesh.reference)), len(mesh.outline)
        rim = len(index) + np.arange(n_loop)
        inner, outer = index[mesh.inner_ring], index[mesh.outer_ring]
        top = np.concatenate([mesh.face_triangles, band(mesh.outline, rim)])
        self.triangles = np.concatenate([top, band(rim + n_loop, inner), band(inner, outer)])
        self.n_top = len(top)
        """The first triangles, the face's and the rim's, are the top layer."""
        self.origin = np.concatenate([index, mesh.outline, mesh.outline])
        """The model's vertex behind each of ours."""


def layers_of(model: UTAAM) -> Layers:
    if "layers" not in model.derived:
        model.derived["layers"] = Layers(model.mesh)
    return model.derived["layers"]


@njit(cache=True)
def layer_vertices(
    source: np.ndarray,
    target: np.ndarray,
    outline: np.ndarray,
    normals: np.ndarray,
    rims: np.ndarray,
    overhangs: np.ndarray,
    skull: np.ndarray,
    may_cover: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The (V + 2 L, 3) source and target vertices of `Layers`, from the model's.

    ``rims`` are the rim's widths. ``overhangs`` say how far sideways the source's nose and lips reach past
    the outline, so that the surroundings start beyond them. ``skull`` is how far each outline
    vertex resists moving inward. Without ``may_cover`` the warp has no seam.
    """
    n_loop, n_model = len(outline), len(source)
    before, after = np.empty((n_model + 2 * n_loop, 3)), np.empty((n_model + 2 * n_loop, 3))
    before[:n_model], after[:n_model] = source, target
    travel = np.abs(target[: n_model - 2 * n_loop, 0] - source[: n_model - 2 * n_loop, 0]).max()
    for i in range(n_loop):
        point, inner, outer = outline[i], n_model - 2 * n_loop + i, n_model - n_loop + i
        rim, edge = n_model + i, n_model + n_loop + i
        if skull[i]:
            # A skull is round, so its outline stays where it is: hair stretches, and not the background.
            x, y = target[point, 0] - source[point, 0], target[point, 1] - source[point, 1]
            inward = min(x * normals[i, 0] + y * normals[i, 1], 0.0) * skull[i]
            after[point, 0] -= inward * normals[i, 0]
            after[point, 1] -= inward * normals[i, 1]
        before[rim], after[rim] = source[point], after[point]
        for k in range(2):
            before[rim, k] += rims[i] * normals[i, k]
            after[rim, k] += rims[i] * normals[i, k]
        before[edge], after[edge] = before[rim], after[rim]
        if overhangs[i] != 0:
            before[edge, 0] += overhangs[i]
            after[edge, 0] += overhangs[i] * max(1 - travel / 0.1, 0.0)
            push = overhangs[i] * max(1 + (before[rim, 0] - before[inner, 0]) / overhangs[i], 0.0)
            push += 0.1 * overhangs[i]
            before[inner, 0] += push
            after[inner, 0] += push * max(1 - travel / 0.5, 0.0)
        if may_cover:
            for vertex in edge, inner:
                x, y = after[vertex, 0] - before[vertex, 0], after[vertex, 1] - before[vertex, 1]
                outward = (x * normals[i, 0] + y * normals[i, 1]) / (np.hypot(x, y) + 1e-9)
                follow = min(max((0.65 - outward) / 0.5, 0.0), 1.0)
                if vertex == inner:
                    # The body does not turn with the head, and the top of the hair hardly moves.
                    follow *= 1 - 0.7 * abs(normals[i, 1])
                after[vertex, 0], after[vertex, 1] = (
                    before[vertex, 0] + follow * x,
                    before[vertex, 1] + follow * y,
                )
            # An ear widens as it turns to the camera, but not by all that the cheek uncovers.
            lag = 0.45 * (after[edge, 0] - before[edge, 0]) - (after[inner, 0] - before[inner, 0])
            if lag * normals[i, 0] < 0:
                after[inner, 0] += lag * normals[i, 0] ** 2
        for k in range(2):
            reach = _REACH if may_cover else 1.0
            before[outer, k] = after[outer, k] = before[inner, k] + reach * (
                source[outer, k] - before[inner, k]
            )
    return before, after
