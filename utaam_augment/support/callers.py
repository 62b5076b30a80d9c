"""Find out what the surrounding training loop is doing, by inspecting the call stack.

Safe defaults depend on it, but a DataLoader tells its Dataset nothing, a ``Compose`` tells its members
nothing, and Lightning tells neither that a run was resumed. No other module inspects the stack. If the stack
cannot be seen, a loader is assumed to be reading, so that random draws are fresh rather than frozen. Neither
torch nor albumentations is imported.
"""

import gc
import inspect
import itertools
import sys
from collections.abc import Iterator
from multiprocessing.context import get_spawning_popen
from types import FrameType
from typing import Any, NamedTuple

_LOADER_MODULES = ("torch.utils.data", "torchdata")
_WRAPPER_MODULE = "torch.utils.data.dataset"
"""The module of ``Subset`` and ``ConcatDataset``, which are also read outside loaders."""
_LIGHTNING_MODULES = ("lightning.pytorch.trainer", "pytorch_lightning.trainer")
_READING_METHODS = ("__getitem__", "__getitems__", "__iter__")


class Run(NamedTuple):
    """This process's rank in a distributed run, and the epoch and step of a Lightning trainer."""

    rank: int = 0
    ranks: int = 1
    epoch: int = 0
    step: int = 0


class Reading(NamedTuple):
    """The calls through which a dataset item is being read."""

    in_loader: bool
    batch: FrameType | None = None
    """The loader's stack frame that is fetching the current batch."""
    callers: tuple[FrameType, ...] = ()
    """The stack frames from the item out to the loader, or to the start of the program."""

    @property
    def own_calls(self) -> list[FrameType]:
        """The stack frames of the user's own code, the outermost last."""
        libraries = ("utaam_augment.", _WRAPPER_MODULE)
        return [frame for frame in self.callers if not _module(frame).startswith(libraries)]

    @property
    def datasets(self) -> list[Any]:
        """The Datasets through which the item is read, the outermost last."""
        frames = (frame for frame in self.callers if frame.f_code.co_name in _READING_METHODS)
        found = (frame.f_locals.get("self") for frame in frames)
        return list({id(one): one for one in found if hasattr(one, "__len__")}.values())


def worker_info() -> Any:
    """Return torch's ``get_worker_info()``, which is None outside a DataLoader worker."""
    loading = sys.modules.get("torch.utils.data")
    return loading and loading.get_worker_info()


def current_reading() -> Reading:
    callers: list[FrameType] = []
    for frame in _callers():
        module = _module(frame)
        if module.startswith(_LOADER_MODULES) and module != _WRAPPER_MODULE:
            return Reading(True, frame, tuple(callers))
        callers.append(frame)
    return Reading(not callers or worker_info() is not None, None, tuple(callers))


class RunFinder:
    """A callable that finds the `Run`. A spawned worker cannot see it, so it gets its parent's by pickle."""

    def __init__(self, inherited: Run | None = None) -> None:
        self._inherited = inherited

    def __reduce__(self) -> tuple[Any, ...]:
        return RunFinder, (self() if get_spawning_popen() else None,)

    def __call__(self) -> Run:
        if self._inherited and worker_info():
            return self._inherited
        run = Run()
        distributed = sys.modules.get("torch.distributed")
        if distributed and distributed.is_available() and distributed.is_initialized():
            run = Run(distributed.get_rank(), distributed.get_world_size())
        if not any(module in sys.modules for module in _LIGHTNING_MODULES):
            return run
        for frame in _callers():
            if _module(frame).startswith(_LIGHTNING_MODULES):
                trainer: Any = frame.f_locals.get("self")
                if hasattr(trainer, "global_step"):
                    return run._replace(epoch=trainer.current_epoch, step=trainer.global_step)
        return run


def outermost_caller(method: str, kind: type) -> Any:
    """Find the outermost instance of ``kind`` whose ``method`` is on the call stack, or return None."""
    owners = [frame.f_locals.get("self") for frame in _callers() if frame.f_code.co_name == method]
    return next((owner for owner in reversed(owners) if isinstance(owner, kind)), None)


def is_split(dataset: Any) -> bool:
    """Return whether two ``Subset``s of a dataset, or two loaders' samplers over it, are disjoint.

    This searches every object in the process, which takes a few milliseconds.
    """
    parts = []
    for holder in gc.get_referrers(dataset):
        attributes = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
        if attributes.get("dataset") is dataset:
            indices = attributes.get("indices", getattr(attributes.get("sampler"), "indices", ()))
            parts.append(set(map(int, indices)))
    return any(one.isdisjoint(other) for one, other in itertools.combinations(filter(None, parts), 2))


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame and frame.f_back:
        frame = frame.f_back
        yield frame


def _module(frame: FrameType) -> str:
    return frame.f_globals.get("__name__") or ""
