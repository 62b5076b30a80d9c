"""Arrays in memory that a loader's workers share."""

import ctypes
from multiprocessing.context import get_spawning_popen
from multiprocessing.heap import BufferWrapper
from typing import Any, ClassVar

import numpy as np


class Shared:
    """An array, ``values``, that forked and spawned workers share. Any other pickle or copy is separate.

    The memory comes from the few files of multiprocessing's heap, so an array needs no file descriptor.
    """

    def __init__(self, values: np.ndarray) -> None:
        # This is what RawArray is made of. A RawArray that is created during a pickling cannot be part of it.
        self.__setstate__((BufferWrapper(max(values.nbytes, 1)), values.dtype, values.shape))
        self.values[...] = values

    def __setstate__(self, state: tuple[BufferWrapper, np.dtype, tuple[int, ...]]) -> None:
        self._block, dtype, shape = state
        memory = self._block.create_memoryview()
        owner: Any = (ctypes.c_byte * len(memory)).from_buffer(memory)
        owner.block = self._block  # The block is freed only when no view of it is left.
        self.values: np.ndarray = np.ndarray(shape, dtype, owner)

    def __reduce__(self) -> tuple[Any, ...]:
        if get_spawning_popen():
            return object.__new__, (Shared,), (self._block, self.values.dtype, self.values.shape)
        return Shared, (self.values.copy(),)


class SharesArrays:
    """A base for an object whose ``large`` attributes spawned workers share, and do not copy.

    Each is an array or a tuple of arrays that nobody writes to. They move to shared memory when the first
    worker is spawned. Forked workers share them anyway.
    """

    large: ClassVar[tuple[str, ...]]

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        own = vars(self)
        shared = own.setdefault("_shared", {}) if get_spawning_popen() else {}
        for name in self.large if get_spawning_popen() else ():
            if name in own and name not in shared:
                value = own[name]
                shared[name] = tuple(map(Shared, value)) if isinstance(value, tuple) else Shared(value)
                own[name] = _values_of(shared[name])
        return {name: value for name, value in own.items() if name not in (*shared, "_shared")}, shared

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        plain, shared = state
        vars(self).update(plain, _shared=shared, **{name: _values_of(one) for name, one in shared.items()})


def _values_of(shared: Shared | tuple[Shared, ...]) -> Any:
    return tuple(one.values for one in shared) if isinstance(shared, tuple) else shared.values
