import tracemalloc

import numpy as np
import pytest
import tensorly as tl

from utaam_augment.tensor.completion import complete
from utaam_augment.tensor.hosvd import blocked_hosvd, hosvd, truncation_costs

TENSOR = np.random.default_rng(0).normal(size=(6, 4, 3, 50))
either = pytest.mark.parametrize("decompose", [hosvd, blocked_hosvd])


def recomposed(core, factors):
    return np.einsum("abct,ia,jb,kc->ijkt", core, *factors)


@either
def test_full_rank_is_exact_and_orthonormal(decompose):
    core, factors = decompose(TENSOR, [6, 99, 3])
    np.testing.assert_allclose(recomposed(core, factors), TENSOR, atol=1e-10)
    for factor in factors:
        np.testing.assert_allclose(factor.T @ factor, np.eye(factor.shape[1]), atol=1e-10)


@either
def test_factors_are_the_left_singular_vectors(decompose):
    core, (factor,) = decompose(TENSOR, [3])
    assert core.shape == (3, 4, 3, 50)
    left = np.linalg.svd(TENSOR.reshape(6, -1))[0]
    np.testing.assert_allclose(np.abs(left[:, :3].T @ factor), np.eye(3), atol=1e-8)


def test_costs_are_the_errors_of_the_truncations():
    costs = truncation_costs(TENSOR)
    for rank in range(1, 5):
        error = recomposed(*hosvd(TENSOR, [6, rank, 3])) - TENSOR
        assert costs[1][rank] == pytest.approx((error**2).sum() / (TENSOR**2).sum(), abs=1e-12)


def test_a_large_tensor_is_not_copied():
    tensor = np.random.default_rng(0).integers(0, 255, (20, 5, 4, 100_000), np.uint8)
    tracemalloc.start()
    core, factors = blocked_hosvd(tensor, [2, 2, 2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tensor.size * 4 / 2
    expected = np.einsum("ijkt,ia,jb,kc->abct", tensor[..., -9:], *factors)
    np.testing.assert_allclose(core[..., -9:], expected, atol=0.01)


@either
@pytest.mark.parametrize("ranks", [[2] * 5, [2, 0, 2]])
def test_bad_ranks_are_refused(decompose, ranks):
    with pytest.raises(ValueError, match="one per mode"):
        decompose(TENSOR, ranks)


@either
def test_the_users_tensorly_backend_neither_matters_nor_changes(decompose):
    observed = np.random.default_rng(0).random(TENSOR.shape[:-1]) < 0.8
    completed = complete(TENSOR, observed)
    with tl.backend_context("pytorch"):
        assert np.allclose(recomposed(*decompose(TENSOR, [6, 4, 3])), TENSOR)
        assert np.array_equal(complete(TENSOR, observed), completed)
        assert tl.get_backend() == "pytorch"
