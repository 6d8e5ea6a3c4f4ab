"""spectral, and what it does with the caller's function."""

import numpy as np
import pytest
import torch

import bsvd
from bsvd import Status
from support import (
    assert_same_bits,
    error_bound,
    gaussian,
    host,
    kind_of,
    leaf,
    raises,
    to,
    with_values,
)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 3), (9, 3), (3, 5), (40, 35)], ids=str)
def test_a_cube_is_a_product(kind, dtype, shape):
    a = gaussian(*shape, dtype=dtype)
    expected = np.float64(a) @ a.swapaxes(-1, -2) @ a
    found = bsvd.spectral(to(kind, a), lambda s: s**3)
    assert kind_of(found) == kind
    assert np.linalg.norm(host(found) - expected) <= 3 * error_bound(a) * np.linalg.norm(expected)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("recorded", [False, True])
def test_f_is_called_once_with_s(device, signed, recorded):
    a, seen = gaussian(6, 3, 3), []
    tensor = to(device, a).requires_grad_(recorded)
    result = bsvd.spectral(tensor, lambda s: seen.append(s) or s * s, signed=signed)
    assert result.requires_grad == recorded
    if recorded:
        result.sum().backward()
    assert_same_bits(seen, [bsvd.svd(a, signed=signed).S])


def test_16_bits_are_rounded_once(kind):
    a, seen = gaussian(5, 4, 3, dtype=np.float16), []
    found = bsvd.spectral(to(kind, a), lambda s: seen.append(host(s).dtype) or s * s)
    assert seen == [np.float32]
    assert_same_bits(found, np.float16(bsvd.spectral(np.float32(a), np.square)))


def test_the_gradients_of_16_bits_are_rounded_once(device):
    def gradients(a):
        leaves = leaf(device, a), leaf(device, np.array(0.3, np.float32))
        result = bsvd.spectral(leaves[0], lambda s: leaves[1] * s * s)
        return torch.autograd.grad(result.sum(), leaves)

    a = gaussian(5, 4, 3, dtype=np.float16)
    of_a, of_gain = gradients(np.float32(a))
    assert_same_bits(gradients(a), (of_a.half(), of_gain))


def test_statuses_of_both_steps(kind):
    a = gaussian(4, 8, 8, dtype=np.float16)
    a[0, 0, 0], a[3] = np.nan, np.eye(8)
    gains = to(kind, np.float32([[1], [np.inf], [1e6], [1]]))
    _, info = bsvd.spectral(to(kind, a), lambda s: gains * s, return_info=True, max_sweeps=1)
    of_svd = np.int32([Status.NOT_FINITE, Status.NOT_CONVERGED, Status.NOT_CONVERGED, 0])
    assert_same_bits(info, of_svd | np.int32([0, Status.NOT_FINITE, Status.OVERFLOW, 0]))


def test_a_value_that_overflows_before_f(kind):
    a = to(kind, np.full((2, 2), 3e38, np.float32))
    y, info = bsvd.spectral(a, lambda s: s.clip(0, 1), return_info=True)
    assert np.isfinite(host(y)).all()
    assert_same_bits(info, np.int32(Status.OVERFLOW))
    y, info = bsvd.spectral(a, lambda s: s / 2, return_info=True)
    assert np.isnan(host(y)).all()
    assert_same_bits(info, np.int32(Status.OVERFLOW | Status.NOT_FINITE))
    assert type(info) is type(a)


@pytest.mark.parametrize("a_is_constant", [False, True])
def test_parameters_of_f_get_their_gradients(a_is_constant):
    """One parameter is shared, and one differs between the matrices."""

    def function(a, shared, own):
        return bsvd.spectral(a, lambda s: torch.tanh(shared * s) * own[:, None])

    a = torch.tensor(np.stack([np.eye(3), with_values(3, 3, [2, 1, 1])]))
    point = (
        a.requires_grad_(not a_is_constant),
        leaf("cpu", np.array(0.7)),
        leaf("cpu", gaussian(2)),
    )
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(function, point, atol=1e-7, rtol=0, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(
        function, point, atol=1e-7, rtol=1e-7, check_fwd_over_rev=True
    )


def test_a_module_as_f(device):
    network = torch.nn.Linear(1, 1, dtype=torch.float64, device=device)
    a = leaf(device, gaussian(4, 3, 3))
    bsvd.spectral(a, lambda s: network(s[..., None])[..., 0]).sum().backward()
    torch.testing.assert_close(network.weight.grad[0, 0], a.sum(), rtol=0, atol=1e-13)
    torch.testing.assert_close(network.bias.grad[0], bsvd.polar(a).Q.sum(), rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("f", "same"),
    [
        (torch.ones_like, lambda a: bsvd.polar(a).Q),
        (lambda s: s, lambda a: a),
        (lambda s: s.mul_(2), lambda a: 2 * a),
    ],
    ids=["constant", "identity", "in place"],
)
def test_plain_functions(f, same):
    a = torch.tensor(with_values(4, 3, [2, 2, 1]))
    expected = torch.func.jacrev(same)(a)
    for jacobian in (torch.autograd.functional.jacobian, lambda g, x: torch.func.jacfwd(g)(x)):
        found = jacobian(lambda x: bsvd.spectral(x, f), a)
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-14)


def test_an_f_without_a_second_derivative():
    def f(s):
        return torch.special.gammainc(torch.ones_like(s), s) * torch.nn.functional.hardsigmoid(s)

    a = leaf("cpu", gaussian(3, 3))
    assert torch.autograd.gradcheck(lambda x: bsvd.spectral(x, f), a)
    with raises(NotImplementedError, "second derivative", "of f"):
        torch.autograd.functional.hessian(lambda x: bsvd.spectral(x, f).sum(), a)


class CubeOnce(torch.autograd.Function):
    @staticmethod
    def forward(ctx, s):
        ctx.save_for_backward(s)
        return s**3

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, gradient):
        return 3 * ctx.saved_tensors[0] ** 2 * gradient


@pytest.mark.parametrize("g", [torch.nn.functional.hardsigmoid, CubeOnce.apply])
def test_a_parameter_of_an_f_without_a_second_derivative(g):
    def function(a, gain):
        return bsvd.spectral(a, lambda s: g(gain * s) + s * s).sum()

    point = leaf("cpu", gaussian(3, 3)), leaf("cpu", np.array(0.7))
    assert torch.autograd.gradcheck(function, point)
    of_a, of_gain = torch.autograd.grad(function(*point), point, create_graph=True)
    for x in point:
        with raises(NotImplementedError, "second derivative", "of f"):
            torch.autograd.grad(of_a.sum(), x, retain_graph=True)
    with pytest.raises(RuntimeError, match=r"not implemented|once_differentiable|one of f"):
        of_gain.backward()


def test_bad_functions(kind):
    a = to(kind, gaussian(2, 3, 3))
    with raises(TypeError, "f must be a function", 2):
        bsvd.spectral(a, 2)
    with raises(ValueError, "f(S)", (2, 3), (3,)):
        bsvd.spectral(a, lambda s: s[0])
    with raises(TypeError, "f(S)", "None"):
        bsvd.spectral(a, lambda _: None)
    with raises(TypeError, "S and f(S)", "one framework"):
        bsvd.spectral(a, torch.tensor if kind == "numpy" else host)
    with raises(ValueError, "square", (2, 3)):
        bsvd.spectral(a[0, :2], abs, signed=True)
