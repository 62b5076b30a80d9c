"""The memory that a DataLoader worker holds alone, beyond that of a worker for a plain torch Dataset.

It reads Linux's account of each process's private pages.
"""

import os
import re
from pathlib import Path

import torch

N_ITEMS, BATCH = 320, 16


class Plain(torch.utils.data.Dataset):
    def __len__(self):
        return N_ITEMS

    def __getitem__(self, index):
        return torch.zeros(256, 256, 3, dtype=torch.uint8)


def own_megabytes(batch):
    """A ``collate_fn`` that reports the worker's memory. A library's pages on disk are not counted."""
    account = Path("/proc", str(os.getpid()), "smaps_rollup").read_text()
    return int(re.search(r"Private_Dirty:\s+(\d+) kB", account)[1]) * 1024 / 1e6


def worker_megabytes(dataset, method):
    sampler = torch.utils.data.RandomSampler(dataset, True, N_ITEMS)
    loader = torch.utils.data.DataLoader(
        dataset,
        BATCH,
        sampler=sampler,
        num_workers=1,
        collate_fn=own_megabytes,
        multiprocessing_context=method,
    )
    return max(loader)


def main():
    # A spawned worker imports this module, and the plain one must not pay for our package.
    import utaam_augment as ua

    from . import w300

    real = ua.LandmarkDataset(w300.FOLDER / "afw")
    mix = ua.AugmentedDataset(torch.utils.data.Subset(real, range(100)), size=256, verbose=False)
    for _ in range(2):
        for index in range(len(mix)):  # This compiles the kernels, or loads them, as any earlier use would.
            mix[index]
    for method in "fork", "spawn":
        plain = worker_megabytes(Plain(), method)
        print(f"{method}: {worker_megabytes(mix, method) - plain:.0f} MB beyond a plain worker's {plain:.0f}")


if __name__ == "__main__":
    main()
