import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from utaam_augment.io.annotations import FORMATS, Face, read_annotations, write_annotations
from utaam_augment.io.images import read_image, write_image
from utaam_augment.io.text import read_text

NAMES = ["12 a.jpg", "=1+1.png", "b.c.JPG", "sub/Zoë, 'x' & y.jpg"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for name in NAMES:
        write_image(root / name, np.zeros((6, 8, 3), np.uint8))
    return root


def random_faces(root, seed, n_points, whole):
    rng = np.random.default_rng(seed)
    faces = []
    for index, name in enumerate(sorted([*NAMES, *rng.choice(NAMES, 2)], key=NAMES.index)):
        points = (rng.uniform(1, 4000, (n_points, 2)) * rng.choice([0.01, 1]) - (50, 0)).astype(np.float32)
        points[(index + 2) % n_points] = 3, 4
        points[(index + 1) % n_points] = points[np.arange(n_points) != index % n_points].mean(axis=0)
        box = np.sort(rng.uniform(-50, 4000, (2, 2)), axis=0).ravel().astype(np.float32)
        points[index % n_points] = np.nan
        visible = np.isfinite(points[:, 0]) & (np.arange(n_points) != (index + 1) % n_points)
        points, box = (
            (np.rint(points) if "points" in whole else points),
            (np.rint(box) if "box" in whole else box),
        )
        faces.append(Face(root / name, points, box, visible, synthetic=bool(index % 2)))
    return faces


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "yolo"])
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), n_points=st.sampled_from([3, 5, 68, 98, 106]))
def test_round_trips_are_exact(photos, format, seed, n_points):
    faces = random_faces(photos, seed, n_points, {"dlib": "points box", "wflw": "box"}.get(format, ""))
    out = photos.with_name(f"{photos.name}-{format}")
    shutil.rmtree(out, ignore_errors=True)
    first, second = (out / f"{name}{FORMATS[format]}" for name in ("first", "second"))
    write_annotations(first, faces)
    write_annotations(second, read_annotations(first))
    found = read_annotations(second)
    assert found.format == format and not found.report()
    for read, face in zip(found.faces, faces, strict=True):
        assert read.image.name == face.image.name and read.image.is_file()
        np.testing.assert_array_equal(read.keypoints, face.keypoints, strict=True)
        np.testing.assert_array_equal(read.box, face.box, strict=True)
        if format != "wflw":
            np.testing.assert_array_equal(read.visible, face.visible)
            assert read.synthetic == face.synthetic
    if format != "pts":
        assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize("name", ["12 a.pts", "boxes.csv", "f.xml", "f.json", "f.txt", "f.csv"])
def test_a_damaged_file_is_read_or_refused_by_name(photos, tmp_path, name):
    root = shutil.copytree(photos, tmp_path / "photos")
    source = root / name if name.startswith("f.") else root
    face = random_faces(root, 0, 5, "")[0]
    write_annotations(source, [face, replace(face, image=root / NAMES[2])])
    clean = (root / name).read_bytes()
    pieces = [
        b"",
        b"\n",
        b",",
        b'"',
        b"-",
        b"e99",
        b"\xff",
        b"<",
        b"[]",
        b"{}",
        b"null",
        b"9" * 400,
        b"/",
        b"\0",
    ]

    @settings(max_examples=100)
    @given(st.integers(0, len(clean)), st.integers(0, 12), st.sampled_from(pieces))
    def check(start, length, piece):
        (root / name).write_bytes(clean[:start] + piece + clean[start + length :])
        try:
            faces = read_annotations(source).faces
        except ValueError as error:
            assert str(root) in str(error)
        else:
            assert all(face.keypoints.dtype == np.float32 and face.labelled.any() for face in faces)

    check()


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "yolo"])
def test_nothing_is_overwritten(folder_with, format):
    root = folder_with("a.jpg")
    path, faces = root / f"out{FORMATS[format]}", [Face(root / "a.jpg", np.arange(6.0).reshape(3, 2))]
    write_annotations(path, faces)
    with pytest.raises(FileExistsError):
        write_annotations(path, faces)


@pytest.mark.parametrize("suffix", [".xml", ".json", ".txt", ".csv"])
def test_missing_and_unlabelled_images_are_counted_and_far_ones_can_be_named(folder_with, suffix):
    root = folder_with("far/a.jpg", "far/b.jpg", "far/c.jpg")
    faces = [Face(root / "far" / name, np.arange(6.0).reshape(3, 2)) for name in ("a.jpg", "b.jpg")]
    write_annotations(root / "far" / f"f{suffix}", faces)
    path = (root / "far" / f"f{suffix}").rename(root / f"f{suffix}")
    (root / "far" / "b.jpg").unlink()
    with pytest.raises(ValueError, match=r"2 labels without an image.*--images"):
        read_annotations(path)
    found = read_annotations(path, images=root / "far")
    names = [[path.name for path in paths] for paths in (found.missing_images, found.unlabelled_images)]
    assert len(found.faces) == 1 and names == [["b.jpg"], ["c.jpg"]]


