"""Second derivatives of spectral at small singular values, where f''(0) need not be zero."""

from functools import partial
from itertools import product

import mpmath  # which PyTorch brings
import numpy as np
import pytest
import torch

import bsvd
from support import gaussian, host, orthonormal, to

pytestmark = pytest.mark.filterwarnings("error::bsvd.DroppedTermWarning")


def total(s):
    return s.sum(-1, keepdims=True)


# For tensors, and for NumPy's arrays of mpmath's numbers.
EXACT = {
    "expm1": (torch.expm1, np.vectorize(mpmath.expm1)),
    "log1p": (torch.log1p, np.vectorize(mpmath.log1p)),
    "odd": (lambda s: s / (1 + abs(s)),) * 2,
    "coupled": (lambda s: s / (1 + total(s)),) * 2,
    "coupled, odd": (lambda s: s * (1 + total(abs(s)) - abs(s) + s * s),) * 2,
}
CARELESS = {
    "exp - 1": (lambda s: torch.exp(s) - 1, EXACT["expm1"][1]),
    "log(1 + s)": (lambda s: 0.3 * torch.log(1 + s), lambda s: 0.3 * EXACT["log1p"][1](s)),
}
# The shape, and the values for a size t. A negative one asks for the signed SVD.
FAMILIES = {
    "square": ((3, 3), lambda t: [0.9 * t, 0.53 * t, 0.21 * t]),
    "tall": ((4, 3), lambda t: [0.9 * t, 0.53 * t, 0.21 * t]),
    "signed": ((3, 3), lambda t: [0.9 * t, 0.53 * t, -0.21 * t]),
    "tied": ((2, 3), lambda t: [0.77 * t] * 2),
    "row": ((1, 3), lambda t: [0.83 * t]),
    "graded": ((4, 3), lambda t: [0.9 * t, 0.011 * t, 1e-4 * t]),
    "beside 1": ((3, 4), lambda t: [0.9, 0.53 * t, 0.21 * t]),
}
SIZES = {
    np.float32: [0.1, 1e-2, 1e-3, 3e-4, 1e-5, 1e-6, 1e-7, 1e-9, 1e-25],
    np.float64: [1e-3, 1e-5, 1e-7, 1e-8, 1e-13, 1e-15, 1e-17, 1e-30],
}


def matrices(family, sizes, dtype):
    """Diagonal where turning them would round the small values away."""
    (m, n), values = FAMILIES[family]
    u, v = np.eye(m), np.eye(n)
    if family not in ("graded", "beside 1"):
        u, v = orthonormal(m, m), orthonormal(n, n, 1)
        u[:, 0] *= np.linalg.det(u) * np.linalg.det(v)
    return np.array([u[:, : min(m, n)] * values(t) @ v[: min(m, n)] for t in sizes], dtype)


@mpmath.workdps(150)
def exact_second(f, a, z, signed):
    """Along z twice, by central differences."""

    def spectral(x):
        u, s, vh = mpmath.svd_r(x)
        signs = np.array([1] * (len(s) - 1) + [-1 if signed else 1])
        return u * mpmath.diag(list(signs * f(signs * np.array(list(s))))) * vh

    a, z, h = mpmath.matrix(a.tolist()), mpmath.matrix(z.tolist()), mpmath.mpf(1e-55)
    second = (spectral(a + h * z) - 2 * spectral(a) + spectral(a - h * z)) / h**2
    return np.array(second.tolist(), float)


def second(function, a, z):
    return torch.func.jvp(lambda x: torch.func.jvp(function, (x,), (z,))[1], (a,), (z,))[1]


def errors(device, functions, family, sizes, dtype):
    a, signed = matrices(family, sizes, dtype), family == "signed"
    z = gaussian(*a.shape, dtype=dtype)
    function = partial(bsvd.spectral, f=functions[0], signed=signed)
    found = host(second(function, to(device, a), to(device, z)))
    expected = np.array([exact_second(functions[1], *x, signed) for x in zip(a, z, strict=True)])
    return np.linalg.norm(found - expected, axis=(1, 2)) / np.linalg.norm(expected, axis=(1, 2))


# Of a single value, that f has no term in its square.
CASES = [x for x in product(EXACT | CARELESS, FAMILIES) if x != ("coupled, odd", "row")]


@pytest.mark.parametrize(("name", "family"), CASES)
def test_every_size(device, dtype, name, family):
    """An f that rounds to the digits of 1 leaves a third of them, and others half."""
    found = errors(device, (EXACT | CARELESS)[name], family, SIZES[dtype], dtype)
    eps = np.finfo(dtype).eps
    np.testing.assert_array_less(found, 8 * eps ** (1 / 2) if name in EXACT else eps ** (1 / 3))
    np.testing.assert_array_less(found[-2:], 16 * eps)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("f", [lambda s: s + s**3, lambda s: s * (1 + total(s * s))])
def test_a_smooth_odd_f_gets_no_kink(device, f, family):
    """Its second derivative is as small as the values."""
    found = errors(device, (f, f), family, [1e-3, 1e-4, 1e-6, 1e-9], np.float32)
    np.testing.assert_array_less(found, 1e-5)


