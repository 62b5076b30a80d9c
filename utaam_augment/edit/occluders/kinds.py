"""The kinds of occluder, and how often each one occurs."""

from collections.abc import Mapping

import numpy as np

from ...model.multilinear.model import MultilinearModel
from ...support.arguments import check_share

HAND, HAIR, GLASSES, MASK, OBJECT = "hand", "hair", "glasses", "mask", "object"
USUAL_WEIGHTS = {HAND: 0.22, HAIR: 0.3, GLASSES: 0.18, MASK: 0.02, OBJECT: 0.28}
VIRTUAL_SHARE = 0.3
"""The share of virtual faces that are covered when they are made for training, with no real ones to go by."""
_WORN = (HAIR, GLASSES, MASK)

Occluders = float | Mapping[str, float]
"""The share of the faces that are covered, or that share for each kind of occluder."""


def kind_weights(model: MultilinearModel, weights: Mapping[str, float] | None = None) -> dict[str, float]:
    """Check the weights that a user gave to the kinds, or give the usual ones of all possible kinds."""
    # What is worn needs to know where the eyes, the nose and the jaw are.
    possible = [kind for kind in USUAL_WEIGHTS if model.scheme or kind not in _WORN]
    if weights is None:
        return {kind: USUAL_WEIGHTS[kind] for kind in possible}
    for kind, weight in weights.items():
        if kind not in possible:
            reason = "needs a model of the 68 points" if kind in _WORN else "is no kind of occluder"
            raise ValueError(f"{kind!r} {reason}: choose from {', '.join(possible)}")
        if not 0 <= weight < np.inf:
            raise ValueError(f"the weight of {kind!r} must be zero or more, not {weight!r}")
    return {kind: float(weight) for kind, weight in weights.items() if weight}


def kind_shares(model: MultilinearModel, occluders: Occluders) -> dict[str, float]:
    """Turn an ``occluders=`` argument into the share of the faces that each kind covers."""
    if isinstance(occluders, Mapping):
        shares = kind_weights(model, occluders)
        check_share(round(sum(shares.values()), 9), "the sum of the occluders' shares")
        return shares
    share = check_share(occluders, "occluders")
    weights = kind_weights(model)
    return {kind: share * weight / sum(weights.values()) for kind, weight in weights.items() if share}


def draw_kind(shares: Mapping[str, float], rng: np.random.Generator) -> str | None:
    """Draw one of the kinds by its share; None for a face that stays uncovered."""
    if not shares:
        return None
    place = int(np.searchsorted(np.cumsum(list(shares.values())), rng.random(), "right"))
    return list(shares)[place] if place < len(shares) else None
