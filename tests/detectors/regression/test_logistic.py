import numpy as np
from scipy.optimize import minimize

from utaam_augment.detectors.regression.logistic import solve_logistic


def test_it_finds_the_minimum_that_a_general_optimiser_does():
    rng = np.random.default_rng(0)
    features, weights = rng.normal(3, 1, (400, 5)).astype(np.float32), rng.random(400)
    labels = features[:, 0] - features[:, 1] + rng.logistic(size=400) > 2

    def cost(solution):
        odds = features @ solution[:-1] + solution[-1]
        entropy = np.logaddexp(0, odds) - labels * odds
        return np.average(entropy, weights=weights) + 0.01 / 2 * (solution[:-1] ** 2).sum()

    found = solve_logistic(features, labels, weights, 0.01)
    expected = minimize(cost, np.zeros(6), tol=1e-9).x
    np.testing.assert_allclose(np.append(found.matrix, found.bias), expected, atol=1e-3)


def test_one_true_row_far_from_the_rest_is_told_apart():
    features = np.random.default_rng(0).normal(size=(500, 20)).astype(np.float32)
    features[0] += 30
    labels = np.arange(500) == 0
    assert ((solve_logistic(features, labels, np.ones(500), 1e-3)(features)[:, 0] > 0) == labels).all()