@pytest.mark.parametrize("family", ["tall", "signed"])
@pytest.mark.slow
def test_every_mode(mode, family):
    def f(s):
        return s / (1 + s + total(s))

    def along(t):
        moved = mode.wrap(a) + t[:, None, None] * mode.wrap(z)
        return (bsvd.spectral(moved, f, signed=signed) * mode.wrap(weights)).sum()

    a, signed = matrices(family, [1e-6, 1e-8, 1e-20], np.float32), family == "signed"
    z, weights = (gaussian(*a.shape, dtype=np.float32, seed=x) for x in (0, 1))
    expected = np.array([exact_second(f, *x, signed) for x in zip(a, z, strict=True)]) * weights
    found = mode(along, np.zeros(3, np.float32), order=2, jit=True)
    np.testing.assert_allclose(found, np.diag(expected.sum((1, 2))), rtol=1e-4)


@pytest.mark.parametrize("gap", [0, 1e-7, 1e-6, 1e-4, 1e-2])
@pytest.mark.parametrize("size", [1e-3, 1e-9])
def test_an_odd_f_at_opposite_values(device, size, gap):
    """The signs make no difference to it."""
    a = to(device, np.diag(np.float32([2 * size, size, (gap - 1) * size])))
    z, f = to(device, gaussian(3, 3, dtype=np.float32)), EXACT["odd"][0]
    found, expected = (second(partial(bsvd.spectral, f=f, signed=x), a, z) for x in (True, False))
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-5)


def weighted(s):
    return s * np.array([4, 2, 1]) if isinstance(s, np.ndarray) else s * s.new_tensor([4, 2, 1])


def damped(s):
    return s / (1 + total(s))


def neo_hookean(s):
    cofactors = s[..., [1, 2, 0]] * s[..., [2, 0, 1]]
    return s + (s * cofactors - 1.2) * cofactors


# f, the rows, the values, and the bound on the relative error. The first four have misfits that
# look like rounding inside f.
AT_A_POINT = {
    "unequal": (lambda s: s + weighted(s * s) / 4, 3, [0.7, 1.1e-3, 5.2e-4], 1e-3),
    "unequal, tall": (lambda s: s + weighted(s * s) / 4, 4, [9e-4, 5.3e-4, 2.1e-4], 3e-3),
    "norm": (lambda s: s / (1 + total(s * s) ** 0.5), 3, [8.0645e-4, 2.9187e-4, 1.2206e-4], 1e-2),
    "neo-Hookean": (neo_hookean, 3, [0.27242764, 0.09169106, 2.9339e-4], 1e-5),
    "opposite": (damped, 3, [9.003e-3, 9.001e-3, -9e-3], 1e-3),
    "opposite, beside 1": (damped, 3, [0.9, 0.06001, -0.06], 1e-3),
    "slight bend": (lambda s: damped(s / 1e4), 3, [9e-5, 5.3e-5, -2.1e-5], 1e-5),
    "offset": (lambda s: 1 + s + s * s, 3, [0.9, 0.53, 2.1e-7], 1e-5),
    "offset, tall": (lambda s: 1 + s + s * s, 4, [0.9, 5.3e-7, 2.1e-7], 1e-5),
    "weights": (weighted, 3, [0.9, 5.3e-7, -2.1e-7], 1e-5),
}


def error_at(device, f, rows, values):
    """Its norm, and that of the second derivative."""
    a, z = np.float32(np.eye(rows, 3) * values), gaussian(rows, 3, dtype=np.float32)
    z, signed = z / np.linalg.norm(z), values[-1] < 0
    found = second(partial(bsvd.spectral, f=f, signed=signed), to(device, a), to(device, z))
    expected = exact_second(f, a, z, signed)
    return np.linalg.norm(host(found) - expected), np.linalg.norm(expected)


@pytest.mark.parametrize(("f", "rows", "values", "bound"), AT_A_POINT.values(), ids=AT_A_POINT)
def test_at_a_point(device, f, rows, values, bound):
    error, size = error_at(device, f, rows, values)
    assert error < bound * size


@pytest.mark.parametrize(
    "f",
    [lambda s: s + 1e-13, lambda s: s + weighted(s * s), lambda s: s + abs(s) ** 2.5],
    ids=["offset", "unequal", "power"],
)
@pytest.mark.parametrize(("rows", "last"), [(4, 2e-6), (3, -2e-6)])
def test_no_more_is_lost_than_rounding_hides(device, f, rows, last):
    error, _ = error_at(device, f, rows, [9e-6, 5e-6, last])
    assert error < 4 * np.finfo(np.float32).eps / abs(last)


def test_noise_in_the_curvatures_is_no_kink(device):
    """The map is linear: the matrix plus its cofactors."""
    s = np.linspace(0.5, 1.5, 200)
    a = np.float32([np.diag([x, -x * (1 - gap)]) for x in s for gap in (1e-5, 1e-3)])
    function = partial(bsvd.spectral, f=lambda s: s + s.prod(-1, keepdim=True) / s, signed=True)
    found = second(function, to(device, a), to(device, gaussian(*a.shape, dtype=np.float32)))
    assert found.abs().max() < 1e-5


@pytest.mark.parametrize("values", [[0, 0, 0], [1e-9, 0, 0], [1, 1e-9, 0]], ids=str)
@pytest.mark.parametrize("name", EXACT | CARELESS)
def test_zero_values_give_a_finite_result(device, name, values):
    a, z = np.float32(np.eye(4, 3) * values), gaussian(4, 3, dtype=np.float32)
    function = partial(bsvd.spectral, f=(EXACT | CARELESS)[name][0])
    assert second(function, to(device, a), to(device, z)).isfinite().all()
