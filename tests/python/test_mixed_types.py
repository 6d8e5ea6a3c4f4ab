"""Arguments of different types, and lists and NumPy arrays beside other frameworks' arrays."""

import numpy as np
import pytest
import torch

import bsvd
from support import assert_same_bits, gaussian, host, leaf, orthonormal, to

X, Y = gaussian(2, 5, 3, dtype=np.float32)
WEIGHTS = {
    "ones": np.ones(5),
    "ordinary": np.arange(5) / 3,
    "huge": np.arange(5) * 1e300,
    "tiny": np.arange(5) * 1e-300,
    "one pins a point": np.array([1e100, 1, 2, 3, 0]),
    "each cloud its own size": np.array([[1e-60], [1], [1e60]]) * np.arange(5),
    "reversed": np.arange(5.0)[::-1],
}
every_weight = pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)


def fit_in_float64(x, y, weights):
    fit = bsvd.procrustes(np.float64(x), np.float64(y), np.float64(weights), scale=True)
    return [part.astype(np.float32).astype(x.dtype) for part in fit]


@every_weight
@pytest.mark.parametrize("form", ["numpy", "list", "own"])
def test_float64_weights_give_float64s_fit(framework, weights, form):
    given = {"numpy": weights, "list": weights.tolist(), "own": framework.wrap(weights.copy())}
    found = framework(bsvd.procrustes, X, Y, weights=given[form], scale=True)
    assert_same_bits(found, fit_in_float64(X, Y, weights))


@every_weight
def test_float64_weights_beside_16_bits(kind, weights):
    x, y = np.float16(X), np.float16(Y)
    found = bsvd.procrustes(to(kind, x), to(kind, y), weights, scale=True)
    assert_same_bits(found, fit_in_float64(x, y, weights))


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_weights_beyond_the_range_of_16_bits(kind, dtype):
    x, y, weights = np.float16(X), np.float16(Y), np.arange(5)
    found = bsvd.procrustes(to(kind, x), to(kind, y), to(kind, (weights * 2**30).astype(dtype)))
    assert_same_bits(found, bsvd.procrustes(x, y, np.float16(weights)))


@every_weight
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_float64_weights_in_jax_without_float64(weights, form):
    jax = pytest.importorskip("jax")
    found = jax.jit(lambda x, y: bsvd.procrustes(x, y, form(weights), scale=True))(X, Y)
    for part, expected in zip(found, fit_in_float64(X, Y, weights), strict=True):
        assert part.dtype == np.float32
        np.testing.assert_allclose(part, expected, atol=1e-5)


def test_a_list_of_traced_weights():
    jax = pytest.importorskip("jax")
    found = jax.jit(lambda w: bsvd.procrustes(jax.numpy.asarray(X), Y, [w, 1, 1, 1, 1]))(2.0)
    assert_same_bits(found, bsvd.procrustes(X, Y, np.float32([2, 1, 1, 1, 1])))


def test_a_fit_that_is_too_large_for_the_points_type(framework):
    x = np.stack([X * np.float32(2**-100), X])
    y = x * np.float32(2**100) * np.float32([2**100, 1])[:, None, None]
    fit, info = framework(bsvd.procrustes, x, y, weights=np.ones(5), scale=True, return_info=True)
    assert fit.scale.tolist() == [np.inf, 2**100]
    assert (info.dtype, info.tolist()) == (np.int32, [bsvd.Status.OVERFLOW, 0])


def test_rounding_leaves_no_negative_zero(kind):
    x = to(kind, np.float16(X))
    rotation = bsvd.procrustes(x, x, WEIGHTS["ordinary"]).rotation
    assert_same_bits(rotation, np.eye(3, dtype=np.float16))


def test_gradients_have_each_arguments_type(device):
    narrow = [leaf(device, x) for x in (X, Y, WEIGHTS["huge"])]
    wide = [leaf(device, np.float64(host(x))) for x in narrow]
    for leaves in (narrow, wide):
        bsvd.procrustes(*leaves).translation.sum().backward()
    assert_same_bits(
        [x.grad for x in narrow], [wide[0].grad.float(), wide[1].grad.float(), wide[2].grad]
    )


@pytest.mark.parametrize("weights", [WEIGHTS["huge"], [0.5, 1, 2, 3, 4]], ids=["numpy", "list"])
def test_compiled_with_weights_from_the_host(weights):
    def fit(x, y):
        return bsvd.procrustes(x, y, weights, return_info=True)

    points = torch.tensor(X), torch.tensor(Y)
    assert_same_bits(torch.compile(fit, backend="aot_eager", fullgraph=True)(*points), fit(*points))


def test_narrower_weights(framework):
    x, y, weights = np.float64(X), np.float64(Y), np.float32(WEIGHTS["ordinary"])
    expected = bsvd.procrustes(x, y, np.float64(weights))
    assert_same_bits(framework(bsvd.procrustes, x, y, weights), expected)


@pytest.mark.parametrize("function", [bsvd.matmul, bsvd.procrustes])
@pytest.mark.parametrize("other", [np.float64, np.int64])
def test_data_takes_the_common_type(framework, function, other):
    """float32 would round these points by more than their spread."""
    a, b = np.float32(orthonormal(3, 3)), (np.eye(3) + 2**28).astype(other)
    assert_same_bits(framework(function, a, b), function(np.float64(a), np.float64(b)))
    assert_same_bits(framework(function, b, a), function(np.float64(b), np.float64(a)))


def test_the_common_type_of_both_16_bit_types_is_float32():
    a = torch.tensor(X[:3])
    expected = bsvd.matmul(a.half().float(), a.bfloat16().float())
    assert_same_bits(bsvd.matmul(a.half(), a.bfloat16()), expected)


@pytest.mark.parametrize(("own", "other"), [(np.float32, np.float64), (np.float64, np.float32)])
def test_cotangents_take_the_type_of_the_factors(framework, own, other):
    factors, grad_s = bsvd.svd(X.astype(own)), gaussian(3, dtype=other)
    expected = bsvd.svd_backward(*factors, grad_s=grad_s.astype(own))
    for given in (grad_s, grad_s.tolist(), framework.wrap(grad_s)):
        assert_same_bits(framework(bsvd.svd_backward, *factors, grad_s=given), expected)


def test_a_float64_cotangent_beside_16_bits_becomes_float32(kind):
    factors, grad_s = bsvd.svd(to(kind, np.float16(X))), gaussian(3)
    expected = bsvd.svd_backward(*factors, grad_s=to(kind, np.float32(grad_s)))
    assert_same_bits(bsvd.svd_backward(*factors, grad_s=grad_s), expected)


def squares_in(dtype):
    def f(s):
        if torch.is_tensor(s):
            return (s * s).to(getattr(torch, dtype))
        if hasattr(s, "astype"):
            return (s * s).astype(dtype)
        xp = s.__array_namespace__()
        return xp.astype(s * s, getattr(xp, dtype))

    return f


@pytest.mark.parametrize(("own", "other"), [("float32", "float64"), ("float64", "float32")])
def test_f_may_return_another_type(framework, own, other):
    a = np.array([[0, 3], [2, 0]], own)
    assert_same_bits(framework(bsvd.spectral, a, f=squares_in(other)), a * a)


def test_the_gradient_of_an_f_in_float64(device):
    a = leaf(device, X)
    bsvd.spectral(a, lambda s: 2 * s.double()).sum().backward()
    torch.testing.assert_close(a.grad, torch.full_like(a, 2))
