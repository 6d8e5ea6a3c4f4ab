"""Compiling against the installed headers, and requests for tests/inline/program.c."""

import ctypes
import shutil
import subprocess
from itertools import count, product, takewhile

import numpy as np
import pytest

from bsvd import _library
from support import BUILD, data_file, gaussian

# In the program's order: each function's operands, of which M is a matrix and V a vector; how many
# of them are inputs; how many are required; and its flags.
FUNCTIONS = {
    "svd": ("MMVM", 1, 1, _library.SIGNED),
    "svd_backward": ("MVMMVMM", 6, 3, _library.NO_NOISE_RULE),
    "eigh": ("MVM", 1, 1, 0),
    "eigh_backward": ("VMVMM", 4, 2, _library.NO_NOISE_RULE),
    "polar": ("MMM", 1, 1, 0),
    "polar_backward": ("MMMM", 3, 1, 0),
    "nearest_rotation": ("MM", 1, 1, 0),
    "nearest_rotation_backward": ("MMM", 2, 1, 0),
}
WARNINGS = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror"
REAL_FILES = {3: ["deformation", "depth_covariances", "kabsch"], 4: ["triangulation"]}


def compile_with(command, *arguments, source=None):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    words = [*command.split(), *map(str, arguments)]
    return subprocess.run(words, input=source, text=True, capture_output=True, check=False)


def assert_quiet(child):
    assert (child.returncode, child.stderr) == (0, "")


def eigen_options():
    found = compile_with("pkg-config --cflags-only-I eigen3").stdout.split()
    if not found:
        pytest.skip("Eigen is not installed")
    return ["-isystem", found[0].removeprefix("-I")]


def hard_matrices(n, dtype, each=6):
    """Every family at every scale, and a few that are not finite or have ties."""
    path = BUILD / "lib/libbsvd_families.so"
    if not path.exists():
        pytest.skip(f"{path} is not built")
    c = ctypes.CDLL(str(path))
    c.family_name.restype, c.family_is_spectrum.restype = ctypes.c_char_p, ctypes.c_bool
    c.family_fill.argtypes = [ctypes.c_void_p, *[ctypes.c_int] * 3, *[ctypes.c_int64] * 4]
    with np.errstate(invalid="ignore"):
        parts = [np.array([np.eye(n) * x for x in (0, 1, -1, np.nan, np.inf)], dtype)]
    code = _library.DTYPES[np.dtype(dtype).name]
    for kind in takewhile(c.family_name, count()):
        for scale in range(3 if c.family_is_spectrum(kind) else 1):
            parts.append(np.empty((each, n, n), dtype))
            c.family_fill(parts[-1].ctypes.data, kind, scale, code, each, n, n, 18)
    return np.concatenate(parts)


def real_matrices(n, dtype):
    files = [data_file(f"matrices/{name}_{n}x{n}.npy") for name in REAL_FILES.get(n, [])]
    return np.concatenate([np.eye(n)[None], *(np.load(x)[::37] for x in files)]).astype(dtype)


def _answer(name, requests, n):
    """Calls the library on the requests' own memory. They differ only in their operands."""
    present, flags, all_operands = (requests[x] for x in ("present", "flags", "operands"))
    size, code = all_operands.itemsize, _library.DTYPES[all_operands.dtype.name]
    batches = []
    for k, form in enumerate(FUNCTIONS[name][0]):
        cols, stride = n if form == "M" else 1, requests.itemsize // size
        rest = code, 1, n, cols, cols, 1, len(requests), 0, 0, 0, stride, 0, 0, 0
        batch = _library.POINTER.pack(all_operands[0, k].ctypes.data)
        batches.append(batch + _library.BATCH_REST.pack(*rest) if present[0] >> k & 1 else None)
    status = np.zeros(len(requests), np.int32)
    options = _library.OPTIONS.pack(_library.OPTIONS.size, flags[0], 0, 0, 0)
    assert _library.function(f"bsvd_{name}")(None, *batches, status.ctypes, options) == 0
    requests["status"] = status
    return requests


def _requests(name, inputs, present, flags):
    fields = [(x, np.int32) for x in ("function", "present", "flags", "status")]
    requests = np.zeros(len(inputs[0]), [*fields, ("operands", inputs[0].dtype, (7, 16))])
    requests["function"] = list(FUNCTIONS).index(name)
    requests["present"], requests["flags"], requests["status"] = present, flags, -1
    for k, x in enumerate(inputs):
        requests["operands"][:, k, : x[0].size] = x.reshape(len(x), -1)
    return requests


def _inputs(name, a, flags):
    """A tenth of the cotangents are near either end of the range."""
    _, inputs, required, _ = FUNCTIONS[name]
    n, given = a.shape[-1], [a]
    if required > 1:
        forward = name.removesuffix("_backward")
        signed = _library.SIGNED if flags and forward == "svd" else 0
        factors = _answer(forward, _requests(forward, [a], -1, signed), n)["operands"]
        given = [factors[:, k + 1] for k in range(required)]
    limits, scales = np.finfo(a.dtype), np.ones((len(a), 1), a.dtype)
    scales[::20], scales[10::20] = limits.max / 8, limits.tiny
    cotangents = (gaussian(len(a), 16, dtype=a.dtype, seed=k) for k in range(required, inputs))
    return [*given, *(x * scales for x in cotangents)]


def requests_and_answers(a):
    """Each function on each matrix, with and without its flag and each optional operand."""
    asked, answered = [], []
    for name, (forms, _, required, flag) in FUNCTIONS.items():
        optional = range(1 << len(forms) - required)
        for flags, chosen in product({0, flag}, optional):
            present = chosen << required | (1 << required) - 1
            asked.append(_requests(name, _inputs(name, a, flags), present, flags))
            answered.append(_answer(name, asked[-1].copy(), a.shape[-1]))
    order = np.random.default_rng(0).permutation(len(asked) * len(a))
    return np.concatenate(asked)[order], np.concatenate(answered)[order]


def assert_same_answers(found, expected):
    ours, theirs = (x.view(np.uint8).reshape(len(x), -1) for x in (found, expected))
    wrong = np.any(ours != theirs, axis=1)
    first = wrong.argmax()
    assert not wrong.any(), f"{wrong.sum()} differ, such as\n{found[first]}\n{expected[first]}"
