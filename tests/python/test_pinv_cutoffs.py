"""pinv with an absolute cutoff, or with a cutoff for each matrix."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from bsvd._numpy import ADAPTER
from bsvd._torch import ADAPTER as TENSORS
from support import assert_same_bits, gaussian, host, raises, to, with_values

A = np.stack([with_values(5, 3, size * np.array([4, 2, 1]), size) for size in (1, 10, 100)])
CUTOFFS = [
    {"atol": 15},
    {"atol": 1.5, "rtol": 0.1},
    {"atol": 1.5, "rtol": 0.6},
    {"atol": 1e300},
    {"atol": np.array([3, 15, 500])},
    {"rtol": np.array([0.1, 0.3, 0.6])},
    {"rtol": np.array([0.3])},
    {"atol": 15, "rtol": np.array([0.1, 0.1, 0.6])},
    {"atol": np.array([0.5, 30, 50]), "rtol": np.array([0.6, 0.1, 0.1])},
]


def reference(a, cutoffs):
    tensors = {name: torch.tensor(x, dtype=torch.float64) for name, x in cutoffs.items()}
    return torch.linalg.pinv(torch.tensor(a), **tensors).numpy()


def assert_close(found, expected, dtype=np.float64):
    assert found.dtype == dtype
    size = abs(expected).max((-2, -1), keepdims=True)
    assert (abs(found - expected) <= 30 * np.finfo(dtype).eps * size).all()


@pytest.mark.parametrize("cutoffs", CUTOFFS, ids=str)
def test_pytorchs_meaning(framework, dtype, cutoffs):
    for form in (framework.wrap, np.asarray, np.ndarray.tolist):
        given = {name: form(x) if np.ndim(x) else x for name, x in cutoffs.items()}
        found, info = framework(bsvd.pinv, A.astype(dtype), **given, return_info=True)
        assert_close(found, reference(A, cutoffs), dtype)
        assert info.tolist() == [0, 0, 0]


def test_numpys_meaning():
    a, rcond = np.stack([A, 2 * A]), np.array([[0.1], [0.6]])
    assert_close(bsvd.pinv(a, rcond=rcond), np.linalg.pinv(a, rcond))


def test_16_bits(kind):
    found = bsvd.pinv(to(kind, np.diag(np.float16([4, 2**-10]))), rtol=np.array(1e-9), atol=1e-9)
    assert_same_bits(found, np.diag(np.float16([0.25, 2**10])))


def test_an_atol_alone_is_the_only_cutoff():
    a = np.diag([1, 2.0**-70])
    assert_same_bits(bsvd.pinv(a, atol=1e-30), np.diag([1, 2.0**70]))
    assert_same_bits(bsvd.pinv(a, atol=0), bsvd.pinv(a))
    assert bsvd.pinv([a, a], atol=[0, 1e-30])[:, 1, 1].tolist() == [0, 2.0**70]


def test_an_entry_of_zero_in_atol_leaves_the_default(kind):
    a = np.float16([[[1, 0.1], [3, 0.3]], [[1, 0], [0, 0.5]]])
    found = bsvd.pinv(to(kind, a), atol=[0, 0.75])
    assert_same_bits(found, np.stack([bsvd.pinv(a[0]), np.diag(np.float16([1, 0]))]))


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_numpy_takes_one_svd_if_atol_has_no_zero(monkeypatch, dtype):
    a, run, seen = A.astype(dtype), ADAPTER.run, []
    expected = bsvd.pinv(a, atol=[3, 15, 0])[:2]
    monkeypatch.setattr(ADAPTER, "run", lambda *x: seen.append(x[0].name) or run(*x))
    assert_same_bits(bsvd.pinv(a[:2], atol=[3, 15]), expected)
    assert seen == ["svd", "spectral"]


@pytest.mark.parametrize(("rows", "last"), [(2, [0, 1, 1]), (33, [0, 0, 1])])
def test_a_tensor_as_atol_takes_one_svd(monkeypatch, device, rows, last):
    """An entry too small for float32 is still not zero."""
    small = np.float32([2, 3, 1]) * 2.0**-23
    a = to(device, np.stack([np.float32(np.eye(rows, 2) * [1, x]) for x in small]))
    run, seen = TENSORS.run, []
    monkeypatch.setattr(TENSORS, "run", lambda *x: seen.append(x[0].name) or run(*x))
    found = bsvd.pinv(a, atol=to(device, np.array([0, 0, 1e-50])))
    assert seen == ["svd", *["match_factors"] * (rows == 2), "spectral_map"]
    assert_same_bits(found[:, 1, 1], np.float32(last) / small)
    assert_same_bits(found[:2], bsvd.pinv(a[:2]))


def test_the_second_derivative_has_the_default_cutoff_of_a_long_matrix():
    a = torch.tensor(np.eye(33, 2) * [1, 3 * 2.0**-52])
    found, expected = (
        torch.func.hessian(lambda t, x=x: bsvd.pinv(a + t * a.roll(2, 0), x).sum())(a[0, 1])
        for x in (None, 0.5)
    )
    assert float(found) == float(expected) == -2


def test_a_value_on_the_cutoff_is_cut():
    assert_same_bits(bsvd.pinv(np.diag([2, 1]), atol=1), np.diag([0.5, 0]))


def test_a_bad_entry_gives_its_matrix_a_status(framework):
    rtol = framework.wrap(np.array([-1, np.nan, 0.1]))
    found, info = framework(bsvd.pinv, A, rtol=rtol, return_info=True)
    assert info.tolist() == [bsvd.Status.NOT_FINITE] * 2 + [0]
    assert np.isnan(found).all((1, 2)).tolist() == [True, True, False]


@pytest.mark.parametrize("name", ["atol", "rtol", "rcond"])
@pytest.mark.parametrize("shape", [(2,), (1, 3)], ids=str)
def test_a_cutoff_of_the_wrong_shape(framework, name, shape):
    with raises(ValueError, name, (3,), shape):
        framework(bsvd.pinv, A, **{name: np.ones(shape)})


def test_bad_arguments():
    with raises(ValueError, "atol", -1):
        bsvd.pinv(A, atol=-1)
    with raises(TypeError, "atol", "bool"):
        bsvd.pinv(A, atol=np.ones(3, bool))
    with raises(ValueError, "a must", (3,)):
        bsvd.pinv(np.ones(3), atol=1)


def test_a_batch_of_unknown_size():
    da = pytest.importorskip("dask.array")
    rtol, chosen = np.array([0.1, 0.3, 0.6]), da.from_array(np.array([True, False, True]), 2)
    found = bsvd.pinv(da.from_array(A, 2)[chosen], da.from_array(rtol, 2)[chosen])
    assert_same_bits(found.compute(), bsvd.pinv(A, rtol)[::2])


DEFICIENT = np.stack([np.zeros((4, 3)), np.eye(4, 3) * [2, 2, 0], with_values(4, 3, [4, 2, 0.1])])
DIRECTION = gaussian(3, 3, 4)


def gradient_by_the_library():
    a = torch.tensor(DEFICIENT)
    return torch.func.grad(lambda a: (bsvd.pinv(a, 0.1) * torch.tensor(DIRECTION)).sum())(a).numpy()


@pytest.mark.parametrize("mode", [torch.func.jacrev, torch.func.jacfwd])
@pytest.mark.parametrize("cutoffs", [{"atol": 1.0}, {"rtol": [0.1] * 3}], ids=str)
def test_pytorchs_gradient_at_zero_values(device, mode, cutoffs):
    found = mode(lambda a: (bsvd.pinv(a, **cutoffs) * to(device, DIRECTION)).sum())
    assert_close(host(found(to(device, DEFICIENT))), gradient_by_the_library())


@pytest.mark.parametrize("mode", ["jacrev", "jacfwd"])
def test_jaxs_gradient_with_a_traced_cutoff(mode):
    jax = pytest.importorskip("jax")
    found = jax.jit(getattr(jax, mode)(lambda a, rtol: (bsvd.pinv(a, rtol) * DIRECTION).sum()))
    assert_close(np.asarray(found(DEFICIENT, 0.1)), gradient_by_the_library(), np.float32)


def test_compiled_and_mapped():
    def function(a, rtol):
        return bsvd.pinv(a, rtol, atol=1.5)

    a, rtol = torch.tensor(A), torch.tensor([0.1, 0.3, 0.6])
    for transform in (partial(torch.compile, backend="aot_eager", fullgraph=True), torch.vmap):
        assert_same_bits(transform(function)(a, rtol), function(a, rtol))
    traced = torch.fx.symbolic_trace(lambda a: bsvd.pinv(a, atol=15))
    assert_same_bits(traced(a), bsvd.pinv(a, atol=15))


def test_a_long_empty_matrix_takes_no_memory():
    assert bsvd.pinv(np.empty((2**40, 0), np.float32)).shape == (0, 2**40)
