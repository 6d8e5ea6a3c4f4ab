"""spectral of symmetric matrices, with hermitian=True and without."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from support import (
    assert_same_bits,
    data_file,
    gaussian,
    host,
    orthonormal,
    raises,
    square,
    symmetric,
    to,
    with_upper,
)

pytestmark = pytest.mark.filterwarnings("error::bsvd.DroppedTermWarning")
hermitian = partial(bsvd.spectral, hermitian=True)


def by_numpy(a, f):
    w, v = np.linalg.eigh(np.float64(a))
    return v * f(w)[..., None, :] @ v.mT


def test_known_results(kind):
    xp = np if kind == "numpy" else torch
    found = hermitian(to(kind, np.diag(np.float32([-1, -2]))), xp.exp)
    np.testing.assert_allclose(host(found), np.diag([0.367879, 0.135335]), rtol=0, atol=6e-7)
    laplacian = np.float32([[2, -1, -1], [-1, 4, -3], [-1, -3, 4]])
    found = hermitian(to(kind, laplacian), lambda w: xp.log(w.clip(1e-3)))
    np.testing.assert_allclose(host(found)[0], [-1.570177, -2.668789, -2.668789], rtol=1e-6)


@pytest.mark.parametrize("n", [1, 3, 9, 40])
def test_the_lower_triangle_gives_an_exactly_symmetric_result(framework, n):
    a = symmetric(3, n, n)
    found = framework(hermitian, with_upper(a, np.nan), f=lambda w: w * w * w)
    np.testing.assert_allclose(found, a @ a @ a, rtol=0, atol=1e-13 * n**2)
    assert_same_bits(found.mT, found)


def test_the_gradient_of_the_root_at_the_identity(mode):
    found = mode(lambda a: hermitian(a, mode.xp.sqrt)[0, 1], np.eye(2, dtype=np.float32))
    assert_same_bits(found, np.float32([[0, 0.25], [0.25, 0]]))


def test_two_derivatives_of_the_exponential_at_opposite_and_equal_values(device):
    a, weights = orthonormal(3, 3) * [-1, 1, 1] @ orthonormal(3, 3).T, gaussian(3, 3)

    def exact(a):
        return (torch.linalg.matrix_exp((a + a.mT) / 2) * torch.tensor(weights)).sum()

    def loss(a):
        return (hermitian(a, torch.exp) * to(device, weights)).sum()

    found = host(torch.func.hessian(loss)(to(device, a)))
    expected = torch.autograd.functional.hessian(exact, torch.tensor(a))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_statuses(kind):
    a = to(kind, np.float32([np.eye(2), -np.eye(2), [[1, 0], [np.nan, 1]]]))
    with np.errstate(invalid="ignore"):
        roots, info = hermitian(a, lambda w: w**0.5, return_info=True)
    assert host(info).tolist() == [0, bsvd.Status.NOT_FINITE, bsvd.Status.NOT_FINITE]
    assert_same_bits(roots[0], a[0])


def test_bad_arguments(framework):
    with raises(ValueError, "hermitian", "square", (4, 2, 3)):
        framework(hermitian, np.ones((4, 2, 3)), f=square)
    with raises(ValueError, "signed or hermitian"):
        framework(hermitian, np.eye(2), f=square, signed=True)


@pytest.mark.parametrize("signed", [False, True])
def test_a_zero_value_keeps_its_vectors_alike(framework, signed):
    a = np.float32([[1, 1, 0], [1, 1, 0], [0, 0, 0]])
    found = framework(bsvd.spectral, a, f=lambda s: s + 1, signed=signed)
    np.testing.assert_allclose(found, a + np.eye(3), rtol=0, atol=1e-6)


def assert_whitens_as_eigh_does(kind, covariances, floor):
    def f(s):
        return (s + floor) ** -0.5

    found, expected = host(bsvd.spectral(to(kind, covariances), f)), by_numpy(covariances, f)
    errors = np.linalg.norm(found - expected, axis=(1, 2)) / np.linalg.norm(expected, axis=(1, 2))
    # Rounding moves a value by a few eps of the largest, and f's slope is 1 / (2 floor) of it.
    largest = np.linalg.norm(covariances, axis=(1, 2))
    assert np.all(errors < np.finfo(np.float32).eps * (10 + 2 * largest / floor))


@pytest.mark.parametrize(("n", "rank"), [(3, 2), (3, 1), (6, 3), (16, 9)])
def test_flat_covariances_need_no_flag(kind, n, rank):
    x = gaussian(30_000 // n**2 * 3, n, rank, dtype=np.float32)
    assert_whitens_as_eigh_does(kind, bsvd.matmul(x, x.mT) / rank, 1e-3)


@pytest.mark.parametrize(
    ("dtype", "size"),
    [(torch.float16, 1), (torch.float16, 1e-5), (torch.bfloat16, 1), (torch.float32, 1e-42)],
    ids=str,
)
@pytest.mark.parametrize(("n", "rank"), [(2, 1), (3, 2), (6, 3), (16, 9)])
def test_the_rounding_of_the_entries_flips_no_vector(device, dtype, size, n, rank):
    x = gaussian(9000 // n**2, n, rank)
    found = bsvd.spectral(to(device, size * x @ x.mT).to(dtype), torch.ones_like)
    assert np.abs(host(found.float()) - np.eye(n)).max() < 1e-3


def test_float16_is_matched_in_every_framework(framework):
    x = gaussian(6, 3, 1)
    if "array_api_strict" in str(type(framework.wrap(x))):
        pytest.skip("it has no float16")
    found = framework(bsvd.spectral, np.float16(x @ x.mT), f=lambda s: 0 * s + 1)
    assert np.abs(found - np.eye(3)).max() < 1e-3


def test_real_covariances_need_no_flag(kind):
    a = np.load(data_file("matrices/depth_covariances_3x3.npy"))
    a = a[np.isfinite(a).all((1, 2))]
    assert_whitens_as_eigh_does(kind, a, 1e-3 * float(np.median(np.linalg.norm(a, axis=(1, 2)))))
