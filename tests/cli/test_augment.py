import json
import shutil
from dataclasses import replace

import dlib
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from utaam_augment import load_pretrained
from utaam_augment.cli import main
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.io.annotations import FORMATS, Face, read_annotations, write_annotations
from utaam_augment.io.formats.pts import read_pts, write_pts
from utaam_augment.io.images import read_image, write_image


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """Two portraits and a photo of two people."""
    root = tmp_path_factory.mktemp("originals")
    people = [load_pretrained().synthesize(identity=index, yaw=10, size=96) for index in range(4)]
    write_image(root / "a" / "Zoë & co.JPG", people[0]["image"])
    write_image(root / "b.png", people[1]["image"])
    write_image(root / "pair.png", np.hstack([person["image"] for person in people[2:]]))
    names = ["a/Zoë & co.JPG", "b.png", "pair.png", "pair.png"]
    shifts = [0, 0, 0, (96, 0)]
    return root, [
        (name, person["keypoints"] + shift) for name, person, shift in zip(names, people, shifts, strict=True)
    ]


@pytest.fixture
def dataset(originals, tmp_path):
    def make(format="pts", relabel=lambda points: points):
        root = shutil.copytree(originals[0], tmp_path / "in")
        path = root if format == "pts" else root / f"train{FORMATS[format]}"
        write_annotations(path, [Face(root / name, relabel(points)) for name, points in originals[1]], format)
        return path

    return make


def augment(source, out, options=""):
    return main(["augment", str(source), str(out), "--workers=1", "--seed=0", "--copies=2", *options.split()])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "yolo"])
def test_every_face_of_every_copy_is_turned_and_the_format_and_input_stay(dataset, tmp_path, format):
    source = dataset(format)
    before = contents(tmp_path / "in")
    assert augment(source, tmp_path / "out", "--yaw 20 25") == 0
    assert contents(tmp_path / "in") == before
    given, found = read_annotations(source), read_annotations(tmp_path / "out")
    assert found.format == format and not found.report()
    for face, index in zip(found.faces, [0, 0, 1, 1, 2, 3, 2, 3], strict=True):
        old = given.faces[index]
        assert read_image(face.image).shape == read_image(old.image).shape
        # The nose swings to image-right of the jaw, and the face stays where it was.
        lead = [points[30, 0] - points[[0, 16], 0].mean() for points in (old.keypoints, face.keypoints)]
        assert lead[1] > lead[0] + 4 and np.abs(face.keypoints - old.keypoints).max() < 25
        assert face.synthetic or format == "wflw"


def test_dlib_trains_on_the_output(dataset, tmp_path):
    assert augment(dataset("dlib"), tmp_path / "out", "--originals") == 0
    labels, predictor = str(tmp_path / "out" / "train.xml"), str(tmp_path / "predictor.dat")
    options = dlib.shape_predictor_training_options()
    options.cascade_depth, options.num_trees_per_cascade_level, options.oversampling_amount = 4, 30, 4
    options.nu, options.num_threads = 0.3, 1
    dlib.train_shape_predictor(labels, predictor, options)
    faces = read_annotations(labels).faces
    assert [face.synthetic for face in faces[:3]] == [False, True, True] and len(faces) == 12
    predict = dlib.shape_predictor(predictor)
    for face in faces:
        parts = predict(read_image(face.image), dlib.rectangle(*map(int, face.box))).parts()
        assert np.abs([(part.x, part.y) for part in parts] - face.keypoints).mean() < 1.5


def test_pycocotools_scores_the_output_against_itself(dataset, tmp_path):
    assert augment(dataset("coco"), tmp_path / "out") == 0
    truth = COCO(tmp_path / "out" / "train.json")
    assert (len(truth.imgs), len(truth.anns)) == (6, 8)
    for image in truth.imgs.values():
        assert read_image(tmp_path / "out" / image["file_name"]).shape[:2] == (
            image["height"],
            image["width"],
        )
    keys = ("image_id", "category_id", "keypoints")
    results = [{key: face[key] for key in keys} | {"score": 1} for face in truth.anns.values()]
    scorer = COCOeval(truth, truth.loadRes(results), "keypoints")
    scorer.params.kpt_oks_sigmas = np.full(68, 0.02)
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    assert scorer.stats[0] == pytest.approx(1)


