"""Five kinds of fault that people have reported against other libraries."""

import hashlib

import numpy as np
import pytest
import torch

import bsvd
from support import (
    assert_same_bits,
    cotangents,
    forward_and_backward,
    gaussian,
    host,
    leaf,
    run_python,
    thin_svd,
    to,
)


def reconstruct(a):
    """U S Vh, with no sum of PyTorch's own in the gradient: those differ between devices."""
    u, s, vh = thin_svd(a)
    return bsvd.matmul(bsvd.matmul(u, torch.diag_embed(s)), vh)


def tf32_digest(device):
    """A hash of results and gradients, at shapes where cuBLAS would take TF32 too."""
    square = gaussian(8, 64, 64, dtype=np.float32)
    results = forward_and_backward(reconstruct, device, gaussian(100, 9, 3, dtype=np.float32))
    results += forward_and_backward(bsvd.matmul, device, square, square[0])
    return hashlib.sha256(b"".join(host(x).tobytes() for x in results)).hexdigest()


class TestReconstructionOffByATf32Rounding:
    def test_reconstruction(self, kind):
        a = gaussian(100, 9, 3, dtype=np.float32)
        u, s, vh = thin_svd(to(kind, a))
        product = bsvd.matmul(u * s[..., None, :], vh)
        np.testing.assert_allclose(host(product), a, rtol=1e-4, atol=1e-5)

    @pytest.mark.parametrize(
        ("a", "b"),
        [([[1024.5]], [[1]]), ([[1]], [range(8192)]), (gaussian(10**6, 3), np.eye(3))],
        ids=["one entry", "one row", "a million points"],
    )
    def test_products_with_the_identity_are_exact(self, kind, a, b):
        a, b = np.array(a, np.float32), np.array(b, np.float32)
        np.testing.assert_array_equal(host(bsvd.matmul(to(kind, a), to(kind, b))), a @ b)

    @pytest.mark.parametrize("shapes", [((8, 64, 64), (8, 64, 64)), ((10**5, 3), (3, 3))], ids=str)
    def test_products_meet_float32s_error_bound(self, kind, shapes):
        a, b = (gaussian(*x, dtype=np.float32, seed=i) for i, x in enumerate(shapes))
        error = host(bsvd.matmul(to(kind, a), to(kind, b))) - a.astype(np.float64) @ b
        assert np.all(abs(error) <= a.shape[-1] * 2.0**-24 * (abs(a) @ abs(b)))

    def test_pytorchs_switches_change_no_bit(self, device):
        expected, precision = tf32_digest(device), torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("medium")
        try:
            assert tf32_digest(device) == expected
        finally:
            torch.set_float32_matmul_precision(precision)
        with torch.autocast(device, torch.bfloat16):
            assert tf32_digest(device) == expected

    @pytest.mark.gpu
    def test_nvidias_override_changes_no_bit(self):
        code = "from test_reports import tf32_digest; print(tf32_digest('cuda'))"
        child = run_python(code, NVIDIA_TF32_OVERRIDE="1")
        assert child.stdout.strip() == tf32_digest("cpu"), child.stderr


class TestGradientWrongOnTheGpuAlone:
    def test_every_way_of_asking_gives_the_cpus_bits(self, device):
        a = gaussian(100, 9, 3)
        expected = forward_and_backward(reconstruct, "cpu", a)[-1]
        for _ in range(2):
            assert_same_bits(forward_and_backward(reconstruct, device, a)[-1], expected)
            tensor = leaf(device, a)
            reconstruct(tensor).backward(*cotangents([tensor]))
            assert_same_bits(tensor.grad, expected)

    def test_mean_as_a_product(self, device):
        x = leaf(device, np.array([-0.3, 1]))
        bsvd.matmul(x, to(device, np.array([0.5, 0.5]))).backward()
        assert x.grad.tolist() == [0.5, 0.5]

    def test_the_sum_over_a_broadcast_batch_is_one_product(self, device, dtype):
        points, matrix = gaussian(1000, 5, 3, dtype=dtype), gaussian(3, 3, dtype=dtype)
        product, _, gradient = forward_and_backward(bsvd.matmul, device, points, matrix)
        rows = host(*cotangents([product])).reshape(-1, 3)
        assert_same_bits(gradient, bsvd.matmul(points.reshape(-1, 3).T, rows))


class TestSumOfZeroProductsNotZero:
    @pytest.mark.parametrize("length", [800, 8000, 16000, 25600])
    def test_a_row_times_its_complement(self, kind, dtype, length):
        row = to(kind, (gaussian(1, length) > 0).astype(dtype))
        assert bsvd.matmul(row, 1 - row.T).tolist() == [[0]]


class TestOtherStridesGaveOtherOutputs:
    @pytest.mark.parametrize("order", [(0, 2, 1), (1, 2, 0), (2, 1, 0)], ids=str)
    def test_results_and_gradients(self, device, dtype, order):
        def relaid(x):
            padded = torch.nn.functional.pad(x.permute(order), (0, 3)).contiguous()
            return padded[..., :-3].permute(*np.argsort(order))

        a = gaussian(40, 9, 3, dtype=dtype)
        assert_same_bits(
            forward_and_backward(lambda x: reconstruct(relaid(x)), device, a),
            forward_and_backward(reconstruct, device, a),
        )


class TestALargerBatchGaveOtherOutputs:
    @pytest.mark.parametrize("shape", [(3, 3), (9, 3), (16, 16)], ids=str)
    def test_a_matrix_alone_and_in_a_batch(self, kind, dtype, shape):
        def results(a):
            factors = thin_svd(a)
            return [*factors, bsvd.svd_backward(*factors, a, factors.S, factors.Vh)]

        a = to(kind, gaussian(300, *shape, dtype=dtype))
        together = results(a)
        for part in (0, 17, 299, slice(5, 70)):
            assert_same_bits(results(a[part]), [x[part] for x in together])

    @pytest.mark.parametrize("repeats", [1, 2, 20])
    def test_a_repeated_block_of_rows(self, kind, repeats):
        block, matrix = gaussian(10, 512, dtype=np.float32), gaussian(512, 1536, dtype=np.float32)
        alone = bsvd.matmul(block, matrix)
        for tiles in ((repeats, 1, 1), (repeats, 1)):
            product = bsvd.matmul(to(kind, np.tile(block, tiles)), to(kind, matrix))
            assert_same_bits(product, np.tile(alone, tiles))
