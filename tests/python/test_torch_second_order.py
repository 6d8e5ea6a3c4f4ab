"""Forward mode and second derivatives of every operation in PyTorch."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.func import hessian, jacfwd, jacrev

import bsvd
from calls import CALLS, every_call, every_second_derivative
from support import gaussian, leaf, thin_svd, with_values
from ties import at_every_tie

TIGHT = {"atol": 1e-7, "rtol": 1e-7}


def loss_of(function):
    """A loss of every output that is not linear in them."""

    def loss(*arguments):
        result = function(*arguments)
        outputs = result if isinstance(result, tuple) else (result,)
        return sum((x * torch.tensor(gaussian(*x.shape)) + x * x / 4).sum() for x in outputs)

    return loss


def flattened(function, point):
    """The function of one vector, and the point as such a vector."""

    def of_vector(vector):
        parts = vector.split([x.numel() for x in point])
        return function(*(part.reshape(x.shape) for part, x in zip(parts, point, strict=True)))

    return of_vector, torch.cat([x.flatten() for x in point])


def assert_close(actual, expected, tolerance=1e-12):
    scale = max(1, float(expected.abs().max()))
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * scale)


@every_call
def test_gradcheck(call):
    assert gradcheck(
        call,
        call.leaves("cpu"),
        **TIGHT,
        check_forward_ad=True,
        check_batched_grad=True,
        check_batched_forward_grad=True,
    )


@every_second_derivative
@pytest.mark.slow
def test_gradgradcheck(call):
    torch.manual_seed(0)
    assert gradgradcheck(
        call,
        call.leaves("cpu", batch=()),
        **TIGHT,
        check_fwd_over_rev=True,
        check_batched_grad=True,
    )


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (bsvd.svd, (3, 2)),
        (thin_svd, (2, 4)),
        (partial(bsvd.svd, signed=True), (2, 3, 3)),
        (bsvd.null_vector, (2, 1)),
        (bsvd.polar, (1, 1)),
    ],
)
@pytest.mark.slow
def test_gradgradcheck_of_other_shapes(function, shape):
    torch.manual_seed(0)
    assert gradgradcheck(function, leaf("cpu", gaussian(*shape)), **TIGHT, check_fwd_over_rev=True)


@every_second_derivative
def test_every_order_of_the_modes_gives_one_symmetric_hessian(call):
    loss, point = flattened(loss_of(call), call.arguments("cpu", batch=()))
    expected = torch.autograd.functional.hessian(loss, point)
    assert expected.abs().max() > 0.1
    assert_close(expected.mT, expected)
    for outer in (jacfwd, jacrev):
        for inner in (jacfwd, jacrev):
            assert_close(outer(inner(loss))(point), expected)
    direction = torch.tensor(gaussian(len(point)))
    assert_close(torch.autograd.functional.hvp(loss, point, direction)[1], expected @ direction)


@at_every_tie
def test_hessians_are_exact_at_ties(function, point):
    loss, point = flattened(loss_of(function), [torch.tensor(x) for x in point])
    steps = 1e-6 * torch.eye(len(point), dtype=point.dtype)
    gradients = torch.vmap(torch.func.grad(loss))
    found = hessian(loss)(point)
    assert_close(found, (gradients(point + steps) - gradients(point - steps)) / 2e-6, 1e-7)
    assert_close(found.mT, found)
    assert_close(jacrev(jacrev(loss))(point), found)
    assert_close(jacfwd(jacfwd(loss))(point), found)


@every_second_derivative
def test_a_vectorized_jacobian_can_be_differentiated(call):
    def second(vectorize):
        jacobian = torch.autograd.functional.jacobian(loss, point, True, vectorize=vectorize)
        return torch.autograd.grad(jacobian.square().sum(), point)[0]

    loss, point = flattened(loss_of(call), call.leaves("cpu", batch=()))
    if call is CALLS["svd_backward"]:
        with pytest.raises(NotImplementedError, match="create_graph and vectorize"):
            second(True)
    else:
        assert_close(second(True), second(False))


def test_the_rotations_second_derivative_at_the_identity():
    """With X = S + K, symmetric and skew, the rotation is I + K + (K K - S K - K S) / 2 + ..."""
    x = torch.tensor(gaussian(3, 3))
    s, k = (x + x.mT) / 2, (x - x.mT) / 2
    path = jacfwd(jacrev(lambda t: bsvd.nearest_rotation(torch.eye(3) + t * x)))
    assert_close(path(x.new_zeros(())), k @ k - s @ k - k @ s, 1e-15)


@pytest.mark.parametrize("gap", [1e-2, 1e-3, 2e-4, 1e-4, 1e-6, 1e-9, 1e-14])
def test_spectrals_hessian_near_a_tie(gap):
    """With f = s^5 the map is A A' A A' A."""
    a = torch.tensor(with_values(4, 3, [1 + gap, 1, 1 - gap]))
    found = hessian(loss_of(lambda a: bsvd.spectral(a, lambda s: s**5)))(a)
    assert_close(found, hessian(loss_of(lambda a: a @ a.mT @ a @ a.mT @ a))(a), 1e-7)


def test_a_hessian_of_the_span_of_the_extra_vectors():
    def by_svd(a):
        extra = bsvd.svd(a).U[:, 2:]
        return extra @ extra.mT

    def directly(a):
        return torch.eye(5) - a @ torch.linalg.solve(a.mT @ a, a.mT)

    a = torch.tensor(gaussian(5, 2))
    assert_close(hessian(loss_of(by_svd))(a), hessian(loss_of(directly))(a))


@pytest.mark.parametrize(
    "name", ["svd thin", "matmul", "nearest_rotation", "polar", "procrustes", "eigh"]
)
def test_third_derivatives(name):
    loss, point = flattened(loss_of(CALLS[name]), CALLS[name].arguments("cpu", batch=()))
    torch.manual_seed(0)
    assert gradgradcheck(torch.func.grad(loss), point.requires_grad_(), **TIGHT, fast_mode=True)


@pytest.mark.parametrize("name", ["null_vector", "pinv", "spectral", "spectral hermitian"])
@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize("inner", [jacfwd, jacrev])
def test_a_third_derivative_that_is_not_implemented_raises(name, outer, inner):
    (a,) = CALLS[name].arguments("cpu", batch=())
    with pytest.raises(NotImplementedError, match=f"third derivative of {name.split()[0]}"):
        outer(inner(inner(lambda x: CALLS[name](x)[0].sum())))(a)


@every_second_derivative
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_16_bit_derivatives_are_float32s_rounded(call, half):
    point = [x.to(half) for x in call.arguments("cpu")]
    # The calls square their vector arguments, which is exact for powers of two.
    for x in point:
        if x.ndim == 2:
            x.copy_(2.0 ** torch.arange(x.shape[1]))
    directions = [x.sign().to(half) for x in call.arguments("cpu", seed=1)]

    def derivatives(dtype):
        here, along = (tuple(x.to(dtype) for x in arrays) for arrays in (point, directions))

        def gradient(*arguments):
            outputs, pullback = torch.func.vjp(call, *arguments)
            return pullback(tuple(torch.ones_like(x) for x in outputs))

        first, second = torch.func.jvp(gradient, here, along)
        return [*torch.func.jvp(call, here, along)[1], *first, *second]

    for found, exact in zip(derivatives(half), derivatives(torch.float32), strict=True):
        assert found.dtype == half
        bound = 2 * torch.finfo(half).eps * float(exact.abs().max())
        torch.testing.assert_close(found.float(), exact, rtol=0, atol=bound)


@every_second_derivative
def test_no_product_of_pytorchs_is_used(call):
    """TF32 could get in through one."""
    loss, point = flattened(loss_of(call), call.arguments("cpu", batch=()))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        hessian(loss)(point), jacrev(jacrev(loss))(point)
    names = {x.name().removeprefix("aten::") for x in profile.profiler.kineto_results.events()}
    assert "mul" in names
    assert names.isdisjoint({"mm", "bmm", "mv", "dot", "addmm", "baddbmm", "matmul", "einsum"})


@every_second_derivative
def test_an_empty_batch(call):
    point = tuple(call.arguments("cpu", batch=(0,)))
    gradient = torch.func.grad(loss_of(call))
    assert torch.func.jvp(gradient, point, point)[1].shape == point[0].shape


@pytest.mark.parametrize("name", ["svd", "polar", "pinv", "spectral"])
@pytest.mark.parametrize("shape", [(0, 0), (3, 0), (0, 3)], ids=str)
def test_an_empty_matrix(name, shape):
    point = (torch.ones(shape, dtype=torch.float64),)
    assert torch.func.jvp(torch.func.grad(loss_of(CALLS[name])), point, point)[1].shape == shape


@pytest.mark.parametrize(
    ("function", "degree"), [(bsvd.nearest_rotation, 0), (bsvd.null_vector, 0), (bsvd.pinv, -1)]
)
@pytest.mark.parametrize("scale", [2.0**-30, 2.0**30])
def test_float32_hessians_scale_as_they_should(function, degree, scale):
    a = torch.tensor(gaussian(3, 3, dtype=np.float32))
    second = hessian(lambda x: function(x).sum())
    assert_close(second(a * scale) * scale ** (2 - degree), second(a), 1e-6)
