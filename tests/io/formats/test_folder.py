import unicodedata

import numpy as np
import pytest

from utaam_augment.io.annotations import Face, read_annotations, write_annotations

LEFT, RIGHT = "11 11\n21 11\n16 21\n", "51 11\n61 11\n56 21\n"
HEADER = "file,x_min,y_min,x_max,y_max\n"


def test_images_find_their_labels_and_the_rest_is_counted(folder_with):
    images = ["a.v2.JPG", "pair.png", "own_1.jpg", "own.jpg", "sub/Zoë.jpeg", "whole.png", "lonely.jpg"]
    labels = ["a.v2.PTS", "pair_1.pts", "pair_2.pts", "own_1.pts", "own.pts", "whole.png.pts", "lost.pts"]
    labels.append(unicodedata.normalize("NFD", "sub/zoë.pts"))
    root = folder_with(*images, texts=dict.fromkeys(labels, LEFT) | {"._own.pts": b"\0\5\xff"})
    (root / "sub" / "loop").symlink_to(root)
    found = read_annotations(root)
    names = [face.image.relative_to(root).as_posix() for face in found.faces]
    assert names == ["a.v2.JPG", "own.jpg", "own_1.jpg", "pair.png", "pair.png", "sub/Zoë.jpeg", "whole.png"]
    assert (found.unlabelled_images, found.missing_images) == ([root / "lonely.jpg"], [root / "lost.pts"])
    assert "1 image without labels" in found.report() and "1 label without an image" in found.report()


def test_boxes_come_from_a_parent_folder_and_go_to_the_face_they_cover(folder_with):
    rows = "set/train/two.jpg,48,8,62,22\nset\\train\\two.jpg,8,8,22,22\nset/test/x.jpg,bad,,,\n"
    texts = {"set/train/two_1.pts": LEFT, "set/train/two_2.pts": RIGHT, "set/train/one.pts": LEFT}
    texts |= {"boxes.csv": HEADER + rows, "set/boxes.csv": "parcel,weight\n1,2\n"}
    root = folder_with("set/train/two.jpg", "set/train/one.jpg", texts=texts)
    one, left, right = read_annotations(root / "set" / "train").faces
    assert one.box is None and (left.box.tolist(), right.box.tolist()) == ([8, 8, 22, 22], [48, 8, 62, 22])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"b.pts": LEFT + "1 1\n", "c.pts": LEFT}, r"b\.pts: 4 points, where 2 other faces have 3"),
        ({"twin.pts": LEFT}, r"could label twin\.jpg or twin\.png"),
        ({"boxes.csv": HEADER + "\na.jpg,30,0,20,20\n"}, r"boxes\.csv, line 3: a box needs"),
        ({"boxes.csv": "file,x,y\n"}, r"boxes\.csv.*x_min"),
    ],
)
def test_errors_name_the_file(folder_with, texts, message):
    root = folder_with("a.jpg", "b.jpg", "c.jpg", "twin.jpg", "twin.png", texts={"a.pts": LEFT} | texts)
    with pytest.raises(ValueError, match=message):
        read_annotations(root)


def test_boxes_for_files_that_are_not_there_are_reported_once(folder_with):
    texts = {"a.pts": LEFT, "lost.pts": LEFT, "boxes.csv": HEADER + "lost.jpg,1,1,9,9\nold/a.jpg,1,1,9,9\n"}
    root = folder_with("a.jpg", texts=texts)
    assert read_annotations(root).missing_images == [root / "lost.pts", root / "old" / "a.jpg"]


def test_a_folder_with_nothing_to_read(folder_with):
    root = folder_with("a.jpg", "b.jpg")
    with pytest.raises(ValueError, match="2 images without labels"):
        read_annotations(root)
    with pytest.raises(FileNotFoundError):
        read_annotations(root / "typo")


def test_writing_refuses_names_that_would_read_back_as_another_photos_labels(folder_with):
    root = folder_with("a.jpg", "a_1.jpg")
    faces = [Face(root / name, np.ones((3, 2))) for name in ("a.jpg", "a.jpg", "a_1.jpg")]
    with pytest.raises(ValueError, match="rename"):
        write_annotations(root / "out", faces)


def test_a_split_of_300w(data):
    found = read_annotations(data / "300w" / "ibug")
    assert len(found.faces) == 135 and not found.report()
    for face in found.faces:
        assert (face.box[:2] < face.keypoints.mean(axis=0)).all()
        assert (face.keypoints.mean(axis=0) < face.box[2:]).all()
