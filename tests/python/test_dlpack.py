"""Arrays of other libraries give NumPy's bits, as that library's arrays."""

import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import bsvd
from array_support import FUNCTIONS, assert_a_mask_takes_the_points_type, assert_like_numpy
from bsvd import _dispatch, _numpy
from dlpack_support import CUDA, Bare, Handmade, Legacy, Library, Wrapped
from support import assert_same_bits, gaussian

every_function = pytest.mark.parametrize("function", FUNCTIONS)


@pytest.fixture
def xp():
    return pytest.importorskip("array_api_strict")


def plain(array):
    assert type(array) is np.ndarray
    return array


@every_function
@pytest.mark.parametrize("batch", [(), (0,), (2, 3)], ids=str)
@pytest.mark.parametrize("device_name", ["CPU_DEVICE", "device1"])
def test_results_are_the_namespaces_and_on_the_same_device(xp, function, batch, device_name, dtype):
    device = xp.Device(device_name)

    def unwrap(array):
        assert array.__array_namespace__() is xp
        assert array.device == device
        return np.from_dlpack(array.to_device(xp.Device("CPU_DEVICE")))

    assert_like_numpy(function, lambda x: xp.asarray(x, device=device), unwrap, batch, dtype)


@every_function
def test_a_namespace_with_float16(function):
    library = Library(np)
    assert_like_numpy(function, library.wrap, library.unwrap, dtype=np.float16)


@every_function
@pytest.mark.parametrize("wrap", [Bare, Legacy])
def test_without_a_namespace_results_are_numpys(function, wrap):
    assert_like_numpy(function, wrap, plain)


@pytest.mark.parametrize("wrap", [Bare, Library(np).wrap], ids=["bare", "namespace"])
def test_a_view_is_read_in_place_and_released(wrap, monkeypatch):
    seen, original = [], _numpy.ADAPTER.address
    monkeypatch.setattr(_numpy.ADAPTER, "address", lambda x: seen.append(original(x)) or seen[-1])
    view = gaussian(6, 4, 3)[::-2, :, ::-1].swapaxes(1, 2)
    s = bsvd.svdvals(wrap(view))
    assert seen[0] == view.ctypes.data
    assert_same_bits(getattr(s, "inner", s), bsvd.svdvals(view))
    reference = weakref.ref(view)
    del view
    assert reference() is None


def test_bfloat16_goes_in_and_out():
    pytest.importorskip("ml_dtypes")

    class Tensors(Library):
        def wrap(self, inner):
            return Wrapped(self, inner)

    library, a = Tensors(torch), torch.tensor(gaussian(5, 4, 3)).bfloat16()
    for actual, expected in zip(bsvd.svd(library.wrap(a)), bsvd.svd(a), strict=True):
        assert library.unwrap(actual).dtype == torch.bfloat16
        assert torch.equal(actual.inner, expected)
    assert bsvd.svdvals(Bare(a)).dtype.name == "bfloat16"


def test_bfloat16_names_the_package_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(TypeError, match=r"a is bfloat16.*ml_dtypes"):
        bsvd.svd(Bare(torch.eye(2).bfloat16()))


def test_float32_factors_mix_with_16_bit_gradients():
    library = Library(np)
    inputs = [*bsvd.svd(gaussian(5, 3, 3, dtype=np.float32)), gaussian(5, 3, 3, dtype=np.float16)]
    gradient = bsvd.svd_backward(*map(library.wrap, inputs))
    assert_same_bits(library.unwrap(gradient), bsvd.svd_backward(*inputs))


@pytest.mark.parametrize("integer", [bool, np.uint8, np.int64])
def test_integers_become_float64(xp, integer):
    a = np.array([[1, 1], [0, 1]], integer)
    assert_same_bits(np.from_dlpack(bsvd.svdvals(xp.asarray(a))), bsvd.svdvals(a))
    assert_same_bits(bsvd.svdvals(Bare(a)), bsvd.svdvals(a))


