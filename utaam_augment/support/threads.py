"""Share work that releases the interpreter's lock among the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def map_in_threads(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Yield the results in order, from as many threads as OpenCV may use.

    That is one for each core, unless the user has called ``cv2.setNumThreads`` or this is a forked worker.
    """
    n_threads = min(cv2.getNumThreads(), len(items))
    if n_threads < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        yield from pool.map(function, items)
