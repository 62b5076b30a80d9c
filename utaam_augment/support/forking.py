"""Prepare for DataLoader workers that are forked."""

import os
from collections.abc import Callable, Hashable
from functools import cache, partial

import cv2


@cache
def run_opencv_alone_in_forks() -> None:
    """Have every process that is forked from now on run OpenCV on one thread.

    A forked worker has none of OpenCV's threads, and would wait for ever on a lock that one of them held.
    The worker may call OpenCV before it calls us, so this must be arranged in the parent.
    """
    if hasattr(os, "register_at_fork"):
        # 0 rather than 1, because with 0 OpenCV does not touch its thread pool.
        os.register_at_fork(after_in_child=lambda: cv2.setNumThreads(0))


@cache
def call_before_forks(function: Callable[..., None], *arguments: Hashable) -> None:
    """Have a cached ``function`` called before this process forks.

    Workers are forked anew for each epoch, and each would otherwise repeat its work.
    """
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=partial(function, *arguments))
