import albumentations as A
import numpy as np
import pytest

import utaam_augment as ua
from tests.multiview import OWN_MIRROR, OWN_POINTS, face, faces, save_table, table_rows
from utaam_augment.geometry.similarity import align
from utaam_augment.model.build.builder import Builder

YAWS, EXPRESSIONS = (-40, 0, 40), ("smiling", "neutral")
GAPS = (5, 14, 19, 33, 40)


def distance(one, other):
    return np.linalg.norm(align(one, other) - other, axis=1).mean()


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    rows = table_rows(folder, faces(range(8), YAWS, EXPRESSIONS), OWN_POINTS)
    for gap in GAPS:
        rows[gap] |= {"usable": 0, "image": "lost.png"}
    return save_table(folder, [*rows, rows[5] | {"identity": "absent"}])


@pytest.fixture(scope="module")
def built(table):
    return Builder(progress=False).build(table)


@pytest.fixture(scope="module")
def model(built):
    return built[0]


def test_observed_faces_come_back(model):
    assert (model.n_points, model.expressions, model.yaw_range) == (19, ("neutral", "smiling"), (-40, 40))
    truth, drawn = face(1, -40, "smiling"), model.synthesize("p1", -40, expression="smiling", size=112)
    assert distance(drawn["keypoints"], truth["keypoints"][OWN_POINTS]) < 0.3

    def skin(sample, points):
        x, y = np.rint(points[[0, 12, 13, 16, 17, 18]].mean(axis=0)).astype(int)
        return sample["image"][y - 4 : y + 5, x - 4 : x + 5].mean(axis=(0, 1))

    assert np.abs(skin(drawn, drawn["keypoints"]) - skin(truth, truth["keypoints"][OWN_POINTS])).max() < 8


@pytest.mark.parametrize("completion", ["m2sa", "cp-wopt"])
def test_a_missing_face_is_nearer_its_own_person_than_the_average_one(table, completion):
    model, own, average = ua.build_model(table, completion, resolution=32, progress=False), 0, 0
    for truth in (faces(range(8), YAWS, EXPRESSIONS)[gap] for gap in GAPS):
        shapes = (
            model.synthesize(who, truth["yaw"], expression=truth["expression"])["keypoints"]
            for who in (truth["identity"], np.ones(8))
        )
        own, average = np.add((own, average), [distance(s, truth["keypoints"][OWN_POINTS]) for s in shapes])
    assert own < 0.8 * average


def test_the_report_counts_cells_and_prices_cuts(table, built):
    assert built[1].filled == 43 / 48
    assert "43 of 48 cells" in str(built[1]) and "no usable photo: absent" in str(built[1])
    assert all(cut.lost == 0 for cut in built[1].truncations)
    cut_model, report = Builder(ranks={"identity": 2}, progress=False).build(table)
    full, cut = (model.texture.slices.astype(float) for model in (built[0], cut_model))
    lost = np.square(full - cut).sum() / np.square(full - full.mean(axis=(0, 1, 2, 3))).sum()
    priced = next(c for c in report.truncations if (c.tensor, c.mode) == ("texture", "identity"))
    assert priced.rank == 2 and priced.lost == pytest.approx(lost, rel=0.1)


def test_it_turns_a_stranger(model, tmp_path):
    model.save(tmp_path / "own.npz")
    front, side = face(20), face(20, 30)["keypoints"][OWN_POINTS]
    points = front["keypoints"][OWN_POINTS]
    turned = ua.repose(front["image"], points, yaw=30, model=tmp_path / "own.npz")
    assert distance(turned["keypoints"], side) < 0.35 * distance(points, side)
    assert ua.estimate_pose(side, model=model)[0] == pytest.approx(30, abs=6)


def test_it_feeds_the_datasets_and_a_trainer(model):
    real = [(f["image"], f["keypoints"][OWN_POINTS]) for f in faces(range(20, 26))]
    virtual = ua.VirtualFaceDataset(12, 96, seed=0, model=model)
    reposed = ua.ReposedDataset(real, 2, seed=0, model=model)
    mixed = ua.MixedDataset(real, [virtual, reposed], size=64, seed=0, model=model)
    assert {tuple(mixed[index]["keypoints"].shape) for index in range(len(mixed))} == {(19, 2)}
    detector = ua.SDM(0, starts=300, stages=[(40, 8)] * 2, progress=False).fit(real, [virtual, reposed])
    image, points = real[0]
    assert np.abs(detector.predict(image, np.r_[points.min(0), points.max(0)]) - points).mean() < 3


