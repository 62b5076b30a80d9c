import numpy as np
import pytest

import utaam_augment as ua
from tests.multiview import face, faces, save_table, table_rows
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.table import read_sample_table
from utaam_augment.model.build import builder as build
from utaam_augment.model.build.grid import Grid


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "complete_and_report", lambda *_, **__: pytest.fail("the long work began"))
    return table_rows(tmp_path, faces(range(3), (30, 0, -30)))


def refusal(folder, rows, **table):
    with pytest.raises(ValueError) as caught:
        ua.build_model(save_table(folder, rows, **table), progress=False)
    return str(caught.value)


def test_a_view_is_at_its_median_angle_however_the_table_is_saved(tmp_path, rows):
    rows[0]["yaw"], rows[3]["yaw"], rows[6]["pose"] = "41,5", "32,5", rows[6]["pose"].upper()
    table = save_table(tmp_path, [*rows[:-1], rows[0] | {"usable": 0}], delimiter=";")
    grid = Grid(read_sample_table(table), table)
    assert grid.angles.tolist() == [[-30, 0], [0, 0], [32.5, 0]]
    assert grid.observed[..., 0, 0].tolist() == [[1, 1, 1], [1, 1, 1], [0, 1, 1]]


@pytest.mark.parametrize(
    "change, reason",
    [
        ({"identity": "p0"}, "repeats the cell of line 3"),
        ({"image": "lost.png"}, "lost.png"),
        ({"image": "4.pts"}, "no image format"),
        ({"landmarks": "lost.pts"}, "lost.pts"),
        ({"hidden": "3 68"}, "point 68"),
        ({"pose": ""}, "pose is empty"),
        ({"yaw": 45}, "45 degrees from the median"),
    ],
)
def test_a_bad_row_is_named(tmp_path, rows, change, reason):
    rows[4] |= change
    message = refusal(tmp_path, rows)
    assert "samples.csv, line 6" in message and reason in message


@pytest.mark.parametrize(
    "spoil, reason",
    [
        (lambda points: points[:60], "60 points, but other rows have 68"),
        (lambda points: points[::-1], "check their order"),
        (lambda points: points / 112, "in pixels"),
        (lambda points: points * 4, "off the 112 x 112 image"),
        (lambda points: np.where(np.arange(68)[:, None] == 7, np.nan, points), "point 7"),
    ],
)
def test_bad_points_are_named(tmp_path, rows, spoil, reason):
    write_pts(tmp_path / "0.pts", spoil(face(0, 30)["keypoints"]))
    message = refusal(tmp_path, rows)
    assert "line 2" in message and reason in message


def test_an_image_that_is_cut_short_is_named(tmp_path, rows):
    (tmp_path / "8.bmp").write_bytes((tmp_path / "8.bmp").read_bytes()[:2000])
    assert "line 10" in refusal(tmp_path, rows)


def test_per_image_angles_need_a_pose_column(tmp_path, rows):
    measured = [row | {"yaw": row["yaw"] + number / 7} for number, row in enumerate(rows)]
    assert "Add a pose column" in refusal(tmp_path, measured, without=["pose"])


def test_angles_that_cannot_be_right_are_refused(tmp_path, rows):
    assert "wrong sign" in refusal(tmp_path, [row | {"yaw": -row["yaw"]} for row in rows])
    assert "both at yaw 0" in refusal(tmp_path, [row | {"yaw": 0} for row in rows])
    assert "no row is usable" in refusal(tmp_path, [row | {"usable": 0} for row in rows])


def test_a_grid_too_large_to_hold_is_refused(tmp_path, rows):
    scattered = [rows[1] | {"identity": n, "illumination": n, "expression": n} for n in range(100)]
    assert "over the limit" in refusal(tmp_path, scattered)