@pytest.mark.parametrize(("a", "b"), [((3,), (2, 3, 4)), ((2, 4, 3), (3,)), ((3,), (3,))], ids=str)
def test_matmul_takes_vectors(xp, a, b):
    a, b = gaussian(*a), gaussian(*b, seed=1)
    product = bsvd.matmul(xp.asarray(a), xp.asarray(b))
    assert_same_bits(np.from_dlpack(product), bsvd.matmul(a, b))
    assert_same_bits(bsvd.matmul(Bare(a), Bare(b)), bsvd.matmul(a, b))


@pytest.mark.parametrize("compute_uv", [False, True])
def test_the_stand_in_for_torch_svd(xp, compute_uv):
    a = gaussian(5, 4, 3)
    expected = bsvd.compat.svd(a, compute_uv=compute_uv)
    factors = bsvd.compat.svd(xp.asarray(a), compute_uv=compute_uv)
    assert {x.__array_namespace__() for x in factors} == {xp}
    assert_same_bits([np.from_dlpack(x) for x in factors], expected)
    assert_same_bits(bsvd.compat.svd(Bare(a), compute_uv=compute_uv), expected)


def test_f_gets_the_namespaces_array(xp):
    a = gaussian(5, 4, 3)
    y = bsvd.spectral(xp.asarray(a), xp.sqrt)
    assert_same_bits(np.from_dlpack(y), bsvd.spectral(a, np.sqrt))


def test_an_array_without_a_namespace_mixes_with_numpys_and_lists():
    a, b = gaussian(4, 3), gaussian(3, 2)
    assert_same_bits(bsvd.matmul(Bare(a), b.tolist()), bsvd.matmul(a, b))
    assert_same_bits(bsvd.matmul(a, Bare(b)), bsvd.matmul(a, b))


def test_integer_weights_take_the_type_of_the_points(xp):
    assert_a_mask_takes_the_points_type(xp.asarray, np.from_dlpack)
    assert_a_mask_takes_the_points_type(Bare, plain)


def test_arguments_must_agree(xp):
    a = np.eye(2)
    strict = xp.asarray(a)
    for other in (a, Bare(a), Library(np).wrap(a), torch.tensor(a)):
        for operands in ((strict, other), (other, strict)):
            with pytest.raises(TypeError, match="a and b must be arrays of one framework"):
                bsvd.matmul(*operands)
    with pytest.raises(ValueError, match=r"one device.*CPU_DEVICE.*device1"):
        bsvd.matmul(strict, xp.asarray(a, device=xp.Device("device1")))
    with pytest.raises(TypeError, match="complex128"):
        bsvd.svd(xp.astype(strict, xp.complex128))


def test_numpy_converts_what_dlpack_cannot_describe():
    class Convertible(Bare):
        def __array__(self, dtype=None, copy=None):
            return self.inner

    a = gaussian(4, 3)
    swapped = a.astype(a.dtype.newbyteorder())
    assert_same_bits(bsvd.svd(Convertible(swapped)), bsvd.svd(a))
    with pytest.raises(BufferError):
        bsvd.svd(Bare(swapped))


def test_a_gpu_array_is_never_copied_to_the_cpu(monkeypatch):
    class Convertible(Handmade):
        def __array__(self, dtype=None, copy=None):
            return self.array

    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(TypeError, match=r"a is on a GPU and has no __array_namespace__.*cupy"):
        bsvd.svd(Convertible(np.eye(2), device=(CUDA, 0)))


def test_threads_that_make_the_first_calls_share_one_adapter(monkeypatch):
    barrier, new_adapter = threading.Barrier(2, timeout=60), _dispatch._new_adapter
    monkeypatch.setattr(_dispatch, "_ADAPTERS", {})
    monkeypatch.setattr(_dispatch, "_new_adapter", lambda x: (barrier.wait(), new_adapter(x))[1])
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(_dispatch._adapter_for, ["dlpack"] * 2)
    assert first is second
