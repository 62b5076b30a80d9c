"""SDM and CCR on cartoon faces, whose points are known exactly."""

import io
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image
from torch.utils.data import Subset

from benchmarks.detectors import rolled
from utaam_augment import CCR, SDM, ReposedDataset, VirtualFaceDataset, load_detector
from utaam_augment.detectors.features.cropped_faces import crop_faces
from utaam_augment.detectors.features.crops import SEARCH_SIZE, crop_face
from utaam_augment.detectors.features.starts import place_in_box
from utaam_augment.detectors.held_out import copies_of
from utaam_augment.detectors.runner import Runner
from utaam_augment.detectors.weighting import HeldOutSearch, scheduled_weights
from utaam_augment.geometry.boxes import tight_box
from utaam_augment.geometry.scheme_recognition import upright_mean
from utaam_augment.geometry.scheme_tables import SKETCH_68
from utaam_augment.geometry.similarity import as_complex, similarity, transform_points
from utaam_augment.metrics import nme

QUICK = {"stages": [(40, 10), (60, 12), (80, 12)], "starts": 600, "progress": False}
STROKES = np.split(np.arange(68), [17, 22, 27, 31, 36, 42, 48, 60])


def cartoons(count, seed, points=slice(None)):
    rng, faces = np.random.default_rng(seed), []
    for _ in range(count):
        shape = SKETCH_68 * [1, rng.uniform(0.85, 1.15)]
        shape[17:, 0] += rng.normal(0, 0.1)
        shape[48:, 1] += rng.normal(0, 0.05)
        placement = similarity(rng.uniform(30, 40), rng.normal(0, 8), rng.normal(64, 4, 2))
        shape = transform_points(placement, shape - shape.mean(axis=0))
        image = rng.integers(180, 200, (128, 128), np.uint8)
        cv2.polylines(image, [np.rint(16 * shape[s]).astype(np.int32) for s in STROKES], False, 30, 2, 16, 4)
        box = tight_box(shape) + np.tile(rng.normal(0, 3, 2), 2) + [0, -12, 0, 0]
        faces.append({"image": image, "keypoints": shape[points], "box": box})
    return faces


def error(detector, faces):
    predicted = detector.predict([face["image"] for face in faces], [face["box"] for face in faces])
    return np.linalg.norm(predicted - [face["keypoints"] for face in faces], axis=2).mean()


def changed(faces, key, change):
    return [face | {key: change(face[key])} for face in faces]


@pytest.fixture(scope="module")
def real():
    return cartoons(48, 0)


@pytest.fixture(scope="module")
def unseen():
    return cartoons(20, 1)


@pytest.fixture(scope="module")
def detector(real):
    return SDM(0, **QUICK).fit(real)


def test_it_finds_new_faces_to_within_a_pixel(detector, unseen):
    assert error(detector, unseen) < 1
    assert (detector.n_points, detector.scheme.name, detector.weights.shape) == (68, "68", (3, 0))


def test_a_seed_repeats_the_file_and_loading_repeats_the_points(detector, real, unseen, tmp_path):
    for name, model in {
        "a": detector,
        "b": SDM(0, **QUICK).fit(real),
        "c": SDM(1, **QUICK).fit(real),
    }.items():
        model.save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()
    loaded = load_detector(tmp_path / "a")
    assert error(loaded, unseen) == error(detector, unseen)
    assert loaded.scheme == detector.scheme


@pytest.mark.parametrize(
    "member",
    ["sites1", "stage0_scales", "stage3_directions", "stage2_levels", "start_shape", "verifier_biases"],
)
def test_a_damaged_file_is_named(detector, tmp_path, member):
    detector.save(tmp_path / "good.npz")
    wrong = io.BytesIO()
    np.save(wrong, np.full((3, 2), 99))
    with zipfile.ZipFile(tmp_path / "good.npz") as good, zipfile.ZipFile(tmp_path / "bad.npz", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, wrong.getvalue() if name == f"{member}.npy" else good.read(name))
    with pytest.raises(ValueError, match=r"bad\.npz is damaged"):
        load_detector(tmp_path / "bad.npz")


