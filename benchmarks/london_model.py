"""A UT-AAM from London faces in memory, through the same builder as a user's table."""

from pathlib import Path

import numpy as np

from utaam_augment.io.table import SampleRow
from utaam_augment.model.build.builder import Builder
from utaam_augment.model.build.grid import Grid

RESOLUTION = 64


def build(faces, completion="m2sa"):
    rows = [
        SampleRow(
            line,
            Path(),
            Path(),
            hidden=tuple(np.flatnonzero(~face["visible"])),
            **{key: face[key] for key in ("identity", "yaw", "pose", "expression", "illumination")},
        )
        for line, face in enumerate(faces)
    ]
    shapes = np.stack([face["keypoints"] for face in faces])
    builder = Builder(completion=completion, resolution=RESOLUTION, progress=False)
    return builder.build_grid(Grid(rows, "London"), shapes, lambda row: faces[row.line]["image"])[0]
