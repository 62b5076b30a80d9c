import numpy as np
import pytest

from utaam_augment.detectors.regression.ridge import LOCAL_SHARE, Moments, Neighbourhood, solve_ridge


def test_blockwise_sums_match_weighted_least_squares():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(50, 1, (300, 12)), rng.normal(size=(300, 3))
    parts = [Moments(features[:20].mean(axis=0), 3) for _ in range(3)]
    for first in range(0, 300, 50):
        parts[first // 100].add(features[first : first + 50], targets[first : first + 50])
    regressor = solve_ridge(parts, [2.0, 0.0, 0.5], ridge=0.3)

    roots = np.sqrt(np.repeat([2.0, 0.0, 0.5], 100) / 250)[:, None]
    rows = np.vstack([roots * np.c_[features, np.ones(300)], np.sqrt(0.3) * np.eye(12, 13)])
    expected = np.linalg.lstsq(rows, np.vstack([roots * targets, np.zeros((12, 3))]))[0]
    np.testing.assert_allclose(regressor.matrix, expected[:12], atol=1e-5)
    np.testing.assert_allclose(regressor(features), features @ expected[:12] + expected[12], atol=1e-4)


def test_unsolvable_problems_raise_rather_than_give_nan():
    moments = Moments(np.zeros(2), 1)
    moments.add(np.array([[1.0, np.nan], [0, 1]]), np.ones((2, 1)))
    with pytest.raises(ValueError, match="not finite"):
        solve_ridge([moments], [1.0], 0.1)
    with pytest.raises(ValueError, match="weight of zero"):
        solve_ridge([moments], [0.0], 0.1)


def test_neighbourhoods_blend_the_solutions_of_separate_regressions():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(60, 8)), rng.normal(size=(60, 3))
    parts = [
        Neighbourhood(np.array([0, 2]), np.array([1, 4, 5])),
        Neighbourhood(np.array([1]), np.array([0, 7])),
    ]

    def solved(features, targets, parts=()):
        moments = Moments(features.mean(axis=0), targets.shape[1])
        moments.add(features, targets)
        return solve_ridge([moments], [1], 0.1, parts)(features)

    expected = (1 - LOCAL_SHARE) * solved(features, targets)
    for own, near in parts:
        expected[:, own] += LOCAL_SHARE * solved(features[:, near], targets[:, own])
    np.testing.assert_allclose(solved(features, targets, parts), expected, atol=1e-5)
