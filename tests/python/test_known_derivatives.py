"""Float32 derivatives with known values: beside small singular values, and for a hard f."""

import numpy as np
import pytest
import torch

import bsvd
from support import data_file, gaussian, host, leaf, thin_svd

pytestmark = pytest.mark.filterwarnings("error::bsvd.DroppedTermWarning")


def rebuilt(a):
    u, s, vh = thin_svd(a)
    return bsvd.matmul(u * s[..., None, :], vh)


def spectral(f):
    return lambda a, xp: bsvd.spectral(a, lambda s: f(s, xp))


def first_alone(s, xp):
    return xp.stack([s[0], 0 * s[1]])


def hencky(s, xp):
    return (2 * xp.log(s) + xp.log(s).sum()) / s


GRADED = [1e6, 1, 0.5]
# The function, the diagonal of A, and entries of the Jacobian dY_ij / dA_kl.
KNOWN = {
    "U S Vh": (lambda a, _: rebuilt(a), GRADED, {(1, 2, 1, 2): 1}),
    "polar": (lambda a, _: bsvd.polar(a).Q, GRADED, {(1, 2, 1, 2): 2 / 3}),
    "nearest_rotation": (lambda a, _: bsvd.nearest_rotation(a), GRADED, {(1, 2, 1, 2): 2 / 3}),
    "log": (spectral(lambda s, xp: xp.log(s)), [1e6, 1, 0.1], {(1, 2, 1, 2): 0.232584}),
    "root": (spectral(lambda s, xp: xp.sqrt(s)), [1, 1e-6, 1e-8], {(1, 2, 1, 2): 999.09}),
    "jump": (spectral(lambda s, _: s * (s > 1)), [1.001, 0.999], {(0, 1, 0, 1): 250.5}),
    "first value": (spectral(first_alone), [1.003, 1], {(0, 1, 0, 1): 167.417}),
    "clamp": (spectral(lambda s, _: s.clip(0.999, 1.001)), [1.002, 0.998], {(0, 1, 0, 1): 0.75}),
    "sigmoid": (
        spectral(lambda s, xp: 1 / (1 + xp.exp(2000 * (1 - s)))),
        [1.002, 0.998],
        {(0, 1, 0, 1): 120.75},
    ),
    "log(1 + s)": (
        spectral(lambda s, xp: xp.log(1 + s)),
        [0.0100002, 0.01],
        {(0, 1, 0, 1): 0.99257},
    ),
    "log(1 + s / 100)": (
        spectral(lambda s, xp: 100 * xp.log(1 + s / 100)),
        [1.000003, 1],
        {(0, 1, 0, 1): 0.99257},
    ),
    "pseudo-Huber": (
        spectral(lambda s, xp: 100 * (xp.sqrt(1 + (s / 10) ** 2) - 1)),
        [1.000003, 1],
        {(0, 1, 0, 1): 0.7469},
    ),
    "shares": (
        spectral(lambda s, _: s / s.sum()),
        [3, 1],
        {(0, 0, 0, 0): 1 / 16, (0, 0, 1, 1): -3 / 16, (1, 1, 0, 0): -1 / 16},
    ),
    "Hencky": (spectral(hencky), [1, 1, 1], {(0, 0, 0, 0): 3, (0, 0, 1, 1): 1, (0, 1, 0, 1): 1}),
}


@pytest.mark.parametrize(("function", "diagonal", "entries"), KNOWN.values(), ids=KNOWN.keys())
def test_entries_of_the_jacobian(mode, function, diagonal, entries):
    """The rounding of the diagonal to float32 moves a quotient by up to 6e-5."""
    found = mode(lambda a: function(a, mode.xp), np.diag(np.float32(diagonal)))
    assert {index: found[index] for index in entries} == pytest.approx(entries, rel=1e-4)


def test_an_f_that_couples_only_values_takes_a_batch(mode):
    a = np.float32([np.diag([3, 1]), np.diag([2, 5])])
    found = mode(lambda a: bsvd.spectral(a, lambda s: s / s.sum(-1)[..., None]), a)
    assert found[0, 0, 0, 0, 0, 0] == pytest.approx(1 / 16)


@pytest.mark.parametrize(("heavy", "error"), [(1e4, 1e-5), (1e8, 1e-4), (1e12, 0.1)])
def test_a_fit_with_two_heavy_points(mode, heavy, error):
    """The rounding of the heavy points adds about eps^2 times their weight."""
    x, weights = gaussian(8, 3, dtype=np.float32, seed=2), np.float32([heavy] * 2 + [1] * 6)

    def jacobian(dtype):
        fixed, given = mode.wrap(x.astype(dtype)), mode.wrap(weights.astype(dtype))
        return mode(lambda y: bsvd.procrustes(fixed, y, given).rotation, dtype(x[:, [1, 2, 0]]))

    expected = jacobian(np.float64)
    assert np.linalg.norm(jacobian(np.float32) - expected) < error * np.linalg.norm(expected)


@pytest.mark.parametrize("size", [1e-25, 1e20])
def test_a_fit_of_points_whose_squares_are_out_of_range(mode, size):
    x, y = (gaussian(5, 3, dtype=np.float32, seed=seed) for seed in (0, 1))

    def jacobian(size):
        def fit(y):
            found = bsvd.procrustes(mode.wrap(x) * size, y * size, scale=True)
            return found.rotation * found.scale

        return mode(fit, y)

    np.testing.assert_allclose(jacobian(size), jacobian(1), rtol=0, atol=1e-5)


def test_real_eight_point_systems_are_rebuilt(device):
    """Wherever float32 determines the eighth value: where that is 9 times its rounding error."""
    a = np.load(data_file("matrices/eight_point_8x9.npy")).astype(np.float32)
    u, s, vh = np.linalg.svd(np.float64(a), full_matrices=False)
    rounding = np.minimum(
        (abs(vh[:, -1]) * np.linalg.norm(a, axis=-2)).sum(-1),
        (abs(u[..., -1]) * np.linalg.norm(a, axis=-1)).sum(-1),
    )
    a = leaf(device, a[s[:, -1] > 9 * np.finfo(np.float32).eps * rounding])
    assert len(a) > 2950
    weights = gaussian(*a.shape, dtype=np.float32)
    rebuilt(a).backward(torch.tensor(weights, device=device))
    errors = np.linalg.norm(host(a.grad) - weights, axis=(1, 2))
    assert (errors / np.linalg.norm(weights, axis=(1, 2))).max() < 1e-4


def test_a_thick_cross_turns_about_its_long_axis(mode):
    """Moving the tip at (0, 0.5, 0) along z turns the four short arms by a quarter of its angle."""
    arms = np.diag(np.float32([1000, 0.5, 0.5]))
    x = np.concatenate([arms, -arms])
    found = mode(lambda y: bsvd.procrustes(mode.wrap(x), y).rotation, x)
    assert found[2, 1, 1, 2] == pytest.approx(0.5, rel=1e-6)


def test_the_null_vectors_tangent_costs_about_an_svd():
    """A backward for each entry of the vector would hold 256 copies of the matrix."""
    a, direction = (torch.tensor(gaussian(256, 256, dtype=np.float32, seed=x)) for x in (0, 1))
    with torch.profiler.profile(profile_memory=True) as profile:
        _, tangent = torch.func.jvp(bsvd.null_vector, (a,), (direction,))
    assert max(event.cpu_memory_usage for event in profile.events()) < 64 * a.nbytes
    expected = (torch.func.vjp(bsvd.null_vector, a)[1](tangent)[0] * direction).sum()
    assert float(tangent.square().sum()) == pytest.approx(float(expected), rel=1e-4)
