"""Expressing any place on the face as a weighted sum of the 68 landmarks, so that it turns with them."""

import numpy as np

from ..geometry.mesh import spreading_weights
from ..model.multilinear.rigid import rotation
from ..model.multilinear.weights import random_face
from ..model.utaam import UTAAM

Mix = dict[int, float]
"""The weight of each landmark in such a sum, by its index."""

_MOST_POINTS = 10
_LOCALITY = 0.003
"""The penalty on a squared weight, per squared distance to its landmark. It favours nearby landmarks."""
_EXAMPLES = 200
_EXAMPLE_ANGLES = (35, 20)
"""The largest yaw and pitch of the random faces that the weights are fitted on."""


def fitted_mix(places: np.ndarray, landmarks: np.ndarray) -> Mix:
    """Fit a few weights, summing to 1, that best predict (M, 2) ``places`` from (M, 68, 2) ``landmarks``."""
    offsets = (landmarks - places[:, None]).transpose(1, 0, 2).reshape(landmarks.shape[1], -1)
    gram = offsets @ offsets.T / len(places)
    gram += np.diag(_LOCALITY * np.diag(gram) + 1e-9)
    kept = np.arange(len(gram))
    weights = np.linalg.solve(gram, np.ones(len(kept)))
    # Drop the landmarks with the smallest weights in stages, and fit again after each.
    for count in len(gram) // 2, 2 * _MOST_POINTS, _MOST_POINTS:
        kept = kept[np.argsort(-np.abs(weights))[:count]]
        weights = np.linalg.solve(gram[np.ix_(kept, kept)], np.ones(len(kept)))
    weights = np.round(weights / weights.sum(), 3)
    weights[0] += 1 - weights.sum()
    return {
        int(index): round(float(weight), 3) for index, weight in zip(kept, weights, strict=True) if weight
    }


def surface_mixes(model: UTAAM, texels: np.ndarray) -> list[Mix]:
    """Fit a mix for each of these (n, 2) places in the model's texture."""
    rng = np.random.default_rng(0)
    mesh = model.mesh
    faces = []
    front = model.shape.views.weights(0, 0, rigid=True)
    for _ in range(_EXAMPLES):
        face = random_face(model, rng)
        vertices = model.shape.instance(face.shape_identity, front, face.expression)[: mesh.n_face]
        yaw, pitch = rng.uniform(-1, 1, 2) * _EXAMPLE_ANGLES
        faces.append(vertices @ rotation(yaw, pitch)[:2].T)
    # Correct the interpolation weights so that they reproduce any affine map exactly.
    reference = mesh.reference[: mesh.n_face]
    plane = np.column_stack([reference, np.ones(len(reference))])
    weights = spreading_weights(reference, texels)
    weights += (np.column_stack([texels, np.ones(len(texels))]) - weights @ plane) @ np.linalg.pinv(plane)
    examples = np.array(faces)
    return [fitted_mix(row @ examples, examples[:, : mesh.n_points]) for row in weights]
