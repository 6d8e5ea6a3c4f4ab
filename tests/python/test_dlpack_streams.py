"""The way of a GPU array through DLPack, with host memory that poses as a GPU's."""

import ctypes

import numpy as np
import pytest

import bsvd
from array_support import FUNCTIONS, assert_like_numpy, call, inputs_for, scattered
from bsvd import _dlpack, _library
from dlpack_support import CUDA, Library, Wrapped, capsule_name
from support import assert_same_bits, gaussian

DEVICE = 3
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Posing(Wrapped):
    def __dlpack_device__(self):
        return CUDA, DEVICE

    def __dlpack__(self, *, stream=None, max_version=None):
        self.library.streams_asked.append(stream)
        capsule = self.inner.__dlpack__(max_version=max_version)
        name = capsule_name(capsule)
        device_offset = 40 if name == b"dltensor_versioned" else 8
        (ctypes.c_int32 * 2).from_address(_pointer(capsule, name) + device_offset)[:] = CUDA, DEVICE
        return capsule


class OnStream(Library):
    def __init__(self, stream):
        super().__init__(np, Posing)
        self.stream, self.streams_asked = stream, []

    def from_dlpack(self, array):
        assert array.__dlpack_device__() == (CUDA, DEVICE)
        array.__dlpack__(stream=self.stream)
        self.streams_asked.pop()


@pytest.fixture(autouse=True)
def places(monkeypatch):
    """Sends each call to the CPU, and collects where it would have gone."""
    seen, original = [], _dlpack._ON_GPU.context_fields
    monkeypatch.setattr(
        _dlpack._ON_GPU,
        "context_fields",
        lambda x: seen.append(original(x)) or (_library.CPU, 0, 0),
    )
    return seen


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("batch", [(), (0,), (2, 3)], ids=str)
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_results_are_written_into_the_librarys_arrays(function, batch, dtype, places):
    library = OnStream(0x5EED00)
    assert_like_numpy(function, library.wrap, library.unwrap, batch, dtype)
    assert set(places) == {(_library.CUDA, DEVICE, 0x5EED00)}
    assert set(library.streams_asked) == {0x5EED00}


@pytest.mark.parametrize(("named", "used"), [(None, 1), (-1, 1), (0, 1), (1, 1), (2, 2)])
def test_default_streams(named, used, places):
    library = OnStream(named)
    bsvd.svd(library.wrap(np.eye(2)))
    assert places == [(_library.CUDA, DEVICE, used)]
    assert set(library.streams_asked) == {used}


@pytest.mark.parametrize("function", ["svd", "procrustes"])
def test_more_than_four_batch_dimensions_that_do_not_merge(function):
    library, inputs = OnStream(1), [scattered(x) for x in inputs_for(function, (3,) * 5)]
    outputs = call(function, map(library.wrap, inputs))
    assert_same_bits([library.unwrap(x) for x in outputs], call(function, inputs))


def test_a_selection_is_read_as_integers():
    library, points, indices = OnStream(1), gaussian(9, 3), np.arange(12, dtype=np.int32) % 9
    for selection in ({"indices": indices.reshape(2, 1, 6)}, {"offsets": indices[:9:4]}):
        found = bsvd.pca(library.wrap(points), **{k: library.wrap(x) for k, x in selection.items()})
        assert_same_bits([library.unwrap(x) for x in found], bsvd.pca(points, **selection))


def test_integers_become_float64():
    library, a = OnStream(1), np.arange(6).reshape(2, 3)
    assert_same_bits(library.unwrap(bsvd.svdvals(library.wrap(a))), bsvd.svdvals(a))


@pytest.mark.parametrize("spoil", [np.asfortranarray, lambda x: np.broadcast_to(x, x.shape)])
def test_a_column_major_or_read_only_result_is_not_written(spoil):
    class Unfit(OnStream):
        def empty(self, shape, *, dtype, device):
            array = np.zeros(shape, dtype)
            made.append(spoil(array) if array.ndim > 1 else array)
            return self.wrap(made[-1])

    made = []
    with pytest.raises(BufferError, match="results for a cannot be written: a new Posing"):
        bsvd.svd(Unfit(1).wrap(gaussian(4, 3)))
    assert not any(x.any() for x in made)
