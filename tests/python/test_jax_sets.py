"""Sets of rows under JAX's transforms."""

from functools import partial

import jax
import numpy as np
import pytest
import torch

import bsvd
from jax_support import assert_same_bits, in_pytorch, outputs_and_gradients, put
from sets_support import FUNCTIONS, ROWS, SELECTIONS
from support import gaussian, raises

BOTH = SELECTIONS["both"]


def with_gradients(function, arrays, selection):
    return outputs_and_gradients(lambda *x: list(function(*x, **selection)), *arrays)


@pytest.mark.parametrize(
    ("name", "form"), [("pca", "indices"), ("null_vector", "offsets"), ("procrustes", "both")]
)
def test_jit_gives_pytorchs_bits(name, form, device):
    function, selection = FUNCTIONS[name], SELECTIONS[form]
    arrays = function.arrays(selection)
    found = jax.jit(partial(with_gradients, function))(*put(device, (arrays, selection)))
    assert_same_bits(found, in_pytorch(partial(function, **selection), *arrays), device)


@pytest.mark.parametrize("mapped", ["tables", "selection"])
def test_vmap(mapped, device):
    function = FUNCTIONS["procrustes"]
    first = function.arrays(BOTH), BOTH
    if mapped == "tables":
        second, axes = (function.arrays(BOTH, seed=3), BOTH), (0, None)
    else:
        second, axes = (first[0], {key: np.maximum(x - 1, 0) for key, x in BOTH.items()}), (None, 0)
    both = [
        one if axis is None else jax.tree.map(lambda *x: np.stack(x), one, other)
        for one, other, axis in zip(first, second, axes, strict=True)
    ]
    found = jax.jit(jax.vmap(partial(with_gradients, function), axes))(*put(device, both))
    for index, (arrays, selection) in enumerate((first, second)):
        expected = in_pytorch(partial(function, **selection), *arrays)
        assert_same_bits([x[index] for x in found], expected, device)


def test_forward_mode_and_the_second_order_with_a_traced_selection():
    function, selection = FUNCTIONS["pca"], BOTH

    def derivatives(transforms, point, selection):
        def loss(*arrays):
            return sum((x * x * x).sum() for x in function(*arrays, **selection))

        return transforms.jvp(transforms.grad(loss, tuple(range(len(point)))), point, point)[1]

    def assert_close(one, other):
        np.testing.assert_allclose(one, other, rtol=0, atol=1e-11 * float(other.abs().max()))

    points, weights = function.arrays(selection)
    weights[selection["indices"] == 3] = 0
    compiled = jax.jit(partial(derivatives, jax))
    expected = derivatives(torch.func, tuple(map(torch.tensor, (points, weights))), selection)
    for one, other in zip(compiled((points, weights), selection), expected, strict=True):
        assert_close(one, other)

    # One set's weights are subnormal, the sum of another's overflows, and an ignored row is huge.
    points[3] = 1e308
    weights *= np.repeat([1e-310, 4e307, 1], np.diff(selection["offsets"]))
    assert_close(compiled((points, weights), selection)[0], expected[0])


def test_a_third_derivative_of_pca_raises():
    third = jax.jacfwd(jax.jacfwd(jax.jacfwd(lambda x: bsvd.pca(x).axes)))
    with raises(NotImplementedError, "third derivative of pca"):
        jax.jit(third).lower(gaussian(3, 2))


def test_without_64_bits_nothing_wraps_round_or_vanishes():
    jax.config.update("jax_enable_x64", False)
    try:
        points = jax.numpy.asarray(gaussian(ROWS, 3, dtype=np.float32))
        unsigned = jax.numpy.asarray(np.array([[0, 1, 2, 3], [0, 1, 2, 2**32 - 1]], np.uint32))
        for indices in ([[0, 1, 2, 3], [0, 1, 2, 2**32 + 3]], unsigned):
            info = bsvd.pca(points, indices=indices, return_info=True).info
            assert info.tolist() == [0, bsvd.Status.INVALID]
        with raises(ValueError, "beyond float32", "jax_enable_x64"):
            bsvd.pca(points, np.full(ROWS, 1e-60))
    finally:
        jax.config.update("jax_enable_x64", True)
