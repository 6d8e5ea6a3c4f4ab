"""The parameters of spectral's f at a zero value, where its slope or curvature is infinite."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from support import host, leaf, to

pytestmark = pytest.mark.filterwarnings("error::bsvd.DroppedTermWarning")

S, GAIN = np.array([[4.0, 1, 0], [9, 4, 4]]), np.array(4.0)
A = S[..., None] * np.eye(3)

# Each f is gain^p s^q, and so the loss is the sum of (gain^p s^q)^2.
POWERS = {
    "of a product": (lambda gain, s: (gain * s) ** 1.5, 1.5, 1.5),
    "root": (lambda gain, s: gain**2 * s**0.5, 2, 0.5),
}
every_power = pytest.mark.parametrize(("f", "p", "q"), POWERS.values(), ids=POWERS)


def loss(f, a, gain):
    return (bsvd.spectral(a, lambda s: f(gain, s)) ** 2).sum()


def assert_is_the_gradient(found, p, q):
    expected = 2 * p * GAIN ** (2 * p - 1) * (S ** (2 * q)).sum()
    assert host(found) == pytest.approx(expected, rel=1e-14)


def by_autograd(function, a, gain, **options):
    return torch.autograd.functional.jacobian(function, (a, gain), **options)[1]


def of_gain(function):
    return torch.func.grad(function, 1)


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager", fullgraph=True)


PYTORCH = {
    "backward": by_autograd,
    "create_graph": partial(by_autograd, create_graph=True),
    "vectorize": partial(by_autograd, create_graph=True, vectorize=True),
    "grad": lambda f, *x: of_gain(f)(*x),
    "grad in a graph": lambda f, a, gain: of_gain(f)(a.requires_grad_(), gain),
    "jacrev": lambda f, *x: torch.func.jacrev(f, (0, 1))(*x)[1],
    "jacfwd": lambda f, *x: torch.func.jacfwd(f, 1)(*x),
    "vmap of grad": lambda f, *x: torch.vmap(of_gain(f), (0, None))(*x).sum(),
    "grad of vmap": lambda f, *x: of_gain(lambda *y: torch.vmap(f, (0, None))(*y).sum())(*x),
    "compiled grad": lambda f, *x: compiled(of_gain(f))(*x),
    "compiled backward": lambda f, *x: by_autograd(compiled(f), *x),
}

JAX = {
    "grad": lambda jax, f: lambda *x: jax.grad(f, (0, 1))(*x)[1],
    "jit of grad": lambda jax, f: jax.jit(jax.grad(f, 1)),
    "grad of jit": lambda jax, f: lambda *x: jax.grad(jax.jit(f), (0, 1))(*x)[1],
    "jacfwd": lambda jax, f: jax.jit(jax.jacfwd(f, 1)),
    "grad of vmap": lambda jax, f: jax.jit(
        jax.grad(lambda *x: jax.vmap(f, (0, None))(*x).sum(), 1)
    ),
    "grad of scan": lambda jax, f: jax.grad(
        lambda a, g: jax.lax.map(lambda x: f(x, g), a).sum(), 1
    ),
    "inside jvp": lambda jax, f: lambda *x: jax.jvp(jax.grad(f, 1), x, x)[0],
}


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield jax
    jax.config.update("jax_enable_x64", before)


@every_power
@pytest.mark.parametrize("way", PYTORCH.values(), ids=PYTORCH)
def test_pytorchs_gradient(device, way, f, p, q):
    found = way(lambda *x: loss(f, *x), to(device, A.copy()), to(device, GAIN))
    assert_is_the_gradient(found, p, q)


@every_power
@pytest.mark.parametrize("way", JAX.values(), ids=JAX)
def test_jaxs_gradient(jax, way, f, p, q):
    assert_is_the_gradient(way(jax, partial(loss, f))(jax.numpy.asarray(A), GAIN), p, q)


def test_jaxs_gradient_if_f_branches_on_its_values(jax):
    def f(gain, s):
        return (gain * s) ** 1.5 if s.max() > 1 else s

    assert_is_the_gradient(jax.grad(partial(loss, f), (0, 1))(A, GAIN)[1], 1.5, 1.5)


def smoother(gain, s):
    """Its slope has a first derivative in the gain at s = 0, but no second that is finite."""
    return (gain * s) ** 2.5


MIXED = 25 * GAIN**4 * A**4


@pytest.mark.parametrize("gain_first", [False, True])
@pytest.mark.slow
def test_mixed_derivatives(mode, gain_first):
    def of_gain(a):
        return mode.jacobian(partial(loss, smoother, a))(mode.wrap(GAIN))

    def of_a(gain):
        return mode.jacobian(lambda a: loss(smoother, a, gain))(mode.wrap(A))

    found = mode(of_gain, A) if gain_first else mode(of_a, GAIN)
    np.testing.assert_allclose(found, MIXED, rtol=1e-14)


# Each has a slope without a finite second derivative in the gain. The last number is the loss's.
SECOND = {
    "of a product": (smoother, 20 * GAIN**3 * (S**5).sum()),
    "root": (POWERS["root"][0], 12 * GAIN**2 * S.sum()),
}


@pytest.mark.parametrize(("f", "expected"), SECOND.values(), ids=SECOND)
@pytest.mark.parametrize("outer", ["backward", "vectorize", "jacrev", "jacfwd"])
def test_pytorchs_second_derivative_in_the_gain(device, outer, f, expected):
    a, gain = leaf(device, A), to(device, GAIN)
    if outer == "backward":
        found = torch.autograd.functional.hessian(partial(loss, f, a), gain)
    elif outer == "vectorize":
        first = partial(PYTORCH["vectorize"], partial(loss, f), a)
        found = torch.autograd.functional.jacobian(first, gain, vectorize=True)
    else:
        found = getattr(torch.func, outer)(of_gain(partial(loss, f)), 1)(a, gain)
    assert host(found) == pytest.approx(expected, rel=1e-14)


def test_pytorchs_compiled_second_derivative_in_the_gain(device):
    second = compiled(of_gain(of_gain(partial(loss, smoother))))
    found = second(to(device, A), to(device, GAIN))
    assert host(found) == pytest.approx(SECOND["of a product"][1], rel=1e-14)


def test_pytorchs_hessian_in_both(device):
    def function(a, gain):
        return torch.vmap(partial(loss, smoother), (0, None))(a, gain).sum()

    found = torch.func.hessian(function, (0, 1))(to(device, A), to(device, GAIN))
    np.testing.assert_allclose([host(found[0][1]), host(found[1][0])], [MIXED] * 2, rtol=1e-14)
    assert host(found[1][1]) == pytest.approx(SECOND["of a product"][1], rel=1e-14)


def test_a_zero_value_leaves_the_mixed_derivatives_of_other_matrices(device):
    a, gain = leaf(device, A), leaf(device, GAIN)
    (first,) = torch.autograd.grad(
        loss(POWERS["of a product"][0], a, gain), gain, create_graph=True
    )
    (found,) = torch.autograd.grad(first, a)
    np.testing.assert_allclose(host(found[1]), 9 * GAIN**2 * A[1] ** 2, rtol=1e-14)


@pytest.mark.parametrize("outer", ["jacrev", "jacfwd"])
@pytest.mark.parametrize("inner", ["jacrev", "jacfwd"])
def test_jaxs_second_derivatives_under_jit(jax, outer, inner):
    first = getattr(jax, inner)(partial(loss, smoother), 1)
    in_a, in_gain = (jax.jit(getattr(jax, outer)(first, x))(A, GAIN) for x in (0, 1))
    np.testing.assert_allclose(in_a, MIXED, rtol=1e-14)
    assert float(in_gain) == pytest.approx(20 * GAIN**3 * (S**5).sum(), rel=1e-14)


def test_jaxs_gradient_in_the_direction_of_a_mixed_derivative(jax):
    def mixed(direction):
        def in_gain(a):
            return jax.jvp(partial(loss, smoother, a), [GAIN], [direction])[1]

        return jax.jvp(in_gain, [A], [A])[1]

    found = jax.grad(mixed)(1.0)
    assert float(found) == pytest.approx((MIXED * A).sum(), rel=1e-14)
