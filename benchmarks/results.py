"""Results of long runs, kept so that a stopped run resumes.

Each is filed under a digest of the source that made it, so no table mixes two versions of the code.
"""

import hashlib
import json
from functools import cache

import numpy as np

from utaam_augment.io.atomic import atomic_write

from . import CACHE, ROOT

WHOLE_SOURCE = ("utaam_augment/**/*.py", "utaam_augment/**/*.npz", "benchmarks/*.py", "examples/*.py")


@cache
def results_folder(source=WHOLE_SOURCE):
    """The folder for results that depend on the files that match the patterns in ``source``."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in source for path in ROOT.glob(pattern)):
        digest.update(path.relative_to(ROOT).as_posix().encode() + path.read_bytes())
    return CACHE / digest.hexdigest()[:12]


def remembered(name, measure, *arguments, source=WHOLE_SOURCE):
    """``measure(*arguments)``, which must fit in JSON. It runs once for each version of the source."""
    path = results_folder(source) / f"{name}.json"
    if not path.exists():
        result = json.dumps(measure(*arguments))
        with atomic_write(path) as file:
            file.write(result.encode())
    return json.loads(path.read_text())


def mean_and_deviation(values):
    """A table's cell: the mean over seeds or splits, and their standard deviation if there are several."""
    return f"{np.mean(values):.2f}" + (f" ± {np.std(values, ddof=1):.2f}" if len(values) > 1 else "")


def print_row(label, runs, heading=None):
    """A table's row from each seed's scores by name. Given a ``heading``, the scores' names come first."""
    if heading:
        print(f"| {heading} | {' | '.join(runs[0])} |")
    cells = [mean_and_deviation([run[score] for run in runs]) for score in runs[0]]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)
