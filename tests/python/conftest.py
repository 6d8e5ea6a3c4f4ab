"""Fixtures that run a test on each kind of array, and the handling of a missing GPU."""

import gc
import os
import subprocess
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import bsvd
from bsvd import _numpy
from bsvd._torch import warning
from bsvd._torch.memory import MEMORY

pytest.register_assert_rewrite("example_support", "frameworks", "inline_support", "support")

from frameworks import framework  # noqa: E402, F401
from modes import mode  # noqa: E402, F401
from support import BUILD  # noqa: E402

_CUDA = pytest.param("cuda", marks=pytest.mark.gpu)


@cache
def _why_no_gpu():
    if not torch.cuda.is_available():
        return "PyTorch sees no CUDA GPU"
    try:
        bsvd.svdvals(torch.ones(1, 1, device="cuda"))
    except RuntimeError as error:
        if "without CUDA" not in str(error):
            raise
        return str(error)
    return None


class _NeedsJax(pytest.Module):
    def collect(self):
        pytest.skip("JAX is not installed", allow_module_level=True)


def pytest_pycollect_makemodule(module_path, parent):
    if module_path.name.startswith("test_jax") and not find_spec("jax"):
        return _NeedsJax.from_parent(parent, path=module_path)
    return None


def pytest_collection_finish():
    gc.freeze()  # every full collection would walk through the frameworks and all the tests


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := _why_no_gpu()):
        if os.environ.get("BSVD_REQUIRE_GPU") == "1":
            pytest.fail(f"BSVD_REQUIRE_GPU=1, but {reason}", pytrace=False)
        pytest.skip(reason)


def pytest_runtest_teardown():
    warning.pending.clear()  # a GPU's warning comes with a later call, which may be another test's


@pytest.fixture(scope="module", autouse=True)
def _float64_in_jax(request):
    """For JAX's own test files. Others find JAX as a user would."""
    if not request.path.name.startswith(("test_jax", "jax_")):
        yield
        return
    import jax

    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


@pytest.fixture(params=["cpu", _CUDA])
def device(request):
    return request.param


@pytest.fixture(params=["numpy", "cpu", _CUDA])
def kind(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def addresses(kind, monkeypatch):
    """Collects each address that goes to the library."""
    adapter, seen = _numpy.ADAPTER if kind == "numpy" else MEMORY, []
    original = adapter.address
    monkeypatch.setattr(adapter, "address", lambda x: seen.append(original(x)) or seen[-1])
    return seen


@pytest.fixture(scope="session")
def include(tmp_path_factory):
    """The folder of the installed headers, with no library beside them."""
    if not (BUILD / "cmake_install.cmake").exists():
        pytest.skip(f"{BUILD} has no build")
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.run(
        ["cmake", "--install", BUILD, "--component=headers", f"--prefix={prefix}"], check=True
    )
    return prefix / "include"
