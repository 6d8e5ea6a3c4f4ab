"""An f of spectral that rounds small values to the digits of 1, beside one that does not."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from support import gaussian, host, to

pytestmark = pytest.mark.filterwarnings("error::bsvd.DroppedTermWarning")

# Each f, and the same written with care.
CARELESS = {
    "exp": (lambda s: torch.exp(s) - 1, torch.expm1),
    "log": (lambda s: torch.log(1 + s), torch.log1p),
    "scaled": (lambda s: 0.3 * (1 - torch.exp(-s)), lambda s: -0.3 * torch.expm1(-s)),
    "rate": (lambda s: torch.log(1 + 0.3 * s), lambda s: torch.log1p(0.3 * s)),
    "root": (lambda s: torch.sqrt(1 + s) - 1, lambda s: s / (1 + torch.sqrt(1 + s))),
    "sigmoid": (lambda s: torch.sigmoid(s) - 0.5, lambda s: torch.tanh(s / 2) / 2),
}
careless = pytest.mark.parametrize(("f", "careful"), CARELESS.values(), ids=CARELESS)


def small_matrices(dtype, *shape, decades=range(-2, 7)):
    """From far below eps upwards, with an isotropic one of each size."""
    a = np.concatenate([gaussian(20, *shape), 1.2345 * np.eye(*shape)[None]])
    return np.concatenate([a * 10.0**x * np.finfo(dtype).eps for x in decades]).astype(dtype)


def derivative(function, a, order=1):
    direction = torch.tensor(gaussian(*a.shape, seed=order, dtype=np.float32)).to(a)
    if order == 1:
        return torch.func.jvp(function, (a,), (direction,))[1]
    return torch.func.vjp(partial(derivative, function), a)[1](direction)[0]


def assert_near(found, expected, bound):
    found, expected = (np.float64(host(x)).reshape(len(x), -1) for x in (found, expected))
    assert np.all(
        np.linalg.norm(found - expected, axis=1) <= bound * np.linalg.norm(expected, axis=1)
    )


@careless
@pytest.mark.parametrize(("shape", "hermitian"), [((3, 3), True), ((4, 3), False)], ids=str)
def test_the_first_derivative_has_about_half_the_digits(
    device, dtype, f, careful, shape, hermitian
):
    a = to(
        device, small_matrices(dtype, *shape, decades=range(-2, 7 if dtype == np.float32 else 15))
    )
    found = derivative(partial(bsvd.spectral, f=f, hermitian=hermitian), a)
    expected = derivative(partial(bsvd.spectral, f=careful, hermitian=hermitian), a.double())
    assert_near(found, expected, 8 * np.finfo(dtype).eps ** 0.5)


@careless
def test_so_has_the_jacobian(device, f, careful):
    a = to(device, small_matrices(np.float32, 3, 2))
    assert_near(bsvd.spectral_jacobian(a, f), bsvd.spectral_jacobian(a.double(), careful), 3e-3)


@pytest.mark.parametrize("order", [1, 2])
def test_an_odd_f_at_nearly_opposite_values(device, order):
    """As at nearly equal ones, the first derivative has half the digits, and the second a third."""
    sizes, gaps = np.geomspace(1.1e-3, 0.11, 15), [3e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1]
    a = np.float32([np.diag([0.9, s, s * (gap - 1)]) for s in sizes for gap in gaps])
    found, expected = (
        derivative(partial(bsvd.spectral, f=f, signed=True), to(device, x), order)
        for f, x in zip(CARELESS["sigmoid"], (a, np.float64(a)), strict=True)
    )
    eps = np.finfo(np.float32).eps
    assert_near(found, expected, 8 * eps ** (1 / 2) if order == 1 else eps ** (1 / 3))


@pytest.mark.parametrize("size", [1e-9, 3e-7, 1e-5, 1e-3])
def test_two_derivatives_of_the_exponential(mode, size):
    """It is A + A A / 2 to that order."""

    def entry(a):
        return bsvd.spectral(a, lambda w: mode.xp.exp(w) - 1, hermitian=True)[0, 0]

    found = mode(entry, np.diag(np.float32([-0.7 * size, 1.1 * size])), order=2, jit=True)
    assert found[0, 1, 0, 1] == pytest.approx(0.25, rel=2e-3)


def test_a_mixed_derivative(mode):
    def of_gain(a):
        def entry(gain):
            return bsvd.spectral(a, lambda s: gain * mode.xp.log(1 + s))[0, 1]

        return mode.jacobian(entry)(mode.wrap(np.float32([2])))

    found = mode(of_gain, np.diag(np.float32([3e-7, 1e-7])), jit=True)
    np.testing.assert_allclose(found[0], [[0, 1], [0, 0]], rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "f",
    [torch.sqrt, torch.square, lambda s: s + 1e-8, lambda s: s * torch.relu(1 - 1e-10 / s)],
    ids=["root", "square", "offset", "shrinkage"],
)
@pytest.mark.parametrize(("order", "bound"), [(1, 3e-5), (2, 3e-3)])
def test_an_exact_f_keeps_its_quotients_at_any_scale(device, f, order, bound):
    a = to(device, small_matrices(np.float32, 4, 3, decades=range(-1, 2)))
    function = partial(bsvd.spectral, f=f)
    assert_near(derivative(function, a, order), derivative(function, a.double(), order), bound)


def test_an_offset_of_eps_is_no_rounding_of_tiny_values(device):
    a = to(device, small_matrices(np.float32, 3, 3, decades=[-9, -7]))
    function = partial(bsvd.spectral, f=lambda s: s + 2**-23)
    assert_near(derivative(function, a), derivative(function, a.double()), 1e-3)


def test_a_shallow_kink_keeps_its_quotient(mode):
    def entry(a):
        def f(w):
            return mode.xp.where(w > 1e-8, w, 1e-8 + 0.99 * (w - 1e-8))

        return 2 * bsvd.spectral(a, f, hermitian=True)[0, 2]

    found = mode(entry, np.diag([1e-10, 3e-10, 1.02e-8]))
    assert found[0, 2] == pytest.approx((0.02 + 0.99 * 0.99) / 1.01, rel=1e-6)
