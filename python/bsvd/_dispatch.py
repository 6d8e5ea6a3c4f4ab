"""Finds the framework that a call's arguments belong to, and checks that they agree."""

import sys
from functools import cache
from importlib import import_module
from itertools import pairwise

import numpy as np

from . import _numpy
from ._adapter import Adapter
from ._results import Array

# Each framework's module, its array class and our adapter. All else goes to NumPy.
_FRAMEWORKS = (("torch", "Tensor", "._torch"),)


@cache
def _import_adapter(module: str) -> Adapter:
    adapter: Adapter = import_module(module, __package__).ADAPTER
    return adapter


def adapter_of(value: object) -> Adapter:
    """The adapter for a value. A framework that nobody has imported cannot have made it."""
    if type(value) is not np.ndarray:
        for framework, array_class, module in _FRAMEWORKS:
            if isinstance(value, getattr(sys.modules.get(framework), array_class, ())):
                return _import_adapter(module)
    return _numpy.ADAPTER


def _type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")


def _check_types(arrays: dict[str, Array], mixed_precision: bool) -> None:
    if mixed_precision and all(x.itemsize <= 4 for x in arrays.values()):
        arrays = {name: x for name, x in arrays.items() if x.itemsize == 2}
    for (name, x), (other_name, other) in pairwise(arrays.items()):
        if x.dtype != other.dtype:
            raise TypeError(
                f"{name} and {other_name} must have one element type, but have {x.dtype} and "
                f"{other.dtype}" + ("; only float32 mixes with 16 bits" if mixed_precision else "")
            )


def convert_all(
    required: dict[str, object], optional: dict[str, object], mixed_precision: bool = False
) -> tuple[Adapter, list[Array]]:
    """The named arguments as arrays of one framework, type and device. An optional None stays.

    With `mixed_precision`, float32 may stand beside one 16-bit type.
    """
    (first_name, first_value), *others = (required | optional).items()
    adapter = adapter_of(first_value)
    first = adapter.convert(first_name, first_value)
    arrays = {first_name: first}
    types_differ = False
    for name, value in others:
        if value is None and name in optional:
            arrays[name] = None
            continue
        if adapter_of(value) is not adapter:
            raise TypeError(
                f"{first_name} and {name} must be arrays of one framework, but are "
                f"{_type_name(first_value)} and {_type_name(value)}"
            )
        array = adapter.convert(name, value)
        types_differ |= array.dtype != first.dtype
        if getattr(array, "device", None) != getattr(first, "device", None):
            raise ValueError(
                f"{first_name} and {name} must be on one device, but are on {first.device} and "
                f"{array.device}"
            )
        arrays[name] = array
    if types_differ:
        _check_types({name: x for name, x in arrays.items() if x is not None}, mixed_precision)
    return adapter, list(arrays.values())
