import numpy as np
import pytest

from utaam_augment.sample.keypoints import as_points, as_rows, placeholders
from utaam_augment.sample.sample import as_sample


@pytest.mark.parametrize("corner", [(0, 0), (-1, -1), (-1, 30), (-2.5, -2.5)])
@pytest.mark.parametrize("point", [0, 17, 36])
def test_a_real_point_at_or_just_off_the_corner_stays(portrait, point, corner):
    points = portrait["keypoints"] - portrait["keypoints"][point] + corner
    assert not placeholders(points).any()


@pytest.mark.parametrize("point", [4, 8, 24, 30, 45, 57])
def test_one_placeholder_is_found_even_in_a_tight_crop(portrait, point):
    points = portrait["keypoints"] - portrait["keypoints"].min(axis=0)
    points[point] = -1
    assert np.flatnonzero(placeholders(points)).tolist() == [point]


@pytest.mark.parametrize("hidden", [range(17), range(17, 48), range(48, 68), range(66)])
def test_hidden_points_keep_their_place(portrait, hidden):
    assert not placeholders(portrait["keypoints"], ~np.isin(np.arange(68), hidden)).any()


def test_placeholders_that_a_flip_has_moved_are_found(portrait):
    points = portrait["keypoints"] / 2 + 100
    points[[5, 6]] = 400, -1
    assert np.flatnonzero(np.isnan(as_points(points)[:, 0])).tolist() == [5, 6]


def test_flat_lists_with_and_without_flags(portrait):
    points, flags = portrait["keypoints"], np.arange(68) % 3
    assert np.array_equal(as_rows(points.ravel()), points)
    sample = as_sample((portrait["image"], np.column_stack([points, flags]).ravel().tolist()))
    assert np.array_equal(sample["keypoints"], points) and np.array_equal(sample["visible"], flags == 2)
    with pytest.raises(ValueError, match="one x, y row per point"):
        as_rows(points.T)
