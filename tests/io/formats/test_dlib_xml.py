import dlib
import numpy as np
import pytest

from utaam_augment.io.annotations import read_annotations, write_annotations

metadata = dlib.image_dataset_metadata


def xml(parts, prologue=""):
    box = f"<box top='1' left='2' width='30' height='40'>\n{parts}</box>"
    return f"{prologue}<dataset><images>\n<image file='a.jpg'>{box}</image></images></dataset>"


def parts(names):
    return "".join(f"<part name='{name}' x='{index}' y='5'/>\n" for index, name in enumerate(names))


def as_dlib_reads(path):
    dataset = metadata.load_image_dataset_metadata(str(path))
    return dataset.name, [
        (
            image.filename,
            [(box.rect, box.label, box.ignore, box.occluded, dict(box.parts)) for box in image.boxes],
        )
        for image in dataset.images
    ]


def test_a_file_that_dlib_saved_is_read_and_means_the_same_to_dlib_once_rewritten(folder_with):
    root = folder_with("Zoë.jpg", "empty.jpg")
    face, crowd, photo, empty = metadata.box(), metadata.box(), metadata.image(), metadata.image()
    dataset = metadata.dataset()
    face.rect, face.label, face.occluded = dlib.rectangle(5, 6, 40, 50), "née", True
    for index in range(3):
        face.parts[f"{index:02}"] = dlib.point(10 + index, -index)
    crowd.rect, crowd.ignore = dlib.rectangle(50, 6, 70, 30), True
    photo.filename, empty.filename, dataset.name = "Zoë.jpg", "empty.jpg", "mine"
    photo.boxes = metadata.boxes([face, crowd])
    dataset.images.extend([photo, empty])
    metadata.save_image_dataset_metadata(dataset, str(root / "theirs.xml"))

    found = read_annotations(root / "theirs.xml")
    (read,) = found.faces
    assert read.keypoints.tolist() == [[10, 0], [11, -1], [12, -2]] and read.box.tolist() == [5, 6, 40, 50]
    assert read.image == root / "Zoë.jpg" and found.unlabelled_images == [root / "empty.jpg"]
    write_annotations(root / "ours.xml", found)
    assert as_dlib_reads(root / "ours.xml") == as_dlib_reads(root / "theirs.xml")


def test_parts_are_ordered_by_number_and_an_unused_number_keeps_its_place(folder_with):
    names = [11, 10, 9, 8, 7, 6, 4, 3, 2, 1, 0]
    prologue = "\ufeff<?xml version='1.0' encoding='ISO-8859-1'?>\r\n"
    root = folder_with("a.jpg", texts={"a.xml": xml(parts(names), prologue)})
    expected = [10, 9, 8, 7, 6, np.nan, 5, 4, 3, 2, 1, 0]
    np.testing.assert_array_equal(read_annotations(root).faces[0].keypoints[:, 0], expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (xml(parts("012"), "<!DOCTYPE dataset [<!ENTITY a 'aaaa'>]>"), "line 1: XML entities"),
        (xml(parts("011")), "line 5: the box has two parts"),
        (xml(parts("012")).replace("x='1'", "x='one'"), "line 4: 'one' is not a number"),
        (xml(parts("012")).replace("x='1'", ""), "line 4: the attribute 'x' is missing"),
        (xml(parts("012"))[:-5], "line 6: bad XML"),
        ("<annotation/>", "<dataset>"),
    ],
)
def test_errors_give_the_file_and_line(folder_with, text, message):
    with pytest.raises(ValueError, match=rf"a\.xml.*{message}"):
        read_annotations(folder_with("a.jpg", texts={"a.xml": text}) / "a.xml")