def test_every_kind_of_image_and_batch_gives_the_same_points(detector, unseen):
    image, box = unseen[0]["image"], unseen[0]["box"]
    expected, rgb = detector.predict(image, box), np.dstack([image] * 3)
    assert (expected.shape, expected.dtype) == ((68, 2), np.float32)
    for kind in (rgb, rgb / np.float32(255), Image.fromarray(rgb)):
        np.testing.assert_array_equal(detector.predict(kind, list(box)), expected)
    for batch in (rgb, image, [image, rgb], np.stack([rgb, rgb]), np.stack([image, image])):
        np.testing.assert_allclose(detector.predict(batch, [box, box]), [expected] * 2, atol=0.02)
    assert detector.predict(image, np.zeros((0, 4))).shape == (0, 68, 2)
    with pytest.raises(ValueError, match="1 images for 2 boxes"):
        detector.predict([image], [box, box])


def test_rounding_the_regressors_to_bytes_hardly_moves_a_point(real, unseen, monkeypatch):
    trained = []
    round_them = Runner.of
    monkeypatch.setattr(Runner, "of", lambda *parts: trained.extend(parts) or round_them(*parts))
    runner = SDM(0, **QUICK).fit(real)._search.runner
    space, cascade, _ = trained
    for face in unseen:
        start = place_in_box(space.start_shape, face["box"])
        crop, matrix = crop_face(face["image"], start, SEARCH_SIZE)
        state = transform_points(matrix, start)[None].astype(np.float32)
        plain = cascade.run(space, [crop], state)[-1]
        assert np.abs(runner.run(crop, as_complex(state[0]), 0)[0] - as_complex(plain[0])).mean() < 0.05


def test_a_large_face_and_one_at_the_edge(detector, unseen):
    image, points, box = unseen[0].values()
    large = detector.predict(cv2.resize(image, None, fx=12, fy=12), 12 * box + 5.5)
    assert np.abs((large - 5.5) / 12 - points).mean() < 1
    cut = detector.predict(image[:, 40:], box - [40, 0, 40, 0])
    assert np.abs(cut + np.array([40, 0]) - points).mean() < 3


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ([200, 10, 260, 70], "off the 128 x 128 image"),
        ([60, 60, 40, 40], "not x_min"),
        ([0.2, 0.2, 0.8, 0.8], "in pixels"),
        ([np.nan, 0, 50, 50], "not x_min"),
        ([0, 0, 50], r"\(4,\) or \(B, 4\)"),
    ],
)
def test_a_bad_box_is_refused(detector, unseen, box, message):
    with pytest.raises(ValueError, match=message):
        detector.predict(unseen[0]["image"], box)


def test_synthetic_faces_alone_start_from_tight_boxes(real, unseen):
    pairs = [(face["image"], face["keypoints"]) for face in real]
    tight = [face | {"box": tight_box(face["keypoints"])} for face in unseen]
    assert error(CCR(0, **QUICK).fit([], synthetic=[pairs]), tight) < 1


def test_synthetic_faces_start_from_the_real_kind_of_box(real, unseen):
    def loose(faces):
        return changed(faces, "box", lambda box: box + np.array([-20, -45, 20, 0]))

    synthetic = [(face["image"], face["keypoints"]) for face in real[5:]]
    assert error(SDM(0, **QUICK).fit(loose(real[:5]), synthetic), loose(unseen)) < 1.2


@pytest.mark.parametrize("points", [[36, 45], [0, 8, 16, 19, 30, 45, 48]])
def test_any_points_train_without_a_scheme(points):
    detector = SDM(0, **QUICK).fit(cartoons(48, 0, points))
    assert detector.scheme is None
    assert error(detector, cartoons(20, 1, points)) < 1.5


def test_unlabelled_points_do_no_harm(real, unseen):
    rng = np.random.default_rng(0)
    holed = changed(real, "keypoints", lambda points: np.where(rng.random((68, 1)) < 0.3, np.nan, points))
    holed[0]["keypoints"][:] = np.nan
    holed[1]["keypoints"][:42] = np.nan
    holed[2]["keypoints"] += 1000
    holed[3]["box"] = holed[3]["box"] + 500
    with pytest.warns(UserWarning) as caught:
        detector = SDM(0, **QUICK).fit(holed)
    assert [str(warning.message)[:22] for warning in caught] == [
        "left out 2 of the 48 r",
        "1 of the 46 real faces",
    ]
    assert error(detector, unseen) < 1


def test_unusable_training_sets_are_refused(real):
    never = changed(real, "keypoints", lambda points: np.where(np.arange(68)[:, None] == 7, np.nan, points))
    cases = [
        (real[:3], [], "at least 5"),
        ([], [], "at least 5"),
        (real + cartoons(1, 0, slice(5)), [], "sample 48 of the real faces has 5 points, not 68"),
        (real, [cartoons(9, 0, slice(5))], "synthetic source 1 has 5 points, not 68"),
        (never, [], "point 7 is labelled in no face"),
        (changed(real, "box", lambda box: box / 128), [], "in pixels"),
    ]
    for faces, synthetic, message in cases:
        with pytest.raises(ValueError, match=message):
            SDM(**QUICK).fit(faces, synthetic)
    with pytest.raises(ValueError, match="call fit first"):
        SDM().predict(real[0]["image"], real[0]["box"])


