"""No argument silently loses its mask, or leaves its GPU."""

import sys

import numpy as np
import pytest

import bsvd
from array_support import FUNCTIONS, call, inputs_for
from frameworks import OnlyCudaInterface
from support import gaussian, raises


def masked(x):
    return np.ma.array(x, mask=x == x.flat[0])


class Variable:
    """As a variable of a netCDF file."""

    def __init__(self, values):
        self.values = masked(values)

    def __array__(self, dtype=None, copy=None):
        return self.values


def lazily_masked(x):
    return pytest.importorskip("dask.array").from_array(masked(x), chunks=2, asarray=False)


MASKS = {
    "array": masked,
    "list": lambda x: list(masked(x)),
    "nested": lambda x: tuple(list(row) for row in masked(x)),
    "converted": Variable,
    "dask": lazily_masked,
}


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("mask", MASKS.values(), ids=MASKS)
def test_a_masked_entry_in_any_argument(function, mask):
    inputs = inputs_for(function)
    for index, x in enumerate(inputs):
        with raises(TypeError, "masked", "weights"):
            np.asarray(call(function, [*inputs[:index], mask(x), *inputs[index + 1 :]])[0])


@pytest.mark.parametrize(
    "function",
    [
        lambda a: bsvd.svd(a, hermitian=True).S,
        lambda a: bsvd.polar(a, "left").Q,
        lambda a: bsvd.pinv(a, atol=1),
        lambda a: bsvd.pinv(np.ones((3, 3, 2, 2)), rtol=a),
        lambda a: bsvd.procrustes(a, np.eye(3)).rotation,
    ],
    ids=["hermitian", "left", "atol", "rtol", "widened"],
)
@pytest.mark.parametrize("mask", [masked, lazily_masked])
def test_a_mask_survives_the_steps_before_the_call(function, mask):
    with raises(TypeError, "masked", "weights"):
        np.asarray(function(mask(abs(gaussian(3, 3, dtype=np.float32)))))


def test_masked_weights_beside_any_framework(framework):
    x = gaussian(5, 3)
    with raises(TypeError, "weights has masked"):
        framework(bsvd.procrustes, x, x, weights=masked(np.arange(5.0)))


def test_a_masked_result_of_f():
    with raises(TypeError, "f(S) has masked"):
        bsvd.spectral(np.diag([1, 0]), np.ma.log)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_gpu_array_needs_cupy(function, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with raises(TypeError, "is on a GPU", "cupy"):
        call(function, [OnlyCudaInterface(x) for x in inputs_for(function)])


def test_a_list_of_gpu_arrays():
    with raises(TypeError, "a is a list of arrays on a GPU", "stack"):
        bsvd.svd([[OnlyCudaInterface(np.eye(2))]])
