"""Random streams for albumentations 2.0, whose own repeat in every worker, epoch and transform."""

import inspect
import random
import sys
import zlib

import albumentations as A
import numpy as np


def start_stream(transform: A.BasicTransform) -> None:
    """Give one new stream to the whole pipeline that is calling ``transform``.

    A ``Compose`` gives every member the same seed, so that they fire together, and each DataLoader worker
    starts from a copy of that state, in every epoch. A member has no link to its ``Compose``, and a ``OneOf``
    around it has to be reached too: hence the look at the callers.
    """
    root, frame = transform, inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "__call__" and isinstance(frame.f_locals.get("self"), A.BaseCompose):
            root = frame.f_locals["self"]
    loader = sys.modules.get("torch.utils.data")
    worker = loader and loader.get_worker_info()
    name = zlib.crc32(type(transform).__name__.encode())
    entropy = None if transform.seed is None else [transform.seed, name, worker.seed if worker else 0]
    rng = np.random.default_rng(entropy)
    python_rng = random.Random(rng.bytes(16))
    root.set_random_state(rng, python_rng)
    transform.set_random_state(rng, python_rng)
