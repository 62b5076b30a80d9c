"""The mode weights of one face, and random draws of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ..model.utaam import UTAAM

Range = tuple[float, float]

YAW = (-50.0, 50.0)
PITCH = (-20.0, 20.0)
"""The poses that virtual faces are drawn from by default, as far as the model reaches."""


@dataclass(frozen=True)
class FaceWeights:
    """Mixture weights over the states of each mode. Each array sums to 1."""

    shape_identity: np.ndarray
    texture_identity: np.ndarray
    yaw: float
    pitch: float
    expression: np.ndarray
    illumination: np.ndarray
    mirrored: bool = False
    """Whether to show the person's mirror image. ``yaw`` is that of the picture either way."""


def as_range(value: float | Range, name: str) -> Range:
    """``(low, high)`` from a pair, or from one number as ``(-number, number)``."""
    try:
        pair = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        pair = np.empty(0)
    if pair.ndim == 0:
        pair = np.array([-abs(pair), abs(pair)])
    if pair.shape != (2,) or not (np.isfinite(pair).all() and pair[0] <= pair[1]):
        raise ValueError(f"{name} must be a number or (low, high), not {value!r}")
    return float(pair[0]), float(pair[1])


def pose_ranges(
    model: "UTAAM", yaw: float | Range | None, pitch: float | Range | None
) -> tuple[Range, Range]:
    """Ranges of absolute poses: the defaults cut to the model's reach, or the user's, refused beyond it."""
    ranges = []
    for name, given, default, reach in (
        ("yaw", yaw, YAW, model.yaw_range),
        ("pitch", pitch, PITCH, model.pitch_range),
    ):
        ranges.append(as_range(tuple(np.clip(default, *reach)) if given is None else given, name))
    for corner in zip(*ranges, strict=True):
        model.shape.views.check(*corner)
    return ranges[0], ranges[1]


def random_face(
    model: "UTAAM", rng: np.random.Generator, poses: tuple[Range, Range] | None = None
) -> FaceWeights:
    """A new person, with yaw and pitch drawn evenly from ``poses``, in a random expression and light."""
    yaw, pitch = poses or pose_ranges(model, None, None)
    n_shapes = len(model.shape.factors[0])
    people = _blend_of_two(len(model.identities), rng)
    shape = np.zeros(n_shapes)
    shape[: len(people)] = people
    # A blend lies near the mean; the difference between two others restores the spread of real faces.
    shape[rng.integers(n_shapes)] += 0.55
    shape[rng.integers(n_shapes)] -= 0.55
    can_mirror = model.mirror is not None and abs(sum(model.yaw_range)) < 10
    return FaceWeights(
        shape_identity=shape,
        texture_identity=people,
        yaw=rng.uniform(*yaw),
        pitch=rng.uniform(*pitch),
        expression=random_expression(model, rng),
        illumination=random_light(model, rng, rng.random() ** 0.75 if model.shading is not None else 1),
        mirrored=can_mirror and rng.random() < 0.5,
    )


def random_light(model: "UTAAM", rng: np.random.Generator, strength: float) -> np.ndarray:
    """A blend of two of the model's lights, at a ``strength`` from 0 (even light) to 1."""
    n_lights = len(model.illuminations)
    # The first light of a shaded model changes nothing; nor does the mean of photographed lights.
    even = np.eye(n_lights)[0] if model.shading is not None else np.full(n_lights, 1 / n_lights)
    return even + strength * (_blend_of_two(n_lights, rng) - even)


def random_expression(model: "UTAAM", rng: np.random.Generator) -> np.ndarray:
    """One of the photographed expressions, with a blink, an open mouth and the like added now and then."""
    weights = np.zeros(len(model.expressions))
    added = model.expression_textures != np.arange(len(weights))
    weights[rng.choice(np.flatnonzero(~added))] = 1
    amounts = added * (rng.random(len(weights)) < 0.2) * np.minimum(rng.uniform(0.2, 1.2, len(weights)), 1)
    if model.shading is not None and weights[0] == 0:
        # The sitters smiled politely; people in the wild also grin.
        amounts += weights * rng.uniform(-0.15, 0.6)
    weights[0] -= amounts.sum()
    return weights + amounts


def _blend_of_two(n_states: int, rng: np.random.Generator) -> np.ndarray:
    # Averaging more than a few people blurs them.
    weights, share = np.zeros(n_states), rng.uniform(0, 0.45)
    weights[rng.integers(n_states)] += 1 - share
    weights[rng.integers(n_states)] += share
    return weights
