"""Dask arrays give lazy Dask arrays, with a single call's bits for any chunking."""

import pickle

import numpy as np
import pytest
import torch

import bsvd
from array_support import FUNCTIONS, assert_a_mask_takes_the_points_type, call, inputs_for
from bsvd import _numpy
from support import assert_same_bits, gaussian, raises, run_python

da = pytest.importorskip("dask.array")
dask = pytest.importorskip("dask")

every_function = pytest.mark.parametrize("function", FUNCTIONS)


def refuse_to_compute(*arguments, **options):
    raise AssertionError("something was computed before it was asked for")


@pytest.fixture(autouse=True)
def _nothing_computes_unasked():
    with dask.config.set(scheduler=refuse_to_compute):
        yield


def compute(*arrays):
    """The values, which must be as the lazy arrays described them."""
    assert all(isinstance(x, da.Array) for x in arrays)
    values = dask.compute(*arrays, scheduler="synchronous")
    for lazy, value in zip(arrays, values, strict=True):
        assert (lazy.dtype, lazy.ndim, type(lazy._meta)) == (value.dtype, value.ndim, np.ndarray)
        assert all(np.isnan(x) or x == y for x, y in zip(lazy.shape, value.shape, strict=True))
    return values


# From an input's place among the arguments to its chunks. The batch has shape (5, 4).
CHUNKINGS = {
    "one chunk": lambda _: -1,
    "one matrix": lambda _: {0: 1, 1: 1},
    "uneven with an empty chunk": lambda _: {0: (3, 0, 2), 1: (1, 3)},
    "matrices split": lambda _: 2,
    "different for each": lambda place: {0: 2 + place % 3, 1: 4 - place % 2},
}


@every_function
@pytest.mark.parametrize("chunking", CHUNKINGS)
def test_any_chunking(function, chunking):
    inputs = inputs_for(function, (5, 4), np.float32)
    lazy = [da.from_array(x).rechunk(CHUNKINGS[chunking](place)) for place, x in enumerate(inputs)]
    assert_same_bits(compute(*call(function, lazy)), call(function, inputs))


@every_function
@pytest.mark.parametrize(
    ("batch", "dtype"), [((), np.float64), ((0,), np.float64), ((3,), np.float16)], ids=str
)
def test_no_batch_an_empty_one_and_16_bits(function, batch, dtype):
    inputs = inputs_for(function, batch, dtype)
    lazy = [da.from_array(x, chunks=2) for x in inputs]
    assert_same_bits(compute(*call(function, lazy)), call(function, inputs))


@every_function
def test_unknown_chunk_sizes(function):
    inputs, keep = inputs_for(function), np.array([1, 1, 0, 0, 0, 1], bool)
    lazy = [da.from_array(x, chunks=2)[da.from_array(keep, chunks=2)] for x in inputs]
    assert np.isnan(lazy[0].shape[0])
    expected = call(function, [x[keep] for x in inputs])
    assert_same_bits(compute(*call(function, lazy)), expected)


@pytest.mark.parametrize("compute_uv", [False, True])
def test_the_stand_in_for_torch_svd(compute_uv):
    a = gaussian(6, 4, 3)
    lazy = da.from_array(a, chunks=2)
    factors = bsvd.compat.svd(lazy[lazy[:, 0, 0] > 0], compute_uv=compute_uv)
    assert_same_bits(compute(*factors), bsvd.compat.svd(a[a[:, 0, 0] > 0], compute_uv=compute_uv))


def test_outputs_keep_the_chunks_of_the_batch():
    (u, s, vh), info = bsvd.svd(da.ones((5, 4, 3), chunks=2), return_info=True)
    assert info.chunks == ((2, 2, 1),)
    assert [x.chunks[1:] for x in (u, s, vh)] == [((4,), (4,)), ((3,),), ((3,), (3,))]
    assert {x.chunks[0] for x in (u, s, vh)} == {(2, 2, 1)}


