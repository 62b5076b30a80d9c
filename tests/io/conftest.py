import numpy as np
import pytest

from utaam_augment.io.images import write_image


@pytest.fixture
def folder_with(tmp_path):
    """Fills a scratch folder with 80 x 60 images, and texts by file name."""

    def fill(*images, texts=None):
        for name in images:
            write_image(tmp_path / name, np.zeros((60, 80, 3), np.uint8))
        for name, text in (texts or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path

    return fill
