import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest

from utaam_augment.cli.jobs.job import Job, Task, run_job
from utaam_augment.cli.jobs.journal import MANIFEST, PROGRESS, open_journal
from utaam_augment.io.annotations import Face, read_annotations
from utaam_augment.io.atomic import PARTIAL_SUFFIX
from utaam_augment.io.face import NO_POINTS
from utaam_augment.pose.fit import shape_fitter
from utaam_augment.sample.sample import make_sample


def paint_noise(task, rng):
    if task.index >= int(os.environ.get("STALL_AT", 10**9)):
        time.sleep(60)
    image = rng.integers(0, 256, (16, 16, 3), np.uint8)
    points = np.vstack([rng.uniform(1, 14, (1, 2)), rng.uniform(-2, 16, (4, 2))])
    return image, [make_sample(image, points, synthetic=True)]


def paint_with_warning(task, rng):
    warnings.warn("an odd face", stacklevel=1)
    return paint_noise(task, rng)


def paint_and_die(task, rng):
    os._exit(1)


def noise_job(out, count=40, format="pts", paint=paint_noise):
    def tasks():
        for index in range(count):
            yield Task(index, out / f"{index:02}.png", [Face(out, NO_POINTS)])

    return Job(out, {"count": count}, tasks, paint, format, "faces.json", shape_fitter(None, "5"))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stamps(folder):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob("*.p*")}


@pytest.mark.skipif(os.name != "posix", reason="kills a process")
@pytest.mark.parametrize("format", ["pts", "coco"])
def test_a_killed_job_leaves_no_worker_and_resumes_to_the_bytes_of_an_unbroken_one(tmp_path, format):
    out = tmp_path / "killed"
    code = f"from {__name__} import *; run_job(noise_job(Path({str(out)!r}), format={format!r}), None, 2)"
    environment = os.environ | {"STALL_AT": "22"}
    root = Path(__file__).parents[3]
    process = subprocess.Popen(
        [sys.executable, "-c", code], cwd=root, env=environment, stderr=subprocess.PIPE
    )
    try:
        while len(list(out.glob("*.png"))) < 22:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        with pytest.raises(OSError, match="another job is writing"):
            run_job(noise_job(out, format=format), None, 1)
    finally:
        process.send_signal(signal.SIGKILL)
    # The workers hold the other end of this pipe, so it closes only once they have gone too.
    process.communicate(timeout=30)
    (out / f".cut{PARTIAL_SUFFIX}").write_bytes(b"half")
    before = {name: stamp for name, stamp in stamps(out).items() if not name.startswith(".")}

    summary = run_job(noise_job(out, format=format), None, 1)
    assert "from an earlier run" in summary and before.items() <= stamps(out).items()
    seed = int(summary.split()[-1].rstrip(")"))
    run_job(noise_job(tmp_path / "unbroken", format=format), seed, 1)
    assert contents(out) == contents(tmp_path / "unbroken") and not (out / PROGRESS).exists()
    assert len(read_annotations(out).faces) == 40


def test_unseeded_jobs_differ_so_that_two_folders_share_no_face(tmp_path):
    for name in "train", "test":
        run_job(noise_job(tmp_path / name, 3), None, 1)
    # Only the images and their points: noise often has no pose, so the tables of poses may be equal.
    files = [*tmp_path.glob("*/*.png"), *tmp_path.glob("*/*.pts")]
    assert len({path.read_bytes() for path in files}) == len(files) == 12


def test_a_finished_job_restores_what_is_missing_and_keeps_what_was_edited(tmp_path):
    run_job(noise_job(tmp_path, 4), 1, 1)
    for name in "01.pts", "boxes.csv":
        (tmp_path / name).write_text("edited")
    expected = contents(tmp_path)
    for name in "01.png", "02.pts":
        (tmp_path / name).unlink()
    run_job(noise_job(tmp_path, 4), 1, 1)
    assert contents(tmp_path) == expected


def test_other_work_is_refused_and_left_as_it_was(tmp_path):
    run_job(noise_job(tmp_path / "job", 2), 1, 1)
    before = contents(tmp_path)
    for out, count, seed, reason in [
        ("job", 3, 1, "count"),
        ("job", 2, 0, "seed"),
        (".", 2, 1, "other work"),
    ]:
        with pytest.raises(FileExistsError, match=reason):
            run_job(noise_job(tmp_path / out, count), seed, 1)
    assert contents(tmp_path) == before
    (tmp_path / "job" / MANIFEST).write_text("[]")
    with pytest.raises(ValueError, match="damaged"), open_journal(tmp_path / "job", {}, None):
        pass


def test_a_warning_comes_once_and_names_an_image(tmp_path):
    with pytest.warns(UserWarning, match=r"00\.png: an odd face") as caught:
        run_job(noise_job(tmp_path, paint=paint_with_warning), 0, 1)
    assert len(caught) == 1


def test_a_worker_that_dies_is_a_plain_error(tmp_path):
    with pytest.raises(OSError, match="worker was killed"):
        run_job(noise_job(tmp_path, paint=paint_and_die), 0, 2)
