import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import utaam_augment as ua
from benchmarks.labels import SIZE, label_errors, own_coordinates, pose_gains, turn_errors
from tools.pretrained.london import read_people
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.geometry.similarity import similarity, transform_points
from utaam_augment.io.formats.pts import read_pts
from utaam_augment.model.render.renderer import placed_in_square


@pytest.fixture(scope="module")
def real_shapes(data):
    shapes = [read_pts(path) for path in sorted((data / "300w" / "afw").glob("*.pts"))[:80]]
    return [transform_points(placed_in_square(shape, SIZE), shape) for shape in shapes]


def test_labels_of_real_faces_stay_on_their_pixels(real_shapes):
    errors, visible = (part[:, 17:] for part in turn_errors(real_shapes, "yaw"))
    assert (errors[visible] <= 1).mean() >= 0.985 and (errors[visible] <= 3).mean() >= 0.998
    assert visible.mean() > 0.95


def test_the_measure_sees_a_shifted_label_and_not_the_pixels_under_it():
    image, points = own_coordinates(40, 40), np.array([[20.5, 20.5]])
    assert label_errors(image, points + np.array([2, 0]), points) == pytest.approx(2, abs=0.01)
    image[20:22, 20:22] += 9
    assert label_errors(image, points, points) == pytest.approx(0, abs=0.01)


def test_no_label_sits_on_an_island_of_pixels(real_shapes):
    """On an island, all four pixels under a label come from far from those of the twelve around them."""
    around = np.pad(np.zeros((2, 2), bool), 1, constant_values=True)
    islands = 0
    for points, yaw in itertools.product(real_shapes, (-30, 30)):
        turned = ua.repose(own_coordinates(SIZE, SIZE), points, yaw)
        for x, y in turned["keypoints"][turned["visible"]].astype(int):
            block = turned["image"][y - 1 : y + 3, x - 1 : x + 3]
            under, beside = block[~around], block[around]
            gaps = np.linalg.norm(under[:, None] - beside, axis=2).min(axis=1)
            islands += gaps.min() > 2 > np.ptp(under, axis=0).max()
    assert islands == 0


def test_a_turned_front_shape_is_close_to_the_real_three_quarter_one(data):
    before, after = pose_gains(None, list(read_people(data / "london").values())[::6]).mean(axis=0)
    assert after < 0.25 * before


@given(st.integers(0, 10**6), st.floats(-35, 35), st.floats(-35, 35), st.floats(-180, 180), st.floats(12, 70))
def test_any_turn_of_any_face_keeps_visible_labels_exact(
    pretrained, coordinates, seed, yaw, pitch, roll, unit
):
    rng = np.random.default_rng(seed)
    head = pretrained.renderer.head(
        pretrained.weights(rng.integers(102), rng.uniform(-35, 35), rng.uniform(-10, 10))
    )
    points = transform_points(
        similarity(unit, roll, tuple(rng.uniform(40, 160, 2))), head.points + rng.normal(0, 0.01, (68, 2))
    )
    image = coordinates(180, 200)
    turned = ua.repose(image, points, yaw, pitch)
    errors = label_errors(turned["image"], turned["keypoints"], points)[turned["visible"]]
    assert (errors > 3).sum() <= 3 and np.isfinite(turned["image"]).all()
    assert np.array_equal(image, coordinates(180, 200))


def test_a_zero_turn_returns_the_input_and_a_slight_one_nearly_so(pretrained):
    for yaw in 0, 30, -70:
        face = pretrained.synthesize(1, yaw)
        same, near = (ua.repose(face["image"], face["keypoints"], angle) for angle in (0, 0.01))
        assert np.array_equal(same["image"], face["image"]) and np.array_equal(
            same["keypoints"], face["keypoints"]
        )
        assert np.abs(near["keypoints"] - face["keypoints"]).max() < 0.5
        assert np.abs(near["image"].astype(int) - face["image"]).mean() < 0.5


@pytest.mark.parametrize(("yaw", "pitch"), [(25, 0), (-40, 10), (0, -15)])
def test_a_turn_looks_like_the_person_at_that_pose(pretrained, portrait, yaw, pitch):
    turned = ua.repose(portrait["image"], portrait["keypoints"], yaw, pitch)
    change = np.subtract(ua.estimate_pose(turned["keypoints"]), ua.estimate_pose(portrait["keypoints"]))
    assert change == pytest.approx((yaw, pitch, 0), abs=3)
    assert not turned["visible"][13:17].any() if yaw > 0 else turned["visible"][9:17].all()


def test_only_the_head_moves(portrait, coordinates):
    image, points = coordinates(512, 512), portrait["keypoints"] + 128
    moved = np.linalg.norm(ua.repose(image, points, 25)["image"] - image, axis=2)
    rows, columns = np.nonzero(moved > 0.01)
    width = points[16, 0] - points[0, 0]
    assert np.ptp(columns) < 1.8 * width and np.ptp(rows) < 2.4 * width and moved[256, 256] > 20
    hair_line = np.rint(points[27] - (0, 0.45 * width)).astype(int)
    assert moved[hair_line[1], hair_line[0]] > 15


