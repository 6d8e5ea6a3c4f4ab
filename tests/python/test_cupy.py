"""CuPy arrays, directly and behind DLPack, give NumPy's bits on CuPy's current stream."""

import gc
from functools import cache

import numpy as np
import pytest
import torch

import bsvd
from array_support import (
    FUNCTIONS,
    assert_a_mask_takes_the_points_type,
    assert_like_numpy,
    call,
    flattened,
    inputs_for,
    scattered,
)
from dlpack_support import Bare, Legacy, Library
from support import assert_same_bits, gaussian, run_snippets

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu

LIBRARY = Library(cupy)
every_function = pytest.mark.parametrize("function", FUNCTIONS)
directly_and_wrapped = pytest.mark.parametrize(
    "wrap", [lambda x: x, LIBRARY.wrap], ids=["direct", "namespace"]
)
with_and_without_workspace = pytest.mark.parametrize(
    "shape", [(100, 9, 3), (3, 5000, 3), (3, 70, 70)], ids=str
)


def fetch(array):
    assert type(array) is cupy.ndarray
    return array.get()


def fetch_all(arrays):
    return [fetch(getattr(x, "inner", x)) for x in arrays]


@every_function
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("batch", [(), (0,), (2, 3)], ids=str)
def test_results_are_cupys(function, dtype, batch):
    assert_like_numpy(function, cupy.asarray, fetch, batch, dtype)


@every_function
def test_bfloat16(function):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    if int(cupy.__version__.split(".")[0]) < 14:
        pytest.skip("CuPy has bfloat16 from release 14")
    assert_like_numpy(function, cupy.asarray, fetch, dtype=ml_dtypes.bfloat16)


@every_function
@pytest.mark.parametrize("batch", [(), (2, 3)], ids=str)
def test_through_dlpack_results_are_the_namespaces(function, batch):
    assert_like_numpy(function, LIBRARY.wrap, lambda x: fetch(LIBRARY.unwrap(x)), batch)


@every_function
@pytest.mark.parametrize("producer", [Bare, Legacy])
def test_without_a_namespace_results_are_cupys(function, producer):
    assert_like_numpy(function, lambda x: producer(cupy.asarray(x)), fetch)


def test_another_producer_without_a_namespace():
    a = gaussian(5, 4, 3)
    assert_same_bits(fetch_all(bsvd.svd(Bare(torch.tensor(a, device="cuda")))), bsvd.svd(a))


@every_function
def test_negative_strides(function):
    inputs = inputs_for(function)
    views = [cupy.flip(cupy.asarray(np.flip(x).copy())) for x in inputs]
    assert all(stride < 0 for x in views for stride in x.strides)
    assert_same_bits(fetch_all(call(function, views)), call(function, inputs))


@directly_and_wrapped
@pytest.mark.parametrize("function", ["svd", "procrustes"])
def test_more_than_four_batch_dimensions_that_do_not_merge(function, wrap):
    inputs = inputs_for(function, (3,) * 5)
    outputs = call(function, [wrap(scattered(cupy.asarray(x))) for x in inputs])
    assert_same_bits(fetch_all(outputs), call(function, map(scattered, inputs)))


def test_unaligned_memory():
    a = gaussian(5, 4, 3)
    memory = cupy.asarray(np.frombuffer(b"\0" + a.tobytes(), np.uint8))
    shifted = cupy.ndarray(a.shape, a.dtype, memory.data + 1)
    assert_same_bits(fetch_all(bsvd.svd(shifted)), bsvd.svd(a))


@directly_and_wrapped
def test_integers_become_float64_and_matmul_takes_vectors(wrap):
    a, b = np.arange(6).reshape(2, 3), np.arange(3)
    product = bsvd.matmul(wrap(cupy.asarray(a)), wrap(cupy.asarray(b)))
    assert_same_bits(fetch_all([product]), [bsvd.matmul(a, b)])


@pytest.mark.parametrize("compute_uv", [False, True])
def test_the_stand_in_for_torch_svd(compute_uv):
    a = gaussian(5, 4, 3)
    factors = bsvd.compat.svd(cupy.asarray(a), compute_uv=compute_uv)
    assert_same_bits(fetch_all(factors), bsvd.compat.svd(a, compute_uv=compute_uv))


def test_integer_weights_take_the_type_of_the_points():
    assert_a_mask_takes_the_points_type(cupy.asarray, cupy.asnumpy)