def test_ccr_fades_a_harmful_source_and_keeps_a_good_one(real, unseen):
    sources = [
        cartoons(60, 2),
        changed(cartoons(60, 3), "keypoints", lambda points: points + np.array([0, 6])),
    ]
    ccr = CCR(0, weights="auto", **QUICK).fit(real, sources)
    sdm = SDM(0, **QUICK).fit(real, sources)
    assert ccr.weights[-1, 0] > 0.2 > 5 * ccr.weights[-1, 1]
    assert error(ccr, unseen) < 0.75 * error(sdm, unseen)
    assert error(CCR(0, weights=1, **QUICK).fit(real, sources), unseen) == error(sdm, unseen)


def test_the_search_walks_to_the_best_weights():
    def trial(weights):
        return np.full((200, 2), 0.11 + abs(weights[1] - 1 / 9) + weights[2] - 0.1 * weights[3])

    assert HeldOutSearch([100, 100, 100, 4000], 1, 1)(0, 0, trial) == pytest.approx((1, 1 / 9, 0, 1))


def test_ranges_without_real_faces_trust_the_synthetic_ones():
    search = HeldOutSearch([100, 100], 1, 3)
    for yaw_range, rows in enumerate([200, 0, 0]):
        search(0, yaw_range, lambda weights, rows=rows: np.full((rows, 2), 0.1 + weights[1]))
    assert search.weights[0, :, 1].tolist() == [0, 0.15, 1]


def test_points_go_on_from_a_start_and_a_lost_track_shows(detector, unseen):
    images, truth = [face["image"] for face in unseen], np.array([face["keypoints"] for face in unseen])
    points, confidence = detector.predict(images, start=truth + 3, return_confidence=True)
    assert np.abs(points - truth).mean() < 1 and np.median(confidence) > 0.8
    assert np.array_equal(detector.predict(images[0], start=truth[0] + 3), points[0])
    blank = np.random.default_rng(0).integers(180, 200, (128, 128), np.uint8)
    assert detector.predict(blank, start=truth, return_confidence=True)[1].max() < 0.5
    for bad, message in (truth[0, :5], "start must be"), (truth[0] * np.nan, "no NaN"):
        with pytest.raises(ValueError, match=message):
            detector.predict(blank, start=bad)


@pytest.mark.parametrize(
    "change", [(0, 0, 0, 0), (0, -0.5, 0, 0), (-0.2, -0.3, 0.1, 0), (0.1, 0.1, 0.1, -0.1)]
)
def test_another_kind_of_box_gives_about_the_same_points(detector, unseen, change):
    def other_box(points):
        return tight_box(points) + np.multiply(change, np.tile(np.ptp(points, axis=0), 2))

    others = [face | {"box": other_box(face["keypoints"])} for face in unseen]
    assert error(detector, others) < 1.1 * error(detector, unseen)


def test_five_points_from_tight_boxes_are_found_in_a_box_around_the_whole_face():
    five = [36, 45, 30, 48, 54]
    detector = SDM(0, **QUICK).fit([(face["image"], face["keypoints"]) for face in cartoons(48, 0, five)])
    assert error(detector, cartoons(20, 1, five)) < 1.5


@pytest.mark.parametrize("margins", [(0, 0), (40, 40), (60, 20)])
def test_a_photo_with_no_box_is_taken_for_a_crop_of_one_face(detector, unseen, margins):
    images = [np.pad(face["image"], margins, "edge") for face in unseen]
    points = detector.predict(images) - margins[0]
    assert np.linalg.norm(points - [face["keypoints"] for face in unseen], axis=2).mean() < 1
    assert np.array_equal(detector.predict(Image.fromarray(images[0])) - margins[0], points[0])


def test_a_photo_that_is_no_crop_of_a_face_has_a_low_confidence(detector, unseen):
    wall = np.random.default_rng(0).integers(180, 200, (900, 1200), np.uint8)
    wall[:128, :128] = unseen[0]["image"]
    photos = [wall, wall[200:400, 200:400], wall[:1, :1], unseen[0]["image"]]
    assert (detector.predict(photos, return_confidence=True)[1] > 0.5).tolist() == [False, False, False, True]


