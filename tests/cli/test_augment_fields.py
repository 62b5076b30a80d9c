"""What ``augment`` does with everything in a file but the points."""

import csv
import json
import os

import numpy as np
import pytest
from PIL import Image

import utaam_augment as ua
from utaam_augment.cli import main
from utaam_augment.io.annotations import FORMATS, Face, read_annotations, write_annotations
from utaam_augment.io.images import read_image, write_image
from utaam_augment.model.render.lids import eye_aspect_ratio


@pytest.fixture
def points(portrait, tmp_path):
    write_image(tmp_path / "in" / "a.png", portrait["image"])
    return np.rint(portrait["keypoints"])


def augmented(source, *options):
    """The original and its turned copy, as read back."""
    out = source.parent.with_name("out")
    words = ["augment", source, out, "--copies=1", "--originals", "--workers=1", "--yaw", 40, 40, *options]
    assert main([*map(str, words), "--seed=0"]) == 0
    return read_annotations(out).faces


def coco_file(folder, **fields):
    images = [{"id": 1, "file_name": "a.png"}]
    (folder / "f.json").write_text(json.dumps({"images": images, "annotations": [{"image_id": 1, **fields}]}))
    return folder / "f.json"


def flat(points, flag):
    return np.column_stack([points, np.full(len(points), flag)]).ravel().tolist()


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "yolo"])
@pytest.mark.parametrize("value", [-1, 0])
def test_placeholders_are_unlabelled_and_written_back(points, tmp_path, format, value):
    points[[3, 20, 50]] = value - (format == "pts")
    source = tmp_path / "in" / f"f{FORMATS[format]}"
    write_annotations(source, [Face(tmp_path / "in" / "a.png", points)])
    _, turned = augmented(source)
    assert np.flatnonzero(~turned.labelled).tolist() == [3, 20, 50]
    assert np.array_equal(turned.coordinates(format)[[3, 20, 50]], points[[3, 20, 50]])
    assert ua.estimate_pose(turned.keypoints)[0] > 35 and turned.any_box.min() > 20


def test_a_file_of_flags_1_keeps_that_convention(points, tmp_path):
    augmented(coco_file(tmp_path / "in", keypoints=flat(points, 1), yaw=6, note="kept"))
    assert ua.LandmarkDataset(tmp_path / "out")[0]["visible"].all()
    original, turned = json.loads((tmp_path / "out" / "f.json").read_text())["annotations"]
    assert {*original["keypoints"][2::3], *turned["keypoints"][2::3]} == {1}
    assert original["yaw"] == 6 and "yaw" not in turned and turned["note"] == "kept"


def test_whole_body_files_give_the_face(points, tmp_path):
    body = flat(np.full((17, 2), 30), 2)
    fields = {
        "keypoints": body,
        "bbox": [0, 0, 256, 256],
        "face_kpts": flat(points, 1),
        "face_box": [40, 40, 170, 170],
    }
    original, turned = augmented(coco_file(tmp_path / "in", **fields, face_valid=True))
    assert np.array_equal(original.keypoints, points) and original.box.tolist() == [40, 40, 210, 210]
    written = json.loads((tmp_path / "out" / "f.json").read_text())["annotations"][1]
    assert ua.estimate_pose(turned.keypoints)[0] > 35 and written["bbox"] == fields["bbox"]
    assert written["keypoints"] == [0] * 15 + body[15:]


def test_a_tables_crop_follows_and_its_pose_is_dropped_aloud(points, tmp_path, capsys):
    def crop(points):
        return [np.ptp(points, axis=0).max() / 200, *(points.min(axis=0) + points.max(axis=0)) / 2]

    titles = ["image_name", "scale", "center_w", "center_h", "Yaw", "age"]
    titles += [f"original_{k}_{axis}" for k in range(68) for axis in "xy"]
    with open(source := tmp_path / "in" / "f.csv", "w") as file:
        csv.writer(file).writerows([titles, ["a.png", *crop(points), 6, 31, *points.ravel()]])
    _, turned = augmented(source)
    _, original, row = csv.reader((tmp_path / "out" / "f.csv").read_text().splitlines())
    assert np.allclose(np.array(row[1:4], float), crop(turned.keypoints), atol=1e-3)
    assert (original[4:6], row[4:6]) == (["6", "31"], ["", "31"]) and ": Yaw" in capsys.readouterr().err


