"""Seeding a transform that cannot be copied, such as a plain function, for the length of one call."""

import gc
import inspect
import os
import random
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from .pipelines import members

_MOST_OBJECTS = 20_000
"""The breadth-first search for a function's pipelines stops after this many objects."""
_locks: dict[int, threading.RLock] = {}
"""A lock for each process id, since a forked worker may inherit a lock that is held."""


@contextmanager
def seeded(rng: np.random.Generator, steps: Sequence[Any] = ()) -> Iterator[None]:
    """Seed from ``rng`` the generators of Python, numpy and torch, and those of albumentations' ``steps``.

    Every state is restored on exit. Only one thread can be inside at a time.
    """
    with _locks.setdefault(os.getpid(), threading.RLock()):
        python_state = random.getstate()
        numpy_state = np.random.get_state()  # noqa: NPY002
        torch_state = torch.get_rng_state()
        states = [(step.random_generator, step.py_random) for step in steps]
        try:
            python_seed, numpy_seed, torch_seed = rng.integers(2**62, size=3).tolist()
            random.seed(python_seed)
            np.random.seed(divmod(numpy_seed, 2**32))  # noqa: NPY002
            torch.default_generator.manual_seed(torch_seed)
            python_rng = random.Random(rng.bytes(16))
            for step in steps:
                step.set_random_state(rng, python_rng)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
            torch.set_rng_state(torch_state)
            for step, state in zip(steps, states, strict=True):
                step.set_random_state(*state)


def steps_within(function: Any) -> list[Any]:
    """Find the albumentations objects that a callable holds or names, each pipeline before its members."""
    library = sys.modules.get("albumentations")
    if library is None:
        return []
    steps: list[Any] = []
    queue = deque([function])
    seen = {id(function)}
    while queue:
        one = queue.popleft()
        if isinstance(one, library.BaseCompose | library.BasicTransform):
            steps += members(one)
            continue
        for other in _held_by(one):
            if id(other) not in seen and len(seen) < _MOST_OBJECTS:
                seen.add(id(other))
                queue.append(other)
    # Keep each step's last occurrence. It must come after its pipeline, which sets its members' states.
    return list({id(step): step for step in reversed(steps)}.values())[::-1]


def _held_by(one: Any) -> list[Any]:
    """List the objects that ``one`` refers to. From a module, take only what a function's code names."""
    if inspect.ismodule(one):
        return []
    if not inspect.isfunction(one):
        return gc.get_referents(one)
    names = _names_in(one.__code__)
    held = [one.__globals__[name] for name in names if name in one.__globals__]
    held += gc.get_referents(*(one.__closure__ or ()))
    held += [one.__defaults__, one.__kwdefaults__]
    modules = [vars(value) for value in held if inspect.ismodule(value)]
    return held + [module[name] for module in modules for name in names if name in module]


def _names_in(code: Any) -> list[str]:
    inner = filter(inspect.iscode, code.co_consts)
    return [*code.co_names, *(name for part in inner for name in _names_in(part))]