@every_function
def test_each_chunk_runs_once_for_all_outputs(function, monkeypatch):
    inputs, calls, original = inputs_for(function), [], _numpy.ADAPTER.run

    def run(operation, settings, arrays):
        calls.append((operation.name, len(arrays[0])))
        return original(operation, settings, arrays)

    monkeypatch.setattr(_numpy.ADAPTER, "run", run)
    outputs = call(function, [da.from_array(x, chunks=(4, *x.shape[1:])) for x in inputs])
    compute(*outputs)
    steps = {
        "svdvals": ["svd"],
        "eigvalsh": ["eigh"],
        "spectral": ["svd", "spectral"],
        "spectral hermitian": ["eigh", "spectral_hermitian"],
        "spectral_jacobian": ["svd", "match_factors", "spectral_jacobian"],
    }.get(function, [function])
    assert sorted(calls) == sorted((name, size) for name in steps for size in (4, 2))


def test_f_runs_late_and_on_each_chunks_values():
    seen = []
    y = bsvd.spectral(da.ones((7, 4, 3), chunks=(4, 4, 3)), lambda s: seen.append(s) or s)
    assert not seen
    compute(y)
    assert {type(x) for x in seen} == {np.ndarray}
    # The pairs are from the check for mixing.
    assert sorted(x.shape for x in seen if len(x) != 2) == [(3, 3), (4, 3)]


MIXING = {
    "sum": lambda s: s / s.sum(),
    "max": lambda s: s / s.max(),
    "min": lambda s: s - s.min(),
    "first": lambda s: s / s[0],
    "clip": lambda s: s * min(1, 100 / np.linalg.norm(s)),
    "softmax": lambda s: np.exp(s) / np.exp(s).sum(),
    "mask": lambda s: s * (s > np.median(s)),
    "sort": lambda s: np.sort(s, 0),
    "running max": lambda s: np.maximum.accumulate(s, 0),
}


@pytest.mark.parametrize("f", MIXING.values(), ids=MIXING)
@pytest.mark.parametrize("chunks", [1, 4])
def test_an_f_that_mixes_chunks_is_refused(f, chunks):
    a = gaussian(6, 3, 3)
    with raises(ValueError, "f(S)", "another", "chunk"):
        compute(bsvd.spectral(da.from_array(a, chunks), f))
    assert_same_bits(compute(bsvd.spectral(da.from_array(a), f)), [bsvd.spectral(a, f)])


def test_a_jac_that_mixes_chunks_is_refused():
    def jac(s):
        return s[..., None] * np.eye(3) / s.sum()

    with raises(ValueError, "jac(S)", "another", "chunk"):
        compute(bsvd.spectral_jacobian(da.ones((6, 3, 3), chunks=2), np.square, jac=jac))


@pytest.mark.parametrize(
    "f",
    [
        lambda s: s / s.sum(-1, keepdims=True),
        lambda s: s / s.sum(1, keepdims=True),
        lambda s: np.arcsin(s / 10),
        lambda s: np.asarray_chkfinite(np.exp(s)),
        lambda s: np.multiply(s, 2, out=s),
    ],
    ids=["own values", "whole axis", "warns if large", "raises if large", "in place"],
)
def test_an_f_that_keeps_to_its_chunk_is_taken(f):
    a = gaussian(6, 2, 3, 3)
    found = compute(bsvd.spectral(da.from_array(a, (4, 2, 3, 3)), f))
    assert_same_bits(found, [bsvd.spectral(a, f)])


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((4, 1, 2, 3), (5, 3, 2)),
        ((2, 3), (5, 3, 2)),
        ((1, 2, 3), (0, 3, 2)),
        ((3,), (5, 3, 2)),
        ((5, 2, 3), (3,)),
        ((3,), (3,)),
    ],
    ids=str,
)
def test_matmul_broadcasts_and_takes_numpy_operands(a, b):
    a, b = gaussian(*a), gaussian(*b, seed=1)
    lazy_a, lazy_b = da.from_array(a, chunks=2), da.from_array(b, chunks=2)
    for operands in ((lazy_a, lazy_b), (a, lazy_b), (lazy_a, b), (a.tolist(), lazy_b)):
        assert_same_bits(compute(bsvd.matmul(*operands)), [bsvd.matmul(a, b)])