def test_the_bytes_do_not_depend_on_the_number_of_workers(dataset, tmp_path):
    source = dataset()
    assert augment(source, tmp_path / "one") == augment(source, tmp_path / "two", "--workers 2") == 0
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


def test_the_scheme_follows_the_count_and_unlabelled_points_stay_so(dataset, tmp_path):
    def as_wflw(points):
        return np.where(np.arange(98)[:, None] == 5, np.nan, resolve_scheme(98).weights @ points)

    assert augment(dataset("csv", as_wflw), tmp_path / "out") == 0
    for face in read_annotations(tmp_path / "out").faces:
        assert face.synthetic and np.flatnonzero(~face.labelled).tolist() == [5]


def test_an_unknown_count_needs_a_scheme(dataset, tmp_path, capsys):
    kept = [36, 45, 30, 48, 54, 8, 19]
    source = dataset(relabel=lambda points: points[kept])
    assert augment(source, tmp_path / "out") == augment(source, tmp_path / "out", "--scheme 68") == 1
    assert capsys.readouterr().err.count(" 7 points") == 2
    (tmp_path / "s.json").write_text(json.dumps({"n_points": 7, "anchors": dict(enumerate(kept[:6]))}))
    assert augment(source, tmp_path / "out", f"--scheme {tmp_path / 's.json'}") == 0
    assert all(face.synthetic for face in read_annotations(tmp_path / "out").faces)


def test_shapes_that_are_no_face_are_counted_and_copied_as_they_are(dataset, tmp_path, capsys):
    source = dataset()
    write_pts(source / "b.pts", np.random.default_rng(0).permutation(read_pts(source / "b.pts")))
    assert augment(source, tmp_path / "out", "--copies 1") == 0
    assert "1 face(s) could not be turned" in capsys.readouterr().out
    np.testing.assert_array_equal(read_image(tmp_path / "out" / "b-pose1.png"), read_image(source / "b.png"))
    assert (tmp_path / "out" / "b-pose1.pts").read_bytes() == (source / "b.pts").read_bytes()


def test_photos_with_one_stem_or_outside_the_files_folder_get_names_of_their_own(dataset, tmp_path):
    face = read_annotations(dataset()).faces[1]
    write_image(face.image.with_suffix(".bmp"), read_image(face.image))
    write_annotations(tmp_path / "x" / "f.csv", [face, replace(face, image=face.image.with_suffix(".bmp"))])
    assert augment(tmp_path / "x" / "f.csv", tmp_path / "out", "--copies 1") == 0
    assert sorted(path.name for path in (tmp_path / "out").glob("*.png")) == ["b-pose1.png", "b~2-pose1.png"]


def test_strays_are_reported_and_a_damaged_photo_can_be_added_once_repaired(dataset, tmp_path, capsys):
    source = dataset()
    photo = (source / "b.png").read_bytes()
    (source / "lonely.png").write_bytes(photo)
    shutil.copy(source / "b.pts", source / "lost.pts")
    (source / "b.png").write_bytes(photo[:200])
    assert augment(source, tmp_path / "out") == 1
    errors = capsys.readouterr().err
    assert "1 image without labels" in errors and "1 label without an image" in errors
    assert "b.png" in errors.splitlines()[-1] and len(read_annotations(tmp_path / "out").faces) == 6
    (source / "b.png").write_bytes(photo)
    assert augment(source, tmp_path / "out") == augment(source, tmp_path / "whole") == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_the_output_may_not_lie_in_the_input_nor_come_from_other_labels(dataset, tmp_path, capsys):
    source = dataset()
    (tmp_path / "link").symlink_to(source)
    for out in source, source / "more", tmp_path / "link" / "more", tmp_path:
        assert augment(source, out) == 1
    assert not (source / "more").exists() and augment(source, tmp_path / "out") == 0
    shutil.copy(source / "pair_1.pts", source / "b.pts")
    assert augment(source, tmp_path / "out") == 1 and "input differs" in capsys.readouterr().err
