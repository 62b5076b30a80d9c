import cv2
import numpy as np
import pytest

from utaam_augment.detectors.features.cropped_faces import crop_faces
from utaam_augment.detectors.features.crops import FACE_SIZE, Crop, crop_face
from utaam_augment.detectors.features.missing_points import GapFiller
from utaam_augment.detectors.features.resampling import resampled
from utaam_augment.detectors.features.shape_indexed import ShapeFeatures, ShapeFrame, spread_sites
from utaam_augment.detectors.features.starts import BoxPrior, place_in_box
from utaam_augment.geometry.boxes import face_size, tight_box
from utaam_augment.geometry.scheme_tables import MIRROR_68, SKETCH_68
from utaam_augment.geometry.similarity import as_complex, similarity, transform_points

SHAPE = (SKETCH_68 - SKETCH_68.mean(axis=0)) / face_size(SKETCH_68)


def features_at(width):
    features, frame = ShapeFeatures(width, spread_sites(SHAPE, 20)), ShapeFrame(SHAPE)
    return lambda crops, shapes: features(crops, as_complex(shapes), frame.factors(as_complex(shapes)))


def texture(size, seed=0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(size, size)), (0, 0), 4)
    return np.clip(128 + 40 * noise / noise.std(), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("size", [20, 104, 300, 900])
def test_a_spot_lands_where_the_matrix_says_at_any_scale(size):
    shape = SHAPE * size + [700.3, 650.8]
    y, x = np.ogrid[:1300, :1400]
    spot = np.exp(-((x - shape[36, 0]) ** 2 + (y - shape[36, 1]) ** 2) / (0.07 * size) ** 2)
    crop, matrix = crop_face(np.rint(255 * spot).astype(np.uint8), shape)
    moments = cv2.moments(crop.pixels)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    np.testing.assert_allclose(centre, transform_points(matrix, shape[36]), atol=0.1)
    assert face_size(transform_points(matrix, shape)) == pytest.approx(FACE_SIZE, abs=1e-3)


def test_features_do_not_change_when_face_and_shape_move_together():
    features = features_at(72)
    image, shape = texture(220), SHAPE * 100 + 110
    move = similarity(0.9, 25, (60, -30))
    moved = Crop(cv2.warpAffine(image, move, (220, 220)))
    here, there, beside = features(
        [Crop(image), moved, Crop(image)], np.array([shape, transform_points(move, shape), shape + 4])
    )
    assert np.linalg.norm(here - there) < 0.2 * np.linalg.norm(here - beside)


def test_a_mirrored_view_equals_the_flipped_photo_with_swapped_points():
    image, shape = texture(200), transform_points(similarity(90, 10, (95, 105)), SHAPE)
    flipped = image[:, ::-1], shape[MIRROR_68] * [-1, 1] + [199, 0]
    faces = crop_faces([(image, shape), flipped])
    crops, shapes = faces.views(np.array([0]), 2, np.array(MIRROR_68), np.random.default_rng(0))
    assert [crop.mirrored for crop in crops] == [False, True]
    np.testing.assert_allclose(shapes[1], faces.shapes[1], atol=1e-3)
    features = features_at(90)
    seen, expected = features([crops[1], faces.crops[1]], faces.shapes[[1, 1]])
    assert np.abs(seen - expected).mean() < 0.005


def test_resampling_agrees_with_opencv_also_off_the_image():
    image, matrix = texture(90), similarity(1.7, 20, (-15, -30))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpAffine(image, matrix, (74, 60), None, flags, cv2.BORDER_REPLICATE)
    pixels = resampled(image, matrix, 30, 37).transpose(2, 0, 3, 1).reshape(60, 74)
    assert np.abs(pixels - expected).max() <= 1


@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e30, 0])
def test_a_shape_that_has_gone_astray_still_has_descriptors(wild):
    shapes = np.array([np.full_like(SHAPE, wild), 100 * SHAPE + 50], np.float32)
    shapes[1, 5] = wild
    with np.errstate(all="ignore"):
        features = features_at(72)([Crop(texture(100))] * 2, shapes)
    assert np.isfinite(features[:, : 20 * 72]).all()


def test_sites_are_the_points_then_places_between_them():
    assert sorted(spread_sites(SHAPE, 100).tolist()) == [[i, i] for i in range(68)]
    sites = spread_sites(SHAPE[[36, 45, 30, 48, 54]], 100)
    assert len(np.unique(sites, axis=0)) == len(sites) == 15


def test_starts_follow_the_lie_of_the_boxes():
    rng = np.random.default_rng(0)
    shapes = SHAPE * rng.uniform(50, 200, (2000, 1, 1)) + rng.uniform(0, 500, (2000, 1, 2))
    boxes = tight_box(shapes) + face_size(shapes)[:, None] * [-0.2, -0.6, 0.2, 0.1]
    prior = BoxPrior.learn(SHAPE, shapes, boxes)
    np.testing.assert_allclose(place_in_box(prior.start_shape, boxes), shapes, atol=0.01)
    misses = (prior.draw(shapes, rng) - shapes) / face_size(shapes)[:, None, None]
    assert np.abs(misses.mean(axis=0)).max() < 0.02
    assert 0.05 < misses.std() < 0.15


def test_gaps_are_filled_from_how_points_move_together():
    rng = np.random.default_rng(0)
    modes = rng.normal(0, 0.02, (3, 68, 2))
    shapes = [SHAPE + np.tensordot(rng.normal(size=3), modes, 1) for _ in range(80)]
    shapes = np.array([transform_points(similarity(100, rng.normal(0, 20), (50, 9)), s) for s in shapes])
    holed = np.where(rng.random((80, 68, 1)) < 0.3, np.nan, shapes)
    filler = GapFiller().fit(holed)
    filled = np.array([filler.fill(shape) for shape in holed])
    np.testing.assert_array_equal(filled[~np.isnan(holed)], shapes[~np.isnan(holed)])
    # The mean shape alone would miss by 3.5 px along each axis.
    assert (filled - shapes)[np.isnan(holed)].std() < 0.7
