"""spectral_jacobian: against other ways to the same matrix, and its own derivatives."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.func import grad, hessian, jacfwd, jacrev, vmap

import bsvd
from support import (
    assert_same_bits,
    data_file,
    gaussian,
    host,
    leaf,
    raises,
    slopes_of_square,
    square,
    to,
    with_values,
)
from ties import hencky, lopsided

pytestmark = pytest.mark.filterwarnings("error::bsvd.DroppedTermWarning")


def as_matrices(jacobians):
    *batch, m, n = jacobians.shape[:-2]
    return np.float64(host(jacobians)).reshape(*batch, m * n, m * n)


def projected(matrices):
    w, v = np.linalg.eigh((matrices + matrices.mT) / 2)
    return v * w.clip(0)[..., None, :] @ v.mT


def coupled(s):
    """For any framework. Its Jacobian is neither symmetric nor definite."""
    return s * (1 - (s**4).sum(-1)[..., None] / 20) + s**3 / 4


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 3), (5, 3), (2, 4), (9, 9)], ids=str)
def test_it_is_the_jacobian_of_spectral(device, shape):
    a = to(device, np.stack([gaussian(*shape) / 2, np.eye(*shape), np.zeros(shape)]))
    found = bsvd.spectral_jacobian(a, lopsided)
    expected = vmap(jacrev(lambda x: bsvd.spectral(x, lopsided)))(a)
    bound = 1e-13 * float(expected.abs().max())
    torch.testing.assert_close(found, expected, rtol=0, atol=bound)
    found = as_matrices(bsvd.spectral_jacobian(a, lopsided, project=True))
    np.testing.assert_allclose(found, projected(as_matrices(expected)), rtol=0, atol=bound)
    assert_same_bits(found.mT, found)


def test_a_given_jacobian_of_f_serves_every_framework(framework, dtype):
    a = gaussian(3, 4, 3, dtype=dtype)
    found = framework(bsvd.spectral_jacobian, a, f=square, jac=slopes_of_square)
    assert_same_bits(found, bsvd.spectral_jacobian(torch.tensor(a), square))


def test_f_may_overwrite_its_argument(kind):
    def in_place(s):
        s *= 2
        return s

    a = to(kind, gaussian(2, 3, 3))
    found = bsvd.spectral_jacobian(a, in_place, jac=lambda s: slopes_of_square(s / s))
    np.testing.assert_allclose(as_matrices(found), [2 * np.eye(9)] * 2, rtol=0, atol=1e-13)


def arap(s):
    return ((s - 1) ** 2).sum(-1)


def neo_hookean(s):
    """The stable one of Smith, de Goes and Kim, which takes inverted elements."""
    return (s * s).sum(-1) / 2 - s.prod(-1) + 5 * (s.prod(-1) - 1) ** 2


def symmetric_dirichlet(s):
    return (s * s + 1 / (s * s)).sum(-1)


def determinant(a):
    return (torch.linalg.cross(a[0], a[1]) * a[2]).sum()


def cofactors(a):
    return torch.linalg.cross(a.roll(1, 0), a.roll(2, 0))


# Each energy of the signed values, and the same of the matrix without an SVD's derivatives.
ENERGIES = {
    "ARAP": (arap, lambda a: (a * a).sum() - 2 * (a * bsvd.nearest_rotation(a)).sum()),
    "neo-Hookean": (
        neo_hookean,
        lambda a: (a * a).sum() / 2 - determinant(a) + 5 * (determinant(a) - 1) ** 2,
    ),
    "symmetric Dirichlet": (
        symmetric_dirichlet,
        lambda a: (a * a).sum() + (cofactors(a) ** 2).sum() / determinant(a) ** 2,
    ),
}


@pytest.mark.parametrize(("of_values", "of_matrix"), ENERGIES.values(), ids=ENERGIES)
def test_hessians_of_real_deformation_gradients(device, of_values, of_matrix):
    a = np.load(data_file("matrices/deformation_3x3.npy"))
    exact = as_matrices(vmap(hessian(of_matrix))(torch.tensor(np.float64(a))))
    f = grad(lambda s: of_values(s).sum())
    for project, expected in [(False, exact), (True, projected(exact))]:
        for dtype, bound in [(np.float64, 1e-10), (np.float32, 1e-4)]:
            found, info = bsvd.spectral_jacobian(
                to(device, a.astype(dtype)), f, signed=True, project=project, return_info=True
            )
            errors = np.linalg.norm(as_matrices(found) - expected, axis=(1, 2))
            assert np.all(errors < bound * np.linalg.norm(exact, axis=(1, 2)))
            assert not info.any()


def test_the_hessian_of_henckys_energy_at_rest(device):
    found = bsvd.spectral_jacobian(torch.eye(3, device=device), hencky)
    assert [found[0, 0, 0, 0], found[0, 0, 1, 1], found[0, 1, 0, 1]] == [3, 1, 1]


def test_statuses(device):
    """Where two signed values are opposite, ARAP's twist has a curvature of minus infinity."""
    a = to(device, np.float32([np.eye(2), np.diag([1, -1]), np.diag([1, np.nan])]))
    call = partial(bsvd.spectral_jacobian, a, lambda s: s - 1, signed=True, return_info=True)
    for project, status in [(False, bsvd.Status.DROPPED_TERM), (True, 0)]:
        found, info = call(project=project)
        assert info.tolist() == [0, status, bsvd.Status.NOT_FINITE]
        assert found[:2].isfinite().all()
        assert found[2].isnan().all()


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_16_bits_are_float32_rounded(device, half):
    def results(a):
        y, pullback = torch.func.vjp(partial(bsvd.spectral_jacobian, f=coupled, project=True), a)
        return y, *pullback(torch.ones_like(y))

    a = to(device, gaussian(5, 3, 2)).to(half)
    for found, exact in zip(results(a), results(a.float()), strict=True):
        assert torch.equal(found, exact.to(half))


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 3), (0, 0)], ids=str)
def test_empty_arrays(shape):
    a = leaf("cpu", np.ones(shape))
    found = bsvd.spectral_jacobian(a, square, project=True)
    assert found.shape == shape + shape[-2:]
    assert torch.autograd.grad(found.sum(), a)[0].shape == shape


