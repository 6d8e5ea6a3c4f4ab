"""The geometry operations on the real data in $BSVD_DATA."""

import numpy as np
import pytest
import scipy.linalg
import torch

import bsvd
from support import assert_same_bits, data_file, forward_and_backward, gaussian, host, leaf, to


def matrices(name):
    return np.load(data_file(f"matrices/{name}.npy"))


def fit_and_error(kind, x, y, scale=False):
    rotation, translation, factor = map(
        host, bsvd.procrustes(to(kind, x), to(kind, y), scale=scale)
    )
    residuals = factor * x @ rotation.T + translation - y
    return factor, np.sqrt(np.square(residuals).sum(-1).mean())


def test_protein_rmsd(kind):
    atoms = [x for x in data_file("data/1l2y.pdb").read_text().splitlines() if x.startswith("ATOM")]
    models = np.float64([[x[30:38], x[38:46], x[46:54]] for x in atoms]).reshape(38, 304, 3)
    assert fit_and_error(kind, models[1], models[0]) == pytest.approx((1, 1.9279269137), abs=5e-11)


@pytest.mark.parametrize(
    ("scale", "expected"), [(False, (1, 0.0134700888)), (True, (1.0080013899, 0.0133893849))]
)
def test_trajectory_error(kind, scale, expected):
    truth, estimate = (
        np.loadtxt(data_file(f"data/freiburg1_xyz-{x}.txt")) for x in ("groundtruth", "rgbdslam")
    )
    gaps = abs(estimate[:, :1] - truth[:, 0])
    paired = gaps.min(1) <= 0.01
    assert paired.sum() == 785
    x, y = estimate[paired, 1:4], truth[gaps.argmin(1)[paired], 1:4]
    assert fit_and_error(kind, x, y, scale) == pytest.approx(expected, abs=5e-11)


def relative_errors(single, double):
    return np.linalg.norm(single - double, axis=(1, 2)) / np.linalg.norm(double, axis=(1, 2))


def test_float32_rotation_gradients_of_a_deformed_mesh(device):
    a = matrices("deformation_3x3")
    single, double = (
        host(forward_and_backward(bsvd.nearest_rotation, device, x)[1]) for x in (a, np.float64(a))
    )
    assert relative_errors(single, double).max() <= 1e-5


systems = pytest.mark.parametrize("name", ["eight_point_8x9", "triangulation_4x4"])


@systems
def test_float32_null_vectors_are_as_close_as_sgesvds(name):
    a = matrices(name)
    exact = np.linalg.svd(np.float64(a))[2][:, -1]

    def median_distance(v):
        assert v.dtype == np.float32
        return np.median(np.minimum(*(np.linalg.norm(x - exact, axis=1) for x in (v, -v))))

    lapack = np.array([scipy.linalg.svd(x, lapack_driver="gesvd")[2][-1] for x in a])
    assert median_distance(bsvd.null_vector(a)) <= median_distance(lapack)


@systems
def test_float32_null_vector_gradients(device, name):
    def gradient(a):
        # The loss does not depend on the vector's sign.
        tensor = leaf(device, a)
        v = bsvd.null_vector(tensor)
        loss = (v * to(device, gaussian(*v.shape, dtype=a.dtype))).sum(-1).square().sum()
        return host(torch.autograd.grad(loss, tensor)[0])

    a = matrices(name)
    assert np.median(relative_errors(gradient(a), gradient(np.float64(a)))) <= 0.01


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("function", "name"),
    [
        (bsvd.nearest_rotation, "deformation_3x3"),
        (bsvd.nearest_rotation, "depth_covariances_3x3"),
        (bsvd.eigh, "depth_covariances_3x3"),
        (bsvd.polar, "depth_patches_9x3"),
        (bsvd.pinv, "depth_patches_9x3"),
        (bsvd.null_vector, "eight_point_8x9"),
        (bsvd.null_vector, "triangulation_4x4"),
    ],
)
def test_cpu_and_gpu_give_the_same_bits(function, name):
    assert_same_bits(*(forward_and_backward(function, x, matrices(name)) for x in ("cuda", "cpu")))
