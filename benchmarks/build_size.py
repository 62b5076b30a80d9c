"""Time and peak memory of ``utaam-augment build`` at the paper's size and at a tenth of it.

The table has 60 (or 6) people x 7 poses x 20 lights x 3 expressions, a tenth of them unusable. To spare
the disk, its rows point at London photos. Each is drawn at random within its view and serves two lights,
so that the core compresses badly and the completion has a pattern to find.
"""

import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from utaam_augment.io.table import write_table

from . import DATA, london

VIEWS = {-85: "left_profile", -55: "left_3quarter", -30: "left_3quarter", 0: "front"}
VIEWS |= {-yaw: pose.replace("left", "right") for yaw, pose in VIEWS.items()}


def measure(people):
    rng, table = (
        np.random.default_rng(0),
        [("image", "landmarks", "identity", "yaw", "illumination", "expression", "usable", "hidden")],
    )
    photos = {pose: [row for row in london.rows() if row["pose"] == pose] for pose in VIEWS.values()}
    for person, yaw, light, expression in product(range(people), VIEWS, range(20), range(3)):
        draw = np.random.default_rng([person, yaw + 90, light // 2, expression])
        row = photos[VIEWS[yaw]][draw.integers(len(photos[VIEWS[yaw]]))]
        files = (DATA / "london" / row[key] for key in ("image", "landmarks"))
        table.append(
            tuple(map(str, (*files, person, yaw, light, expression, int(rng.random() > 0.1), row["hidden"])))
        )
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "samples.csv"), table)
        command = [Path(sys.executable).with_name("utaam-augment"), "build", "samples.csv", "model.npz"]
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
        child = subprocess.Popen([*command, "--resolution", "128"], cwd=folder, env=os.environ | threads)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("the build failed")
    seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"{len(table) - 1:,} rows: {seconds:.0f} CPU seconds, peak memory {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    for people in map(int, sys.argv[1:] or (6, 60)):
        measure(people)
