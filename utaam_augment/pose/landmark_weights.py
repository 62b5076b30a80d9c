"""Any place on the face as a mix of the 68 points, so that it turns with them."""

import numpy as np

from ..geometry.mesh import spreading_weights
from ..model.multilinear.rigid import rotation
from ..model.multilinear.weights import random_face
from ..model.utaam import UTAAM

Mix = dict[int, float]

_MOST_POINTS = 10
_LOCALITY = 0.003
"""What a weight costs, times its landmark's squared distance, against the mix's squared error."""
_EXAMPLES, _EXAMPLE_ANGLES = 200, (35, 20)


def fitted_mix(places: np.ndarray, landmarks: np.ndarray) -> Mix:
    """The few weights, summing to 1, by which (M, 68, 2) ``landmarks`` best give (M, 2) ``places``."""
    offsets = (landmarks - places[:, None]).transpose(1, 0, 2).reshape(landmarks.shape[1], -1)
    gram = offsets @ offsets.T / len(places)
    gram += np.diag(_LOCALITY * np.diag(gram) + 1e-9)
    kept = np.arange(len(gram))
    for count in len(gram) // 2, 2 * _MOST_POINTS, _MOST_POINTS, None:
        weights = np.linalg.solve(gram[np.ix_(kept, kept)], np.ones(len(kept)))
        if count:
            kept = kept[np.argsort(-np.abs(weights))[:count]]
    weights = np.round(weights / weights.sum(), 3)
    weights[0] += 1 - weights.sum()
    return {
        int(index): round(float(weight), 3) for index, weight in zip(kept, weights, strict=True) if weight
    }


def surface_mixes(model: UTAAM, texels: np.ndarray) -> list[Mix]:
    """The mix for each of these (n, 2) places in the model's texture."""
    rng, mesh, faces = np.random.default_rng(0), model.mesh, []
    front = model.shape.views.weights(0, 0, rigid=True)
    for _ in range(_EXAMPLES):
        face = random_face(model, rng)
        vertices = model.shape.instance(face.shape_identity, front, face.expression)[: mesh.n_face]
        faces.append(vertices @ rotation(*(rng.uniform(-1, 1, 2) * _EXAMPLE_ANGLES))[:2].T)
    # The spreading is exact for any affine map only once the plane through the vertices is taken out.
    reference = mesh.reference[: mesh.n_face]
    plane = np.column_stack([reference, np.ones(len(reference))])
    weights = spreading_weights(reference, texels)
    weights += (np.column_stack([texels, np.ones(len(texels))]) - weights @ plane) @ np.linalg.pinv(plane)
    examples = np.array(faces)
    return [fitted_mix(row @ examples, examples[:, : mesh.n_points]) for row in weights]
