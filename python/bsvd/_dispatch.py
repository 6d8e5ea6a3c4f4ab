"""Finds the framework that a call's arguments belong to, and checks that they agree."""

import sys
from functools import cache

import numpy as np

from . import _numpy
from ._adapter import Adapter
from ._results import Array
from ._types import common_type, is_bool, type_name, working_type

_ARRAY_CLASSES = {"jax": "Array", "cupy": "ndarray", "dask.array": "Array", "torch.fx": "Proxy"}


@cache
def _adapter_for(framework: str) -> Adapter:
    """Imports an adapter. Dask and DLPack hand their work on to others, so get `adapter_of`."""
    if framework == "jax":
        from ._jax import JaxArrays

        return JaxArrays()
    if framework == "cupy":
        from ._cupy import CuPyArrays

        return CuPyArrays()
    if framework == "torch.fx":
        from ._torch.fx import Proxies

        return Proxies()
    if framework == "dask.array":
        from ._dask import DaskArrays

        return DaskArrays(adapter_of)
    from ._dlpack import DLPackArrays

    return DLPackArrays(adapter_of)


def adapter_of(value: object) -> Adapter:
    """The adapter for a value. A framework that nobody has imported cannot have made it."""
    if type(value) is np.ndarray:
        return _numpy.ADAPTER
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        # torch.compile can follow an import statement, but not a cached function.
        import bsvd._torch as tensors

        return tensors.ADAPTER
    if isinstance(value, (list, tuple, np.ndarray, np.generic)):
        return _numpy.ADAPTER
    for framework, array_class in _ARRAY_CLASSES.items():
        if isinstance(value, getattr(sys.modules.get(framework), array_class, ())):
            return _adapter_for(framework)
    if hasattr(type(value), "__dlpack__") or hasattr(value, "__cuda_array_interface__"):
        return _adapter_for("dlpack")
    return _numpy.ADAPTER


def _class_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")


def common_adapter(required: dict[str, object], optional: dict[str, object]) -> Adapter:
    """The adapter for a call. Optional lists and NumPy arrays may stand beside any framework's."""
    (leader, first), *others = required.items()
    adapter = adapter_of(first)
    for name, value in [*others, *optional.items()]:
        other = adapter if value is None and name in optional else adapter_of(value)
        if other is adapter or adapter.takes(other):
            continue
        if name in optional and other is _numpy.ADAPTER:
            continue
        if not other.takes(adapter):
            raise TypeError(
                f"{leader} and {name} must be arrays of one framework, but are "
                f"{_class_name(first)} and {_class_name(value)}"
            )
        leader, first, adapter = name, value, other
    return adapter


def convert_each(
    adapter: Adapter, required: dict[str, object], optional: dict[str, object]
) -> tuple[Adapter, dict[str, Array]]:
    """The arguments, less each optional None, as arrays on one device, and their own adapter.

    Optional integers take the type that the data is computed in. A mask need not widen 16 bits.
    """
    arrays = {name: adapter.convert(name, value) for name, value in required.items()}
    data = list(arrays.values())
    own = adapter_of(data[0])  # NumPy or CuPy may stand in for another library
    for name, value in optional.items():
        if value is None:
            continue
        other = adapter_of(value)
        if other is own and getattr(value, "dtype", None) is data[0].dtype:
            arrays[name] = adapter.convert(name, value)  # naming the types would slow a small call
        elif other is _numpy.ADAPTER:
            arrays[name] = own.from_host(name, value, data[0], working_type(common_type(*data)))
        else:
            dtype = common_type(*data) if is_bool(value) else working_type(common_type(*data))
            arrays[name] = adapter.convert(name, value, dtype)
    (first_name, first), *others = arrays.items()
    for name, array in others:
        adapter.check_devices(first_name, first, name, array)
    return own, arrays


def in_type(adapter: Adapter, name: str, array: Array, dtype: str) -> Array:
    """A converted argument with this type."""
    return array if type_name(array) == dtype else adapter.convert(name, adapter.cast(array, dtype))


def convert_all(
    required: dict[str, object], optional: dict[str, object], mixed_precision: bool = False
) -> tuple[Adapter, list[Array]]:
    """The named arguments as arrays of one framework, type and device. An optional None stays.

    The type is the common one of the required arguments. They are data, which is never narrowed:
    points far from the origin would lose their shape. The optional ones are cotangents and the
    like, which bear rounding. With `mixed_precision`, one 16-bit type may stand beside float32.
    """
    adapter, arrays = convert_each(common_adapter(required, optional), required, optional)
    first, *others = arrays.values()
    if any(x.dtype != first.dtype for x in others):
        dtype = half = common_type(*[arrays[name] for name in required])
        if mixed_precision and dtype != "float64":
            halves = [x for x in arrays.values() if x.dtype.itemsize == 2]
            dtype, half = "float32", type_name(halves[0]) if halves else "float32"
        arrays = {
            name: x if type_name(x) == half else in_type(adapter, name, x, dtype)
            for name, x in arrays.items()
        }
    return adapter, [arrays.get(name) for name in (*required, *optional)]
