"""Every Python block of the README and the docs runs, page by page, beside a few labelled faces."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import utaam_augment as ua
from tests.multiview import faces, save_table, table_rows
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.images import write_image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    for number, face in enumerate(ua.VirtualFaceDataset(40, size=128, seed=0, yaw=20, occluders=0)):
        write_image(tmp_path / "photos" / f"{number}.jpg", face["image"])
        write_pts(tmp_path / "photos" / f"{number}.pts", face["keypoints"])
    views = faces(range(6), (-40, 0, 40), ("neutral", "smiling"), ("even", "side"))
    save_table(tmp_path, table_rows(tmp_path, views[:-1]))
    monkeypatch.chdir(tmp_path)
    # The pages show full-size training; the test needs only that it runs.
    monkeypatch.setattr("utaam_augment.detectors.trainers.STARTS", 500)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_a_pages_code_runs(page, scratch):
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_cnn_example_learns(scratch):
    command = [
        sys.executable,
        ROOT / "examples" / "train_cnn.py",
        "photos",
        "--steps",
        "80",
        "--workers",
        "0",
    ]
    error = float(subprocess.check_output(command, text=True).split()[-1])
    assert np.isfinite(error) and error < 20
