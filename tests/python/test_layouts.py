"""Any layout gives the same bits, and few need a copy."""

import numpy as np
import pytest
import torch

import bsvd
from support import address, assert_same_bits, gaussian, host, to


def permuted(x, *axes):
    return x.permute(axes) if torch.is_tensor(x) else x.transpose(axes)


def broadcast(x, *shape):
    return x.expand(shape) if torch.is_tensor(x) else np.broadcast_to(x, shape)


# Views of an array of shape (4, 4, 4, 4, 6, 5).
VIEWS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.swapaxes(-1, -2),
    "padded": lambda x: x[..., 1:, :3],
    "every other": lambda x: x[::2, ::2, ::2, ::2, ::2, ::2],
    "batch innermost": lambda x: permuted(x, 5, 4, 3, 2, 1, 0),
    "broadcast batch": lambda x: broadcast(x[0, :, :1, 0], 3, 4, 2, 6, 5),
    "broadcast rows": lambda x: broadcast(x[0, 0, 0, :, :1], 4, 3, 5),
    "eight that merge to one": lambda x: x.reshape((2,) * 8 + (6, 5)),
    "six that merge to four": lambda x: x.reshape(2, 2, 4, 4, 2, 2, 6, 5)[:, :, :3, :3, :, :1],
    "new axes": lambda x: x[None, :3, None, :3, None, :3, None, :3, None],
}


def every_operation(a):
    factors = bsvd.svd(a, full_matrices=False)
    m, n = a.shape[-2:]
    grad_u, grad_s, grad_vh = a[..., : min(m, n)], a[..., 0, : min(m, n)], a[..., : min(m, n), :]
    gradient = bsvd.svd_backward(*factors, grad_u, grad_s, grad_vh)
    return [*factors, gradient, bsvd.matmul(a, a.swapaxes(-1, -2))]


def assert_read_in_place(a, addresses):
    before = host(a).copy()
    results = every_operation(a)
    assert addresses.count(address(a)) == 6
    assert_same_bits(results, every_operation(before))
    assert_same_bits(a, before)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_is_read_in_place(kind, dtype, view, addresses):
    a = VIEWS[view](to(kind, gaussian(4, 4, 4, 4, 6, 5, dtype=dtype)))
    assert_read_in_place(a, addresses)


@pytest.mark.parametrize("view", ["transposed", "padded", "every other"])
def test_a_view_of_long_matrices_is_read_in_place(kind, view, addresses):
    assert_read_in_place(VIEWS[view](to(kind, gaussian(3, 1, 1, 3, 90, 5))), addresses)


@pytest.mark.parametrize("kind", ["numpy"])
def test_reversed_and_read_only_arrays_are_read_in_place(addresses):
    a = gaussian(3, 4, 5, 3)
    a.flags.writeable = False
    assert_read_in_place(a, addresses)
    assert_read_in_place(a[::-1, ::-1, ::-1, ::-1], addresses)


def test_more_than_four_batch_dimensions_that_do_not_merge(kind):
    source = gaussian(3, 3, 3, 3, 3, 3, 2)
    source[1, 0, 1, 1, 0] = np.nan
    a = to(kind, source)[:2, :2, :2, :2, :2]
    assert_same_bits(every_operation(a), every_operation(host(a).copy()))
    assert np.argwhere(host(bsvd.svd(a, return_info=True).info)).tolist() == [[1, 0, 1, 1, 0]]


@pytest.mark.parametrize("wrap", [np.frombuffer, torch.frombuffer])
def test_unaligned_memory(wrap):
    a = gaussian(5, 4, 3)
    float64 = np.float64 if wrap is np.frombuffer else torch.float64
    shifted = wrap(bytearray(b"\0" + a.tobytes()), dtype=float64, offset=1).reshape(a.shape)
    assert address(shifted) % 8 != 0
    assert_same_bits(every_operation(shifted), every_operation(a))


def test_a_field_of_packed_records(dtype):
    records = np.zeros(5, [("matrix", dtype, (4, 3)), ("tag", np.uint8)])
    records["matrix"] = a = gaussian(5, 4, 3, dtype=dtype)
    assert_same_bits(every_operation(records["matrix"]), every_operation(a))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_byte_swapped_arrays(dtype):
    a = gaussian(5, 4, 3, dtype=dtype)
    assert_same_bits(every_operation(a.astype(a.dtype.newbyteorder())), every_operation(a))


def test_a_lazily_negated_tensor(device):
    a = to(device, gaussian(5, 4, 3))
    negated = torch.complex(a, a).conj().imag
    assert negated.is_neg()
    assert_same_bits(every_operation(negated), every_operation(-a))