@pytest.mark.parametrize("context", [nullcontext, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("f", [hencky, grad(lambda s: neo_hookean(s).sum())], ids=["plain", "grad"])
def test_the_slopes_are_found_in_any_grad_mode(context, f):
    gain = torch.tensor(2.0, requires_grad=True)
    with context():
        a = torch.tensor(gaussian(4, 3, 3))
        scales = torch.ones(3)
        found = bsvd.spectral_jacobian(a, lambda s: gain * f(s * scales))
    assert found.requires_grad == (context is nullcontext)
    expected = 2 * vmap(jacrev(lambda x: bsvd.spectral(x, f)))(a.clone())
    np.testing.assert_allclose(host(found), expected, rtol=0, atol=1e-13 * expected.abs().max())


def test_bad_arguments(kind):
    a = to(kind, np.ones((4, 3, 2)))
    call = partial(bsvd.spectral_jacobian, f=square, jac=slopes_of_square)
    with raises(ValueError, "jac(S)", (4, 2, 2), (4, 2)):
        call(a, jac=square)
    with raises(ValueError, "f(S)", (4, 2), (4, 2, 2)):
        call(a, f=slopes_of_square)
    with raises(TypeError, "jac must be", "function"):
        call(a, jac=np.eye(2))
    with raises(ValueError, "square", (4, 3, 2)):
        call(a, signed=True)
    with raises(ValueError, 256):
        call(to(kind, np.ones((17, 16))))


def test_numpy_needs_the_jacobian_of_f():
    with raises(TypeError, "Jacobian of f", "jac", "PyTorch or JAX"):
        bsvd.spectral_jacobian(np.eye(2), square)


def test_an_f_that_mixes_matrices_is_refused():
    with raises(ValueError, "depends on the values of another"):
        bsvd.spectral_jacobian(torch.tensor(gaussian(4, 2, 2)), lambda s: s / s.sum())


def test_derivatives_in_the_matrix_and_a_parameter_at_a_tie(mode):
    def function(x):
        a, gain = x[:6].reshape(3, 2), x[6]
        return bsvd.spectral_jacobian(a, lambda s: coupled(gain * s), project=True)

    x = np.append(with_values(3, 2, [1.2, 1.2]), 1.1)
    steps = 1e-5 * np.eye(7)
    ahead, behind = (vmap(function)(torch.tensor(x + sign * steps)) for sign in (1, -1))
    expected = ((ahead - behind) / 2e-5).movedim(0, -1)
    np.testing.assert_allclose(mode(function, x, jit=True), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("values", [[2, 1.3, -0.6], [1.1, 1.1, 1.1], [1.5, 1, 0]], ids=str)
@pytest.mark.parametrize(
    ("jac", "project"), [(None, False), (vmap(jacrev(coupled)), True)], ids=["plain", "jac"]
)
def test_gradcheck_with_signed_values(values, jac, project):
    function = partial(bsvd.spectral_jacobian, f=coupled, jac=jac, signed=True, project=project)
    a = leaf("cpu", with_values(3, 3, values)[None])
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(function, a, rtol=1e-6, check_forward_ad=True, fast_mode=True)


@pytest.mark.parametrize("project", [False, True])
def test_second_derivatives_in_the_parameters(project):
    def function(gain):
        return bsvd.spectral_jacobian(a, lambda s: coupled(gain * s), project=project)

    a, gain = torch.tensor(with_values(2, 2, [1.5, 1])), leaf("cpu", np.array(1.1))
    torch.manual_seed(0)
    assert torch.autograd.gradgradcheck(function, gain, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize("inner", [jacfwd, jacrev])
@pytest.mark.parametrize("order", [(0, 0), (0, 1), (1, 0)], ids=str)
def test_a_second_derivative_that_involves_the_matrix_raises(outer, inner, order):
    def function(a, gain):
        return bsvd.spectral_jacobian(a, lambda s: coupled(gain * s)).sum()

    with pytest.raises(NotImplementedError, match="bsvd has no"):
        outer(inner(function, order[0]), order[1])(torch.eye(2), torch.tensor(1.0))


class ScaledOnce(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(s, gain):
        return s * gain

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, of_result):
        s, gain = ctx.saved_tensors
        return of_result * gain, (of_result * s).sum()


@pytest.mark.parametrize("index", [0, 1], ids=["a", "parameter"])
def test_an_f_with_one_derivative_gives_a_value_but_no_gradient(index):
    def trace(a, gain):
        return bsvd.spectral_jacobian(a, lambda s: ScaledOnce.apply(s, gain)).reshape(4, 4).trace()

    arguments = [torch.eye(2), torch.tensor(3.0)]
    with raises(NotImplementedError, "needs a second one of f"):
        grad(trace, index)(*arguments)
    arguments[index].requires_grad_()
    found = trace(*arguments)
    assert found == 12
    with raises(NotImplementedError, "needs a second one of f"):
        found.backward()


def test_such_an_f_gives_spectral_no_hessian_under_a_transform():
    with raises(NotImplementedError, "second derivative of spectral needs one of f"):
        jacrev(jacrev(lambda a: bsvd.spectral(a, lambda s: ScaledOnce.apply(s, torch.ones(())))))(
            torch.eye(2)
        )


def test_a_compiled_hessian_of_an_energy_and_its_gradient():
    def function(a):
        return bsvd.spectral_jacobian(a, grad(lambda s: (s**4).sum()), signed=True)

    a = leaf("cpu", gaussian(4, 2, 2))
    found, expected = torch.compile(function, backend="aot_eager", fullgraph=True)(a), function(a)
    gradients = [torch.autograd.grad(x.sum(), a)[0] for x in (found, expected)]
    torch.testing.assert_close([found, gradients[0]], [expected, gradients[1]], rtol=1e-12, atol=0)


def test_one_graph_serves_every_batch_size_in_inference_mode():
    def function(a):
        return bsvd.spectral_jacobian(a, square, project=True)

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)
    for a in (torch.tensor(gaussian(size, 3, 2)) for size in (7, 11)):
        with torch.inference_mode():
            found = compiled(a)
        assert_same_bits(found, function(a))
    assert counter.frame_count == 1


def test_an_export_needs_the_jacobian_of_f():
    class Module(torch.nn.Module):
        jac = None

        def forward(self, a):
            return bsvd.spectral_jacobian(a, square, jac=self.jac)

    module, a = Module(), torch.tensor(gaussian(2, 3, 3))
    if hasattr(torch.compiler, "is_exporting"):
        with raises(NotImplementedError, "give jac"):
            torch.export.export(module, (a,))
    module.jac = slopes_of_square
    assert_same_bits(torch.export.export(module, (a,)).module()(2 * a), module(2 * a))
