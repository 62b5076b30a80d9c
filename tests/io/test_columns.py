"""Lists whose fields are stated, and the guard that refuses those whose fields are not certain."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import utaam_augment as ua
from utaam_augment.cli import main
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.io.annotations import read_annotations, write_annotations
from utaam_augment.io.columns import Columns, spelled
from utaam_augment.io.images import write_image

WIDTH, HEIGHT = 420, 300
OWN_POINTS = [17, 26, 36, 45, 30, 48, 54, 57, 21, 22, 8]


@pytest.fixture(scope="module")
def faces(pretrained):
    """Twelve faces' 68 points, five points and box, all over a photo."""
    rng, faces = np.random.default_rng(0), []
    for number in range(12):
        pose = {"identity": number, "yaw": rng.uniform(-25, 25), "size": int(rng.integers(90, 160))}
        shift = rng.uniform(0, (260, 140))
        points, five = (pretrained.synthesize(**pose, scheme=n)["keypoints"] + shift for n in (68, 5))
        faces.append(
            (points.round(2), five.round(2), np.rint([points.min(0) - 3, points.max(0) + 3]).ravel())
        )
    return faces


@pytest.fixture
def listed(tmp_path):
    write_image(tmp_path / "a b.png", np.zeros((HEIGHT, WIDTH, 3), np.uint8))

    def write(rows, name="list.txt", separator=" ", title=""):
        lines = (
            separator.join(f"{cell:g}" if not isinstance(cell, str) else cell for cell in row) for row in rows
        )
        (tmp_path / name).write_text(title + "".join(f"{line}\n" for line in lines))
        return tmp_path / name

    return write


def sized(box):
    return [*box[:2], *box[2:] - box[:2]]


