"""Calling a user's transform on a sample, be it from albumentations or torchvision or a plain function."""

import inspect
import threading
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...sample.keypoints import as_points
from ...sample.sample import BOOKKEEPING, Sample, mask_keys, without
from ..draws import Draw
from .albumentations_copy import OwnCompose, is_compose
from .outcome import Outcome
from .pipelines import members
from .seeding import seeded, steps_within
from .torchvision_copy import OwnTorchvision, is_torchvision

Transform = Callable[..., dict[str, Any]]


def check_transform(transform: Any) -> None:
    if is_compose(transform) and "keypoints" not in transform.processors:
        raise ValueError("the transform needs keypoint_params=A.KeypointParams('xy', remove_invisible=False)")


def edits_faces(transform: Any) -> bool:
    """Return whether a pipeline holds one of our transforms that turns or replaces a face."""
    return any(getattr(step, "edits_faces", False) for step in members(transform))


class Caller(threading.local):
    """Calls a Dataset's transform with an item's random numbers, and leaves the user's object as it was.

    Each thread prepares the transform anew in each epoch, and so sees what the user has changed in it.
    """

    def __init__(self) -> None:
        self._transform: Any = None
        self._epoch = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Caller, ()

    def __call__(self, transform: Transform, sample: Sample, draw: Draw) -> Outcome:
        if transform is not self._transform or draw.epoch != self._epoch:
            self._call = _prepared(transform)
            self._transform = transform
            self._epoch = draw.epoch
        outcome = self._call(sample, draw.rng)
        if len(outcome.points) != len(sample["keypoints"]):
            raise ValueError(
                f"the transform turned {len(sample['keypoints'])} keypoints into {len(outcome.points)}: "
                "remove_invisible=True drops points and a reflecting border multiplies them. "
                "Use remove_invisible=False and BORDER_CONSTANT."
            )
        return outcome


def _prepared(transform: Any) -> Callable[[Sample, np.random.Generator], Outcome]:
    if is_torchvision(transform):
        return OwnTorchvision(transform)
    if is_compose(transform):
        return OwnCompose(transform)
    return partial(_call_function, transform, steps_within(transform))


def _call_function(
    transform: Transform, steps: list[Any], sample: Sample, rng: np.random.Generator
) -> Outcome:
    parameters = inspect.signature(transform).parameters
    masks = mask_keys(sample)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    passed = {key: np.asarray(sample[key]) for key in masks if takes_any or key in parameters}
    with seeded(rng, steps):
        values = dict(transform(image=sample["image"], keypoints=sample["keypoints"].copy(), **passed))
    for key in masks.keys() - values.keys():
        warnings.warn(f"{key!r} is left out: the transform must take and return it", stacklevel=1)
    points = np.asarray(values.pop("keypoints"), np.float32)
    if np.isnan(sample["keypoints"]).any():  # Some transforms turn NaN into zeros.
        points = as_points(points)
    points = points[:, :2] if points.size else points.reshape(0, 2)
    return Outcome(without(values, BOOKKEEPING), points, None)
