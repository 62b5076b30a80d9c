"""Walking and copying a user's pipeline of albumentations or torchvision."""

import copy
import inspect
from collections.abc import Iterator
from typing import Any


def members(pipeline: Any) -> Iterator[Any]:
    """A pipeline and everything in it, each pipeline before its own members."""
    yield pipeline
    for member in getattr(pipeline, "transforms", ()):
        yield from members(member)


def steps_of(pipeline: Any) -> list[Any]:
    """The members that are no pipelines themselves, each once."""
    return list({id(one): one for one in members(pipeline) if not hasattr(one, "transforms")}.values())


def private_copy(pipeline: Any) -> Any:
    """A copy of a pipeline and its members. What else they hold, such as models and files, is shared."""
    copied = {id(member): member for member in members(pipeline)}
    shared = {}
    for member in copied.values():
        for value in getattr(member, "__dict__", {}).values():
            is_structure = isinstance(value, dict | list | tuple | set) or inspect.ismethod(value)
            is_librarys = type(value).__module__.startswith("albumentations")
            if not (is_structure or is_librarys or id(value) in copied):
                shared[id(value)] = value
    return copy.deepcopy(pipeline, shared)