# Each gives a line's numbers, the points that they hold, and whether the box is among them.
LAYOUTS = {
    "MTCNN": lambda p, five, box: ([*box[[0, 2, 1, 3]], *five.ravel()], five, True),
    "MTFL": lambda p, five, box: ([*five.T.ravel(), 1, 2, 2, 3], five, False),
    "Menpo": lambda p, five, box: ([*box, *five.ravel(), *p.ravel()], p, True),
    "box last": lambda p, five, box: ([*p.ravel(), *box], p, True),
    "own, sized box": lambda p, five, box: ([*sized(box), *p[OWN_POINTS].ravel()], p[OWN_POINTS], True),
    "own, corners": lambda p, five, box: ([*box, *p[OWN_POINTS].ravel()], p[OWN_POINTS], True),
    "own, split": lambda p, five, box: (p[OWN_POINTS].T.ravel(), p[OWN_POINTS], False),
    "own, attributes": lambda p, five, box: ([*p[OWN_POINTS].ravel(), 0, 1], p[OWN_POINTS], False),
    "depths": lambda p, five, box: (np.c_[p, p[:, 1] / 7].ravel(), p, False),
    "fractions": lambda p, five, box: ([*(p / (WIDTH, HEIGHT)).ravel(), 0, 1, 0, -12.5, 3.1, 4.4], p, False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("name", "separator"), [("list.txt", " "), ("list.txt", "\t"), ("list.txt", ",")])
def test_a_list_with_more_than_points_is_refused_with_the_columns_that_read_it(
    faces, listed, layout, name, separator
):
    lines = [LAYOUTS[layout](*face) for face in faces]
    path = listed([["a b.png", *numbers] for numbers, *_ in lines], name, separator)
    with pytest.raises(ValueError, match=r"list\.txt.*most likely") as refusal:
        ua.LandmarkDataset(path)
    found = read_annotations(path, columns=re.search('columns="(.*?)"', str(refusal.value))[1])
    for read, (_, points, has_box), (*_, box) in zip(found.faces, lines, faces, strict=True):
        assert np.allclose(read.keypoints, points, atol=0.01)
        assert np.allclose(read.box, box) if has_box else read.box is None
    write_annotations(path.with_name("out.txt"), found, found.format)
    before, after = (
        re.split(r"[\s,]+", file.read_text().strip()) for file in (path, path.with_name("out.txt"))
    )
    for old, new in zip(before, after, strict=True):
        assert old == new or float(old) == pytest.approx(float(new), rel=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_plain_points_of_any_symmetric_layout_are_read(faces, listed, seed):
    rng = np.random.default_rng(seed)
    half = np.r_[36, 48, rng.choice(68, rng.integers(1, 12))]
    chosen = rng.permutation(np.unique(np.r_[half, np.asarray(resolve_scheme(68).mirror)[half]]))
    found = read_annotations(listed([["a b.png", *points[chosen].ravel()] for points, *_ in faces]))
    assert np.allclose(found.faces[3].keypoints, faces[3][0][chosen])


def test_a_table_whose_numbered_columns_begin_with_a_box_is_refused(faces, listed):
    title = ",".join(["image", *map(str, range(14))]) + "\n"
    path = listed([["a b.png", *box, *five.ravel()] for _, five, box in faces], "faces.csv", ",", title)
    with pytest.raises(ValueError, match=r'faces\.csv.*columns="image box xy:5"'):
        read_annotations(path)
    assert np.allclose(read_annotations(path, columns="image box xy:5").faces[0].keypoints, faces[0][1])


def test_augment_writes_a_stated_list_in_its_own_fields_and_first_pixel(pretrained, tmp_path):
    face = pretrained.synthesize(size=128, scheme=5)
    write_image(tmp_path / "in/a.png", face["image"])
    numbers = " ".join(f"{value:.2f}" for value in (face["keypoints"] + 1).T.ravel())
    (tmp_path / "in/train.list").write_text(f"a.png anna {numbers} 17\n")
    columns = "image person x:5 y:5 skip first=1"
    options = [
        "--columns",
        columns,
        "--describes=person=person",
        "--copies=1",
        "--originals",
        "--workers=1",
    ]
    assert (
        main(
            ["augment", str(tmp_path / "in/train.list"), str(tmp_path / "out"), "--yaw", "30", "30", *options]
        )
        == 0
    )
    same, turned = ua.LandmarkDataset(tmp_path / "out/train.list", columns=columns).faces
    assert np.allclose(same.keypoints, face["keypoints"], atol=0.01)
    assert ua.estimate_pose(turned.keypoints, scheme=5)[0] == pytest.approx(30, abs=8)
    lines = [line.split() for line in (tmp_path / "out/train.list").read_text().splitlines()]
    assert [(line[1], line[-1]) for line in lines] == [("anna", "17"), ("anna", "nan")]


@pytest.mark.parametrize(
    ("image", "labels", "head"),
    [
        ("0.png", "0_ldmks.txt", ""),
        ("images/0.png", "landmarks/0.txt", "68\n"),
        ("0.png", "0.TXT", "x y\r\n\r\n"),
    ],
)
def test_a_text_file_of_points_for_each_photo(faces, tmp_path, image, labels, head):
    points, _, box = faces[0]
    write_image(tmp_path / image, np.zeros((HEIGHT, WIDTH, 3), np.uint8))
    (tmp_path / labels).parent.mkdir(exist_ok=True)
    text = "".join(f"{x:g} {y:g}\n" for x, y in points)
    (tmp_path / labels).write_text(head + text)
    assert np.allclose(read_annotations(tmp_path).faces[0].keypoints, points)
    (tmp_path / labels).write_text(" ".join(f"{value:g}" for value in box) + "\n" + text)
    with pytest.raises(ValueError, match=f'{re.escape(labels)}.*columns="box xy:68"'):
        read_annotations(tmp_path)
    (face,) = read_annotations(tmp_path, columns="box xy first=1").faces
    assert np.allclose(face.keypoints, points - 1) and np.allclose(face.box, box - 1)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("image x:5 y:4", "as many x as y"),
        ("image left top xy:5", "a box needs"),
        ("image image xy:5", "image twice"),
        ("image xy:5 first=2", "none of first=0"),
        ("image xy:0", "neither a field's name"),
        ("xy:5", "which field is the image"),
        ("image xy:4", "line 1: 10 numbers do not fit"),
        ("image xy:6", "line 1: 10 numbers do not fit"),
    ],
)
def test_wrong_columns_are_named(faces, listed, columns, message):
    with pytest.raises(ValueError, match=message):
        read_annotations(listed([["a b.png", *faces[0][1].ravel()]]), columns=columns)


@pytest.mark.parametrize(
    "columns", ["image box xy:68", "x:5 y:5 skip:4 image", "image age xyv:21", "xyz:3 image"]
)
def test_fields_are_spelled_as_they_were_stated(columns):
    assert spelled(Columns.parse(columns).fields(0)) == columns


@given(st.lists(st.sampled_from(["x", "y", "v", "skip", "age"]), max_size=12))
def test_any_fields_have_a_spelling(fields):
    words = (word.partition(":") for word in spelled(fields).split())
    names = [
        [name] if name in ("skip", "age") else list(name)
        for name, _, count in words
        for _ in range(int(count or 1))
    ]
    assert [name for group in names for name in group] == fields


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "11 80 200 205 0 0 0 0 0 0 face\nx\ny\n"),
        (
            "table.csv",
            "image,x0,y0,v0,x1,y1,v1,x2,y2,v2,x3,y3,v3,x4,y4,v4\n"
            "a,117,109,2,162,109,1,139,130,109,1,139,130,2,121,2",
        ),
        ("drawn.json", '{"shapes": [{"label": "eye", "points": []}], "imagePath": "a.png"}'),
    ],
)
def test_a_garbled_file_is_named(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=name):
        read_annotations(tmp_path / name)
