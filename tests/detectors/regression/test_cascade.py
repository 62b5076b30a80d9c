"""The cascade on a toy problem: invert a function from its values alone."""

import numpy as np
import pytest

from utaam_augment.detectors.regression import training
from utaam_augment.detectors.regression.cascade import Cascade, Space
from utaam_augment.detectors.regression.training import ONE_REGION, Starts, exchange_errors


class Inverse(Space):
    """An image is sinh(goal), and the feature is how far the state's value is from it."""

    def features(self, stage, images, states):
        return np.tanh(np.asarray(images) - np.sinh(states)).astype(np.float32)

    def steps(self, states, goals):
        return goals - states

    def advance(self, states, steps):
        return states + steps


def train_cascade(space, groups, n_stages, ridge, weigh=None):
    return training.train_cascade(space, groups, [ONE_REGION] * n_stages, lambda *_: ridge, weigh)


def starts(count=200, bias=0.0, **settings):
    goals = np.linspace(-1, 1, count)[:, None]
    return Starts(np.sinh(goals), np.zeros_like(goals), goals + bias, **settings)


def test_each_stage_comes_closer_on_new_inputs():
    regressors = train_cascade(Inverse(), [starts()], 5, 1e-9).stages
    values = np.array([[-0.9], [0.123], [0.7]])
    errors = [
        np.abs(
            Cascade(regressors[:n]).run(Inverse(), values, np.zeros((3, 1)))[-1] - np.arcsinh(values)
        ).max()
        for n in (1, 3, 5)
    ]
    assert errors[0] > 10 * errors[1] > 10 * errors[2]
    assert errors[2] < 1e-4


def test_blocks_and_the_feature_cache_change_nothing(monkeypatch):
    whole = train_cascade(Inverse(), [starts()], 2, 1e-4).to_arrays()
    monkeypatch.setattr(training, "BLOCK_ROWS", 37)
    monkeypatch.setattr(training, "FEATURE_CACHE_BYTES", 200)
    for name, array in train_cascade(Inverse(), [starts()], 2, 1e-4).to_arrays().items():
        np.testing.assert_allclose(array, whole[name], atol=1e-4)


def test_trials_leave_out_held_rows_and_the_result_does_not():
    real = [starts(weight=0), starts(), starts(held_out=True)]
    groups = [*real, starts(bias=0.3, source=1), starts(bias=9, source=1, held_out=True)]
    misses = []

    def weigh(stage, region, trial):
        misses.extend(trial(weights).mean() for weights in [(1.0, 0.0), (1.0, 1.0), (1.0, 2.0)])
        return 1.0, 1.0

    ((regressor,),) = train_cascade(Inverse(), groups, 1, 1e-9, weigh).stages
    assert misses == pytest.approx([0, -0.15, -0.2], abs=1e-5)
    assert regressor.bias == pytest.approx(9.3 / 4, abs=1e-5)
    assert groups[0].states.mean() == pytest.approx(0.15, abs=1e-5)


def test_exchanged_errors_are_the_same_errors_on_other_rows():
    group = starts()
    exchange_errors(Inverse(), group, np.random.default_rng(0), 0.5)
    errors = (group.goals - group.states).ravel()
    np.testing.assert_allclose(np.sort(errors), group.goals.ravel(), atol=1e-12)
    assert 70 < np.count_nonzero(np.abs(group.states) > 1e-9) < 130


def test_stored_regressors_are_checked():
    arrays = train_cascade(Inverse(), [starts()], 2, 1e-4).to_arrays()
    assert len(Cascade.from_arrays(arrays, [1, 1], 1).stages) == 2
    with pytest.raises(ValueError, match="do not match"):
        Cascade.from_arrays(arrays, [1, 2], 1)


def test_each_region_gets_the_regressor_that_its_rows_need():
    class TwoSlopes(Inverse):
        def features(self, stage, images, states):
            return np.asarray(images, np.float32)

        def regions(self, states):
            return (states[:, 0] > 0).astype(int)

    images, states = np.random.default_rng(0).normal(size=(2, 300, 1))
    goals = states + np.where(states > 0, 2, -3) * images
    group = Starts(images, states.copy(), goals)
    trained = training.train_cascade(TwoSlopes(), [group], [np.eye(2)], lambda *_: 1e-9)
    loaded = Cascade.from_arrays(trained.to_arrays(), [1], 1, n_regions=2)
    np.testing.assert_allclose(loaded.run(TwoSlopes(), images, states)[-1], goals, atol=1e-4)
    np.testing.assert_allclose(group.states, goals, atol=1e-4)
