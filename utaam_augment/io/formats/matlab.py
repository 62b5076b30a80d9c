"""The ``.mat`` files of 300W-LP and AFLW2000, each beside its photo. Their points are 1-based."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat

from ...geometry.schemes import MAX_POINTS
from ...support.arguments import shortened
from ..face import NO_POINTS, Face, checked_points

MAX_MAT_BYTES = 2**24
_VARIABLES = ("pt3d_68", "pts_3d", "pts_2d", "pt2d")
"""The variables that may hold points, best first. In 300W-LP, ``pt2d`` labels the photo before its turn."""
_POINTS_FILE_ENDING = "_pts.mat"
"""300W-LP keeps each photo's points in a second file, under ``landmarks/``."""
_PHOTO_SUFFIXES = (".jpg", ".png", ".jpeg")


def read(path: Path) -> tuple[list[Face], None]:
    """Read one photo's face. Its ``extra`` is True if the points follow the 3D convention."""
    if path.name.endswith(_POINTS_FILE_ENDING):
        return [], None
    photo = next(filter(Path.exists, map(path.with_suffix, _PHOTO_SUFFIXES)), None)
    points_file = path.parent.parent / "landmarks" / path.parent.name / f"{path.stem}{_POINTS_FILE_ENDING}"
    try:
        variable, points = _points(points_file if points_file.exists() else path)
    except ValueError:
        if photo:
            raise
        return [], None  # 300W-LP's Code folder holds the 3D model in such files.
    unturned = path.with_name(re.sub(r"_\d+$", "_0", path.stem) + path.suffix)
    may_be_copied = variable == "pt2d" and unturned != path and unturned.exists()
    if may_be_copied and np.array_equal(points, _points(unturned)[1]):
        points = NO_POINTS
    return [Face(photo or path.with_suffix(".jpg"), points, source=str(path), extra="3d" in variable)], None


def in_one_convention(faces: list[Face]) -> list[Face]:
    """If some faces follow the 3D convention, drop the points of those in the 2D one, with a warning."""
    flat = [face for face in faces if not face.extra]
    if 0 < len(flat) < len(faces):
        warnings.warn(
            f"left out {len(flat):,} faces that have only 2D points, which would not agree with the others' "
            f"3D ones (first: {flat[0].source})",
            stacklevel=1,
        )
        return [face if face.extra else replace(face, keypoints=NO_POINTS) for face in faces]
    return faces


def _points(path: Path) -> tuple[str, np.ndarray]:
    """Return the name of the file's best variable, and its 0-based (N, 2) points."""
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
    except Exception as error:  # On a damaged file, SciPy's reader raises errors of nearly any kind.
        raise ValueError(f"{path} is not a .mat file of landmarks: {shortened(error)}") from None
