"""Converts a call's arguments to arrays of one framework, device and element type."""

from typing import Any

from . import _numpy
from ._adapter import Adapter
from ._dispatch import adapter_of, common_adapter
from ._operations import Operation
from ._results import Array, WithInfo
from ._settings import Settings
from ._types import common_type, is_bool, type_name, working_type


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
    like, which may be rounded. With `mixed_precision`, one 16-bit type may stand beside float32.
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


def matrices(a: Array, alias: Array, hermitian: bool, check_finite: bool) -> Array:
    """The matrices of `svd` or `pinv`, after other libraries' keywords. `alias` is `A`."""
    if alias is not None:
        if a is not None:
            raise TypeError("give a or A, not both")
        a = alias
    a = adapter_of(a).convert("a", a)
    adapter = adapter_of(a)
    if hermitian:
        a = adapter.mirrored(adapter.check_matrices(a, hermitian=True))
    if check_finite:
        xp = adapter.namespace(a)
        if not xp.all(xp.isfinite(a[...])):
            raise ValueError("check_finite is set, and a holds NaN or an infinity")
    return a


def run_on_matrices(operation: Operation, settings: Settings, a: Array) -> Any:
    """The whole public call, for an operation with one input and one output."""
    adapter = adapter_of(a)
    result, info = adapter.run(operation, settings, (adapter.convert("a", a),))
    return WithInfo(result, info) if settings.info else result
