"""``train``, then ``predict`` and ``evaluate`` on what it wrote."""

import contextlib
import csv
import io
import json
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

from utaam_augment import VirtualFaceDataset, load_detector
from utaam_augment.cli import main
from utaam_augment.detectors import trainers
from utaam_augment.io.annotations import Face, read_annotations, write_annotations
from utaam_augment.io.formats.pts import read_pts
from utaam_augment.io.images import read_image, write_image


def command(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(word) for word in words])
    return status, out.getvalue(), err.getvalue()


def refusal(*words):
    status, _, err = command(*words)
    assert status == 1
    return err.splitlines()[-1]


@pytest.fixture(scope="module", autouse=True)
def small_stages():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(trainers.SDM.__init__.__kwdefaults__, "stages", [(44, 10), (70, 14), (90, 14)])
        yield


def write_photos(root, count, seed):
    faces = []
    for index, sample in enumerate(VirtualFaceDataset(count, size=128, seed=seed, yaw=40)):
        write_image(root / f"{index:02}.png", sample["image"])
        faces.append(Face(root / f"{index:02}.png", sample["keypoints"], sample["box"] + [-3, -9, 3, 0]))
    write_annotations(root, faces)
    return root


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), 24, 0)


@pytest.fixture(scope="module")
def trained(photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "detector.npz"
    options = [
        "--copies=1",
        "--blends=2",
        "--virtual=30",
        "--starts=500",
        "--seed=0",
        "--weights=auto",
        "--compare",
    ]
    held_out = write_photos(tmp_path_factory.mktemp("held-out"), 6, 1)
    status, out, err = command("train", photos, path, *options, held_out)
    assert status == 0, err
    return path, out


@pytest.fixture(scope="module")
def expected(photos, trained):
    detector, faces = load_detector(trained[0]), read_annotations(photos).faces
    return np.array([detector.predict(read_image(face.image), face.box) for face in faces])


def test_train_prints_the_weights_that_it_saved_and_the_comparison(trained):
    path, out = trained
    assert "CCR on 24 real, 24 re-posed, 30 virtual, 48 blended faces" in out
    printed = [
        re.search(rf"^  {name} (.*)", out, re.M)[1].split() for name in ("re-posed", "virtual", "blended")
    ]
    np.testing.assert_allclose(np.array(printed, float).T, load_detector(path).weights, atol=1e-3)
    assert re.search(r"real only +detector.npz\nNME +\d\.\d\d +\d\.\d\d", out)


def test_the_photos_that_it_compares_on_are_not_trained_on(tmp_path):
    write_photos(tmp_path / "photos" / "train", 12, 0)
    test = write_photos(tmp_path / "photos" / "test", 4, 1)
    for suffix in ".png", ".pts":
        shutil.copy(test / f"00{suffix}", tmp_path / "photos" / f"copy{suffix}")
    options = "--copies=0", "--virtual=0", "--starts=100", "--compare", test
    _, out, err = command("train", tmp_path / "photos", tmp_path / "a.npz", *options)
    assert "on 12 real faces" in out and "not training on 5 photo(s)" in err
    assert "held out" in refusal("train", test, tmp_path / "b.npz", *options)


def test_points_of_no_scheme_train_on_the_photos_alone(photos, tmp_path):
    faces = [replace(face, keypoints=face.keypoints[::6]) for face in read_annotations(photos).faces[:9]]
    write_annotations(labels := tmp_path / "labels.csv", faces)
    assert "--scheme" in refusal("train", labels, tmp_path / "own.npz", "--virtual=10")
    status, _, err = command("train", labels, tmp_path / "own.npz", "--starts=200")
    assert status == 0
    assert "training without re-posed faces" in err
    assert "of the box diagonal" in command("evaluate", tmp_path / "own.npz", labels)[1]
    assert "has 68 points per face, but a detector has 12" in refusal(
        "evaluate", tmp_path / "own.npz", photos
    )


@pytest.mark.parametrize("name", ["out.csv", "out.json", "out"])
def test_predict_needs_only_boxes(photos, trained, expected, tmp_path, name):
    bare = shutil.copytree(photos, tmp_path / "bare", ignore=shutil.ignore_patterns("*.pts"))
    source = bare / "boxes.csv" if name == "out.json" else bare
    assert command("predict", trained[0], source, tmp_path / name)[0] == 0
    written = [face.keypoints for face in read_annotations(tmp_path / name).faces]
    np.testing.assert_allclose(written, expected, atol=1e-3)
    assert not list(bare.glob("*.pts"))


def test_predict_reads_dlib_boxes_and_reports_one_off_its_image(photos, trained, tmp_path):
    boxes = "".join(f"<box top='20' left='{left}' width='80' height='80'/>" for left in (20, 900))
    xml = f"<dataset><images><image file='{photos / '00.png'}'>{boxes}</image></images></dataset>"
    (tmp_path / "boxes.xml").write_text(xml)
    status, _, err = command("predict", trained[0], tmp_path / "boxes.xml", tmp_path / "out.xml")
    assert status == 0
    assert "no points for 1 of 2 faces" in err
    assert len(read_annotations(tmp_path / "out.xml").faces) == 1


def test_predict_on_one_image(photos, trained, expected, tmp_path):
    face = read_annotations(photos).faces[3]
    assert command("predict", trained[0], face.image, tmp_path / "a.pts", "--box", *face.box.tolist())[0] == 0
    np.testing.assert_allclose(read_pts(tmp_path / "a.pts"), expected[3], atol=1e-3)
    assert "one image" in refusal("predict", trained[0], photos, tmp_path / "b.pts", "--box", 0, 0, 50, 50)


@pytest.fixture(scope="module")
def crops(photos, tmp_path_factory):
    """The photos, with neither points nor boxes."""
    folder = tmp_path_factory.mktemp("crops") / "crops"
    return shutil.copytree(photos, folder, ignore=shutil.ignore_patterns("*.pts", "*.csv"))


def test_predict_takes_photos_without_boxes_for_crops(photos, crops, trained, tmp_path):
    assert command("predict", trained[0], crops, tmp_path / "all.csv")[0] == 0
    assert command("predict", trained[0], crops / "03.png", tmp_path / "one.pts")[0] == 0
    found = np.array([face.keypoints for face in read_annotations(tmp_path / "all.csv").faces])
    assert np.median(np.abs(found - [face.keypoints for face in read_annotations(photos).faces])) < 2
    np.testing.assert_allclose(read_pts(tmp_path / "one.pts"), found[3], atol=1e-3)


def marks_in(path):
    """Each face's mark and confidence, read without our readers."""
    if path.suffix == ".json":
        return [
            (face["model_labelled"], face["score"]) for face in json.loads(path.read_text())["annotations"]
        ]
    if path.suffix == ".xml":
        boxes = ElementTree.parse(path).iter("box")
        return [(box.get("model_labelled"), box.get("detection_score")) for box in boxes]
    rows = csv.DictReader((path if path.suffix else path / "boxes.csv").read_text().splitlines())
    return [(row["model_labelled"], row["confidence"]) for row in rows]


@pytest.mark.parametrize("name", ["out.csv", "out.xml", "out.json", "out"])
def test_predict_marks_its_points_as_model_labelled_with_their_confidence(photos, trained, tmp_path, name):
    detector, faces = load_detector(trained[0]), read_annotations(photos).faces
    sure = [detector.predict(read_image(face.image), face.box, return_confidence=True)[1] for face in faces]
    level = np.median(sure)
    status, out, _ = command("predict", trained[0], photos, tmp_path / name, "--min-confidence", level)
    assert status == 0 and "left out 12" in out
    kept = [(1, confidence) for confidence in sure if confidence >= level]
    np.testing.assert_allclose(np.array(marks_in(tmp_path / name), float), kept, atol=1e-3)
    # The marks are no reason for augment to hold back an edit.
    status, _, err = command("augment", tmp_path / name, tmp_path / "more", "--copies=1", "--workers=1")
    assert status == 0 and "describes" not in err


def test_dlib_reads_the_confidence(photos, trained, tmp_path):
    dlib = pytest.importorskip("dlib")
    command("predict", trained[0], photos, tmp_path / "out.xml")
    images = dlib.image_dataset_metadata.load_image_dataset_metadata(str(tmp_path / "out.xml")).images
    scores = [box.detection_score for image in images for box in image.boxes]
    assert scores == [float(score) for _, score in marks_in(tmp_path / "out.xml")]


def test_predict_draws_on_request(photos, trained, expected, tmp_path):
    assert command("predict", trained[0], photos, tmp_path / "a.csv", "--draw", tmp_path / "drawn")[0] == 0
    assert len(list((tmp_path / "drawn").iterdir())) == 24
    changed = (read_image(tmp_path / "drawn" / "05.png") != read_image(photos / "05.png")).any(axis=2)
    distances = cdist(np.argwhere(changed)[:, ::-1], expected[5])
    assert distances.min(axis=0).max() < 1 and distances.min(axis=1).max() < 3.5
    one = photos / "05.png"
    assert command("predict", trained[0], one, tmp_path / "b.csv", "--draw", tmp_path / "b.jpg")[0] == 0
    assert Image.open(tmp_path / "b.jpg").size == (128, 128)
    assert "a folder" in refusal(
        "predict", trained[0], photos, tmp_path / "c.csv", "--draw", tmp_path / "c.png"
    )
    assert "exists already" in refusal("predict", trained[0], one, tmp_path / "d.csv", "--draw", one)


@pytest.mark.parametrize(("name", "message"), [("a.png", "--draw"), ("a.XLSX", ".csv")])
def test_predict_refuses_a_kind_of_file_that_it_does_not_write(photos, trained, tmp_path, name, message):
    assert message in refusal("predict", trained[0], photos, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_train_learns_from_unlabelled_photos_but_not_from_those_it_compares_on(photos, crops, tmp_path):
    test = write_photos(tmp_path / "test", 4, 1)
    more = shutil.copytree(crops, tmp_path / "more")
    shutil.copy(test / "00.png", more / "copy.png")
    options = "--copies=1", "--virtual=20", "--starts=400", "--unlabelled", more, "--compare", test
    status, out, err = command("train", photos, tmp_path / "a.npz", *options)
    assert status == 0 and "not training on 1 photo(s)" in err and "24/24" in err
    assert re.search(r"\d+ model-labelled, \d+ re-posed model-labelled faces", out)


def test_train_needs_no_labels(tmp_path):
    status, out, err = command(
        "train", "none", tmp_path / "a.npz", "--scheme=5", "--virtual=40", "--starts=200"
    )
    assert status == 0, err
    assert "on 0 real, 40 virtual faces" in out and load_detector(tmp_path / "a.npz").n_points == 5


def test_evaluate_prints_the_measures_and_draws_the_curve(photos, trained, expected, tmp_path):
    truth = np.array([face.keypoints for face in read_annotations(photos).faces])
    errors = 100 * np.linalg.norm(expected - truth, axis=2).mean(axis=1)
    errors /= np.linalg.norm(truth[:, 36] - truth[:, 45], axis=1)
    status, out, _ = command("evaluate", trained[0], photos, "--threshold=4", "--plot", tmp_path / "ced.png")
    assert status == 0
    assert re.search(rf"NME +{errors.mean():.2f}\nfailures above 4 +{(errors > 4).mean():.1%}\n", out)
    assert sum(map(int, re.findall(r"yaw \S+ \((\d+) faces", out))) == 24
    assert Image.open(tmp_path / "ced.png").format == "PNG"


def test_nothing_is_overwritten(photos, trained):
    def contents():
        return {path: path.read_bytes() for path in [*photos.iterdir(), trained[0]]}

    before = contents()
    assert "exists already" in refusal("train", photos, trained[0])
    assert "exists already" in refusal("predict", trained[0], photos, photos)
    assert "exists already" in refusal("predict", trained[0], photos, photos / "boxes.csv")
    assert "inside the input" in refusal("predict", trained[0], photos, photos / "new")
    assert "exists already" in refusal("evaluate", trained[0], photos, "--plot", photos / "00.png")
    assert contents() == before


def test_predict_warns_of_a_wrong_kind_of_box(photos, trained, tmp_path):
    faces = read_annotations(photos).faces
    write_annotations(tmp_path / "far.csv", [replace(face, box=face.box * 0.4) for face in faces])
    assert "confidence is low" in command("predict", trained[0], tmp_path / "far.csv", tmp_path / "a.csv")[2]
    assert "confidence is low" not in command("predict", trained[0], photos, tmp_path / "b.csv")[2]


def test_evaluate_measures_profiles_by_their_box(photos, trained, expected, tmp_path):
    faces = read_annotations(photos).faces
    truth = np.array([face.keypoints for face in faces])
    truth[:4, 42:48] = np.nan
    truth[4:6, 42:48] = truth[4:6, 36:42] + 2
    write_annotations(
        tmp_path / "some.csv", [replace(f, keypoints=p) for f, p in zip(faces, truth, strict=True)]
    )
    out = command("evaluate", trained[0], tmp_path / "some.csv")[1]
    diagonals = np.linalg.norm(np.nanmax(truth, axis=1) - np.nanmin(truth, axis=1), axis=1)
    errors = 100 * np.nanmean(np.linalg.norm(expected - truth, axis=2), axis=1) / diagonals
    assert "18 faces, errors in percent of the outer eye corners; 6 more" in out
    assert re.search(rf"24 faces, errors in percent of the box diagonal\n.*\nNME +{errors.mean():.2f}", out)


def test_a_damaged_photo_costs_only_its_own_points(photos, trained, expected, tmp_path):
    source = shutil.copytree(photos, tmp_path / "in")
    (source / "03.png").write_bytes((source / "03.png").read_bytes()[:300])
    status, _, err = command("predict", trained[0], source, tmp_path / "out.csv")
    found = [face.keypoints for face in read_annotations(tmp_path / "out.csv").faces]
    assert (
        status == 0 and "03.png is a damaged image" in err and np.allclose(found, np.delete(expected, 3, 0))
    )


def test_a_normalised_image_is_refused(photos, trained):
    face = read_annotations(photos).faces[0]
    with pytest.raises(ValueError, match="normalised"):
        load_detector(trained[0]).predict((read_image(face.image) / 255 - 0.45) / 0.225, face.box)


def test_train_leaves_a_file_that_appears_while_it_runs(photos, tmp_path, monkeypatch):
    fit, out = trainers.SDM.fit, tmp_path / "detector.npz"
    monkeypatch.setattr(trainers.SDM, "fit", lambda *arguments: out.write_text("theirs") and fit(*arguments))
    message = refusal("train", photos, out, "--copies=0", "--virtual=0", "--starts=100")
    assert out.read_text() == "theirs" and load_detector(message.split()[-1]).n_points == 68


def test_a_comparison_says_whether_it_is_beyond_chance(trained):
    assert re.search(r"detector.npz against real only: NME [-+]\d.* (within|beyond) chance", trained[1])


@pytest.mark.parametrize("name", ["out.csv", "out.xml", "out.json", "out"])
def test_a_file_of_predictions_scores_as_its_detector_does(photos, trained, tmp_path, name):
    assert command("predict", trained[0], photos, tmp_path / name)[0] == 0
    status, out, err = command("evaluate", trained[0], tmp_path / name, photos)
    assert status == 0, err
    ours, theirs = map(float, re.search(r"NME +(\S+) +(\S+)", out).groups())
    assert theirs == pytest.approx(ours, abs=0.25 if name == "out.xml" else 0.01)  # dlib has whole pixels.


def test_predictions_are_matched_by_photo_and_place_and_missing_ones_fail(photos, tmp_path):
    first = read_annotations(photos).faces
    faces = [*first, replace(first[0], keypoints=first[0].keypoints / 3, box=None)]
    write_annotations(truth := tmp_path / "truth.json", faces)
    for name, offset in ("near", 0.01), ("far", 0.03):
        with open(tmp_path / f"{name}.txt", "w") as file:
            for face in reversed(faces[:20] + faces[24:]):
                eyes_apart = np.linalg.norm(face.keypoints[36] - face.keypoints[45])
                x, y = face.keypoints.T
                print(*(x + offset * eyes_apart), *y, face.image.name, file=file)
    files = tmp_path / "near.txt", tmp_path / "far.txt"
    status, out, err = command("evaluate", *files, truth, "--prediction-columns", "x:68 y:68 image")
    assert status == 0, err
    assert re.search(r"NME +1.00 +3.00\nfailures above 10 +16.0% +16.0%", out)
    assert re.search(r"faces with no points +4 +4", out)
    assert "NME +2.00 +/- 0.00" in out and "worse beyond chance" in out


def test_predictions_for_other_photos_or_points_are_refused(photos, tmp_path):
    others = write_photos(tmp_path / "others", 2, 1)
    (others / "00.png").rename(others / "a.png")
    write_annotations(tmp_path / "a.csv", [Face(others / "a.png", read_pts(others / "00.pts"))])
    assert "no prediction for any photo" in refusal("evaluate", tmp_path / "a.csv", photos)
    faces = [Face(face.image, face.keypoints[::6]) for face in read_annotations(photos).faces]
    write_annotations(tmp_path / "b.json", faces)
    assert "68 points per face, but" in refusal("evaluate", tmp_path / "b.json", photos)
    assert "ua.stress_test" in refusal("evaluate", tmp_path / "b.json", photos, "--stress")


def test_evaluate_runs_the_stress_test(photos, trained, tmp_path):
    status, out, err = command("evaluate", trained[0], photos, "--stress", "--plot", tmp_path / "stress.png")
    assert status == 0, err
    assert re.search(r"yaw 60-90 +24 .*\+/-", out)
    assert Image.open(tmp_path / "stress.png").width > 1000
