"""The decorator for numba kernels.

Kernels are plain loops over arrays, which compile in a fraction of the time of slice assignments and
numpy calls. They start no threads, so they are safe under fork. They check no bounds.
"""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event


def kernel(*, fastmath: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a decorator that compiles a function on first use, and caches it on disk if it can."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            dispatcher = numba.njit(function, cache=True, **options)
        except RuntimeError:  # numba found no folder that it can write to.
            dispatcher = numba.njit(function, **options)
        if hasattr(dispatcher, "compile"):  # With NUMBA_DISABLE_JIT set, it is the plain function.
            dispatcher.compile = event.install_listener("numba:compile", _NOTICE)(dispatcher.compile)
        return dispatcher

    return decorate


class _CompileNotice(event.Listener):
    """A listener that tells the user, once per process, why the first face is slow."""

    shown = False

    def on_start(self, compiling: Any) -> None:
        if self.shown:
            return
        self.shown = True
        after = "they are kept for later runs"
        if compiling.data["dispatcher"].stats.cache_path is None:
            after = "set NUMBA_CACHE_DIR to a writable folder to keep them"
        print(f"utaam-augment: compiling kernels, which takes a few seconds; {after}", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


_NOTICE = _CompileNotice()
