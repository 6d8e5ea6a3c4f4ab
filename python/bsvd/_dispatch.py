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


def _check_types(arrays: dict[str, Array], mixed_precision: bool) -> None:
    if mixed_precision and all(x.dtype.itemsize <= 4 for x in arrays.values()):
        arrays = {name: x for name, x in arrays.items() if x.dtype.itemsize == 2}
    for (name, x), (other_name, other) in pairwise(arrays.items()):
        if x.dtype != other.dtype:
            raise TypeError(
                f"{name} and {other_name} must have one element type, but have {x.dtype} and "
                f"{other.dtype}" + ("; only float32 mixes with 16 bits" if mixed_precision else "")
            )


def _is_python_numbers(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return all(map(_is_python_numbers, value))
    return isinstance(value, (int, float))


def _narrowed(
    adapter: Adapter, values: dict[str, object], arrays: dict[str, Array], mixed_precision: bool
) -> dict[str, Array]:
    """The lists, integers and bools that `convert` made too wide, in the other arguments' type."""
    # torch.compile cannot follow a `key` of min.
    types = [(x.dtype.itemsize, str(x.dtype).removeprefix("torch.")) for x in arrays.values()]
    size, dtype = min(types)
    if mixed_precision and size == 2:
        dtype, size = "float32", 4
    narrowed = {}
    for name, value in values.items():
        if arrays[name].dtype.itemsize > size:
            is_list = _is_python_numbers(value)
            array = arrays[name].astype(dtype) if is_list else adapter.convert(name, value, dtype)
            if array.dtype.itemsize == size:
                narrowed[name] = array
    return narrowed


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

    Lists, integers and bools take the others' type. With `mixed_precision`, float32 may stand
    beside one 16-bit type, and they take float32 there.
    """
    values = required | {name: value for name, value in optional.items() if value is not None}
    adapter = _common_adapter(values)
    arrays = {name: adapter.convert(name, value) for name, value in values.items()}
    (first_name, first), *others = arrays.items()
    for name, array in others:
        adapter.check_devices(first_name, first, name, array)
    if any(array.dtype != first.dtype for _, array in others):
        narrowed = _narrowed(adapter, values, arrays, mixed_precision)
        _check_types({k: x for k, x in arrays.items() if k not in narrowed}, mixed_precision)
        arrays.update(narrowed)
    return adapter, [arrays.get(name) for name in (*required, *optional)]
