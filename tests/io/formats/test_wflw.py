import numpy as np
import pytest

from utaam_augment.io.annotations import read_annotations, write_annotations

POINTS = np.arange(196).reshape(98, 2) / 4
COORDINATES = " ".join(f"{value:g}" for value in POINTS.ravel())
LINE = f"{COORDINATES} 1 2 50 55 0 1 0 0 1 0 0--Parade/my photo.jpg\n"


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        "\ufeffTraining list, 2018\r\n\r\n" + LINE.replace("\n", " \r\n"),
        LINE.replace(" ", "\t", 206).replace("/", "\\").replace(".jpg", ".JPG"),
        LINE.replace(".", ",").replace(",jpg", ".jpg"),
    ],
    ids=range(4),
)
def test_a_list_finds_its_images_where_wflw_unpacks_them(folder_with, text):
    name = "WFLW_annotations/list_98pt_rect_attr_train_test/train.txt"
    root = folder_with("WFLW_images/0--Parade/my photo.jpg", texts={name: text})
    found = read_annotations(root / name)
    np.testing.assert_array_equal(found.faces[0].keypoints, POINTS)
    assert found.faces[0].box.tolist() == [1, 2, 50, 55]
    write_annotations(root / "WFLW_images" / "out.txt", found)
    assert (root / "WFLW_images" / "out.txt").read_text() == LINE


@pytest.mark.parametrize("box", ["", "8 9 50.5 55 "])
def test_short_lists_have_no_attributes_and_maybe_no_box(folder_with, pretrained, box):
    points = np.rint(4 * pretrained.synthesize(size=60, scheme="wflw")["keypoints"]) / 4
    line = f"{' '.join(f'{value:g}' for value in points.ravel())} {box}a.jpg\n"
    root = folder_with("a.jpg", texts={"test.txt": line})
    found = read_annotations(root)
    assert found.faces[0].keypoints.shape == (98, 2) and (found.faces[0].box is None) == (not box)
    write_annotations(root / "out.txt", found)
    assert (root / "out.txt").read_text() == (root / "test.txt").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" 10.25 ", " ", "205 numbers"),
        (" 10.25 10.5 ", " ", "204 numbers"),
        (" 10.25 ", " 1O.25 ", "'1O.25' is not a number"),
        (" 0--Parade/my photo.jpg", "", "name is missing"),
    ],
)
def test_errors_give_the_file_and_line(folder_with, old, new, message):
    root = folder_with("0--Parade/my photo.jpg", texts={"a.txt": LINE * 2 + LINE.replace(old, new)})
    with pytest.raises(ValueError, match=rf"a\.txt, line 3.*{message}"):
        read_annotations(root / "a.txt")
