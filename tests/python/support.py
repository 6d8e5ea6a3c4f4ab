"""Inputs and comparisons that several test files use."""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import bsvd

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BSVD_BUILD_DIR") or ROOT / "build").absolute()


def gaussian(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def symmetric(*shape, dtype=np.float64):
    a = gaussian(*shape, dtype=dtype)
    return a + a.swapaxes(-1, -2)


def with_upper(a, value):
    return np.where(np.tri(a.shape[-1], dtype=bool), a, a.dtype.type(value))


def orthonormal(rows, cols, seed=0):
    """Orthonormal columns, with determinant +1 if they are square."""
    q = np.linalg.qr(gaussian(rows, cols, seed=seed))[0]
    if rows == cols and np.linalg.det(q) < 0:
        q[:, 0] *= -1
    return q


def with_values(m, n, values, seed=0):
    """An m x n matrix with these singular values, signed if it is square."""
    k = len(values)
    return orthonormal(m, k, seed + 1) * values @ orthonormal(n, k, seed + 2).T


def data_file(name):
    """The path of a file of real data. Without BSVD_DATA the test is skipped."""
    if not os.environ.get("BSVD_DATA"):
        pytest.skip("BSVD_DATA does not name the folder of real data")
    return Path(os.environ["BSVD_DATA"], name)


def raises(exception, *words):
    """Expects a message with these words in this order."""
    return pytest.raises(exception, match=".*".join(re.escape(str(word)) for word in words))


def to(kind, array):
    """A NumPy array as a "numpy" array, or as a tensor on the device "cpu" or "cuda"."""
    if kind == "numpy":
        return array
    return torch.tensor(array).clone(memory_format=torch.contiguous_format).to(kind)


def leaf(device, array):
    return to(device, array).requires_grad_()


def host(array):
    return array.detach().cpu().numpy() if torch.is_tensor(array) else np.asarray(array)


def address(array):
    return array.data_ptr() if torch.is_tensor(array) else array.ctypes.data


def kind_of(array):
    if torch.is_tensor(array):
        return array.device.type
    return "numpy" if isinstance(array, np.ndarray | np.generic) else type(array).__name__


def assert_same_bits(actual, expected):
    """Compares two arrays, or two sequences of them, with signed zeros and NaNs too."""
    if isinstance(expected, tuple | list):
        for one, other in zip(actual, expected, strict=True):
            assert_same_bits(one, other)
        return
    actual, expected = host(actual), host(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = f"u{expected.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), expected.view(bits))


def error_bound(a):
    return 5 * max(a.shape[-2:]) * np.finfo(a.dtype).eps


def assert_is_svd(a, u, s, vh, bound=None):
    """Checks the residual and orthogonality in a wider type, which bounds the values' errors.

    Above 64 vectors, float64 serves for all: the bound is then far above its own error.
    """
    bound = bound or error_bound(a)
    wide = np.longdouble if max(u.shape[-1], vh.shape[-2]) <= 64 else np.float64
    a, u, s, vh = (host(x).astype(wide) for x in (a, u, s, vh))
    k = s.shape[-1]

    def norm(x):
        return np.sqrt(np.square(x).sum((-2, -1)))

    assert np.all(norm(a - (u[..., :k] * s[..., None, :]) @ vh[..., :k, :]) <= bound * norm(a))
    for rows in (u.swapaxes(-1, -2), vh):
        assert np.all(norm(rows @ rows.swapaxes(-1, -2) - np.eye(rows.shape[-2])) <= bound)
    assert np.all(s[..., :-1] >= abs(s[..., 1:]))


def cotangents(outputs):
    """A Gaussian array like each output, which is the same on every device."""
    return [
        to(kind_of(x), gaussian(*x.shape, dtype=host(x).dtype, seed=index + 1))
        for index, x in enumerate(outputs)
    ]


def forward_and_backward(function, device, *arrays):
    """The outputs of `function` on tensors, and then the gradient for each of its arguments."""
    leaves = [leaf(device, array) for array in arrays]
    result = function(*leaves)
    outputs = result if isinstance(result, tuple) else (result,)
    return [*outputs, *torch.autograd.grad(outputs, leaves, cotangents(outputs))]


def square(s):
    """Its value and its slope are one rounding each, and so the same in every framework."""
    return s * s


def slopes_of_square(s):
    """The Jacobian of `square`, for any framework's array."""
    if hasattr(s, "library"):
        return s.library.wrap(slopes_of_square(s.inner))
    if torch.is_tensor(s):
        return torch.diag_embed(2 * s)
    xp = s.__array_namespace__() if hasattr(s, "__array_namespace__") else np  # CuPy takes it over
    return xp.triu(xp.tril(xp.broadcast_to(2 * s[..., None], (*s.shape, s.shape[-1]))))


def of_lower_triangle(function):
    """A function of symmetric matrices, as one whose derivatives finite differences can check."""

    def of_any_matrix(a, **keywords):
        xp = torch if torch.is_tensor(a) else a.__array_namespace__()
        return function(xp.tril(a) + xp.tril(a, -1).mT, **keywords)

    return of_any_matrix


def captured(function, *arguments):
    """A CUDA graph of the call, made on a side stream after a warm-up there, and its results."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        function(*arguments)
    with torch.cuda.graph(graph, stream=stream):
        return graph, function(*arguments)


def thin_svd(a):
    return bsvd.svd(a, full_matrices=False)


def snippets_of(page, language="python"):
    """The snippets of a page of the manual."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run_snippets(page, with_cupy=False):
    """Runs in order those with CuPy, or those without. Each may use the names of those before."""
    snippets, names = [x for x in snippets_of(page) if ("import cupy" in x) == with_cupy], {}
    assert snippets
    for number, snippet in enumerate(snippets, start=1):
        exec(compile(snippet, f"{page}, snippet {number}", "exec"), names)


def run_child(*command, cwd=None, **variables):
    """Runs a program with more variables set. A Python in it can import this module."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )


run_python = partial(run_child, sys.executable, "-c")


def constant(s):
    """The same tensor or JAX array, without its derivative."""
    if isinstance(s, torch.Tensor):
        return s.detach()
    return pytest.importorskip("jax").lax.stop_gradient(s)


def assert_error_or_nan(message, derivative):
    """A derivative is refused with this message, or with NaN where a call cannot raise."""
    try:
        found = derivative()
    except ValueError as error:
        assert message in str(error)  # noqa: PT017
    else:
        assert np.isnan(host(found)).all()