@pytest.mark.parametrize("suffix", [".xml", ".json", ".csv"])
def test_a_stated_size_that_contradicts_exif_is_kept_or_refused(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (80, 60)).save(tmp_path / "a.jpg", exif=exif)
    write_annotations(
        tmp_path / f"f{suffix}", [Face(tmp_path / "a.jpg", np.full((3, 2), 9.0), size=(80, 60))]
    )
    found = read_annotations(tmp_path / f"f{suffix}")
    assert read_image(found.faces[0].image, found.faces[0].size).shape == (60, 80, 3)
    for faces in found, found.faces:
        with pytest.raises(ValueError, match="EXIF"):
            write_annotations(tmp_path / "pts", faces)


def test_a_file_name_is_no_formula_in_a_spreadsheet(photos, tmp_path):
    root = shutil.copytree(photos, tmp_path / "photos")
    write_annotations(root / "f.csv", random_faces(root, 0, 3, ""))
    assert "\n./=1+1.png," in (root / "f.csv").read_text()


FIVE = "20 20 60 20 40 35 25 50 55 50"
FIVE_PTS = "21 21\n61 21\n41 36\n26 51\n56 51\n"
FIVE_TITLES = [f"{axis}{index}" for index in range(5) for axis in "xy"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("note", ["Zoë à la fenêtre", "é", "€5 “Straße” ½", "ÅÄÖ ÅÄÖ", "plain"])
def test_text_in_excels_encodings(folder_with, encoding, note):
    text = f"image;note;{';'.join(FIVE_TITLES)}\r\na.png;{note};{FIVE.replace(' ', ';')}\r\n"
    root = folder_with("a.png", texts={"f.csv": text.encode(encoding)})
    write_annotations(root / "again.csv", read_annotations(root / "f.csv"))
    assert (root / "again.csv").read_text("utf-8") == text.replace("\r", "")


@settings(max_examples=150)
@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff"), max_size=30))
def test_utf_8_is_never_taken_for_anything_else(photos, text):
    (path := photos.with_name("text.txt")).write_text(f"a.png,{text},1.5", "utf-8")
    assert read_text(path) == f"a.png,{text},1.5"


@pytest.mark.parametrize(
    ("line", "box"),
    [
        (f"{FIVE} 10 8 70 58", [10, 8, 70, 58]),
        (FIVE, None),
        ("20 20 1 60 20 1 40 35 1 25 50 2 55 50 1", None),
    ],
)
def test_a_list_may_end_in_a_box_or_have_flags(folder_with, line, box):
    root = folder_with("a.png", texts={"f.txt": f"{line} a.png\n"})
    found = read_annotations(root / "f.txt")
    (face,) = found.faces
    assert face.keypoints.ravel().tolist() == list(map(int, FIVE.split())) and np.array_equal(face.box, box)
    write_annotations(root / "again.txt", found)
    assert (root / "again.txt").read_text() == f"{line} a.png\n"


def test_labels_off_their_image_or_in_fractions(folder_with):
    root = folder_with("a.png", "b.png", "c.png", texts={"a.pts": FIVE_PTS, "b.pts": FIVE_PTS})
    (root / "c.pts").write_text("200 200\n300 200\n250 290\n220 320\n280 320\n")
    found = read_annotations(root)
    assert len(found.faces) == 2 and "1 face wholly off its image" in found.report()
    shutil.copy(root / "c.pts", root / "b.pts")
    with pytest.raises(ValueError, match=r"b\.pts.*cropped or resized"):
        read_annotations(root)
    for name in "abc":
        (root / f"{name}.pts").write_text("0.2 0.3\n0.7 0.3\n0.5 0.6\n")
    with pytest.raises(ValueError, match="fractions"):
        read_annotations(root)


@pytest.mark.parametrize("photo", ["photos/sub/a.png", "photos/a.png"])
def test_pts_files_may_lie_apart_from_their_images(folder_with, photo):
    root = folder_with(photo, texts={"labels/sub/a.pts": FIVE_PTS})
    assert read_annotations(root / "labels", root / "photos").faces[0].image == root / photo


@pytest.mark.parametrize(
    "table", ["name,left,top\nset/a.png,1,2", "file,x_min,y_min,x_max,y_max\nset/a.png,1,2,x,4"]
)
def test_a_table_of_boxes_above_the_folder_must_be_readable(folder_with, table):
    root = folder_with("set/a.png", texts={"set/a.pts": FIVE_PTS, "boxes.csv": table})
    with pytest.raises(ValueError, match=r"boxes\.csv, line"):
        read_annotations(root / "set")


@pytest.mark.parametrize("cell", ["x " * 20_000, '"' + "7\n" * 20_000 + '"'], ids=["long", "lines"])
def test_no_message_quotes_more_than_a_line(folder_with, cell):
    root = folder_with(texts={"f.csv": f"image,{','.join(FIVE_TITLES)}\n{cell},{FIVE.replace(' ', ',')}\n"})
    with pytest.raises(ValueError) as refusal:
        read_annotations(root / "f.csv")
    assert len(str(refusal.value)) < 700 and "\n" not in str(refusal.value)
