"""A detector's file."""

from typing import Any, NamedTuple

import numpy as np

from ..geometry.schemes import Scheme
from ..io.archive import read_archive, write_archive
from ..support.arguments import FilePath
from .confidence import Verifier
from .eyelids import Eyelids
from .features.shape_indexed import CompactFeatures
from .landmark_space import LandmarkSpace
from .regression.cascade import Cascade
from .runner import Runner
from .search import Search

FORMAT_VERSION = 4
"""Version 1 has one range of yaw, no coarse stages and no verifier. Versions 1 and 2 have no eyelids.

Versions 1 to 3 hold the regressors as they were trained, and those are rounded when the file is read.
"""
_FIRST_ROUNDED_VERSION = 4

_VERIFIER_PREFIX = "verifier_"
_EYELIDS_PREFIX = "eyelids_"


class Saved(NamedTuple):
    """What the file holds. See `Detector` for the attributes."""

    search: Search
    scheme: Scheme | None
    yaw_edges: np.ndarray
    weights_by_yaw: np.ndarray


def write_detector(path: FilePath, saved: Saved) -> None:
    search = saved.search
    arrays = search.runner.to_arrays()
    arrays |= {"weights": saved.weights_by_yaw, "yaw_edges": saved.yaw_edges}
    meta: dict[str, Any] = {"scheme": saved.scheme and saved.scheme.to_dict(), "any_box": search.any_box}
    if search.runner.verifier:
        meta["verifier_stage"] = search.runner.verifier[0]
    if search.eyelids:
        arrays |= {_EYELIDS_PREFIX + name: array for name, array in search.eyelids.to_arrays().items()}
    write_archive(path, "detector", FORMAT_VERSION, meta, arrays)


def read_detector(path: FilePath) -> Saved:
    return read_archive(path, "detector", FORMAT_VERSION, _from_archive)


def _from_archive(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Saved:
    search = _search(meta, arrays)
    scheme = meta["scheme"] and Scheme.from_dict(meta["scheme"])
    if scheme is not None and scheme.n_points != len(search.runner.space.start_shape):
        raise ValueError("its scheme has another number of points")
    weights = arrays["weights"]
    if not 1 <= len(weights) <= len(search.runner.stages):
        raise ValueError("its weights do not match its stages")
    weights_by_yaw = weights[:, None] if meta["version"] == 1 else weights
    return Saved(search, scheme, arrays.get("yaw_edges", np.empty(0)), weights_by_yaw)


def _search(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Search:
    read_runner = Runner.from_arrays if meta["version"] >= _FIRST_ROUNDED_VERSION else _unrounded_runner
    runner = read_runner(arrays, meta.get("verifier_stage"))
    eyelid_arrays = _with_prefix(arrays, _EYELIDS_PREFIX)
    eyelids = Eyelids.from_arrays(eyelid_arrays, runner.space.frame) if eyelid_arrays else None
    return Search(runner, eyelids, bool(meta.get("any_box")))


def _unrounded_runner(arrays: dict[str, np.ndarray], verifier_stage: int | None) -> Runner:
    space = LandmarkSpace.from_arrays(arrays, CompactFeatures)
    n_ranges = len(space.edges) + 1
    cascade = Cascade.from_arrays(arrays, space.sizes, space.start_shape.size, n_ranges)
    if verifier_stage is None:
        return Runner.of(space, cascade, None)
    own = _with_prefix(arrays, _VERIFIER_PREFIX)
    (regressors,) = Cascade.from_arrays(own, [space.sizes[verifier_stage]], 1, n_ranges).stages
    return Runner.of(space, cascade, Verifier(verifier_stage, regressors))


def _with_prefix(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
