"""matmul and its gradients."""

import numpy as np
import pytest
import torch

import bsvd
from support import assert_same_bits, forward_and_backward, gaussian, host, kind_of, leaf, to

pytestmark = pytest.mark.parametrize(
    "shapes",
    [
        ((3, 4), (4, 2)),
        ((5, 3, 4), (5, 4, 2)),
        ((5, 3, 4), (4, 2)),
        ((3, 4), (5, 4, 2)),
        ((2, 1, 3, 2), (3, 2, 1)),
        ((1, 2, 2), (1, 1, 2, 3)),
        ((2, 1, 2, 1, 2, 1, 2), (2, 1, 2, 1, 2, 2)),
        ((1, 70), (70, 2)),
        ((4,), (4,)),
        ((4,), (3, 4, 2)),
        ((3, 2, 4), (4,)),
        ((0, 3, 4), (4, 2)),
        ((3, 0), (0, 2)),
        ((0, 3), (2, 3, 2)),
    ],
    ids=str,
)


def small_integers(shapes, dtype):
    """Operands whose products and sums are exact in any order."""
    return [(8 * gaussian(*x, seed=i)).astype(int).astype(dtype) for i, x in enumerate(shapes)]


def test_equals_numpy(kind, dtype, shapes):
    a, b = small_integers(shapes, dtype)
    product = bsvd.matmul(to(kind, a), to(kind, b))
    assert kind_of(product) == kind
    np.testing.assert_array_equal(host(product), a @ b, strict=True)


def test_first_and_second_derivatives(device, shapes):
    operands = [leaf(device, gaussian(*x, seed=i)) for i, x in enumerate(shapes)]
    assert torch.autograd.gradcheck(bsvd.matmul, operands, atol=1e-7, rtol=1e-7, fast_mode=True)
    assert torch.autograd.gradgradcheck(bsvd.matmul, operands, atol=1e-7, rtol=1e-7, fast_mode=True)


@pytest.mark.parametrize("wanted", [0, 1])
def test_gradient_of_one_operand_equals_pytorchs(device, shapes, wanted):
    def gradient(matmul):
        operands = [to(device, x) for x in small_integers(shapes, np.float64)]
        operands[wanted].requires_grad_()
        matmul(*operands).square().sum().backward()
        return host(operands[wanted].grad)

    np.testing.assert_array_equal(gradient(bsvd.matmul), gradient(torch.matmul), strict=True)


@pytest.mark.gpu
def test_cpu_and_gpu_give_the_same_bits(dtype, shapes):
    operands = [gaussian(*x, dtype=dtype, seed=i) for i, x in enumerate(shapes)]
    assert_same_bits(*(forward_and_backward(bsvd.matmul, x, *operands) for x in ("cuda", "cpu")))
