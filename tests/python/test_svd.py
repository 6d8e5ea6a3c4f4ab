"""svd and svdvals."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bsvd
from array_support import assert_a_mask_takes_the_points_type
from support import assert_is_svd, assert_same_bits, error_bound, gaussian, host, kind_of, to

SHAPES = [(1, 1), (5, 1, 4), (5, 4, 1), (2, 3, 3, 3), (7, 9, 3), (7, 8, 9), (3, 32, 5), (3, 32, 32)]
SHAPES += [(3, 33, 3), (3, 9, 100), (2, 33, 33), (2, 64, 64), (2, 150, 40), (70, 130)]


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_agrees_with_numpy(kind, dtype, shape, full):
    a = gaussian(*shape, dtype=dtype)
    result = bsvd.svd(to(kind, a), full)
    for ours, theirs in zip(result, np.linalg.svd(a, full), strict=True):
        assert (kind_of(ours), host(ours).dtype, ours.shape) == (kind, dtype, theirs.shape)
    assert_is_svd(a, result.U, result.S, result.Vh)
    values = np.linalg.svd(a.astype(np.float64), compute_uv=False)
    assert np.all(abs(host(result.S) - values) <= error_bound(a) * values[..., :1])


def test_defaults_to_full_factors_with_the_sign_rule(kind):
    u, s, vh = bsvd.svd(to(kind, np.array([[1.0, 3, 5], [2, 4, 6]])))
    assert (u.shape, vh.shape) == ((2, 2), (3, 3))
    np.testing.assert_allclose(host(s), [9.5255180916, 0.5143005807], rtol=0, atol=1e-10)
    np.testing.assert_allclose(host(vh[2]), np.array([-1, 2, -1]) / 6**0.5, rtol=0, atol=1e-14)


def test_values_alone_have_the_same_bits(kind, dtype):
    a = to(kind, gaussian(20, 9, 3, dtype=dtype))
    assert_same_bits(bsvd.svdvals(a), bsvd.svd(a).S)
    assert_same_bits(bsvd.svd(a, True, False), bsvd.svd(a).S)


def test_signed_gives_rotations(kind, dtype):
    a = gaussian(50, 3, 3, dtype=dtype)
    u, s, vh = map(host, bsvd.svd(to(kind, a), signed=True))
    assert_is_svd(a, u, s, vh)
    assert np.all(np.linalg.det(u) > 0)
    assert np.all(np.linalg.det(vh) > 0)
    np.testing.assert_array_equal(np.sign(s[:, -1]), np.sign(np.linalg.det(a)))
    assert_same_bits(bsvd.svd(to(kind, a), compute_uv=False, signed=True), s)


def test_a_bad_matrix_hurts_only_itself(kind, dtype):
    a = gaussian(2, 3, 4, 3, dtype=dtype)
    clean = bsvd.svd(a)
    a[0, 1, 2, 2], a[1, 2, 0, 0] = np.nan, np.inf
    bad = np.array([[False, True, False], [False, False, True]])
    expected_info = np.where(bad, bsvd.Status.NOT_FINITE, 0).astype(np.int32)

    factors, info = bsvd.svd(to(kind, a), return_info=True)
    assert kind_of(info) == kind
    assert_same_bits(info, expected_info)
    for factor, expected in zip(map(host, factors), clean, strict=True):
        assert np.isnan(factor[bad]).all()
        assert_same_bits(factor[~bad], expected[~bad])

    values = bsvd.svdvals(to(kind, a), return_info=True)
    assert_same_bits((values.result, values.info), (factors.S, expected_info))


def test_padding_changes_no_bit(kind):
    # Alone it is padded to 16 columns, and in a batch not. Few matrices can show a difference.
    a = np.random.default_rng(78).standard_normal((15730, 12, 12), dtype=np.float32)[-1]
    together = bsvd.svd(to(kind, np.stack([a] * 16)))
    assert_same_bits(tuple(x[0] for x in together), tuple(bsvd.svd(a)))


@pytest.mark.parametrize("shape", [(8, 8), (50, 8), (40, 40)], ids=str)
def test_max_sweeps(kind, dtype, shape):
    # Two columns that are nearly equal, since one sweep finishes a large Gaussian matrix.
    slow = gaussian(*shape).copy()
    slow[:, -1] = slow[:, 0] + 2.0**-16 * slow[:, -1]
    a = to(kind, np.stack([slow, np.eye(*shape)]).astype(dtype))
    factors, info = bsvd.svd(a, max_sweeps=1, return_info=True)
    assert_same_bits(info, np.int32([bsvd.Status.NOT_CONVERGED, 0]))
    assert_same_bits(bsvd.svdvals(a, max_sweeps=np.int64(1), return_info=True), (factors.S, info))
    assert_same_bits(bsvd.svd(a, max_sweeps=2**31 - 1), bsvd.svd(a))


def test_info_of_one_matrix_has_no_dimensions(kind):
    assert_same_bits(bsvd.svd(to(kind, np.eye(2)), return_info=True).info, np.int32(0))


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    "shape",
    [(0, 3, 3), (2, 0, 4, 3), (0, 7), (4, 0), (2, 0, 0), (0, 100, 3), (2, 40, 0), (0, 600)],
    ids=str,
)
def test_empty_shapes_give_what_numpy_gives(kind, shape, full):
    a = np.empty(shape)
    factors, info = bsvd.svd(to(kind, a), full, return_info=True)
    assert_same_bits(factors, np.linalg.svd(a, full))
    assert_same_bits(info, np.zeros(shape[:-2], np.int32))
    assert bsvd.svd_backward(*factors, *factors).shape == shape


@pytest.mark.parametrize("source", [np.bool_, np.uint8, np.int32, np.int64])
def test_integers_and_bools_become_float64(kind, source):
    a = np.array([[1, 0, 1], [1, 1, 0]], source)
    assert_same_bits(bsvd.svd(to(kind, a)), bsvd.svd(a.astype(np.float64)))


def test_lists_become_float64():
    assert_same_bits(bsvd.svdvals([[3, 0], [0, 4.0]]), np.array([4.0, 3.0]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_weights_and_values_of_integers_or_bools_take_the_type_of_the_data(kind, dtype):
    assert_a_mask_takes_the_points_type(lambda x: to(kind, x), lambda x: x, dtype)
    a = to(kind, np.diag(dtype([3, 0.5])))
    assert_same_bits(bsvd.spectral(a, lambda s: s > 1), np.diag(dtype([1, 0])))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_listed_cotangents_take_the_type_of_the_data_and_weights_are_not_narrowed(dtype):
    factors = bsvd.svd(gaussian(3, 3, dtype=dtype))
    u, row = factors.U, [0.1, 1, 0]
    assert_same_bits(bsvd.procrustes(u, u.T, row), bsvd.procrustes(u, u.T, np.float64(row)))
    assert bsvd.procrustes(u, u.T, row).rotation.dtype == dtype
    expected = bsvd.svd_backward(*factors, grad_s=np.float32(row))
    assert_same_bits(bsvd.svd_backward(*factors, grad_s=row), expected)


def test_threads_may_call_at_once(kind):
    batches = [to(kind, gaussian(200 + count, 4, 4)) for count in range(16)]
    with ThreadPoolExecutor(4) as pool:
        assert_same_bits(list(pool.map(bsvd.svd, batches)), [bsvd.svd(a) for a in batches])


def test_a_column_that_cancels_to_almost_nothing_is_still_made_orthogonal(kind):
    a = np.zeros((8, 8), np.float32)
    a[4, 6], a[4, 7], a[5, 5], a[5, 7] = 1, 2**-21, 2**-35, 0.5
    assert_is_svd(a, *bsvd.svd(to(kind, a)))
