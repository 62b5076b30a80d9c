import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from utaam_augment.io.formats.pts import read_pts, write_pts

CLEAN = "version: 1\nn_points: 3\n{\n1 2.5\n30.25 -4\n112.79 6\n}\n"
POINTS = np.array([[0, 1.5], [29.25, -5], [111.79, 5]], np.float32)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("pts") / "face.pts"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t").replace("\n", " \n\n"),
        CLEAN.replace(".", ","),
        CLEAN.upper().replace("3\n{", "3 {"),
        "Face 12, checked\n# a remark\n" + CLEAN,
        "1 2.5\n30.25 -4\n112.79 6",
        "3\n1 2.5\n30.25 -4\n1.1279e2 6",
        "x,y\n1,2.5\n30.25,-4\n112.79, 6\n",
        "1;2,5\n30,25;-4\n112,79;6\n",
    ],
)
def test_ordinary_spellings_give_the_same_zero_based_points(path, text):
    path.write_bytes(text.encode())
    np.testing.assert_array_equal(read_pts(path), POINTS, strict=True)


def test_a_clean_file_is_written_back_byte_for_byte(path):
    write_pts(path, POINTS)
    assert path.read_text() == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("30.25", "3O.25"), "line 5: '3O.25' is not a number"),
        ("1O.5 2\n3 4\n", "line 1"),
        (CLEAN.replace("30.25 -4", "30.25"), "line 5"),
        (CLEAN.replace("-4", "-4 7"), "line 5"),
        (CLEAN.replace("-4", "inf"), "line 5.*limit"),
        (CLEAN.replace("30.25 -4\n", ""), "line 2: n_points is 3"),
        ("n_points: 99999999999\n1 2\n", "n_points"),
        ("1 2\n" * 10_001, "line 10001.*limit"),
        (" " * 2**21, "limit"),
        ("", "no points"),
        (CLEAN.encode("utf-16-le").decode("latin-1"), "UTF-8"),
    ],
    ids=lambda value: value[:12].encode("ascii", "ignore").hex(),
)
def test_errors_give_the_file_and_line(path, text, message):
    path.write_bytes(text.encode("latin-1"))
    with pytest.raises(ValueError, match=rf"face\.pts.*{message}"):
        read_pts(path)


coordinates = st.floats(-1e6, 1e6, width=32).filter(lambda value: not 0 < abs(value) < 1e-6)


@given(
    arrays(np.float32, st.tuples(st.integers(1, 20), st.just(2)), elements=coordinates), st.integers(0, 30)
)
def test_round_trip_is_exact(path, points, unlabelled):
    points[unlabelled : unlabelled + 1] = np.nan
    write_pts(path, points)
    np.testing.assert_array_equal(read_pts(path), points, strict=True)
