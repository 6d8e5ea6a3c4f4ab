"""Long sides, large batches of them, and the largest short side."""

import numpy as np
import pytest

import bsvd
from support import (
    assert_is_svd,
    assert_same_bits,
    error_bound,
    forward_and_backward,
    gaussian,
    host,
    thin_svd,
    to,
)


@pytest.mark.parametrize(
    "shape", [(8, 2000, 9), (10, 16384), (8716, 3, 2), (1000, 60, 3), (1_000_000, 3)], ids=str
)
def test_forward_and_backward(device, dtype, shape):
    a = gaussian(*shape, dtype=dtype)
    results = forward_and_backward(thin_svd, device, a)
    assert_is_svd(a, *results[:3], bound=min(error_bound(a), 50 * np.finfo(dtype).eps))
    assert np.isfinite(host(results[3])).all()
    assert_same_bits(results, forward_and_backward(thin_svd, "cpu", a))
    assert_same_bits(bsvd.svdvals(to(device, a)), results[1])


def test_the_largest_short_side(device):
    a = gaussian(512, 512, dtype=np.float32)
    assert_is_svd(a, *bsvd.svd(to(device, a)))


@pytest.mark.parametrize("inner", [4096, 4097, 100_000])
def test_a_product_with_a_long_inner_side(device, dtype, inner):
    a = gaussian(2, 3, inner, dtype=dtype)
    product = bsvd.matmul(to(device, a), to(device, a).mT)
    wide = a.astype(np.longdouble)
    assert abs(host(product) - wide @ wide.swapaxes(1, 2)).max() <= 8 * np.finfo(dtype).eps * inner
    assert_same_bits(product, bsvd.matmul(a, a.swapaxes(1, 2)))
