"""A fixture that runs a test on the arrays of every framework."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

from dlpack_support import Bare
from support import host, kind_of, to


class Framework(NamedTuple):
    wrap: Callable
    """From a NumPy array."""
    unwrap: Callable
    """Checks that a result is of the right kind, and gives it to NumPy."""

    def __call__(self, function, *arrays, **keywords):
        """Calls on wrapped arrays. Keywords are passed as they are."""
        return self.unwrapped(function(*map(self.wrap, arrays), **keywords))

    def unwrapped(self, result):
        if isinstance(result, tuple):
            return type(result)(*map(self.unwrapped, result))
        return self.unwrap(result)


class OnlyCudaInterface:
    """As Numba's device arrays: without DLPack, but NumPy could copy it to the host."""

    def __init__(self, inner):
        self.inner, self.shape = inner, inner.shape
        self.__cuda_array_interface__ = getattr(inner, "__cuda_array_interface__", {})

    def __array__(self, dtype=None, copy=None):
        pytest.fail("an array was copied from the GPU")


def _checked(is_right, unwrap=np.asarray):
    def checked(x):
        assert is_right(x), type(x)
        return unwrap(x)

    return checked


def _framework(name):
    if name in ("numpy", "cpu", "cuda"):
        return Framework(lambda x: to(name, x), _checked(lambda x: kind_of(x) == name, host))
    if name == "bare":
        return Framework(Bare, _framework("numpy").unwrap)
    if name == "cuda interface":
        wrap, unwrap = _framework("cupy")
        return Framework(lambda x: OnlyCudaInterface(wrap(x)), unwrap)
    if name == "dask cupy":
        (lazy, _), (wrap, unwrap) = _framework("dask"), _framework("cupy")
        return Framework(lambda x: lazy(wrap(x)), lambda x: unwrap(x.compute()))
    if name == "dask":
        da = pytest.importorskip("dask.array")
        return Framework(
            lambda x: da.from_array(x, chunks=2, asarray=False),
            _checked(lambda x: isinstance(x, da.Array)),
        )
    xp = pytest.importorskip(name)
    kind = type(xp.asarray(0))
    unwrap = {"cupy": lambda x: x.get(), "array_api_strict": np.from_dlpack}.get(name, np.asarray)
    return Framework(xp.asarray, _checked(lambda x: isinstance(x, kind), unwrap))


_ON_CPU = ["numpy", "cpu", "jax.numpy", "dask", "array_api_strict", "bare"]
_ON_GPU = ["cuda", "cupy", "cuda interface", "dask cupy"]


@pytest.fixture(params=[*_ON_CPU, *(pytest.param(x, marks=pytest.mark.gpu) for x in _ON_GPU)])
def framework(request):
    if request.param != "jax.numpy":
        yield _framework(request.param)
        return
    config = pytest.importorskip("jax").config
    before = config.jax_enable_x64
    config.update("jax_enable_x64", True)
    yield _framework(request.param)
    config.update("jax_enable_x64", before)
