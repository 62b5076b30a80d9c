import numpy as np
import pytest
import tensorly as tl
from scipy.optimize import check_grad

from utaam_augment.tensor.completion import METHODS, STARTS, complete, complete_and_report, initialise
from utaam_augment.tensor.cp_wopt import WeightedError
from utaam_augment.tensor.span import SampleSpan


def low_rank(shape=(20, 5, 4, 30), missing=0.3):
    rng = np.random.default_rng(0)
    truth = tl.cp_to_tensor((None, [rng.normal(size=(size, 2)) for size in shape]))
    truth += 5 * rng.normal(size=shape[1:])
    observed = rng.random(shape[:-1]) > missing
    return truth, np.where(observed[..., None], truth, np.nan), observed


def test_first_guess_tries_and_then_or_then_random():
    tensor = np.arange(3 * 3 * 1 * 3, dtype=float).reshape(3, 3, 1, 3, 1)
    observed = np.zeros(tensor.shape[:-1], bool)
    observed[0, 0, 0, 0] = observed[1, 0, 0, 0] = observed[2, 1, 0, 1] = True  # values 0, 9 and 22
    guess = initialise(tensor, observed)[..., 0, :, 0]
    assert guess[2, 0, 0] == 4.5
    assert guess[0, 0, 2] == 4.5 and guess[0, 2, 1] == 22
    assert guess[0, 0, 1] == pytest.approx(31 / 3)
    assert len(set(guess[:, 2, 2])) == 3 and guess[:, 2, 2].min() >= 0 and guess[:, 2, 2].max() <= 22


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("method", METHODS)
def test_a_low_rank_tensor_is_recovered(method, start):
    truth, gappy, observed = low_rank()
    filled, report = complete_and_report(gappy, observed, method, start, 0, False, False)
    assert np.isnan(gappy[~observed]).all()
    np.testing.assert_array_equal(filled[observed], truth[observed])
    assert np.linalg.norm(filled - truth) < 0.15 * np.linalg.norm(initialise(gappy, observed) - truth)
    assert report.error_ratio < 0.15


def test_a_seed_repeats_and_overwrite_fills_in_place():
    _, gappy, observed = low_rank()
    first = complete(gappy, observed, start="random", seed=3)
    assert complete(gappy, observed, start="random", seed=3, overwrite=True) is gappy
    np.testing.assert_array_equal(gappy, first)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(2, 2, 5), (1, 6, 1, 4), (6, 1, 1, 3), (7, 3), (3, 3, 2, 1)])
def test_tiny_grids_stay_finite(shape, method):
    tensor = np.random.default_rng(0).random(shape)
    observed = np.arange(np.prod(shape[:-1])).reshape(shape[:-1]) > 0
    assert np.abs(complete(tensor, observed, method)).max() < 3
    np.testing.assert_allclose(complete(np.ones(shape), observed, method), 1)


def test_cp_gradient_matches_finite_differences():
    truth, _, observed = low_rank((4, 3, 2, 5))
    error = WeightedError(truth, observed, ridge=0.3)
    flat = np.random.default_rng(1).normal(size=14 * 2)
    assert check_grad(lambda x: error(x)[0], lambda x: error(x)[1], flat) < 1e-5 * np.linalg.norm(
        error(flat)[1]
    )


@pytest.mark.parametrize("count, values, rank", [(30, 500, 30), (200, 12, 12), (1300, 400, 20)])
def test_the_span_loses_nothing(count, values, rank):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(count, rank)) @ rng.normal(size=(rank, values)) + 7
    chosen = np.arange(count) > 1
    span = SampleSpan(rows, chosen, rng)
    span.write(span.scores[:2], ~chosen)
    np.testing.assert_allclose(rows[:2], rows[2:4], atol=1e-6)


def test_bad_input_is_named():
    truth, gappy, observed = low_rank()
    for arguments, message in [
        ((truth, observed[0]), "bool array of shape"),
        ((truth, observed & False), "no sample"),
        ((gappy, observed | True), "NaN"),
        ((truth, observed, "svd"), "cp-wopt"),
        ((truth, observed, "m2sa", "zero"), "paper"),
    ]:
        with pytest.raises(ValueError, match=message):
            complete(*arguments)
