"""NumPy arrays, and whatever else `numpy.asarray` takes."""

import sys
from collections.abc import Callable, Sequence
from ctypes import addressof, c_char
from typing import Any, TypeAlias

import numpy as np

from . import _library
from ._memory import MemoryAdapter
from ._operations import Shape
from ._plan import Layout
from ._results import Array
from ._types import RAGGED_ADVICE, wrong_type

_Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_DTYPES: dict[object, int] = {
    np.dtype(np.float16): _library.FLOAT16,
    np.dtype(np.float32): _library.FLOAT32,
    np.dtype(np.float64): _library.FLOAT64,
}
_ALL_DTYPES = _DTYPES | {np.dtype(np.int32): _library.INT32, np.dtype(np.int64): _library.INT64}
_from_buffer: Callable[[Any], c_char] = c_char.from_buffer


def _check_nothing_is_lost(name: str, value: object) -> None:
    """Refuses what `numpy.asarray` would silently strip of its mask or copy from a GPU."""
    if isinstance(value, (list, tuple)):
        if not {float, int, bool, np.ndarray}.issuperset(map(type, value)):
            for item in value:
                _check_nothing_is_lost(name, item)
    elif isinstance(value, np.ma.MaskedArray) and np.ma.getmask(value).any():
        raise TypeError(
            f"{name} has masked entries. Use weights of zero to leave points out of procrustes, "
            "or else say with filled() what the entries are"
        )
    elif hasattr(value, "__cuda_array_interface__"):
        raise TypeError(f"{name} is a list of arrays on a GPU: stack them there into one array")


def _plain(name: str, value: object) -> _Array:
    _check_nothing_is_lost(name, value)
    array = np.asanyarray(value)
    _check_nothing_is_lost(name, array)  # `__array__` can give a masked array too
    return np.asarray(array)


class HostArrays(MemoryAdapter):
    """NumPy arrays, on the default instruction set."""

    writable = (np.ndarray,)

    def convert(self, name: str, value: object, dtype: str | None = None) -> _Array:
        array = value if type(value) is np.ndarray else _plain(name, value)
        if array.dtype in _DTYPES:
            return array
        if array.dtype.kind in "biu":
            return array.astype(dtype or np.float64)
        if array.dtype.type is getattr(sys.modules.get("ml_dtypes"), "bfloat16", None):
            for table in (_ALL_DTYPES, _DTYPES):
                table[np.dtype(array.dtype.type)] = _library.BFLOAT16
        if (native := np.dtype(array.dtype.type)) in _DTYPES:
            return array.astype(native, copy=False)
        if value is None:
            raise TypeError(f"{name} must be an array, but is missing or None")
        raise wrong_type(name, array.dtype)

    def integers(self, name: str, value: object) -> Array:
        try:
            array = value if type(value) is np.ndarray else _plain(name, value)
        except ValueError as error:
            raise ValueError(f"{name} must be rectangular. {RAGGED_ADVICE}") from error
        if isinstance(value, (list, tuple, range)) and not array.size:  # NumPy makes it float64
            return array.astype(np.int64)
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        # Naming the type would slow a small call.
        is_ready = array.dtype.kind == "i" and array.dtype in _ALL_DTYPES
        return array if is_ready else super().integers(name, array)

    def unpacked(self, name: str, value: Array) -> tuple[Array, Array]:
        # No adapter knows the sparse arrays of SciPy and CuPy, so they come here.
        if isinstance(value, (list, tuple, np.ndarray)) or not hasattr(value, "tocsr"):
            return value, None
        if name != "indices":
            raise TypeError(f"{name} is a sparse array, which only indices may be")
        if value.format != "csr":
            raise TypeError(f"indices has the format {value.format}, but must be CSR: use tocsr()")
        return value.indices, value.indptr

    def cast(self, array: _Array, dtype: str) -> _Array:
        with np.errstate(over="ignore", under="ignore"):  # the status reports an overflow
            return array.astype(dtype)

    def readable(self, array: _Array) -> _Array:
        return array if array.flags.aligned else array.copy()

    def contiguous(self, array: _Array, shape: Shape) -> _Array:
        return np.ascontiguousarray(np.broadcast_to(array, shape))

    def layout(self, array: _Array) -> Layout:
        return _ALL_DTYPES[array.dtype], array.shape, array.strides, array.itemsize

    def address(self, array: _Array) -> int:
        try:  # a buffer gives its address much sooner
            return addressof(_from_buffer(array))
        except (TypeError, ValueError):  # read-only, not C-contiguous, empty or bfloat16
            return array.ctypes.data

    def context_fields(self, array: _Array) -> tuple[int, ...]:
        return _library.CPU, 0, 0

    def empty(self, like: _Array, shape: Shape, dtype: str | None = None) -> _Array:
        return np.empty(shape, dtype or like.dtype)

    def outputs(
        self, like: _Array, shapes: Sequence[Shape | None], dtype: str | None
    ) -> list[_Array | None]:
        element = dtype or like.dtype
        return [None if shape is None else np.empty(shape, element) for shape in shapes]


ADAPTER = HostArrays()