def test_arguments_must_agree():
    a = np.eye(2)
    with pytest.raises(TypeError, match=r"one framework.*cupy.ndarray and numpy.ndarray"):
        bsvd.matmul(cupy.asarray(a), a)
    with pytest.raises(TypeError, match="one framework"):
        bsvd.matmul(Bare(cupy.asarray(a)), Bare(a))
    with pytest.raises(TypeError, match="complex128"):
        bsvd.svd(cupy.asarray(a + 1j))


def step(a):
    factors = bsvd.svd(a, full_matrices=False, return_info=True)
    return flattened((factors, bsvd.procrustes(a, a), bsvd.spectral(a, lambda s: s * s)))


@cache
def spin_kernel():
    source = """extern "C" __global__ void spin() {
        for (long long start = clock64(); clock64() - start < 200000000;) {}
    }"""
    return cupy.RawKernel(source, "spin")


@with_and_without_workspace
@pytest.mark.parametrize(
    "wrap", [lambda x: x, LIBRARY.wrap, Bare], ids=["direct", "namespace", "bare"]
)
def test_calls_queue_behind_the_work_of_the_current_stream(shape, wrap):
    data = gaussian(*shape)
    source, a = cupy.asarray(data), cupy.asarray(np.zeros_like(data))
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        step(wrap(a))  # loading a kernel or getting memory may synchronise
        spin_kernel()((1,), (1,), ())
        a.data.copy_from_device_async(source.data, a.nbytes, stream)
        results = fetch_all(step(wrap(a)))
    assert_same_bits(results, step(data))


@with_and_without_workspace
def test_a_captured_graph_replays_on_new_data_and_keeps_its_memory(shape):
    pool, new_data = cupy.cuda.MemoryPool(), gaussian(*shape, seed=1)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a = cupy.asarray(gaussian(*shape))
        step(a)
        with cupy.cuda.using_allocator(pool.malloc):
            stream.begin_capture()
            try:
                results = step(a)
            finally:
                graph = stream.end_capture()
        # Else a later array would get memory that the graph writes.
        gc.collect()
        assert pool.free_bytes() == 0
        a.set(new_data)
        graph.launch()
        assert_same_bits(fetch_all(results), step(new_data))
        del results
        gc.collect()
        assert pool.used_bytes() == 0


def test_the_workspace_comes_from_the_pool_and_goes_back():
    a, pool = cupy.asarray(gaussian(3, 5000, 3)), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        u, s, vh = bsvd.svd(a, full_matrices=False)
    cupy.cuda.Device().synchronize()
    assert pool.used_bytes() == sum(x.data.mem.size for x in (u, s, vh))
    assert pool.free_bytes() > 0


def test_a_device_that_is_not_the_current_one():
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("this machine has one GPU")
    data = gaussian(100, 9, 3)
    with cupy.cuda.Device(1):
        a = cupy.asarray(data)
    with cupy.cuda.Device(0):
        results = step(a)
        assert cupy.cuda.runtime.getDevice() == 0
        with pytest.raises(ValueError, match="must be on one device"):
            bsvd.procrustes(a, cupy.asarray(data))
    assert {x.device.id for x in results} == {1}
    assert_same_bits(fetch_all(results), step(data))


@every_function
def test_dask_arrays_with_cupy_chunks(function):
    da = pytest.importorskip("dask.array")

    def compute(array):
        assert type(array._meta) is cupy.ndarray
        blocks = [fetch(x.compute(scheduler="synchronous")) for x in array.to_delayed().flat]
        return np.concatenate(blocks)

    def lazy(x):
        return da.from_array(cupy.asarray(x), chunks=(4, *x.shape[1:]), asarray=False)

    assert_like_numpy(function, lazy, compute)


def test_dask_operands_must_have_one_kind_of_chunk():
    da = pytest.importorskip("dask.array")
    a, b = gaussian(4, 2, 3), gaussian(3, 2)
    lazy = da.from_array(cupy.asarray(a), chunks=(2, 2, 3), asarray=False)
    product = bsvd.matmul(lazy, cupy.asarray(b)).compute(scheduler="synchronous")
    assert_same_bits(fetch(product), bsvd.matmul(a, b))
    with pytest.raises(TypeError, match="a and b must have chunks of one framework"):
        bsvd.matmul(lazy, b)


def test_the_manuals_snippets():
    run_snippets("docs/other-arrays.md", with_cupy=True)
