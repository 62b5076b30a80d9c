import tracemalloc

import numpy as np
import pytest
import tensorly as tl

from utaam_augment.tensor.hosvd import hosvd, multiply, truncation_costs

TENSOR = np.random.default_rng(0).normal(size=(6, 4, 3, 50))


def test_full_rank_is_exact_and_orthonormal():
    core, factors = hosvd(TENSOR, [6, 99, 3, 50])
    np.testing.assert_allclose(tl.tucker_to_tensor((core, factors)), TENSOR, atol=1e-10)
    for factor in factors:
        np.testing.assert_allclose(factor.T @ factor, np.eye(factor.shape[1]), atol=1e-10)


def test_factors_are_the_left_singular_vectors():
    core, factors = hosvd(TENSOR, [3, None, 2, None])
    assert core.shape == (3, 4, 2, 50)
    assert factors[1] is None and factors[3] is None
    left = np.linalg.svd(TENSOR.reshape(6, -1))[0]
    np.testing.assert_allclose(np.abs(left[:, :3].T @ factors[0]), np.eye(3), atol=1e-8)


def test_costs_are_the_errors_of_the_truncations():
    costs = truncation_costs(TENSOR)
    for rank in range(1, 5):
        error = multiply(*hosvd(TENSOR, [None, rank, None, None])) - TENSOR
        assert costs[1][rank] == pytest.approx((error**2).sum() / (TENSOR**2).sum(), abs=1e-12)


def test_a_large_tensor_is_not_copied():
    tensor = np.random.default_rng(0).integers(0, 255, (20, 5, 4, 100_000), np.uint8)
    tracemalloc.start()
    core, factors = hosvd(tensor, [2, 2, 2, None])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tensor.size * 4 / 2
    expected = np.einsum("ijkt,ia,jb,kc->abct", tensor[..., -9:], *factors[:3])
    np.testing.assert_allclose(core[..., -9:], expected, atol=0.01)


@pytest.mark.parametrize("ranks", [[2, 2], [2, 0, 2, None]])
def test_bad_ranks_are_refused(ranks):
    with pytest.raises(ValueError, match="one per mode"):
        hosvd(TENSOR, ranks)


def test_tensorlys_backend_does_not_matter():
    tensor = np.random.default_rng(0).normal(size=(3, 4, 5))
    with tl.backend_context("pytorch"):
        assert np.allclose(multiply(*hosvd(tensor, [3, 4, 5])), tensor)
