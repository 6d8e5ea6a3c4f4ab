"""Finds the framework that a call's arguments belong to, and checks that they agree."""

import sys
from functools import cache
from importlib import import_module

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


def convert_all(
    required: dict[str, object], optional: dict[str, object]
) -> tuple[Adapter, list[Array]]:
    """The named arguments as arrays of one framework, type and device. An optional None stays."""
    (first_name, first_value), *others = (required | optional).items()
    adapter = adapter_of(first_value)
    first = adapter.convert(first_name, first_value)
    arrays = [first]
    for name, value in others:
        if value is None and name in optional:
            arrays.append(None)
            continue
        if adapter_of(value) is not adapter:
            raise TypeError(
                f"{first_name} and {name} must be arrays of one framework, but are "
                f"{_type_name(first_value)} and {_type_name(value)}"
            )
        array = adapter.convert(name, value)
        if array.dtype != first.dtype:
            raise TypeError(
                f"{first_name} and {name} must have one element type, but have {first.dtype} and "
                f"{array.dtype}"
            )
        if getattr(array, "device", None) != getattr(first, "device", None):
            raise ValueError(
                f"{first_name} and {name} must be on one device, but are on {first.device} and "
                f"{array.device}"
            )
        arrays.append(array)
    return adapter, arrays
