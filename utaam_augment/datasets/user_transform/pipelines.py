"""Walking and copying a user's pipeline of albumentations or torchvision."""

import copy
import inspect
from collections.abc import Iterator
from typing import Any


def members(pipeline: Any) -> Iterator[Any]:
    """Yield a pipeline and everything nested in it, each pipeline before its own members."""
    yield pipeline
    for member in getattr(pipeline, "transforms", ()):
        yield from members(member)


def steps_of(pipeline: Any) -> list[Any]:
    """List the members that are not pipelines themselves, each once."""
    return list({id(one): one for one in members(pipeline) if not hasattr(one, "transforms")}.values())


def private_copy(pipeline: Any) -> Any:
    """Copy a pipeline and its members, but share whatever else they hold, such as models and files."""
    copied = {id(member): member for member in members(pipeline)}
    shared = {}
    for member in copied.values():
        for value in getattr(member, "__dict__", {}).values():
            is_structure = isinstance(value, dict | list | tuple | set) or inspect.ismethod(value)
            is_from_library = type(value).__module__.startswith("albumentations")
            if not (is_structure or is_from_library or id(value) in copied):
                shared[id(value)] = value
    return copy.deepcopy(pipeline, shared)
