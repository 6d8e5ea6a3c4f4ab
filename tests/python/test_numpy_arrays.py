"""Every function takes NumPy's unusual arrays, and whatever NumPy converts."""

import numpy as np
import pytest

import bsvd
from array_support import FUNCTIONS, call, inputs_for
from support import assert_same_bits, gaussian


def read_only(x):
    result = np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)
    assert not result.flags.writeable
    return result


def unaligned(x):
    result = np.frombuffer(bytearray(b"\0" + x.tobytes()), x.dtype, offset=1).reshape(x.shape)
    assert not result.flags.aligned
    return result


def byte_swapped(x):
    return x.astype(x.dtype.newbyteorder())


def negatively_strided(x):
    return np.flip(np.flip(x).copy())


def all_at_once(x):
    result = np.flip(unaligned(byte_swapped(np.flip(x))))
    result.flags.writeable = False
    return result


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    "change", [read_only, unaligned, byte_swapped, negatively_strided, all_at_once]
)
def test_unusual_memory(function, dtype, change):
    inputs = inputs_for(function, (2, 3), dtype)
    changed = [change(x) for x in inputs]
    outputs = call(function, changed)
    assert_same_bits(outputs, call(function, inputs))
    assert all(x.flags.carray and x.dtype.isnative for x in outputs)
    assert_same_bits([x.astype(dtype) for x in changed], inputs)


class Frame:
    """Converts as the tables of pandas and xarray do, and makes up attributes too."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __getattr__(self, name):
        return getattr(self.values, name)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    "change",
    [np.ndarray.tolist, memoryview, Frame, lambda x: np.ma.array(x, mask=False)],
    ids=["list", "memoryview", "frame", "nothing masked"],
)
def test_what_numpy_converts_gives_plain_arrays(function, change):
    inputs = inputs_for(function)
    outputs = call(function, [change(x) for x in inputs])
    assert {type(x) for x in outputs} == {np.ndarray}
    assert_same_bits(outputs, call(function, inputs))


def test_a_file_mapped_for_reading(tmp_path):
    a = gaussian(5, 4, 3)
    np.save(tmp_path / "a.npy", a)
    factors = bsvd.svd(np.load(tmp_path / "a.npy", mmap_mode="r"))
    assert {type(x) for x in factors} == {np.ndarray}
    assert_same_bits(factors, bsvd.svd(a))