def test_a_turn_to_the_front_fills_from_the_other_side(pretrained):
    face = pretrained.synthesize(1, 75)
    turned = ua.repose(face["image"], face["keypoints"], -70)
    grey = cv2.cvtColor(turned["image"], cv2.COLOR_RGB2GRAY)

    def around(points):
        x, y = turned["keypoints"][points].mean(axis=0).astype(int)
        return grey[y - 8 : y + 9, x - 16 : x + 17]

    near, far = around(slice(36, 42)), around(slice(42, 48))
    assert (
        cv2.matchTemplate(far, np.ascontiguousarray(near[2:-2, 3:-3][:, ::-1]), cv2.TM_CCOEFF_NORMED).max()
        > 0.7
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("channels", [None, 1, 3, 4, 5])
def test_dtype_and_channels_are_kept(portrait, dtype, channels):
    green = portrait["image"][..., 1]
    image = (green if channels is None else np.dstack([green] * channels)).astype(dtype)
    out = ua.repose(image, portrait["keypoints"], 20)["image"]
    assert (out.shape, out.dtype) == (image.shape, image.dtype)
    expected = ua.repose(portrait["image"], portrait["keypoints"], 20)["image"][..., 1]
    assert np.abs(np.atleast_3d(out)[..., -1] - expected.astype(float)).max() <= 2.5


@pytest.mark.parametrize("name", ["51", "49", "wflw", "cofw", "5"])
def test_other_schemes_follow_the_warp(portrait, coordinates, name):
    points = resolve_scheme(name).weights @ portrait["keypoints"]
    turned = ua.repose(coordinates(), points, 20, scheme=name)
    errors = label_errors(turned["image"], turned["keypoints"], points)
    assert turned["visible"].mean() > 0.8 and np.quantile(errors[turned["visible"]], 0.97) < 1
    whole = (
        resolve_scheme(name).weights @ ua.repose(portrait["image"], portrait["keypoints"], 20)["keypoints"]
    )
    assert np.linalg.norm(turned["keypoints"] - whole, axis=1).max() < 7


@pytest.mark.parametrize(("start", "change"), [(0, 30), (25, 15), (30, -25)])
def test_contour_points_between_the_meshs_stay_between_their_neighbours(pretrained, start, change):
    face = pretrained.synthesize(3, start, scheme="wflw")
    points = face["keypoints"].copy()
    points[1:32:2] += 0.02 * (points[1:32:2] - points.mean(axis=0))
    turned = ua.repose(face["image"], points, change, scheme="wflw")["keypoints"]
    assert np.linalg.norm(turned[1:32:2] - (turned[0:31:2] + turned[2:33:2]) / 2, axis=1).max() < 5


def test_points_of_an_own_scheme_follow_the_warp(portrait, coordinates):
    points = np.vstack([portrait["keypoints"][[36, 45, 30, 8]], [[100, 140], [128, 40], [350, 250]]])
    turned = ua.repose(
        coordinates(256, 360), points, -15, 5, scheme=ua.Scheme(7, {0: 36, 1: 45, 2: 30, 3: 8})
    )
    assert label_errors(turned["image"], turned["keypoints"], points).max() < 0.75
    assert turned["keypoints"][4, 0] < 90 and np.allclose(turned["keypoints"][6], [350, 250], atol=1e-3)


def test_unlabelled_points_and_further_columns_stay(portrait):
    points = np.column_stack([portrait["keypoints"], np.arange(68)])
    points[[3, 37, 60], :2] = np.nan
    turned = ua.repose(portrait["image"], points, 20)
    assert np.array_equal(np.isnan(turned["keypoints"]), np.isnan(points))
    assert (
        np.array_equal(turned["keypoints"][:, 2], np.arange(68)) and not turned["visible"][[3, 37, 60]].any()
    )
    whole = ua.repose(portrait["image"], portrait["keypoints"], 20)["keypoints"]
    assert np.nanmax(np.abs(turned["keypoints"][:, :2] - whole)) < 1


def test_unswapped_mirrored_points_give_the_mirrored_picture(portrait):
    image, points = portrait["image"], portrait["keypoints"]
    straight, mirrored = (
        ua.repose(image, points, 25, 5),
        ua.repose(image[:, ::-1], points * (-1, 1) + (255, 0), -25, 5),
    )
    assert np.allclose(mirrored["keypoints"] * (-1, 1) + (255, 0), straight["keypoints"], atol=0.01)
    assert np.abs(mirrored["image"][:, ::-1].astype(int) - straight["image"]).mean() < 0.2


@pytest.mark.parametrize(("scale", "corner"), [(0.125, (3000, 2000)), (1, (-120, -60)), (1, (9000, 0))])
def test_tiny_faces_large_photos_and_faces_off_the_image(portrait, scale, corner):
    image = np.zeros((4000, 6000), np.uint8)
    image[::3] = 200
    points = portrait["keypoints"] * scale + corner
    turned = ua.repose(image, points, 20, 10)
    expected = ua.repose(portrait["image"], portrait["keypoints"], 20, 10)["keypoints"] * scale + corner
    assert np.allclose(turned["keypoints"], expected, atol=0.05)
    assert (turned["image"] != image).sum() < (400 * scale) ** 2
    assert not turned["visible"][(points < -0.5).any(axis=1) | (points[:, 0] > 6000)].any()


def test_bad_input(portrait):
    image, points = portrait["image"], portrait["keypoints"]
    for count, cause in (60, "remove_invisible"), (136, "reflecting border"), (98, "another scheme"):
        with pytest.raises(ValueError, match=cause):
            ua.repose(image, np.resize(points, (count, 2)), 10)
    with pytest.raises(ValueError, match="pitch from -45 to 45"):
        ua.repose(image, points, pitch=60)
    with pytest.warns(UserWarning, match="unchanged"):
        assert np.array_equal(ua.repose(image, np.full((68, 2), 9), 10)["image"], image)
    with pytest.raises(ValueError, match="fractions"):
        ua.repose(image, points / 256, 10)
    assert np.array_equal(ua.repose(image, [], 10)["image"], image)


def painted_head(pretrained, hair, hair_length):
    """A frontal face with a plain cap of hair and a yellow shirt, on white."""
    face = pretrained.synthesize(20, size=384, margin=0.9)
    points, image = face["keypoints"], np.full((384, 384, 3), 255, np.uint8)
    (left, _), (right, chin) = face["box"].reshape(2, 2).astype(int)
    brows = int(points[19, 1])
    cv2.ellipse(image, (192, brows), ((right - left) // 2 + 25, 105), 0, 180, 360, hair, -1)
    image[brows : brows + hair_length, left - 25 : right + 25] = hair
    image[chin + 15 :] = 250, 220, 0
    skin = np.vstack([points, points[17:27] - (0, 25)]).astype(np.int32)
    inside = cv2.fillConvexPoly(np.zeros((384, 384), np.uint8), cv2.convexHull(skin), 1) > 0
    image[inside] = face["image"][inside]
    return image, points


@pytest.mark.parametrize("yaw", [-80, 60])
def test_a_wide_turn_gives_the_head_a_back_in_its_own_hair_colour(pretrained, yaw):
    image, points = painted_head(pretrained, (20, 30, 120), 10)
    turned = ua.repose(image, points, yaw)
    x, y = np.rint(turned["keypoints"][0 if yaw > 0 else 16] - (np.sign(yaw) * 36, 36)).astype(int)
    red, _, blue = turned["image"][y - 4 : y + 4, x - 4 : x + 4].mean(axis=(0, 1))
    assert blue > 2 * red
    assert np.array_equal(turned["image"][-70:], image[-70:])
    assert np.ptp(ua.repose(image[..., [1, 1, 1]], points, yaw)["image"], axis=2).max() == 0


def test_hair_that_hangs_over_the_ear_stays_there(pretrained):
    image, points = painted_head(pretrained, (20, 30, 120), 170)
    turned = ua.repose(image, points, 75)
    x, y = np.rint(turned["keypoints"][2] - (25, 0)).astype(int)
    assert np.abs(turned["image"][y - 8 : y + 8, x - 8 : x + 8].astype(int) - (20, 30, 120)).max() < 5


def test_the_borrowed_side_comes_in_gradually(pretrained):
    image, points = painted_head(pretrained, (20, 30, 120), 10)
    sweep = np.array([ua.repose(image, points, yaw)["image"] for yaw in range(28, 60, 2)], float)
    steps = np.abs(np.diff(sweep, axis=0)).mean(axis=(1, 2, 3))
    assert steps.max() < 2.5 * steps[:2].mean()


@pytest.mark.parametrize("pitch", [-44, -32, 32, 44])
def test_a_steep_pitch_is_made_and_measured(pretrained, pitch):
    level = pretrained.synthesize(11)
    for face in pretrained.synthesize(11, 15, pitch), ua.repose(level["image"], level["keypoints"], 0, pitch):
        assert ua.estimate_pose(face["keypoints"])[1] == pytest.approx(pitch, abs=3)


def test_a_yawn_opens_the_mouth_wider_than_any_other_expression(portrait):
    def opening(expression):
        points = ua.repose(portrait["image"], portrait["keypoints"], expression=expression)["keypoints"]
        return points[66, 1] - points[62, 1]

    assert opening("yawning") > 1.5 * opening("open_mouth")


def test_inner_labels_stay_on_their_pixels_in_a_wide_turn(real_shapes):
    errors = []
    for points in real_shapes:
        turned = ua.repose(own_coordinates(SIZE, SIZE), points, np.copysign(45, ua.estimate_pose(points)[0]))
        errors += label_errors(turned["image"], turned["keypoints"], points)[17:][
            turned["visible"][17:]
        ].tolist()
    assert np.mean(np.array(errors) <= 3) > 0.9
