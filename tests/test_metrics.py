import numpy as np
import pytest
from PIL import Image
from scipy.stats import ttest_1samp

from utaam_augment import metrics
from utaam_augment.geometry.similarity import similarity, transform_points


@pytest.fixture
def face():
    """Corners 100 px apart, pupils 80, in a box of 120 x 160."""
    points = np.tile([60.0, 80.0], (68, 1))
    points[0], points[16] = (0, 0), (120, 160)
    points[36:42], points[42:48] = (22, 50), (98, 50)
    points[36], points[45] = (10, 50), (110, 50)
    return points


@pytest.mark.parametrize(("by", "length"), [("corners", 100), ("pupils", 80), ("box", 200)])
def test_a_shift_of_five_pixels_in_each_normaliser(face, by, length):
    predicted = face + np.array([3, 4])
    assert metrics.nme(predicted, face, by) == pytest.approx(500 / length)
    if by != "box":
        moved = [transform_points(similarity(3, 40, (7, 9)), points) for points in (predicted, face)]
        assert metrics.nme(*moved, by) == pytest.approx(500 / length)


def test_unlabelled_points_are_left_out_and_missing_predictions_fail(face):
    truth, predicted = np.stack([face] * 3), np.stack([face + np.array([0, 2])] * 3)
    truth[0, 20:30], predicted[0, 20:30] = np.nan, 1e6
    truth[1, 36] = np.nan
    predicted[2, 5] = np.nan
    errors = metrics.nme(predicted, truth)
    np.testing.assert_allclose(errors, [2, np.nan, np.inf])
    assert metrics.failure_rate(errors) == 0.5
    assert metrics.auc(errors) == pytest.approx(0.4)


def test_the_box_diagonal_needs_no_scheme():
    truth = np.array([[0, 0], [30, 40], [np.nan, np.nan]])
    assert metrics.nme(np.nan_to_num(truth) + np.array([1, 0]), truth, "box") == pytest.approx(2)
    with pytest.raises(ValueError, match="3 keypoints"):
        metrics.nme(truth, truth)


def test_auc_is_the_integral_of_the_ced():
    errors = np.random.default_rng(0).gamma(4, 1.5, 300)
    grid = np.linspace(0, 8, 20_001)
    assert metrics.auc(errors, 8) == pytest.approx(metrics.ced(errors, grid).mean(), abs=1e-4)
    assert metrics.failure_rate(errors, 8) == pytest.approx(1 - metrics.ced(errors, 8))


def test_yaw_bands_join_both_sides():
    bands = metrics.error_by_yaw([1, 3, 5, 7, 9], [-5, 14, -30, 95, np.nan])
    assert [band.faces for band in bands] == [2, 0, 1, 0, 1]
    np.testing.assert_allclose([band.error for band in bands], [2, np.nan, 5, np.nan, 7])


def test_bad_arguments_are_named(face):
    with pytest.raises(ValueError, match="one shape"):
        metrics.nme(face[:5], face)
    with pytest.raises(ValueError, match="unknown normaliser"):
        metrics.nme(face, face, "ears")
    with pytest.raises(ValueError, match="no outer eye corners"):
        metrics.nme(face[:5], face[:5], scheme="5")
    with pytest.raises(ValueError, match="no errors"):
        metrics.auc([np.nan])


def test_a_plot_takes_any_name_as_text(tmp_path):
    metrics.save_ced(tmp_path / "ced.png", {r"$\notatex$": [1, 2, 3]})
    assert Image.open(tmp_path / "ced.png").size == (900, 600)


def test_the_margin_of_a_mean_is_that_of_scipys_t_test():
    errors = np.random.default_rng(0).gamma(3, size=12)
    low, high = ttest_1samp(errors, 0).confidence_interval()
    assert metrics.mean_and_margin([*errors, np.nan]) == pytest.approx(((low + high) / 2, (high - low) / 2))
