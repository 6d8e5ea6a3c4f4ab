"""Finds the framework that a call's arguments belong to, and checks that they agree."""

import sys
from functools import cache
from importlib import import_module
from itertools import pairwise

import numpy as np

from . import _numpy
from ._adapter import Adapter
from ._results import Array

# Beside NumPy's arrays and PyTorch's tensors: a module, its array class and our adapter.
_FRAMEWORKS = (
    ("jax", "Array", "._jax"),
    ("cupy", "ndarray", "._cupy"),
    ("dask.array", "Array", "._dask"),
    ("torch.fx", "Proxy", "._torch.fx"),
)


@cache
def _import_adapter(module: str) -> Adapter:
    adapter: Adapter = import_module(module, __package__).ADAPTER
    return adapter


def adapter_of(value: object) -> Adapter:
    """The adapter for a value. A framework that nobody has imported cannot have made it."""
    if type(value) is np.ndarray:
        return _numpy.ADAPTER
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        # torch.compile can follow an import statement, but not import_module.
        import bsvd._torch as tensors

        return tensors.ADAPTER
    for framework, array_class, module in _FRAMEWORKS:
        if isinstance(value, getattr(sys.modules.get(framework), array_class, ())):
            return _import_adapter(module)
    if hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray | np.generic):
        return _import_adapter("._dlpack")
    return _numpy.ADAPTER


def _type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")


def _is_python_numbers(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return all(map(_is_python_numbers, value))
    return isinstance(value, (int, float))


def _element_type(value: object, array: Array) -> str:
    """For a message: the array's type, and what the caller gave if that was no floating type."""
    given = type(value).__name__ if _is_python_numbers(value) else str(getattr(value, "dtype", ""))
    was_converted = any(word in given for word in ("list", "tuple", "int", "bool"))
    return f"{array.dtype} (from {given})" if was_converted else str(array.dtype)


def _check_types(
    values: dict[str, object], arrays: dict[str, Array], mixed_precision: bool
) -> None:
    if mixed_precision and all(x.dtype.itemsize <= 4 for x in arrays.values()):
        arrays = {name: x for name, x in arrays.items() if x.dtype.itemsize == 2}
    for (name, x), (other_name, other) in pairwise(arrays.items()):
        if x.dtype != other.dtype:
            raise TypeError(
                f"{name} and {other_name} must have one element type, but have "
                f"{_element_type(values[name], x)} and {_element_type(values[other_name], other)}"
                + ("; only float32 mixes with 16 bits" if mixed_precision else "")
            )


def _narrowed(
    adapter: Adapter, name: str, value: object, array: Array, like: Array, mixed_precision: bool
) -> Array:
    """`array`, in the type of `like` if its `value` was a list, integers or bools."""
    dtype, size = str(like.dtype).removeprefix("torch."), like.dtype.itemsize
    if mixed_precision and size == 2:
        dtype, size = "float32", 4
    if array.dtype.itemsize <= size:
        return array
    return array.astype(dtype) if _is_python_numbers(value) else adapter.convert(name, value, dtype)


def _common_adapter(values: dict[str, object]) -> Adapter:
    (leader, first), *others = values.items()
    adapter = adapter_of(first)
    for name, value in others:
        other = adapter_of(value)
        if other is adapter or adapter.takes(other):
            continue
        if not other.takes(adapter):
            raise TypeError(
                f"{leader} and {name} must be arrays of one framework, but are "
                f"{_type_name(values[leader])} and {_type_name(value)}"
            )
        leader, adapter = name, other
    return adapter


def convert_all(
    required: dict[str, object], optional: dict[str, object], mixed_precision: bool = False
) -> tuple[Adapter, list[Array]]:
    """The named arguments as arrays of one framework, type and device. An optional None stays.

    Lists, integers and bools take the first argument's type if they are optional: those are
    weights, cotangents and the like, which bear rounding. Data does not (points far from the origin
    would lose their shape), so it is never narrowed. With `mixed_precision`, float32 may stand
    beside one 16-bit type, and optional arguments take float32 there.
    """
    values = required | {name: value for name, value in optional.items() if value is not None}
    adapter = _common_adapter(values)
    arrays = {name: adapter.convert(name, value) for name, value in values.items()}
    (first_name, first), *others = arrays.items()
    for name, array in others:
        adapter.check_devices(first_name, first, name, array)
    if any(array.dtype != first.dtype for _, array in others):
        for name, array in others:
            if name in optional:
                arrays[name] = _narrowed(adapter, name, values[name], array, first, mixed_precision)
        _check_types(values, arrays, mixed_precision)
    return adapter, [arrays.get(name) for name in (*required, *optional)]
