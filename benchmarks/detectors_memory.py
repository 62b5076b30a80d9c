"""The peak memory of training CCR at the paper's size: 2,012 real and 46,800 virtual faces."""

import resource
import time

import cv2
from threadpoolctl import threadpool_limits

import utaam_augment as ua

from . import w300


def main():
    cv2.setNumThreads(1)
    trainer, virtual = ua.CCR(seed=0), ua.VirtualFaceDataset(46_800, size=192, seed=0)
    with threadpool_limits(1):
        trainer.fit(w300.train(), [virtual])
    kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # In Linux's unit.
    print(f"peak memory {kibibytes * 1024 / 1e9:.2f} GB, {time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
