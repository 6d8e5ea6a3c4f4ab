"""Finds the framework that a call's arguments belong to, and checks that they agree."""

import sys

import numpy as np

from . import _numpy
from ._adapter import Adapter

_ARRAY_CLASSES = {"jax": "Array", "cupy": "ndarray", "dask.array": "Array", "torch.fx": "Proxy"}
_ADAPTERS: dict[str, Adapter] = {}


def _new_adapter(framework: str) -> Adapter:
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


def _adapter_for(framework: str) -> Adapter:
    # Adapters compare by identity, so threads that each make one must all get the first.
    return _ADAPTERS.get(framework) or _ADAPTERS.setdefault(framework, _new_adapter(framework))


def adapter_of(value: object) -> Adapter:
    """The adapter for a value. A framework that nobody has imported cannot have made it."""
    if type(value) is np.ndarray:
        return _numpy.ADAPTER
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        # This is the form of import that torch.compile can follow.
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
    (first_name, first), *others = required.items()
    adapter = adapter_of(first)
    for name, value in [*others, *optional.items()]:
        other = adapter if value is None and name in optional else adapter_of(value)
        if other is adapter or adapter.takes(other):
            continue
        if name in optional and other is _numpy.ADAPTER:
            continue
        if not other.takes(adapter):
            raise TypeError(
                f"{first_name} and {name} must be arrays of one framework, but are "
                f"{_class_name(first)} and {_class_name(value)}"
            )
        first_name, first, adapter = name, value, other
    return adapter
