import csv
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from utaam_augment.io.table import SampleRow, read_sample_table, read_table

CLEAN = (
    "image,landmarks,identity,yaw,pitch,pose,usable,hidden\n"
    "a.jpg,a.pts,007,-41.5,2,left,1,0 1 36\n"
    "sub/b.jpg,sub/b.pts,José,0.25,,front,0,\n"
)


def rows_of(folder, text):
    (folder / "samples.csv").write_bytes(text.encode())
    return read_sample_table(folder / "samples.csv")


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CLEAN, (2, 3)),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), (2, 3)),
        (CLEAN.replace(",", "\t"), (2, 3)),
        (CLEAN.replace(",", " , "), (2, 3)),
        (CLEAN.replace(",", ";").replace("41.5", "41,5").replace("0.25", "0,25"), (2, 3)),
        (CLEAN.replace("-41.5", '"-41,5"').replace("0.25", '"0,25"'), (2, 3)),
        ('Session "2, by image\n\n' + CLEAN.replace("\n", "\n,,,\n"), (5, 7)),
        (CLEAN.replace("image,landmarks", "Image,LANDMARKS").replace("sub/", "sub\\"), (2, 3)),
        (CLEAN.replace(",1,", ",TRUE,").replace(",0,\n", ",no\n"), (2, 3)),
    ],
)
def test_ordinary_spellings_give_the_same_rows(tmp_path, text, lines):
    a, b = tmp_path / "a", tmp_path / "sub" / "b"
    files = [(path.with_suffix(".jpg"), path.with_suffix(".pts")) for path in (a, b)]
    assert rows_of(tmp_path, text) == [
        SampleRow(lines[0], *files[0], "007", -41.5, 2, "left", hidden=(0, 1, 36)),
        SampleRow(lines[1], *files[1], "José", 0.25, 0, "front", usable=False),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",yaw,", ",angle,", "lacks yaw"),
        (",pitch,", ",yaw,", "line 1: two columns are named yaw"),
        ("-41.5", "left", "line 2: yaw: 'left' is not a number"),
        ("-41.5", "", "line 2: yaw is empty"),
        ("-41.5", "415", "line 2.*degrees"),
        ("-41.5", "-41,5", "line 2: 9 cells"),
        ("José", "", "line 3: identity is empty"),
        (",1,", ",maybe,", "line 2: usable"),
        ("0 1 36", "0-7", "line 2: hidden"),
        ("0 1 36", '"0 1 36', "line 2: a quote"),
        ("007", '"007', "line 2: a quote"),
        ("-41.5", '"1,234"', "line 2: 1,234 is ambiguous"),
    ],
)
def test_errors_name_the_row(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=rf"samples\.csv.*{message}"):
        rows_of(tmp_path, CLEAN.replace(old, new))


def test_a_label_in_another_case_is_the_same_state(tmp_path):
    assert rows_of(tmp_path, CLEAN + "c.jpg,c.pts,JOSÉ,-40,,Left\n")[-1].pose == "left"


def test_a_missing_sample_needs_no_files(tmp_path):
    row = rows_of(tmp_path, CLEAN + ",,008,,,,0,\n")[-1]
    assert not row.usable and math.isnan(row.yaw)


def test_the_london_table(data):
    rows = read_sample_table(data / "london" / "samples.csv")
    assert len({row.identity for row in rows}) == 102 and sum(not row.usable for row in rows) == 32


names = st.text("ab é,;\t\"'|\n", max_size=8).map(lambda text: f"x{text}x")


@given(
    st.lists(st.tuples(names, st.floats(-1e6, 1e6)), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_whatever_the_csv_module_writes_is_read(tmp_path_factory, rows, separator, mark):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with open(path, "w", newline="", encoding="utf-8") as file:
        spelled = [(name, repr(value).replace(".", mark)) for name, value in rows]
        csv.writer(file, delimiter=separator).writerows([("A title",), ("Name", "Value"), *spelled])
    assert [(row.text("name"), row.number("value")) for row in read_table(path, ("name", "value"))] == rows
