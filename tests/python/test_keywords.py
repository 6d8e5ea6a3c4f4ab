"""The keywords that programs written for NumPy, PyTorch and JAX pass."""

import numpy as np
import pytest
import torch

import bsvd
from support import assert_same_bits, gaussian, leaf, raises, to


def test_other_libraries_keywords_change_nothing(kind):
    a = to(kind, gaussian(3, 3) + gaussian(3, 3).T)
    assert_same_bits(bsvd.svd(a, True, True, True, driver="gesvdj"), bsvd.svd(a))
    assert_same_bits(bsvd.svdvals(a, driver="gesvd"), bsvd.svdvals(a))


@pytest.mark.parametrize("function", [bsvd.svd, bsvd.svdvals])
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


def test_out_of_svdvals(device):
    a = to(device, gaussian(2, 4, 3))
    out = a.new_empty(2, 3)
    assert bsvd.svdvals(a, out=out) is out
    assert_same_bits(out, bsvd.svdvals(a))


def test_an_out_that_does_not_fit():
    a = torch.eye(3)
    with raises(TypeError, "out", "PyTorch", "ndarray"):
        bsvd.svdvals(np.eye(3), out=np.empty(3))
    with raises(TypeError, "out", "3 tensors"):
        bsvd.svd(a, out=torch.empty(0))
    with raises(TypeError, "out", "float32", "float64"):
        bsvd.svdvals(a, out=a[0].double())
    with raises(ValueError, "out", "cpu", "meta"):
        bsvd.svdvals(a, out=a[0].to("meta"))
    with raises(ValueError, "out", "requires grad"):
        bsvd.svdvals(leaf("cpu", np.eye(3)), out=a[0].double())