def test_what_it_cannot_do_is_refused(model):
    front = face(20)
    for refused, reason in [
        (lambda: model.synthesize(pitch=10), "only a pitch of 0"),
        (lambda: model.synthesize(yaw=60), "from -40 to 40"),
        (lambda: ua.repose(front["image"], front["keypoints"][OWN_POINTS], pitch=10, model=model), "pitch"),
        (lambda: ua.repose(front["image"], front["keypoints"], yaw=10, model=model), "68 keypoints"),
        (lambda: ua.VirtualFaceDataset(model=model, pitch=(-10, 10)), "pitch"),
        (lambda: ua.FlipFace(model=model), "mirror"),
    ]:
        with pytest.raises(ValueError, match=reason):
            refused()


def test_a_mirror_order_is_checked_and_then_used(table):
    mirrored = ua.build_model(table, mirror=OWN_MIRROR, resolution=32, progress=False)
    flip = A.Compose(
        [ua.FlipFace(model=mirrored, p=1)], keypoint_params=A.KeypointParams("xy", remove_invisible=False)
    )
    points = face(20)["keypoints"][OWN_POINTS]
    flipped = np.array(flip(image=face(20)["image"], keypoints=points)["keypoints"])
    np.testing.assert_allclose(flipped, points[OWN_MIRROR] * [-1, 1] + [111, 0], atol=1e-3)
    for wrong, reason in (
        (range(19), "not its twin"),
        (range(5), "each of the 19"),
        (np.roll(range(19), 1), "pairs"),
    ):
        with pytest.raises(ValueError, match=reason):
            ua.build_model(table, mirror=list(wrong), progress=False)


def test_68_points_are_the_usual_ones_only_if_they_lie_so(tmp_path):
    samples = faces(range(3), (0, 30))
    ibug = ua.build_model(save_table(tmp_path, table_rows(tmp_path, samples)), progress=False)
    assert ibug.ibug68 and ibug.mirror[0] == 16
    table = save_table(tmp_path, table_rows(tmp_path, samples, np.roll(np.arange(68), 9)))
    other = ua.build_model(table, progress=False)
    assert not other.ibug68 and other.mirror is None
    for scheme, reason in ("68", "do not lie where"), ("5", "has 5 points"):
        with pytest.raises(ValueError, match=reason):
            ua.build_model(table, scheme=scheme, progress=False)


@pytest.mark.parametrize(
    "cells",
    [
        [(0, 0)],
        [(0, -30), (0, 0), (0, 30)],
        [(0, 0), (1, 0), (2, 0)],
        [(0, 0), (1, 30)],
        [(0, 20), (1, 20), (0, 50)],
        [
            (person, yaw, "neutral", "even", pitch)
            for person in (0, 1)
            for yaw in (0, 30)
            for pitch in (0, 20)
        ],
    ],
)
@pytest.mark.parametrize("points", [slice(None), [36, 45, 30, 48, 54], [36, 45, 8]])
def test_the_smallest_grids_draw_their_own_photos(tmp_path, cells, points):
    samples = [face(*cell) for cell in cells]
    table = save_table(
        tmp_path, table_rows(tmp_path, samples, points), without=("pose", "expression", "hidden")
    )
    model, last = ua.build_model(table, resolution=32, progress=False), samples[-1]
    drawn = model.synthesize(last["identity"], last["yaw"], last["pitch"], size=64)
    assert distance(drawn["keypoints"], last["keypoints"][points]) < 0.5
    assert np.isfinite(model.sample(0, 64)["keypoints"]).all()
    assert ua.estimate_pose(last["keypoints"][points], model=model)[0] == pytest.approx(last["yaw"], abs=15)


@pytest.mark.parametrize(
    "settings", [{"completion": "svd"}, {"resolution": 100}, {"ranks": {"light": 2}}, {"ranks": {"pose": 0}}]
)
def test_bad_settings_are_refused_before_the_table_is_read(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        ua.build_model("absent.csv", **settings)
