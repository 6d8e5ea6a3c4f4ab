"""The keywords that programs written for NumPy, SciPy, PyTorch and JAX pass."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from dlpack_support import Library
from support import assert_same_bits, gaussian, leaf, raises, to


def test_other_libraries_keywords_change_nothing(kind):
    a = to(kind, gaussian(3, 3) + gaussian(3, 3).T)
    assert_same_bits(bsvd.svd(a, True, True, True, driver="gesvdj"), bsvd.svd(a))
    assert_same_bits(bsvd.svdvals(a, driver="gesvd"), bsvd.svdvals(a))


@pytest.mark.parametrize("function", [bsvd.svd, bsvd.svdvals, bsvd.pinv])
def test_pytorchs_name_for_the_matrix(function):
    a = torch.tensor(gaussian(4, 3))
    assert_same_bits(function(A=a, out=None), function(a))
    with raises(TypeError, "a or A"):
        function(a, A=a)


@pytest.mark.parametrize("function", [bsvd.svd, bsvd.svdvals])
def test_only_pytorchs_drivers_are_taken(function):
    assert_same_bits(function(np.eye(2), driver="gesvda"), function(np.eye(2)))
    with raises(ValueError, "driver", "gesvdj", "bogus"):
        function(np.eye(2), driver="bogus")


@pytest.mark.parametrize("function", [bsvd.svd, bsvd.pinv])
def test_hermitian_needs_square_matrices(kind, function):
    with raises(ValueError, "hermitian", "square", (4, 2, 3)):
        function(to(kind, np.ones((4, 2, 3))), hermitian=True)


def test_hermitian_in_a_symbolic_trace():
    traced = torch.fx.symbolic_trace(lambda a: bsvd.pinv(a, hermitian=True))
    assert_same_bits(traced(2 * torch.eye(2)), torch.eye(2) / 2)
    with raises(ValueError, "hermitian", "square", (2, 3)):
        traced(torch.ones(2, 3))


def test_subset_by_index_may_name_all_the_values():
    a = gaussian(2, 4, 3)
    assert_same_bits(bsvd.svd(a, False, True, False, (0, 3)), bsvd.svd(a, False))
    with raises(ValueError, "subset_by_index", (0, 3), (2, 4, 3), (0, 2)):
        bsvd.svd(a, subset_by_index=(0, 2))


@pytest.mark.parametrize("function", [bsvd.svd, bsvd.compat.svd])
def test_out_is_written_and_returned(device, function):
    a = to(device, gaussian(2, 4, 3))
    out = a.new_empty(0), a.new_empty(3, 2).T, a.new_empty(0)
    found = function(a, out=out)
    assert all(x is y for x, y in zip(found, out, strict=True))
    assert_same_bits(out, function(a))
    assert out[1].stride() == (1, 2)


def test_an_out_that_does_not_fit():
    a = torch.eye(3)
    with raises(TypeError, "out is for", "PyTorch"):
        bsvd.svdvals(Library(np).wrap(np.eye(3)), out=np.empty(3))
    with raises(ValueError, "out", (3,), (2, 3)):
        bsvd.svdvals(np.eye(3), out=np.empty((2, 3)))
    with raises(TypeError, "out", "Tensor", "ndarray"):
        bsvd.svdvals(a, out=np.empty(3))
    with raises(TypeError, "out", "3 of class Tensor"):
        bsvd.svd(a, out=torch.empty(0))
    with raises(TypeError, "out", "float32", "float64"):
        bsvd.svdvals(a, out=a[0].double())
    with raises(ValueError, "out", "cpu", "meta"):
        bsvd.svdvals(a, out=a[0].to("meta"))
    with raises(ValueError, "out", "requires grad"):
        bsvd.svdvals(leaf("cpu", np.eye(3)), out=a[0].double())


@pytest.mark.parametrize(
    "function",
    [bsvd.svdvals, bsvd.pinv, partial(bsvd.pinv, atol=1), lambda a, **x: bsvd.matmul(a, a, **x)],
    ids=["svdvals", "pinv", "atol", "matmul"],
)
def test_out_of_one_array(kind, function):
    a = to(kind, gaussian(2, 3, 3))
    out = 0 * function(a)
    assert function(a, out=out) is out
    assert_same_bits(out, function(a))


@pytest.mark.gpu
def test_out_in_cupy():
    cupy = pytest.importorskip("cupy")
    out = cupy.empty((2, 2))
    assert bsvd.pinv(2 * cupy.eye(2), out=out) is out
    assert_same_bits(out.get(), np.eye(2) / 2)


def test_scipys_keywords(framework):
    a = gaussian(2, 4, 3)
    options = {"overwrite_a": True, "check_finite": True}
    assert_same_bits(framework(bsvd.svd, a, lapack_driver="gesvd", **options), bsvd.svd(a))
    assert_same_bits(framework(bsvd.svdvals, a, **options), bsvd.svdvals(a))
    with raises(ValueError, "lapack_driver", "gesdd", "bogus"):
        framework(bsvd.svd, a, lapack_driver="bogus")


@pytest.mark.parametrize("function", [bsvd.svd, bsvd.svdvals, bsvd.pinv])
def test_check_finite(framework, function):
    with raises(ValueError, "check_finite", "infinity"):
        framework(function, np.diag([1, np.inf]), check_finite=True)


def test_jaxs_precision():
    a = gaussian(3, 3)
    assert_same_bits(bsvd.matmul(a, a, precision="highest"), bsvd.matmul(a, a))


def test_signed_values(framework):
    a = np.float32([[[0, 3], [2, 0]], [[3, 0], [0, 2]]])
    assert_same_bits(framework(bsvd.svdvals, a, signed=True), np.float32([[3, -2], [3, 2]]))


@pytest.mark.parametrize("shape", [(3, 3), (5, 2), (2, 5)], ids=str)
def test_the_left_polar_decomposition_is_scipys(framework, shape):
    a = gaussian(3, *shape)
    found = framework(bsvd.polar, a, side="left")
    assert_same_bits(found, bsvd.polar(a, "left"))
    for index, matrix in enumerate(a):
        expected = pytest.importorskip("scipy.linalg").polar(matrix, "left")
        for part, other in zip(found, expected, strict=True):
            np.testing.assert_allclose(part[index], other, atol=1e-13)


def test_the_left_polar_decomposition_in_pytorch(device):
    a = leaf(device, gaussian(2, 4, 3))
    left = partial(bsvd.polar, side="left")
    assert all(x.is_contiguous() for x in left(a))
    assert torch.autograd.gradcheck(left, a, check_forward_ad=True)
    assert_same_bits(torch.fx.symbolic_trace(lambda a: left(a))(a), left(a))
    assert_same_bits(torch.compile(left, backend="aot_eager", fullgraph=True)(a), left(a))


def test_a_side_that_does_not_fit():
    with raises(ValueError, "side", "right", "left", "top"):
        bsvd.polar(np.eye(2), "top")
    with raises(ValueError, "a must", (3,)):
        bsvd.polar(np.ones(3), "left")
