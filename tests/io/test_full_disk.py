"""A limit on the size of files makes writes come up short, as a full disk does."""

import os
from contextlib import contextmanager

import numpy as np
import pytest

from utaam_augment import metrics
from utaam_augment.cli import main
from utaam_augment.io.annotations import FORMATS, Face, write_annotations
from utaam_augment.io.archive import write_archive
from utaam_augment.io.atomic import new_file
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.images import WRITTEN, read_image, write_image

resource = pytest.importorskip("resource")
NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
POINTS = np.random.default_rng(0).uniform(2, 60, (500, 2)).astype(np.float32)


@contextmanager
def room_for(n_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


WRITERS = {
    **{f"a{suffix}": lambda path: write_image(path, NOISE) for suffix in sorted(WRITTEN)},
    **{
        f"ced.{kind}": lambda path: metrics.save_ced(path, {"a": [1, 2]})
        for kind in ("png", "jpg", "pdf", "svg")
    },
    **{
        f"faces{suffix}": lambda path: write_annotations(path, [Face(path.parents[1] / "a.png", POINTS)])
        for suffix in FORMATS.values()
    },
    "a.pts": lambda path: write_pts(path, POINTS),
    "a.npz": lambda path: write_archive(path, "model", 1, {}, {"values": NOISE}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_writer_fails_and_leaves_no_file(tmp_path, name):
    write_image(tmp_path / "a.png", NOISE)
    WRITERS[name](tmp_path / "whole" / name)
    with pytest.raises(OSError), room_for(1000):
        WRITERS[name](tmp_path / "full" / name)
    assert not [path for path in (tmp_path / "full").rglob("*") if path.is_file()]


def test_a_job_resumes_whole_after_a_full_disk(tmp_path):
    def generate(out):
        return main(["generate", str(tmp_path / out), "--count=3", "--size=512", "--seed=0", "--workers=1"])

    assert generate("whole") == 0
    with room_for(os.path.getsize(tmp_path / "whole" / "000000.jpg") - 100):
        assert generate("full") == 1
    assert generate("full") == 0
    for path in (tmp_path / "whole").glob("*.jpg"):
        assert np.array_equal(read_image(tmp_path / "full" / path.name), read_image(path))


def test_a_file_that_appears_meanwhile_stays_and_so_does_the_result(tmp_path):
    with pytest.raises(FileExistsError, match="the result is"), new_file(tmp_path / "a.npz") as path:
        path.write_text("ours")
        (tmp_path / "a.npz").write_text("theirs")
    assert (tmp_path / "a.npz").read_text() == "theirs" and path.read_text() == "ours"
