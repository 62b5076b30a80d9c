"""Files as the tools that own their formats write and read them."""

import base64
import json
from dataclasses import replace

import cv2
import dlib
import numpy as np
import pytest
import yaml
from PIL import Image

import utaam_augment as ua
from utaam_augment.cli import main
from utaam_augment.io.annotations import Face, read_annotations, write_annotations
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.images import write_image

FIVE = np.array([[20, 20], [60, 20], [40, 35], [25, 50], [55, 50]], np.float32)
FLAGGED = " ".join(f"{x:g} {y:g} 0.0" for x, y in FIVE)
GRADIENT = np.broadcast_to(np.arange(0, 240, 3, dtype=np.uint8)[:, None], (60, 80, 3))


def coco(images, annotations):
    images = [{"id": number} | image for number, image in enumerate(images)]
    entries = [{"id": number, "image_id": number} | entry for number, entry in enumerate(annotations)]
    return json.dumps({"images": images, "annotations": entries, "categories": [{"id": 1, "name": "face"}]})


def triples(points):
    return np.c_[points, np.full(len(points), 2)].ravel().tolist()


def point(label, place):
    return {"label": label, "points": [place.tolist()], "shape_type": "point"}


def augment(source, out, *options):
    return main(["augment", str(source), str(out), "--workers=1", "--seed=0", "--copies=1", *options])


def test_scrfds_list_has_sizes_and_boxes_of_corners(folder_with):
    root = folder_with("a.png", texts={"label.txt": f"# a.png 80 60\n10 8 70 58 {FLAGGED}\n"})
    (face,) = read_annotations(root).faces
    assert np.array_equal(face.keypoints, FIVE) and face.box.tolist() == [10, 8, 70, 58]


