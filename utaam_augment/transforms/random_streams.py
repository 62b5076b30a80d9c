"""Random streams for albumentations 2.0, whose own streams repeat across workers, epochs and transforms."""

import os
import random
from typing import Any

import albumentations as A
import numpy as np

from ..support.callers import RunFinder, outermost_caller, worker_info


class PipelineRandom(random.Random):
    """A pipeline's Python generator, which reseeds the whole pipeline at its first draw in each process.

    Without it, a ``Compose`` gives every member the same seed, so that they fire together, and each
    DataLoader worker starts every epoch from a copy of that state. A ``Compose`` draws before any of its
    members does, so the reseeding comes early enough even for a member that is seldom called.
    """

    def __init__(self) -> None:
        super().__init__()
        self.pipeline: Any = None
        self.seeds: list[int] = []
        self._find_run = RunFinder()
        self._process: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return PipelineRandom, (), (self.getstate(), vars(self))

    def __setstate__(self, state: tuple[Any, dict[str, Any]]) -> None:
        self.setstate(state[0])
        vars(self).update(state[1])

    def random(self) -> float:
        self._start()
        return super().random()

    def getrandbits(self, k: int) -> int:
        self._start()
        return super().getrandbits(k)

    def _start(self) -> None:
        if self._process == os.getpid():
            return
        self._process = os.getpid()
        worker = worker_info()
        run = self._find_run()
        entropy = [*self.seeds, worker.seed if worker else 0, run.rank, run.step]
        rng = np.random.default_rng(entropy if self.seeds else None)
        self.seed(rng.bytes(16))
        self.pipeline.set_random_state(rng, self)


def join_stream(transform: A.BasicTransform, seeds: list[int | None]) -> None:
    """Give a `PipelineRandom` to ``transform``, and to the pipeline that is setting its seed, if one is."""
    pipeline = outermost_caller("set_random_seed", A.BaseCompose)
    pipeline = transform if pipeline is None else pipeline
    if not isinstance(pipeline.py_random, PipelineRandom):
        pipeline.py_random = PipelineRandom()
        pipeline.py_random.pipeline = pipeline
    transform.py_random = pipeline.py_random
    pipeline.py_random.seeds += [seed for seed in seeds if seed is not None]
