"""The geometry operations on a GPU: the CPU's bits, on the caller's stream, and in graphs."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from calls import every_call, every_second_derivative
from support import assert_same_bits, captured, cotangents, forward_and_backward, gaussian, to

pytestmark = pytest.mark.gpu

types = pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])


def assert_devices_agree(function, *arrays):
    assert_same_bits(*(forward_and_backward(function, x, *arrays) for x in ("cuda", "cpu")))


@types
@pytest.mark.parametrize(
    "shape",
    [(1, 1), (2, 2), (3, 3), (4, 4), (9, 3), (8, 9), (16, 16), (40, 40), (100, 5), (5, 70)],
    ids=str,
)
def test_cpu_and_gpu_give_the_same_bits(dtype, shape):
    a = gaussian(70 if max(shape) < 32 else 6, *shape, dtype=dtype)
    a[1], a[2], a[3], a[4, 0, 0] = 0, 1, np.eye(*shape), np.nan
    # Its values and slopes take single roundings, so they are the same on each device.
    square = partial(bsvd.spectral, f=lambda s: s * s)
    functions = [bsvd.polar, bsvd.null_vector, bsvd.pinv, square]
    if shape[0] == shape[1]:
        functions += [bsvd.nearest_rotation, partial(square, signed=True)]
        functions += [bsvd.eigh, partial(square, hermitian=True)]
    if a[0].size <= 256:
        for project in (False, True):
            jacobian = partial(bsvd.spectral_jacobian, f=lambda s: -s * s + s, project=project)
            assert_same_bits(*(jacobian(to(x, a), return_info=True) for x in ("cuda", "cpu")))
    for function in functions:
        assert_devices_agree(function, a)


@types
@pytest.mark.parametrize(
    "shape", [(70, 3, 3), (70, 20, 2), (5, 304, 3), (4, 50_000, 3), (4, 60, 9)], ids=str
)
def test_cpu_and_gpu_give_the_same_fits(dtype, shape):
    x, y = gaussian(*shape, dtype=dtype), gaussian(*shape, dtype=dtype, seed=1)
    weights = abs(gaussian(*shape[:-1], dtype=dtype))
    weights[1, 0], weights[2, 0], x[2, 0, 0], x[3] = -1, 0, np.nan, 1
    assert_devices_agree(bsvd.procrustes, x, y)
    assert_devices_agree(partial(bsvd.procrustes, scale=True), x, y, weights)


@pytest.mark.parametrize("count", [5, 13_001])
def test_thin_clouds_of_whole_spans_are_summed_again(count):
    """In the large batch, each block of the second sum looks at several clouds."""
    x = gaussian(count, 512, 3, dtype=np.float32)
    x[::3] = x[::3] @ np.float32([[600, 640, 480], [0.4, -0.24, -0.18], [0, 0.12, -0.16]])
    assert_devices_agree(bsvd.procrustes, x, x[..., [1, 2, 0]])


@every_second_derivative
def test_second_derivatives_agree_with_the_cpus_whatever_tf32_says(call):

    def second(device, dtype):
        leaves = call.leaves(device, dtype=dtype)
        outputs = call(*leaves)
        first = torch.autograd.grad(outputs, leaves, cotangents(outputs), create_graph=True)
        return torch.autograd.grad(first, leaves, cotangents(first))

    torch.testing.assert_close(
        second("cuda", np.float64),
        second("cpu", np.float64),
        rtol=1e-10,
        atol=1e-10,
        check_device=False,
    )
    expected, precision = second("cuda", np.float32), torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        assert_same_bits(second("cuda", np.float32), expected)
    finally:
        torch.set_float32_matmul_precision(precision)


@every_second_derivative
def test_forward_over_reverse_agrees_with_the_cpus(call):
    hessian = torch.func.hessian(lambda *x: sum(y.sin().sum() for y in call(*x)))
    found, expected = (hessian(*call.arguments(device)) for device in ("cuda", "cpu"))
    torch.testing.assert_close(found.cpu(), expected, rtol=1e-10, atol=1e-10)


def step(call, arguments):
    """Forward and backward, with nothing that waits for the GPU."""
    leaves = [x.detach().requires_grad_() for x in arguments]
    outputs = call(*leaves)
    values = [x.detach() for x in outputs]
    return [*values, *torch.autograd.grad(outputs, leaves, [x * x for x in values])]


def overwrite(arguments, sources):
    for argument, source in zip(arguments, sources, strict=True):
        argument.copy_(source)


@every_call
def test_calls_queue_behind_the_work_of_a_side_stream(call):
    arguments, sources = call.arguments("cuda"), call.arguments("cuda", seed=1)
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step(call, arguments)  # loading a kernel or getting memory may synchronise
        torch.cuda._sleep(100_000_000)
        overwrite(arguments, sources)
        results = step(call, arguments)
    stream.synchronize()
    assert_same_bits(results, step(call, sources))


@every_call
def test_a_captured_graph_replays_on_new_data(call):
    arguments, sources = call.arguments("cuda"), call.arguments("cuda", seed=1)
    graph, results = captured(step, call, arguments)
    overwrite(arguments, sources)
    graph.replay()
    assert_same_bits(results, step(call, sources))
