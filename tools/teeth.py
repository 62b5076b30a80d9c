"""Cut the upper teeth from the widest smiles of the London Set, for painting opened mouths.

python -m tools.teeth DATA
"""

import sys
from pathlib import Path

import numpy as np

from utaam_augment.geometry.warp import resample
from utaam_augment.io.formats.pts import read_pts
from utaam_augment.io.images import read_image
from utaam_augment.io.table import read_sample_table
from utaam_augment.model.render.mouth import (
    ACROSS,
    TEETH_DEPTH,
    TEETH_FILE,
    TEETH_WHITE,
    skin_brightness,
)
from utaam_augment.pose.fit import shape_fitter

COUNT, HEIGHT, WIDTH = 24, 16, 72
ENAMEL_GREEN = (0.62, 0.78)
"""Green over red, between which lips and gums end and teeth begin."""
LOWER_EDGE = 0.035
"""The teeth fade out over this distance above the lower lip."""


def upper_teeth(image, points):
    """(HEIGHT, WIDTH, 4) uint8."""
    unit = np.hypot(*shape_fitter(None, None).fit(points).placement[:, 0])
    across, below = np.linspace(-1, 1, WIDTH), np.linspace(0, TEETH_DEPTH, HEIGHT)[:, None]
    x, upper = (np.interp(across, ACROSS, axis) for axis in points[60:65].T)
    gaps = (np.interp(across, ACROSS, points[[60, 67, 66, 65, 64], 1]) - upper) / unit
    places = np.dstack(np.broadcast_arrays(x, upper + below * unit)).astype(np.float32)
    colour = resample(image, places) * (TEETH_WHITE / skin_brightness(image, points))
    enamel = np.interp(colour[..., 1] / (colour[..., 0] + 1), ENAMEL_GREEN, (0, 1))
    alpha = enamel * np.clip((np.minimum(gaps, TEETH_DEPTH) - below) / LOWER_EDGE, 0, 1)
    return np.dstack([colour, 255 * alpha]).clip(0, 255).astype(np.uint8)


if __name__ == "__main__":
    rows = read_sample_table(Path(sys.argv[1]) / "london" / "samples.csv")
    smiles = [row for row in rows if row.usable and row.expression == "smiling" and abs(row.yaw) < 10]
    widest = sorted(smiles, key=lambda row: np.subtract(*read_pts(row.landmarks)[[62, 66], 1]))[:COUNT]
    teeth = [upper_teeth(read_image(row.image), read_pts(row.landmarks)) for row in widest]
    np.savez_compressed(TEETH_FILE, teeth=np.stack(teeth))
