import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

import utaam_augment as ua
from benchmarks.labels import own_coordinates

os.environ["NO_ALBUMENTATIONS_UPDATE"] = os.environ["ALBUMENTATIONS_NO_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded_torch():
    """A seeded Dataset's draws in a loader follow torch's seed too."""
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data():
    """The folder that holds ``london``, ``ict`` and ``300w``."""
    folder = Path(os.environ.get("UTAAM_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"needs the face data in {folder} (or set UTAAM_DATA)")
    return folder


@pytest.fixture(scope="session")
def pretrained():
    return ua.load_pretrained()


@pytest.fixture
def portrait(pretrained):
    """A nearly frontal face at 256 px, to stand in for a photo."""
    return pretrained.synthesize(identity=5, yaw=6, pitch=2, expression="smiling")


@pytest.fixture(scope="session")
def coordinates():
    """Makes an image whose first two channels are its own x and y, so a warp shows where pixels came from."""

    return lambda height=256, width=256: own_coordinates(height, width)


@pytest.fixture(scope="session")
def read_at():
    """Reads an image at (N, 2) points, bilinearly, with scipy."""
    from scipy.ndimage import map_coordinates

    def read(image, points):
        where = np.nan_to_num(np.asarray(points, np.float64))[:, 1::-1].T
        return np.stack(
            [map_coordinates(image[..., c], where, order=1, mode="nearest") for c in range(2)], axis=1
        )

    return read