@pytest.mark.parametrize("suffix", ["avif", "jp2", "tga", "pcx"])
def test_a_photo_in_any_of_pillows_formats_gets_its_own_face(folder_with, suffix):
    text = "".join(f"# {name}\n10 8 60 50 {FLAGGED} 0.9\n" for name in ("a.png", f"b.{suffix}"))
    root = folder_with("a.png", texts={"label.txt": text})
    Image.fromarray(GRADIENT).save(root / f"b.{suffix}")
    first, second = read_annotations(root / "label.txt").faces
    assert first.image.name == "a.png" and np.abs(second.read_photo() - GRADIENT.astype(int)).max() < 6


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_set_of_deep_photos_is_scaled_alike(tmp_path, bits, channels):
    bright = GRADIENT[..., :channels].astype(np.uint16) << (bits - 8)
    for name, values in ("bright", bright), ("dark", bright // 8):
        cv2.imwrite(str(tmp_path / f"{name}.png"), values)
        write_pts(tmp_path / f"{name}.pts", FIVE)
    faces = ua.LandmarkDataset(tmp_path)
    assert np.abs(faces[0]["image"] - GRADIENT.astype(int)).max() <= 1
    assert np.abs(faces[1]["image"] - GRADIENT / 8).max() <= 1


def test_a_tables_names_may_lack_their_suffix_and_its_flags_may_be_cocos(folder_with):
    titles = ",".join(f"x{k},y{k},v{k}" for k in range(5))
    cells = ",".join(f"{x:g},{y:g},{flag}" for (x, y), flag in zip(FIVE, (2, 1, 2, 2, 2), strict=True))
    root = folder_with("a.png", texts={"faces.csv": f"image,{titles}\na,{cells}\n"})
    found = read_annotations(root)
    assert found.faces[0].image.name == "a.png" and found.faces[0].visible.tolist() == [1, 0, 1, 1, 1]
    write_annotations(
        root / "out.csv", [replace(found.faces[0], visible=np.arange(5) != 3)], header=found.header
    )
    assert (root / "out.csv").read_text().split()[1].split(",")[3::3] == ["2", "2", "2", "1", "2"]
    with pytest.raises(ValueError, match=r"could be a\.jpg or a\.png"):
        read_annotations(folder_with("a.jpg") / "faces.csv")


def test_labelme_may_hold_the_picture_and_spell_a_label_in_several_ways(tmp_path):
    picture = base64.b64encode(cv2.imencode(".png", GRADIENT)[1]).decode()
    for number, nose in enumerate(["nose", "Nose", "nose "]):
        shapes = list(map(point, ["a", "b", nose, "x", "y"], FIVE))
        content = {"shapes": shapes, "imagePath": "gone.png", "imageData": picture}
        (tmp_path / f"{number}.json").write_text(json.dumps(content))
    faces = read_annotations(tmp_path).faces
    assert np.array_equal([face.keypoints for face in faces], [FIVE] * 3)
    assert np.array_equal(faces[2].read_photo(), GRADIENT)


def test_a_hand_in_cvat_is_no_face(folder_with):
    parts = "".join(f'<points label="{k}" points="{x:g},{y:g}"/>' for k, (x, y) in enumerate(FIVE))
    skeletons = "".join(f'<skeleton label="{label}">{parts}</skeleton>' for label in ("face", "Left hand"))
    text = f'<annotations><version>1.1</version><image name="a.png">{skeletons}</image></annotations>'
    with pytest.warns(UserWarning, match="left out 'Left hand'"):
        assert len(read_annotations(folder_with("a.png", texts={"a.xml": text})).faces) == 1


def test_dlib_and_we_read_each_others_names(folder_with, monkeypatch):
    name = "R&D.png"
    monkeypatch.chdir(root := folder_with(name, "bell\a.png"))
    write_annotations(root / "ours.xml", [Face(root / name, FIVE)])
    theirs = dlib.image_dataset_metadata.load_image_dataset_metadata("ours.xml")
    assert theirs.images[0].filename == name
    dlib.image_dataset_metadata.save_image_dataset_metadata(theirs, "theirs.xml")
    assert read_annotations("theirs.xml").faces[0].image == root / name
    with pytest.raises(ValueError, match=r"cannot hold 'bell.*rename"):
        write_annotations(root / "bell.xml", [Face(root / "bell\a.png", FIVE)])
    assert not (root / "bell.xml").exists()


def test_mmposes_300vw_counts_from_one_and_a_doubtful_file_says_so(folder_with):
    name, entry = "001/imgs/000001.png", {"keypoints": triples(FIVE + 1), "center": [40, 35], "scale": 0.2}
    root = folder_with(name, "a.png", texts={"train.json": coco([{"file_name": name}], [entry])})
    write_annotations(root / "again.json", read_annotations(root / "train.json"))
    for file in "train.json", "again.json":
        assert np.array_equal(read_annotations(root / file).faces[0].keypoints, FIVE)
    assert json.loads((root / "again.json").read_text())["annotations"][0]["keypoints"] == entry["keypoints"]
    (root / "300VW.json").write_text(coco([{"file_name": "a.png"}], [entry]))
    with pytest.warns(UserWarning, match="cannot be told"):
        read_annotations(root / "300VW.json")
    assert np.array_equal(read_annotations(root / "300VW.json", columns="first=1").faces[0].keypoints, FIVE)


@pytest.mark.parametrize("ignores_exif", [True, False])
def test_a_quarter_turned_photo_tells_how_the_half_turned_ones_were_labelled(tmp_path, ignores_exif):
    for name, orientation in ("quarter.png", 6), ("half.png", 3):
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.fromarray(GRADIENT).save(tmp_path / name, exif=exif)
    width, height = (80, 60) if ignores_exif else (60, 80)
    images = [
        {"file_name": "quarter.png", "width": width, "height": height},
        {"file_name": "half.png", "width": 80, "height": 60},
    ]
    (tmp_path / "a.json").write_text(coco(images, [{"keypoints": triples(FIVE)}] * 2))
    half = read_annotations(tmp_path).faces[1].read_photo()
    assert np.array_equal(half, GRADIENT if ignores_exif else GRADIENT[::-1, ::-1])


def test_a_box_that_is_an_annotation_of_its_own_follows_the_face(pretrained, tmp_path):
    face = pretrained.synthesize(size=128)
    write_image(tmp_path / "in/a.png", face["image"])
    low, high = face["keypoints"].min(axis=0), face["keypoints"].max(axis=0)
    boxes = [{"image_id": 0, "bbox": box} for box in ([*low.tolist(), *(high - low).tolist()], [0, 0, 2, 2])]
    (tmp_path / "in/a.json").write_text(
        coco([{"file_name": "a.png"}], [{"keypoints": triples(face["keypoints"])}, *boxes])
    )
    assert augment(tmp_path / "in", tmp_path / "out", "--yaw", "35", "35") == 0
    turned, box, corner = read_annotations(tmp_path / "out/a.json").records
    assert np.abs(turned.keypoints.min(axis=0) - low).max() > 2
    assert np.allclose(box.box, [*turned.keypoints.min(axis=0), *turned.keypoints.max(axis=0)], atol=0.1)
    assert np.allclose(corner.box, [0, 0, 2, 2], atol=0.5)


@pytest.fixture
def yolo(pretrained, tmp_path):
    """Makes a dataset in ``datasets/faces`` with these settings, and gives its file."""
    root, face = tmp_path / "datasets/faces", pretrained.synthesize(size=100, scheme=5)
    line = "0 0.5 0.5 0.6 0.6 " + " ".join(map(str, triples((face["keypoints"] + 0.5) / 100)))
    for split in "train", "val":
        write_image(root / f"images/{split}/a.png", face["image"])
        (root / "labels" / split).mkdir(parents=True)
        (root / "labels" / split / "a.txt").write_text(line)
    write_image(root / "images/train/empty.png", GRADIENT)

    def make(place=root, **settings):
        place.mkdir(exist_ok=True)
        (place / "data.yaml").write_text(
            yaml.safe_dump({"train": "images/train", "kpt_shape": [5, 3]} | settings)
        )
        return place / "data.yaml"

    return make


def test_yolo_output_keeps_its_validation_classes_and_backgrounds_and_can_flip(yolo, tmp_path, capsys):
    source, out = yolo(validation="images/val", nc=2, flip_idx=[0, 1, 2, 3, 4]), tmp_path / "out"
    assert augment(source, out, "--originals") == 0
    assert "flip_idx swapped no points" in capsys.readouterr().err
    settings = yaml.safe_load((out / "data.yaml").read_text())
    assert settings["val"] == [str(source.parent / "images/val")] and settings["flip_idx"] == [1, 0, 2, 4, 3]
    assert settings["nc"] == 2 and "names" not in settings
    labels = {path.name: path.read_text() for path in (out / "labels/train").iterdir()}
    assert (
        sorted(labels) == ["a-pose0.txt", "a-pose1.txt", "empty-pose0.txt"] and not labels["empty-pose0.txt"]
    )
    assert (out / "images/train/empty-pose0.png").exists()
    (out / "labels/train/a-pose1.txt").unlink()
    assert augment(source, out, "--originals") == 0
    assert (out / "labels/train/a-pose1.txt").read_text() == labels["a-pose1.txt"]


@pytest.mark.parametrize("path", ["datasets/faces", "faces"])
def test_yolos_path_is_taken_from_the_working_or_the_datasets_folder(yolo, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    assert len(read_annotations(yolo(tmp_path / "configs", path=path)).faces) == 1
    with pytest.raises(ValueError, match=r"data\.yaml names .*gone.*which is not there"):
        read_annotations(yolo(tmp_path / "configs", path="gone"))


def test_yolos_list_may_name_its_photos_from_darknets_folder(yolo):
    settings = yolo(train="train.txt")
    settings.with_name("train.txt").write_text("data/images/train/a.png\n")
    assert read_annotations(settings.parent).faces[0].keypoints.shape == (5, 2)


def test_a_folder_with_no_labels_names_the_file_that_was_not_understood(folder_with):
    with pytest.raises(ValueError, match=r"points\.npy was not understood"):
        read_annotations(folder_with("a.png", texts={"points.npy": "?"}))


def test_a_point_whose_flag_is_blank_or_missing_is_visible(folder_with):
    text = "image,x0,y0,v0,x1,y1,v1,x2,y2,v2,x3,y3\na.png,20,20,2,60,20,1,40,35,,40,50\n"
    found = read_annotations(root := folder_with("a.png", texts={"faces.csv": text}))
    assert found.faces[0].visible.tolist() == [True, False, True, True]
    write_annotations(root / "out.csv", found)
    assert (root / "out.csv").read_text() == text
