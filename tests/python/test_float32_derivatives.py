"""Every operation's float32 derivatives against float64's on the same numbers, on hard input."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from support import gaussian, host, orthonormal, thin_svd, to, with_values

COUNT = 24


def _graded(m, n, seed):
    """Each column, or each row, is 300 times the next. The entries determine every value."""
    base = with_values(m, n, np.linspace(2, 1, min(m, n)), seed)
    if m > n or (m == n and seed % 2):
        return base * 300.0 ** -np.arange(n)
    return base * 300.0 ** -np.arange(m)[:, None]


def _with(values):
    return lambda m, n, seed: with_values(m, n, values(seed)[-min(m, n) :], 3 * seed)


FAMILIES = {
    "graded": _graded,
    "tied": _with(lambda seed: [2, 2, 2 if seed % 2 else 1, 1]),
    "nearly tied": _with(lambda seed: [2, 2 - 2.0**-seed, 2 - 2.0 ** (1 - seed) * (seed > 0), 0.5]),
    "deficient": _with(lambda seed: [2, 1.5, 1 if seed % 2 else 1.5, 0]),
}


def orthogonal_factor(a):
    u, _, vh = thin_svd(a)
    return bsvd.matmul(u, vh)


def isotropic(s):
    return s * (1 + (s * s).sum(-1, keepdim=True) / 8) - s**3 / 4


SQUARE, ANY = [(4, 4)], [(4, 4), (6, 4), (4, 5)]
FULL_RANK = ["graded", "tied", "nearly tied"]
# The function, its shapes, and the families on which it is smooth.
OPERATIONS = {
    "svdvals": (lambda a: bsvd.svdvals(a).square().sum(-1), ANY, list(FAMILIES)),
    "svd": (orthogonal_factor, ANY, FULL_RANK),
    "nearest_rotation": (bsvd.nearest_rotation, SQUARE, list(FAMILIES)),
    "polar": (lambda a: bsvd.polar(a).Q, ANY, FULL_RANK),
    "null_vector": (bsvd.null_vector, ANY, ["graded", "nearly tied", "deficient"]),
    "pinv": (partial(bsvd.pinv, rtol=0), ANY, FULL_RANK),
    "pinv, truncated": (partial(bsvd.pinv, rtol=1e-4), ANY, ["deficient"]),
    "spectral": (partial(bsvd.spectral, f=isotropic), ANY, list(FAMILIES)),
    "spectral, root": (partial(bsvd.spectral, f=torch.sqrt), ANY, FULL_RANK),
}
# At a tie the factors' own derivatives are huge or lack terms, and give a warning.
FIRST_ONLY = {"svdvals": 2, "svd": 1}
CASES = [
    pytest.param(name, shape, family, id=f"{name}, {shape}, {family}")
    for name, (_, shapes, families) in OPERATIONS.items()
    for shape in shapes
    for family in families
    if (name, shape, family) != ("null_vector", (4, 5), "deficient")
]


def derivatives(function, point):
    """The gradient, the tangent, and the product of the Hessian with a vector."""

    def like(x, seed):
        return torch.tensor(gaussian(*x.shape, dtype=np.float32, seed=seed)).to(x)

    def gradient(x):
        y, pullback = torch.func.vjp(function, x)
        return pullback(like(y, 1))[0]

    direction = (like(point, 2),)
    tangents = [torch.func.jvp(x, (point,), direction)[1] for x in (function, gradient)]
    return [np.float64(host(x)).reshape(len(point), -1) for x in (gradient(point), *tangents)]


def errors(function, device, a):
    """For each derivative, the largest relative error in the batch."""
    a = np.float32(a)
    singles, doubles = (derivatives(function, to(device, x)) for x in (a, np.float64(a)))
    return [
        (np.linalg.norm(single - double, axis=1) / np.linalg.norm(double, axis=1)).max()
        for single, double in zip(singles, doubles, strict=True)
    ]


@pytest.mark.parametrize(("name", "shape", "family"), CASES)
def test_matrices(device, name, shape, family):
    a = np.stack([FAMILIES[family](*shape, seed) for seed in range(COUNT)])
    count = 3 if family == "graded" else FIRST_ONLY.get(name, 3)
    found = errors(OPERATIONS[name][0], device, a)
    np.testing.assert_array_less(found[:count], [3e-5, 2e-4, 3e-3][:count])


@pytest.mark.parametrize("name", ["svd", "polar", "null_vector"])
def test_a_heavy_row_above_32_rows(device, name):
    a = gaussian(COUNT, 40, 3) * [1, 1, 0.25]
    a[:, 5] = 3e7 * np.array([1, 1, 0.25])
    np.testing.assert_array_less(errors(OPERATIONS[name][0], device, a)[:2], [3e-5, 2e-4])


def _symmetric_with(values):
    return lambda seed: orthonormal(4, 4, seed) * values(seed) @ orthonormal(4, 4, seed).T


def _graded_symmetric(seed):
    units = 30.0 ** -np.arange(4)
    return _symmetric_with(lambda _: np.linspace(2, 1, 4))(seed) * units * units[:, None]


SYMMETRIC = {
    "graded": (torch.sqrt, _graded_symmetric),
    "tied": (isotropic, _symmetric_with(lambda seed: [-2, -2, 2 if seed % 2 else -2, 1])),
    "nearly tied": (
        torch.exp,
        _symmetric_with(lambda seed: [1, 1 - 2.0**-seed, -1, 2.0**-seed - 1]),
    ),
    "deficient": (torch.exp, _symmetric_with(lambda seed: [0, 0, seed % 2, -1.5])),
}


@pytest.mark.parametrize(("f", "family"), SYMMETRIC.values(), ids=SYMMETRIC)
def test_symmetric_matrices(device, f, family):
    a = np.stack([family(seed) for seed in range(COUNT)])
    found = errors(partial(bsvd.spectral, f=f, hermitian=True), device, a)
    np.testing.assert_array_less(found, [3e-5, 2e-4, 3e-3])


def _cloud(extents, seed):
    x = np.linalg.qr(gaussian(12, 3, seed=seed) - gaussian(12, 3, seed=seed).mean(0))[0]
    return x * extents @ orthonormal(3, 3, seed).T


CLOUDS = {
    "graded": lambda seed: [1000, 1, 0.5],
    "tied": lambda seed: [1, 1, 1],
    "nearly tied": lambda seed: [1, 1 - 2.0**-seed / 2, 0.5],
    "deficient": lambda seed: [2, 1, 0],
}


@pytest.mark.parametrize("extents", CLOUDS.values(), ids=CLOUDS.keys())
def test_procrustes(device, extents):
    x = np.stack([_cloud(extents(seed), seed) for seed in range(COUNT)])
    both = np.stack([x, x @ orthonormal(3, 3, COUNT).T], 1)
    found = errors(lambda z: bsvd.procrustes(z[:, 0], z[:, 1], scale=True).rotation, device, both)
    # The rounding of the points moves each derivative in proportion to the cloud's length.
    np.testing.assert_array_less(found, 4e-6 * extents(0)[0])
