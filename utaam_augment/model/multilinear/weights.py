"""The mode weights of one face, and random draws of them."""

from dataclasses import dataclass

import numpy as np

from ...support.arguments import Range, as_range, check_max_yaw
from .anatomy import CLOSED_EYES, YAWNING
from .model import MultilinearModel

MAX_YAW = 85.0
"""Faces are turned and drawn out to this yaw by default, if the model reaches it."""
MAX_PITCH, USUAL_PITCH = 45.0, 25.0
"""Likewise for pitch. Most faces stay within the usual pitch, up or down."""
_STEEP_DENSITY = 0.15
"""How much rarer each degree beyond the usual pitch is than one within it."""
_STEEP_YAWS = (30, 55)
"""Between these yaws steep pitches cease by default, since no photo shows a profile from above or below."""
_IDENTITY_SPREAD = 0.55
"""Blended shapes lie near the mean. Adding this much of two people's difference restores their variety."""
_MAX_SECOND_SHARE = 0.45
"""The most that the second of two blended states weighs."""
_EXTRA_EXPRESSION_CHANCE = 0.2
_YAWN_CHANCE = 0.04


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


def pose_ranges(
    model: MultilinearModel, yaw: float | Range | None, pitch: float | Range | None, max_yaw: float = MAX_YAW
) -> tuple[Range, Range | None]:
    """Return the ranges of absolute yaw and pitch to draw from, refusing any that the model does not reach.

    A yaw of None becomes all that the model reaches, up to ``max_yaw``. A pitch of None stays None.
    """
    within_limit = tuple(np.clip([-check_max_yaw(max_yaw), max_yaw], *model.yaw_range))
    yaws = as_range(within_limit if yaw is None else yaw, "yaw")
    pitches = model.pitch_range if pitch is None else as_range(pitch, "pitch")
    for corner in zip(yaws, pitches, strict=True):
        model.shape.views.check(*corner)
    return yaws, None if pitch is None else pitches


def default_pitch(model: MultilinearModel, luck: float, yaw: float) -> float:
    """Turn a uniform number from 0 to 1 into a pitch that the model reaches. Steep ones are rare."""
    steepest = np.interp(abs(yaw), _STEEP_YAWS, (MAX_PITCH, USUAL_PITCH))
    edges = np.clip((-steepest, -USUAL_PITCH, USUAL_PITCH, steepest), *model.pitch_range)
    masses = np.append(0, np.cumsum(np.diff(edges) * (_STEEP_DENSITY, 1, _STEEP_DENSITY)))
    return float(np.interp(luck * masses[-1], masses, edges))


def random_face(
    model: MultilinearModel, rng: np.random.Generator, poses: tuple[Range, Range | None] | None = None
) -> FaceWeights:
    """Draw a new person in a random expression and light, in a pose from the result of `pose_ranges`."""
    yaws, pitches = poses or pose_ranges(model, None, None)
    yaw = rng.uniform(*yaws)
    n_shapes = len(model.shape.factors[0])
    people = _blend_of_two(len(model.identities), rng)
    shape = np.zeros(n_shapes)
    shape[: len(people)] = people
    shape[rng.integers(n_shapes)] += _IDENTITY_SPREAD
    shape[rng.integers(n_shapes)] -= _IDENTITY_SPREAD
    can_mirror = model.mirror is not None and model.sees_both_sides
    return FaceWeights(
        shape_identity=shape,
        texture_identity=people,
        yaw=yaw,
        pitch=rng.uniform(*pitches) if pitches else default_pitch(model, rng.random(), yaw),
        expression=random_expression(model, rng),
        illumination=random_light(model, rng, model.lights.random_strength(rng)),
        mirrored=can_mirror and rng.random() < 0.5,
    )


def random_light(model: MultilinearModel, rng: np.random.Generator, strength: float) -> np.ndarray:
    """Draw a blend of two of the model's lights, at a ``strength`` from 0 (even light) to 1."""
    neutral = model.lights.neutral
    return neutral + strength * (_blend_of_two(len(neutral), rng) - neutral)


def random_expression(model: MultilinearModel, rng: np.random.Generator) -> np.ndarray:
    """Draw one of the photographed expressions, and sometimes add a blink, an open mouth or the like."""
    weights = [0.0] * len(model.expressions)
    photographed = [k for k, texture in enumerate(model.expression_textures.tolist()) if k == texture]
    chosen = photographed[int(rng.random() * len(photographed))]
    if YAWNING in model.expressions[len(photographed) :] and rng.random() < _YAWN_CHANCE:
        amounts = {YAWNING: rng.uniform(0.6, 1), CLOSED_EYES: min(rng.uniform(0, 2), 1)}
        amounts[model.expressions[0]] = 1 - sum(amounts.values())
        return np.array([amounts.get(name, 0.0) for name in model.expressions])
    for state, (chance, amount) in enumerate(rng.random((len(weights), 2)).tolist()):
        if state == chosen:
            least, most = model.anatomy.expression_range
            weights[state] = least + amount * (most - least)
        elif (
            state not in photographed
            and model.expressions[state] != YAWNING
            and chance < _EXTRA_EXPRESSION_CHANCE
        ):
            # Eyes are seldom caught half closed.
            steepness = 3 if model.expressions[state] == CLOSED_EYES else 1
            weights[state] = min(0.2 + amount * steepness, 1)
    weights[0] = 1 - sum(weights[1:])
    return np.array(weights)


def _blend_of_two(n_states: int, rng: np.random.Generator) -> np.ndarray:
    # Averaging more than a few people blurs them.
    share, one, other = rng.random(3).tolist()
    weights = np.zeros(n_states)
    weights[int(one * n_states)] += 1 - _MAX_SECOND_SHARE * share
    weights[int(other * n_states)] += _MAX_SECOND_SHARE * share
    return weights
