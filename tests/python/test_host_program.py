"""The program around a call: its floating-point mode, its forks and its memory."""

import ctypes
import ctypes.util
import platform
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from support import assert_same_bits, cotangents, gaussian, leaf, run_python

# FE_DOWNWARD, FE_UPWARD and FE_TOWARDZERO. FE_TONEAREST is 0.
ROUNDINGS = {"x86_64": (0x400, 0x800, 0xC00), "aarch64": (0x800000, 0x400000, 0xC00000)}


def probes():
    """Results that show the mode."""
    one, small, least = float("1"), float("1e-30"), float.fromhex("0x1p-1022")
    return np.array([one + small, one - small, -one + small, least / 2]).tobytes()


@contextmanager
def rounding(index):
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    assert libm.fesetround(ROUNDINGS[platform.machine()][index]) == 0
    try:
        yield
    finally:
        libm.fesetround(0)


@contextmanager
def flushing():
    if not torch.set_flush_denormal(True):
        pytest.skip("PyTorch cannot flush subnormals on this processor")
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


MODES = {
    "downward": partial(rounding, 0),
    "upward": partial(rounding, 1),
    "toward zero": partial(rounding, 2),
    "flush to zero": flushing,
}
# Nothing but bsvd does arithmetic in these, and no tolerance is exact in float32.
FUNCTIONS = {
    "svd": (partial(bsvd.svd, tie_rtol=1e-3), 1),
    "svdvals": (bsvd.svdvals, 1),
    "compat.svd": (bsvd.compat.svd, 1),
    "matmul": (bsvd.matmul, 2),
    "nearest_rotation": (bsvd.nearest_rotation, 1),
    "polar": (bsvd.polar, 1),
    "procrustes": (partial(bsvd.procrustes, scale=True), 2),
    "null_vector": (bsvd.null_vector, 1),
    "spectral": (partial(bsvd.spectral, f=lambda s: s), 1),
    "pinv": (partial(bsvd.pinv, rtol=0.1), 1),
}


def arrays_of(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_floating_point_mode_changes_no_bit_and_is_kept(mode, name, dtype):
    function, arity = FUNCTIONS[name]
    inputs = [gaussian(8, 3, 3, dtype=dtype, seed=seed) for seed in range(arity)]
    inputs[0][::2] *= np.finfo(dtype).smallest_normal
    leaves = [leaf("cpu", x) for x in inputs]
    given = cotangents(arrays_of(function(*leaves)))

    def results():
        outputs = arrays_of(function(*leaves))
        gradients = torch.autograd.grad(outputs, leaves, given)
        return [*arrays_of(function(*inputs)), *outputs, *gradients]

    expected, usual = results(), probes()
    with MODES[mode]():
        before, found, after = probes(), results(), probes()
    assert usual != before == after
    assert_same_bits(found, expected)


FORKS = """
import multiprocessing, threading
import numpy as np
import bsvd

a = np.random.default_rng(0).standard_normal((4000, 6, 6))
expected, busy, finished = bsvd.svdvals(a).tobytes(), threading.Event(), threading.Event()


def work():
    while not finished.is_set():
        busy.set()
        bsvd.polar(a)


def child():
    assert bsvd.svdvals(a).tobytes() == expected


threading.Thread(target=work).start()
busy.wait()
try:
    for _ in range(5):
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join(60)
        print(process.exitcode)
        if process.exitcode != 0:
            process.kill()
            break
finally:
    finished.set()
"""


def test_a_child_forked_among_threaded_calls_can_make_its_own():
    parent = run_python(FORKS, BSVD_NUM_THREADS="4")
    assert parent.stdout.split() == ["0"] * 5, parent.stderr


LACKS_MEMORY = """
import resource
import numpy as np
import bsvd

with open("/proc/self/statm") as sizes:
    used = int(sizes.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**26, resource.getrlimit(resource.RLIMIT_AS)[1]))
long = np.broadcast_to(1.0, (2**26, 8))
for function in (bsvd.svdvals, bsvd.null_vector, bsvd.pinv):
    try:
        function(long)
    except MemoryError as error:
        print(function.__name__, "scratch" in str(error))
print(bsvd.svdvals([[0, 2], [1, 0]]))
"""


def test_a_lack_of_memory_is_an_exception_that_the_program_survives():
    """The first two lack the library's scratch memory, and the third its output."""
    child = run_python(LACKS_MEMORY)
    expected = ["svdvals True", "null_vector True", "pinv False", "[2. 1.]"]
    assert (child.stdout.splitlines(), child.stderr) == (expected, "")
