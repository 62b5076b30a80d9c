"""The ``.mat`` files of 300W-LP and AFLW2000, each beside its photo. Their points are 1-based."""

import re
import zlib
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError

from ...arguments import shortened
from ...geometry.schemes import MAX_POINTS
from ..face import NO_POINTS, Face, checked_points

MAX_MAT_BYTES = 2**24
_VARIABLES = ("pt3d_68", "pts_3d", "pts_2d", "pt2d")
"""The best first. In 300W-LP ``pt2d`` is that of the photo before it was turned."""
_OWN_FILE = "_pts.mat"


def read(path: Path) -> tuple[list[Face], None]:
    if path.name.endswith(_OWN_FILE):
        return [], None
    photo = next(
        (p for suffix in (".jpg", ".png", ".jpeg") if (p := path.with_suffix(suffix)).exists()),
        path.with_suffix(".jpg"),
    )
    own = path.parents[1] / "landmarks" / path.parent.name / f"{path.stem}{_OWN_FILE}"
    variable, points = _points(own if own.exists() else path)
    unturned = path.with_name(re.sub(r"_\d+$", "_0", path.stem) + path.suffix)
    if (
        variable == "pt2d"
        and unturned != path
        and unturned.exists()
        and np.array_equal(points, _points(unturned)[1])
    ):
        points = NO_POINTS
    return [Face(photo, points, source=str(path))], None


def _points(path: Path) -> tuple[str, np.ndarray]:
    try:
        if path.stat().st_size > MAX_MAT_BYTES:
            raise ValueError(f"it is over the limit of {MAX_MAT_BYTES >> 20} MiB")
        shapes = {name: shape for name, shape, _ in whosmat(path)}
        name = next((name for name in _VARIABLES if name in shapes), None)
        if name is None:
            raise ValueError(f"it has none of {', '.join(_VARIABLES)}")
        if len(shapes[name]) != 2 or min(shapes[name]) not in (2, 3) or max(shapes[name]) > MAX_POINTS:
            raise ValueError(f"{name} has the shape {shapes[name]}, which is no list of points")
        values = np.asarray(loadmat(path, variable_names=[name])[name], np.float64)
        return name, checked_points((values.T if len(values) <= 3 else values)[:, :2] - 1)
    except (
        ValueError,
        TypeError,
        OSError,
        LookupError,
        NotImplementedError,
        MatReadError,
        zlib.error,
    ) as error:
        raise ValueError(f"{path} is not a .mat file of landmarks: {shortened(error)}") from None
