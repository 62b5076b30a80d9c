"""What the training loop around a call is doing.

A DataLoader tells a Dataset nothing of itself, a ``Compose`` tells its members nothing, and Lightning
tells neither of them that a run was resumed. Safe defaults need to know, so this file looks at the callers.
It is the only one that does. Where it can see nothing, it says that a loader is reading, so that draws are
fresh and not frozen. It imports neither torch nor albumentations.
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
"""That of ``Subset`` and ``ConcatDataset``, which are read outside loaders too."""
_LIGHTNING_MODULES = ("lightning.pytorch.trainer", "pytorch_lightning.trainer")
_READING_METHODS = ("__getitem__", "__getitems__", "__iter__")


class Run(NamedTuple):
    """This process's place in a distributed run, and how far a Lightning trainer has come."""

    rank: int = 0
    ranks: int = 1
    epoch: int = 0
    step: int = 0


class Reading(NamedTuple):
    """Who is reading an item."""

    in_loader: bool
    batch: FrameType | None = None
    """The loader's call that is fetching the present batch."""
    callers: tuple[FrameType, ...] = ()
    """The calls from the item out to the loader, or to the start of the program."""

    @property
    def own_calls(self) -> list[FrameType]:
        """Those of the user's own code, the outermost last."""
        libraries = ("utaam_augment.", _WRAPPER_MODULE)
        return [frame for frame in self.callers if not _module(frame).startswith(libraries)]

    @property
    def datasets(self) -> list[Any]:
        """The Datasets through which the item is read, the outermost last."""
        frames = (frame for frame in self.callers if frame.f_code.co_name in _READING_METHODS)
        found = (frame.f_locals.get("self") for frame in frames)
        return list({id(one): one for one in found if hasattr(one, "__len__")}.values())


def worker_info() -> Any:
    """torch's ``get_worker_info()``; None outside a DataLoader's worker."""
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
    """Finds the `Run`. A spawned worker can see nothing of it, so it gets its parent's by pickle."""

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
    """The outermost object of this ``kind`` whose ``method`` is among the callers; None if there is none."""
    owners = [frame.f_locals.get("self") for frame in _callers() if frame.f_code.co_name == method]
    return next((owner for owner in reversed(owners) if isinstance(owner, kind)), None)


def is_split(dataset: Any) -> bool:
    """Whether two ``Subset``s of a dataset, or two loaders' samplers over it, have no item in common.

    It searches all the objects of the process, which takes some milliseconds.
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
    while frame := frame and frame.f_back:
        yield frame


def _module(frame: FrameType) -> str:
    return frame.f_globals.get("__name__") or ""
