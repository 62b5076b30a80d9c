"""Map a function over a stream of inputs on several processes, with little held in memory.

This uses `concurrent.futures` because joblib's workers live on after their parent is killed.
"""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

import cv2
from threadpoolctl import threadpool_limits

_In = TypeVar("_In")
_Out = TypeVar("_Out")

_MAX_WORKERS_ON_WINDOWS = 61  # ProcessPoolExecutor's limit.

_function: Callable[[Any], Any]  # Set in each worker by `_start_worker`.


def core_count() -> int:
    """Count the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_WORKERS_ON_WINDOWS) if sys.platform == "win32" else cores


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS and OpenCV to one thread, so that rounding does not depend on the number of cores."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before)


def map_unordered(
    function: Callable[[_In], _Out], inputs: Iterable[_In], workers: int
) -> Generator[_Out, None, None]:
    """Yield results as they finish. ``function`` is pickled once per worker; one worker runs in-process."""
    if workers == 1:
        with one_thread():
            yield from map(function, inputs)
        return
    inputs = iter(inputs)
    # A spawned worker, unlike a forked one, does not inherit the parent's annotations, threads or locks.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (function,))
    try:
        running: set[Future[_Out]] = set()
        while True:
            for item in itertools.islice(inputs, 2 * workers - len(running)):
                with _interrupts_held():
                    running.add(pool.submit(_call, item))
            if not running:
                return
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for future in done:
                yield future.result()
    except BrokenProcessPool as error:
        raise OSError(
            "a worker was killed, perhaps for lack of memory; run the command again with fewer --workers"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Block SIGINT. A worker started meanwhile inherits the block, so Ctrl-C prints no traceback from it."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    cv2.setNumThreads(1)
    threadpool_limits(1)


def _end_with_parent() -> None:
    """Exit when the parent does. A pool's workers would otherwise outlive a killed parent forever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: Any) -> Any:
    return _function(item)
