"""Forward and backward from PyTorch on the batches in $BSVD_DATA/matrices."""

import os
from pathlib import Path

import numpy as np
import pytest

import bsvd
from support import assert_is_svd, assert_same_bits, forward_and_backward, host, thin_svd, to


def files():
    if not (folder := os.environ.get("BSVD_DATA")):
        return [pytest.param(None, marks=pytest.mark.skip(reason="BSVD_DATA is not set"))]
    paths = sorted(Path(folder, "matrices").glob("*.npy"))
    assert paths, f"BSVD_DATA is set, but {folder}/matrices has no .npy file"
    return [pytest.param(path, id=path.stem) for path in paths]


@pytest.fixture(params=files())
def matrices(request, dtype):
    return np.load(request.param).astype(dtype)


@pytest.mark.parametrize("function", [bsvd.svd, thin_svd])
def test_every_finite_matrix_has_finite_gradients(device, matrices, function):
    finite = np.isfinite(matrices).all((-2, -1))
    results = [host(x) for x in forward_and_backward(function, device, matrices)]
    assert_is_svd(matrices[finite], *(factor[finite] for factor in results[:3]))
    assert np.isfinite(results[3][finite]).all()
    assert all(np.isnan(x[~finite]).all() for x in results)
    if device != "cpu":
        assert_same_bits(results, forward_and_backward(function, "cpu", matrices))


def test_only_matrices_that_are_not_finite_have_a_status(device, matrices):
    expected = np.where(np.isfinite(matrices).all((-2, -1)), 0, bsvd.Status.NOT_FINITE)
    info = bsvd.svd(to(device, matrices), return_info=True).info
    np.testing.assert_array_equal(host(info), expected)