def test_one_cloud_is_fitted_to_many_of_unknown_number():
    x, y, weights = gaussian(7, 3), gaussian(6, 7, 3), abs(gaussian(1, 7))
    lazy = da.from_array(y, chunks=2)
    fit = bsvd.procrustes(x, lazy[lazy[:, 0, 0] > 0], da.from_array(weights).rechunk(((1, 0), 3)))
    assert_same_bits(compute(*fit), bsvd.procrustes(x, y[y[:, 0, 0] > 0], weights))


def test_absent_gradients_and_mixed_precision():
    factors = bsvd.svd(gaussian(6, 3, 3, dtype=np.float32))
    grad_vh = gaussian(6, 3, 3, dtype=np.float16)
    gradient = bsvd.svd_backward(*factors, grad_vh=da.from_array(grad_vh, chunks=2))
    assert_same_bits(compute(gradient), [bsvd.svd_backward(*factors, grad_vh=grad_vh)])


@pytest.mark.parametrize(
    "change", [lambda x: x.astype(int), lambda x: x.astype(">f4"), np.ma.array]
)
def test_chunks_are_converted_as_numpy_arrays_are(change):
    a = change(10 * gaussian(6, 4, 3))
    assert_same_bits(compute(*bsvd.svd(da.from_array(a, chunks=2))), bsvd.svd(a))


def test_mistakes_raise_at_the_call():
    a = da.ones((6, 4, 3), chunks=2)
    some = a[a[:, 0, 0] > 0]
    with pytest.raises(ValueError, match=r"has shape \(3,\)"):
        bsvd.svd(a[0, 0])
    with pytest.raises(ValueError, match=r"has shape \(\)"):
        bsvd.spectral(a[0, 0, 0], abs)
    with pytest.raises(ValueError, match=r"square.*\(6, 4, 3\)"):
        bsvd.nearest_rotation(a)
    with pytest.raises(ValueError, match="512"):
        bsvd.svd(da.ones((2, 513, 513)))
    with pytest.raises(ValueError, match=r"only batch sizes may be unknown.*compute_chunk_sizes"):
        bsvd.svd(some[:, 0])
    with pytest.raises(ValueError, match=r"do not broadcast.*compute_chunk_sizes"):
        bsvd.procrustes(some, a)
    with pytest.raises(TypeError, match="complex128"):
        bsvd.svd(a + 1j)
    with pytest.raises(TypeError, match="one framework"):
        bsvd.procrustes(a, torch.ones(4, 3))


def test_integer_weights_take_the_type_of_the_points():
    assert_a_mask_takes_the_points_type(da.from_array, lambda x: compute(x)[0])


NAMES = """
import dask.array as da, numpy as np, bsvd
a = da.ones((6, 3, 3), chunks=2)
names = [x.name for x in (
    *bsvd.svd(a), *bsvd.svd(a, signed=True), *bsvd.svd(2 * a), *bsvd.polar(a),
    bsvd.pinv(a), bsvd.pinv(a, 0.5), bsvd.matmul(a, np.eye(3)), bsvd.matmul(np.eye(3), a),
    bsvd.svd_backward(a, a[:, 0], a, grad_u=a), bsvd.svd_backward(a, a[:, 0], a, grad_vh=a),
    bsvd.spectral(a, np.sqrt), bsvd.spectral(a, np.exp),
)]
"""


def test_task_names_differ_between_calls_and_agree_between_processes():
    here = {}
    exec(NAMES, here)
    assert len(set(here["names"])) == len(here["names"])
    child = run_python(NAMES + "print(*names)")
    assert child.stdout.split() == here["names"], child.stderr


def test_task_names_tell_closures_apart():
    def power(exponent):
        return bsvd.spectral(da.ones((6, 3, 3)), lambda s: s**exponent).name

    assert power(2) == power(2) != power(3)


@every_function
def test_the_standard_pickle_takes_the_tasks(function):
    inputs = inputs_for(function)
    outputs = call(function, [da.from_array(x, chunks=2) for x in inputs])
    assert_same_bits(compute(*pickle.loads(pickle.dumps(outputs))), call(function, inputs))
