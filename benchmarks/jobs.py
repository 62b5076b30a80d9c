"""Peak memory and CPU time of ``generate`` and ``augment`` at 2,000 and 20,000 images.

Each job is a fresh process with one worker, so that its figures cover the bookkeeping and the
rendering alike. ``augment`` reads what ``generate`` wrote and makes one copy of each face: the
case in which the input's labels are largest.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_COMMAND = [sys.executable, "-c", "import sys; from utaam_augment.cli import main; sys.exit(main())"]


def measure(*arguments: object) -> tuple[float, float]:
    """Peak resident MB and CPU seconds of one command."""
    command = [*_COMMAND, *map(str, arguments), "--seed=0", "--workers=1"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"TQDM_DISABLE": "1"})
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return peak / 1e6, usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--format", default="pts")
    args = parser.parse_args()
    print("| Command | Images | Peak memory, MB | CPU time per image, ms |\n|---|---|---|---|")
    # The first round fills numba's cache: compiling takes more memory than any job.
    for count in [20, *args.counts]:
        with tempfile.TemporaryDirectory() as scratch:
            faces, copies = Path(scratch, "faces"), Path(scratch, "copies")
            options = [f"--count={count}", f"--size={args.size}", f"--format={args.format}"]
            for job in ["generate", faces, *options], ["augment", faces, copies, "--copies=1"]:
                memory, seconds = measure(*job)
                if count in args.counts:
                    print(
                        f"| `{job[0]}` | {count:,} | {memory:.0f} | {1000 * seconds / count:.1f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
