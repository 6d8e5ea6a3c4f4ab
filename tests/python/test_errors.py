"""Bad arguments raise, with the shapes, types or devices in the message."""

import math
import re

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

import bsvd
from support import raises, run_python, to


@pytest.mark.parametrize("function", [bsvd.svd, bsvd.svdvals])
@pytest.mark.parametrize("shape", [(), (3,)], ids=str)
def test_not_a_matrix(kind, function, shape):
    with raises(ValueError, "a must", shape):
        function(to(kind, np.ones(shape)))


def test_signed_needs_square_matrices(kind):
    with raises(ValueError, "square", (2, 4, 3)):
        bsvd.svd(to(kind, np.ones((2, 4, 3))), signed=True)


@pytest.mark.parametrize("shape", [(513, 513), (600, 513), (513, 600)], ids=str)
def test_a_short_side_above_the_limit(kind, shape):
    with raises(ValueError, "bsvd_svd: a is", 513, 512):
        bsvd.svdvals(to(kind, np.ones(shape)))


def test_a_size_above_the_limit_is_refused_before_the_outputs_are_allocated():
    with raises(ValueError, "bsvd_svd", 10**7):
        bsvd.svd(np.broadcast_to(1.0, (10**7, 10**7)))


@pytest.mark.parametrize(
    ("a", "b"),
    [((3, 4), (3, 4)), ((2, 3, 3), (4, 3, 3)), ((3,), (4,)), ((3,), (2, 4, 3)), ((), (1, 1))],
    ids=str,
)
def test_matmul_shapes(kind, a, b):
    with raises(ValueError, a, b):
        bsvd.matmul(to(kind, np.ones(a)), to(kind, np.ones(b)))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("u", (5,)),
        ("u", (2, 5, 4)),
        ("u", (1, 5, 3)),
        ("s", (2, 5)),
        ("s", (3,)),
        ("vh", (2, 2, 3)),
        ("vh", (3, 3)),
        ("grad_u", (2, 5, 5)),
        ("grad_s", (3,)),
        ("grad_vh", (1, 3, 3)),
    ],
    ids=str,
)
def test_svd_backward_shapes(kind, name, shape):
    shapes = {"u": (2, 5, 3), "s": (2, 3), "vh": (2, 3, 3), name: shape}
    with raises(ValueError, name, shape):
        bsvd.svd_backward(**{key: to(kind, np.ones(value)) for key, value in shapes.items()})


@pytest.mark.parametrize("name", ["complex64", "complex128"])
def test_unsupported_element_types(kind, name):
    with raises(TypeError, "a has", name, "float32 or float64"):
        bsvd.svd(to(kind, np.eye(2, dtype=name)))


@pytest.mark.parametrize(
    ("value", "word"),
    [
        (torch.eye(2).to(torch.float8_e5m2), "float8_e5m2"),
        (torch.eye(2).to_sparse(), "sparse"),
        ([["one"]], "U3"),
        ({}, "object"),
    ],
    ids=["float8", "sparse", "text", "dict"],
)
def test_other_things_that_are_not_real_dense_arrays(value, word):
    with raises(TypeError, "a has", word):
        bsvd.svd(value)


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_a_nested_tensor():
    with raises(TypeError, "a is nested"):
        bsvd.svd(torch.nested.nested_tensor([torch.eye(2), torch.eye(3)]))


def test_a_missing_array():
    with raises(TypeError, "a must be an array", "missing"):
        bsvd.svd()
    with raises(TypeError, "s must be an array", "None"):
        bsvd.svd_backward(np.eye(2), None, np.eye(2))


@pytest.mark.parametrize("scale", [2.0, 1, None, "yes"])
def test_the_scale_of_procrustes_is_a_switch(scale):
    with raises(TypeError, "scale", "bool", repr(scale)):
        bsvd.procrustes(np.eye(2), np.eye(2), scale=scale)
    assert bsvd.procrustes(np.eye(2), 2 * np.eye(2), scale=np.True_).scale == pytest.approx(2)


def test_mixed_frameworks(device):
    tensor = to(device, np.eye(2))
    with raises(TypeError, "a and b", "numpy.ndarray", "torch.Tensor"):
        bsvd.matmul(np.eye(2), tensor)
    with raises(TypeError, "u and grad_s", "numpy.ndarray", "torch.Tensor"):
        bsvd.svd_backward(*bsvd.svd(np.eye(2)), grad_s=tensor[0])


@pytest.mark.gpu
def test_mixed_devices():
    with raises(ValueError, "a and b", "cuda:0", "cpu"):
        bsvd.matmul(torch.eye(2, device="cuda:0"), torch.eye(2))


def test_a_meta_tensor_beside_a_real_one():
    with raises(ValueError, "x and weights", "cpu", "meta"):
        bsvd.procrustes(torch.eye(2), torch.eye(2), torch.ones(2, device="meta"))


def test_unsupported_device():
    with FakeTensorMode(), raises(ValueError, "a is on xla"):
        bsvd.svd(torch.empty(2, 2, device="xla"))


@pytest.mark.parametrize("tie_rtol", [-1.0, math.nan, math.inf])
def test_bad_tie_rtol(tie_rtol):
    with raises(ValueError, "tie_rtol", tie_rtol):
        bsvd.svd(np.eye(2), tie_rtol=tie_rtol)
    with raises(ValueError, "tie_rtol", tie_rtol):
        bsvd.svd_backward(*bsvd.svd(np.eye(2)), tie_rtol=tie_rtol)


@pytest.mark.parametrize("name", ["atol", "rtol", "rcond", "tie_rtol"])
@pytest.mark.parametrize("value", [True, False, np.True_, np.array(True), torch.tensor(True)])
def test_a_bool_is_no_tolerance(name, value):
    with raises(TypeError, name, "number", "bool"):
        bsvd.pinv(np.eye(2), **{name: value})


def test_a_tie_rtol_for_each_matrix(kind):
    with raises(TypeError, "tie_rtol", "number", (2,)):
        bsvd.pinv(to(kind, np.ones((2, 3, 3))), tie_rtol=to(kind, np.ones(2)))


@pytest.mark.parametrize("function", [bsvd.svd, bsvd.svdvals])
@pytest.mark.parametrize(
    ("limit", "exception"),
    [(0, ValueError), (-1, ValueError), (2**31, ValueError), (2.0, TypeError), (True, TypeError)],
)
def test_bad_max_sweeps(function, limit, exception):
    with raises(exception, "max_sweeps", limit):
        function(np.eye(2), max_sweeps=limit)


def test_a_result_too_large_to_describe():
    with raises(ValueError, "a result would have shape", (2, 2**40, 2**40)):
        bsvd.svd(np.broadcast_to(np.float32(1), (2, 2**40, 3)))


def test_the_librarys_message_reaches_the_caller():
    errors = run_python("import bsvd; bsvd.svd([[1.0]])", BSVD_ISA="abacus").stderr
    assert re.search("ValueError: .*BSVD_ISA", errors)