@pytest.mark.parametrize("format", ["csv", "coco"])
def test_a_field_that_may_describe_the_expression_keeps_it(points, tmp_path, capsys, format):
    if format == "coco":
        source = coco_file(tmp_path / "in", keypoints=flat(points, 2), eyes_open=1, y=4, id=7)
    else:
        titles = ["image", "eyes_open", "y", "id", *(f"{axis}{k}" for k in range(68) for axis in "xy")]
        with open(source := tmp_path / "in" / "f.csv", "w") as file:
            csv.writer(file).writerows([titles, ["a.png", 1, 4, 7, *points.ravel()]])

    def least_opening(out, *options):
        words = ["augment", source, tmp_path / out, "--copies=12", "--yaw", 0, 9, "--expression=1", *options]
        assert main([*map(str, words), "--seed=0", "--workers=1"]) == 0
        return min(eye_aspect_ratio(face.keypoints) for face in read_annotations(tmp_path / out).faces)

    assert least_opening("kept") > 0.7 * eye_aspect_ratio(points)
    said = capsys.readouterr().err
    assert "--describes 'eyes_open=nothing'" in said and "'id'" not in said and "dropped" not in said
    assert least_opening("widened", "--describes", "eyes_open=person", "--describes=y=nothing") < 0.05
    assert main(["augment", str(source), str(tmp_path / "no"), "--describes=eye_open=person"]) == 1
    assert "no field 'eye_open'" in capsys.readouterr().err


def test_a_field_with_a_row_for_each_point_is_dropped_aloud(points, tmp_path, capsys):
    fields = {"pts": points.tolist(), "visibility": [1] * 68}
    augmented(coco_file(tmp_path / "in", keypoints=flat(points, 2), **fields))
    original, turned = json.loads((tmp_path / "out" / "f.json").read_text())["annotations"]
    assert original.keys() - turned.keys() == fields.keys() and "pts, visibility" in capsys.readouterr().err


def test_wflws_pose_attribute_follows(points, tmp_path):
    (source := tmp_path / "in" / "f.txt").write_text(
        f"{' '.join(map(str, points.ravel()))} 40 40 210 210 0 0 0 1 0 0 a.png"
    )
    augmented(source)
    assert ["".join(line.split()[-7:-1]) for line in (tmp_path / "out" / "f.txt").open()] == [
        "000100",
        "100100",
    ]


@pytest.mark.parametrize("lighting", [0, 1])
def test_light_and_expression_can_be_left_alone(portrait, points, tmp_path, lighting):
    write_annotations(source := tmp_path / "in" / "f.csv", [Face(tmp_path / "in" / "a.png", points)])
    still = "--yaw", 0, 0, "--pitch", 0, 0, "--expression=0", "--occluders=0"
    _, copy = augmented(source, *still, "--lighting", lighting)
    assert np.array_equal(read_image(copy.image), portrait["image"]) == (lighting == 0)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_dlibs_labels_lie_on_the_stored_pixels(portrait, points, tmp_path, orientation):
    write_annotations(source := tmp_path / "in" / "f.xml", [Face(tmp_path / "in" / "a.png", points)])
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(portrait["image"]).save(tmp_path / "in" / "a.png", exif=exif)
    original, _ = augmented(source)
    assert np.array_equal(ua.LandmarkDataset(source)[0]["image"], portrait["image"])
    assert np.array_equal(read_image(original.image, original.size), portrait["image"])


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_labels_on_a_shown_photo_are_written_for_dlib_on_its_stored_pixels(tmp_path, orientation):
    pixels, points = (
        np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8),
        [[5, 9], [30, 7], [9, 33]],
    )
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(pixels).save(photo := tmp_path / "a.png", exif=exif)
    write_annotations(tmp_path / "f.xml", [Face(photo, np.array(points, np.float32))])
    x, y = read_annotations(tmp_path / "f.xml").faces[0].keypoints.astype(int).T
    assert np.array_equal(pixels[y, x], [read_image(photo)[y, x] for x, y in points])


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "yolo"])
def test_a_latin_1_file_name(points, tmp_path, format):
    photo = (tmp_path / "in" / "a.png").rename(tmp_path / "in" / os.fsdecode(b"caf\xe9.png"))
    write_annotations(source := tmp_path / "in" / f"f{FORMATS[format]}", [Face(photo, points)])
    assert [face.image.name for face in augmented(source)] == ["café-pose0.png", "café-pose1.png"]