def test_faces_rolled_by_30_degrees_are_found(detector, unseen):
    assert error(detector, [rolled(face, 30 * (-1) ** k) for k, face in enumerate(unseen)]) < 1.5


def test_frontal_photos_and_synthetic_faces_give_a_detector_for_profiles(tmp_path):
    photos = changed(
        VirtualFaceDataset(100, 128, seed=1, max_yaw=15, occluders=0), "virtual", lambda _: False
    )
    profiles = list(VirtualFaceDataset(40, 128, seed=2, yaw=(65, 85), occluders=0))
    settings = QUICK | {"starts": 4000}
    ccr = CCR(0, weights="auto", **settings).fit(photos, [VirtualFaceDataset(1700, 112, seed=0, occluders=0)])
    assert error(ccr, profiles) < 0.3 * error(SDM(0, **QUICK).fit(photos), profiles)
    assert len(ccr.yaw_edges) >= 3 and (ccr.weights_by_yaw[:, -1] == 1).all()
    ccr.save(tmp_path / "ccr.npz")
    assert error(load_detector(tmp_path / "ccr.npz"), profiles) == error(ccr, profiles)


def test_schedules():
    assert scheduled_weights("falling", 3, 2).tolist() == [[1, 1], [0.5, 0.5], [0.25, 0.25]]
    assert scheduled_weights([1, [0.5, 0]], 2, 2).tolist() == [[1, 1], [0.5, 0]]
    assert scheduled_weights(lambda stage: 1 / (1 + stage), 2, 1).tolist() == [[1], [0.5]]
    for schedule in ("rising", [1], [1, -1], [1, np.nan], [1, [1, 2, 3]]):
        with pytest.raises(ValueError, match="weight"):
            scheduled_weights(schedule, 2, 2)


def test_copies_are_traced_to_their_faces_even_in_a_shuffled_list():
    people = VirtualFaceDataset(24, size=160, seed=0, yaw=20)
    photos = changed(people, "virtual", lambda _: False)
    real, reposed = crop_faces(photos), ReposedDataset(photos, copies=2, seed=0)
    held_out = np.arange(24) % 3 == 0
    truth = held_out[[reposed.source_indices(index)[0] for index in range(len(reposed))]]

    def copies(source):
        return copies_of(held_out, real, crop_faces(source), upright_mean(real.shapes), None)

    # By their looks, about 95% are traced right, give or take 3% by the draws. Chance gets 56%.
    order = np.random.default_rng(0).permutation(len(reposed))
    assert (copies(reposed) == truth).all()
    assert (copies([reposed[index] for index in order]) == truth[order]).mean() > 0.85
    assert not copies(people).any()


def test_virtual_faces_are_relabelled_like_the_real_ones_in_any_container():
    low_brows = np.zeros((68, 2))
    low_brows[17:27, 1] = 4
    faces = VirtualFaceDataset(60, size=128, seed=1, yaw=20, occluders=0)
    photos = [{"image": face["image"], "keypoints": face["keypoints"] + low_brows} for face in faces]
    virtual = VirtualFaceDataset(150, size=128, seed=0, yaw=20, occluders=0)
    unmarked = changed(virtual, "virtual", lambda _: False)

    def brow_errors(source):
        detector = SDM(0, **QUICK).fit(photos[:30], [source])
        predicted = [detector.predict(face["image"], tight_box(face["keypoints"])) for face in photos[30:]]
        return np.subtract(predicted, [face["keypoints"] for face in photos[30:]])[:, 17:27, 1]

    errors = brow_errors(virtual)
    assert abs(errors.mean()) < 0.6 < abs(brow_errors(unmarked).mean())
    for source in list(virtual), Subset(virtual, range(150)):
        np.testing.assert_array_equal(brow_errors(source), errors)


def test_real_photos_are_learnt_and_their_points_do_not_drift(data):
    from benchmarks import w300

    train, test = w300.every_tenth(), list(w300.train().subset(range(5, 2012, 40)))
    stages = [(44, 12), (60, 16), (80, 20), (100, 20)]
    detector = SDM(0, stages=stages, starts=2000, progress=False).fit(train)
    predicted = [detector.predict(face["image"], face["box"]) for face in test]
    truth = [face["keypoints"] for face in test]
    from_box = np.median(nme(predicted, truth))
    assert from_box < 5.5
    for _ in range(30):
        predicted = detector.predict([face["image"] for face in test], start=predicted)
    assert np.median(nme(predicted, truth)) < 1.05 * from_box
