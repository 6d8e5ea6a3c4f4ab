"""Procrustes fits: weights, broadcasting, statuses and hard clouds."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from bsvd import Status
from support import (
    assert_same_bits,
    forward_and_backward,
    gaussian,
    host,
    kind_of,
    leaf,
    orthonormal,
    raises,
    to,
)

with_scale = partial(bsvd.procrustes, scale=True)


def umeyama(x, y, weights, scale):
    x, y, shares = np.float64(x), np.float64(y), np.float64(weights) / weights.sum(dtype=np.float64)
    mean_x, mean_y = shares @ x, shares @ y
    u, s, vh = np.linalg.svd((y - mean_y).T * shares @ (x - mean_x))
    sign = np.linalg.det(u @ vh)
    u[:, -1], s[-1] = sign * u[:, -1], sign * s[-1]
    factor = s.sum() / (shares @ (x - mean_x) ** 2).sum() if scale else 1.0
    return u @ vh, mean_y - factor * u @ vh @ mean_x, factor


def clouds(n, d, dtype=np.float64):
    x = gaussian(n, d)
    y = 1.5 * x @ orthonormal(d, d).T + 2 + 0.1 * gaussian(n, d, seed=1)
    return [z.astype(dtype) for z in (x, y, 0.5 + gaussian(n) ** 2)]


@pytest.mark.parametrize(("n", "d"), [(3, 3), (4, 1), (10, 2), (304, 3), (60, 7), (100_000, 3)])
@pytest.mark.parametrize("scale", [False, True])
def test_agrees_with_umeyamas_formula(kind, dtype, n, d, scale):
    x, y, weights = clouds(n, d, dtype)
    for given in (None, weights):
        fit = bsvd.procrustes(*(z if z is None else to(kind, z) for z in (x, y, given)), scale)
        expected = umeyama(x, y, np.ones(n) if given is None else given, scale)
        assert [(kind_of(z), tuple(z.shape)) for z in fit] == [
            (kind, s) for s in [(d, d), (d,), ()]
        ]
        for found, exact in zip(fit, expected, strict=True):
            np.testing.assert_allclose(host(found), exact, rtol=0, atol=200 * np.finfo(dtype).eps)


def test_a_float32_cloud_far_from_the_origin(kind):
    x, y, weights = clouds(1000, 3)
    x, y = np.float32(x + 1e5), np.float32(y - 3e4)
    fit = with_scale(to(kind, x), to(kind, y))
    rotation, _, scale = umeyama(x, y, np.ones_like(weights), True)
    np.testing.assert_allclose(host(fit.rotation), rotation, rtol=0, atol=1e-6)
    np.testing.assert_allclose(host(fit.scale), scale, rtol=1e-6)


def test_coplanar_points_are_not_reflected():
    x = gaussian(10, 3) * [1, 1, 0]
    fit, info = bsvd.procrustes(x, x * [1, -1, 1], return_info=True)
    np.testing.assert_allclose(fit.rotation, np.diag([1, -1, -1]), rtol=0, atol=1e-15)
    assert info == 0


def test_statuses(kind):
    x, y, weights = (np.stack([z] * 5) for z in clouds(6, 3))
    x[1] = np.outer(np.arange(6), [1, 2, 3])
    weights[2, 0], weights[3], y[4, 0, 0] = -1, 0, np.nan
    fit, info = bsvd.procrustes(to(kind, x), to(kind, y), to(kind, weights), return_info=True)
    flags = [0, Status.NOT_UNIQUE, Status.INVALID, Status.INVALID, Status.NOT_FINITE]
    assert_same_bits(info, np.int32(flags))
    for part in map(host, fit):
        assert np.isfinite(part[:2]).all()
        assert np.isnan(part[2:]).all()


def test_a_point_of_weight_zero_is_ignored_even_if_it_is_nan(device):
    def derivatives(x, y, weights):
        def loss(*point):
            return sum(part.sin().sum() for part in with_scale(*point))

        point = tuple(to(device, z) for z in (x, y, weights))
        # The directions are NaN where the points are.
        first, second = torch.func.jvp(torch.func.grad(loss, (0, 1, 2)), point, point)
        whole = *with_scale(*point), torch.func.jvp(loss, point, point)[1]
        return whole, (*first, *second)

    x, y, weights = clouds(8, 3)
    x[6, 0], y[7, 1], weights[6:] = np.nan, np.inf, 0
    (whole, per_point), expected = (
        derivatives(x, y, weights),
        derivatives(x[:6], y[:6], weights[:6]),
    )
    torch.testing.assert_close(
        (whole, tuple(z[:6] for z in per_point)), expected, rtol=0, atol=1e-12
    )
    assert not any(z[6:].any() for z in per_point)


def test_a_weight_of_zero_has_its_one_sided_derivative():
    x, y, weights = map(torch.tensor, clouds(8, 3))
    weights[0] = 0
    step = 1e-6 * torch.eye(8, dtype=x.dtype)[0]
    here, near, far = (with_scale(x, y, weights + i * step).translation for i in range(3))
    for transform in (torch.func.jacfwd, torch.func.jacrev):
        found = transform(lambda w: with_scale(x, y, w).translation)(weights)[:, 0]
        torch.testing.assert_close(found, (4 * near - 3 * here - far) / 2e-6, rtol=0, atol=1e-7)


broadcasting = pytest.mark.parametrize(
    "batches", [[(), (3,), ()], [(3,), (), (1,)], [(2, 1), (1, 3), (3,)], [(), (), (2,)]], ids=str
)


def batched_clouds(batches, dtype=np.float64):
    pairs = zip(batches, clouds(4, 2), strict=True)
    return [(z + 0.1 * gaussian(*batch, *z.shape, seed=2)).astype(dtype) for batch, z in pairs]


@broadcasting
def test_broadcasting(kind, batches):
    arrays, batch = batched_clouds(batches), np.broadcast_shapes(*batches)
    pairs = zip(arrays, batches, strict=True)
    copies = [np.broadcast_to(z, batch + z.shape[len(own) :]).copy() for z, own in pairs]
    assert_same_bits(with_scale(*(to(kind, z) for z in arrays)), with_scale(*copies))


@broadcasting
@pytest.mark.slow
def test_derivatives_under_broadcasting(batches):
    leaves = [leaf("cpu", z) for z in batched_clouds(batches)]
    options = {"atol": 1e-7, "rtol": 1e-7, "fast_mode": True}
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(with_scale, leaves, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(with_scale, leaves, check_fwd_over_rev=True, **options)


def test_derivatives_without_weights():
    leaves = [leaf("cpu", z) for z in clouds(4, 2)[:2]]
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(
        bsvd.procrustes, leaves, atol=1e-7, rtol=0, check_forward_ad=True
    )
    assert torch.autograd.gradgradcheck(bsvd.procrustes, leaves, atol=1e-7, rtol=1e-7)


@pytest.mark.gpu
def test_sums_over_broadcast_dimensions_have_the_cpus_bits(dtype):
    arrays = batched_clouds([(70, 1), (1, 90), (90,)], dtype)
    assert_same_bits(*(forward_and_backward(with_scale, x, *arrays) for x in ("cuda", "cpu")))


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([(3,), (3,)], ["x and y", (3,), (3,)]),
        ([(4, 3), (5, 3)], ["x and y", (4, 3), (5, 3)]),
        ([(4, 3), (4, 3), (3,)], ["weights", (4, 3), (3,)]),
        ([(4, 3), (4, 3), ()], ["weights", (4, 3), ()]),
        ([(2, 4, 3), (4, 3), (3, 4)], ["broadcast", (2, 4, 3), (4, 3), (3, 4)]),
    ],
)
def test_bad_shapes(kind, shapes, words):
    with raises(ValueError, *words):
        bsvd.procrustes(*(to(kind, np.ones(shape)) for shape in shapes))
