"""Any other array, through DLPack or the CUDA array interface.

Results come from its array API namespace if it has one.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from . import _capsule, _library, _numpy
from ._adapter import DelegatingAdapter
from ._memory import MemoryAdapter
from ._operations import Operation, Shape
from ._plan import Layout
from ._results import Array
from ._settings import Settings
from ._types import INTEGERS, wrong_type

_HOST_MEMORY = (_capsule.CPU, _capsule.CUDA_HOST)
_GPU_MEMORY = (_capsule.CUDA, _capsule.CUDA_MANAGED)
_LEGACY_STREAM = 1

_INTEGERS = {"bool", *INTEGERS}


def _needed(package: str, what: str) -> Any:
    try:
        return import_module(package)
    except ImportError as cause:
        raise TypeError(f"{what}, which needs the package {package}") from cause


def _has_dlpack(value: object) -> bool:
    return hasattr(type(value), "__dlpack__")


def _is_on_gpu(name: str, array: Array) -> bool:
    kind, _ = (
        array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (_capsule.CPU, 0)
    )
    if kind not in _HOST_MEMORY + _GPU_MEMORY:
        raise ValueError(
            f"{name} must be on the CPU or a CUDA GPU, but is on DLPack device type {int(kind)}"
        )
    return kind in _GPU_MEMORY


class _StreamProbe:
    """Finds the stream on which a library works: as a consumer, it has to tell the producer."""

    def __init__(self, array: Array) -> None:
        namespace = array.__array_namespace__()
        self.stream = _LEGACY_STREAM
        self._sample = namespace.empty((1,), dtype=namespace.float32, device=array.device)
        namespace.from_dlpack(self)

    def __dlpack_device__(self) -> object:
        return self._sample.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> object:
        # None names the legacy stream too, and -1 names none.
        self.stream = max(options.get("stream") or _LEGACY_STREAM, _LEGACY_STREAM)
        return self._sample.__dlpack__(**options)


class _Borrowed(_capsule.Tensor):
    """An argument, with the attributes that the public functions use. The CPU has no stream."""

    def __init__(self, name: str, array: Array, stream: int | None) -> None:
        super().__init__(array, stream)
        self.name, self.stream = name, stream
        if self.device[0] not in (_HOST_MEMORY if stream is None else _GPU_MEMORY):
            raise ValueError(
                f"{name} exported memory of DLPack device type {self.device[0]}, which is not what "
                "its __dlpack_device__ says"
            )
        if self.type_name not in _library.DTYPES and self.type_name not in _INTEGERS:
            raise wrong_type(name, self.type_name)
        if self.type_name == "bfloat16":
            _needed("ml_dtypes", f"{name} is bfloat16 through DLPack")
        self.dtype = np.dtype(self.type_name)

    def __dlpack__(self, **options: object) -> object:
        # With this, a converted argument that is passed on finds this adapter again.
        return self.array.__dlpack__(**options)

    def __getitem__(self, key: object) -> Array:
        return self.array[key]

    @property
    def namespace(self) -> Any:
        return self.array.__array_namespace__()

    def as_numpy(self, dtype: str | None = None) -> Array:
        is_empty = 0 in self.shape  # and its pointer may be NULL
        view = np.empty(self.shape, self.dtype) if is_empty else np.asarray(self).view(self.dtype)
        return _numpy.ADAPTER.convert_input(self.name, view, dtype)

    def from_numpy(self, array: Array) -> Array:
        """`array`, not copied, as this argument's kind of array."""
        exported = _capsule.BFloat16Export(array) if array.dtype.name == "bfloat16" else array
        result, device = self.namespace.from_dlpack(exported), self.array.device
        return result if result.device == device else result.to_device(device)


def _without_namespace(name: str, value: Array, on_gpu: bool, dtype: str | None) -> Array:
    """A view in NumPy or CuPy, which stand in for a library that we cannot ask for arrays."""
    if on_gpu:
        cupy = _needed("cupy", f"{name} is on a GPU and has no __array_namespace__ to make results")
        view = cupy.from_dlpack(value) if _has_dlpack(value) else cupy.asarray(value)
    else:
        try:
            view = _Borrowed(name, value, None).as_numpy(dtype)
        except (BufferError, TypeError):
            # DLPack cannot describe all that NumPy can, such as another byte order.
            if not hasattr(value, "__array__"):
                raise
            view = np.asarray(value)
    return view


class _OnGPU(MemoryAdapter):
    """Writes into the library's own arrays, on its stream, so that nothing has to wait."""

    def convert(self, name: str, value: Array, dtype: str | None = None) -> _Borrowed:
        return _Borrowed(name, value, _StreamProbe(value).stream)

    def readable(self, array: _Borrowed) -> _Borrowed:
        return array  # A copy of unaligned elements would fault, so the library's refusal stands.

    def contiguous(self, array: _Borrowed, shape: Shape) -> _Borrowed:
        namespace = array.namespace
        flat = namespace.reshape(namespace.broadcast_to(array.array, shape), (-1,))
        return _Borrowed(array.name, namespace.reshape(flat, shape), array.stream)

    def layout(self, array: _Borrowed) -> Layout:
        return _library.ALL_DTYPES[array.type_name], array.shape, array.strides, 1

    def address(self, array: _Borrowed) -> int:
        return array.address

    def context_fields(self, array: _Borrowed) -> tuple[int, int, int]:
        return _library.CUDA, array.device[1], array.stream or 0

    def empty(self, like: _Borrowed, shape: Shape, dtype: str | None = None) -> _Borrowed:
        namespace = like.namespace
        element = getattr(namespace, dtype) if dtype else like.array.dtype
        array = namespace.empty(shape, dtype=element, device=like.array.device)
        result = _Borrowed("a result", array, like.stream)
        if not (result.writes_through and result.is_row_major()):
            raise BufferError(
                f"the results for {like.name} cannot be written: a new {type(array).__name__} "
                "must export its own memory, writable and row-major"
            )
        return result


_ON_GPU = _OnGPU()


def _unwrapped(array: Array) -> Array:
    return array.array if isinstance(array, _Borrowed) else array


class DLPackArrays(DelegatingAdapter):
    """Arrays with a namespace. Any other becomes NumPy's or CuPy's, and goes to their adapter."""

    def _library_of(self, array: Array) -> object:
        return array.namespace if isinstance(array, _Borrowed) else self._adapter_of(array)

    def _viewed(self, name: str, value: Array, dtype: str | None = None) -> Array:
        """The value as a `_Borrowed`, or as an array of another adapter."""
        if isinstance(value, _Borrowed) or self._adapter_of(value) is not self:
            return value
        on_gpu = not _has_dlpack(value) or _is_on_gpu(name, value)
        if not (_has_dlpack(value) and hasattr(value, "__array_namespace__")):
            return _without_namespace(name, value, on_gpu, dtype)
        return _ON_GPU.convert(name, value) if on_gpu else _Borrowed(name, value, None)

    def convert(self, name: str, value: Array, dtype: str | None = None) -> Array:
        array = self._viewed(name, value, dtype)
        if not isinstance(array, _Borrowed):
            return self._adapter_of(array).convert(name, array, dtype)
        if array.type_name in _INTEGERS:
            element = getattr(array.namespace, dtype or "float64")
            return _Borrowed(name, array.namespace.astype(array.array, element), array.stream)
        return array

    def integers(self, name: str, value: Array) -> Array:
        array = self._viewed(name, value)
        if not isinstance(array, _Borrowed):
            return self._adapter_of(array).integers(name, array)
        return self._viewed(name, super().integers(name, array))

    def zeros(self, like: Array, shape: Shape) -> Array:
        return like.namespace.zeros(shape, dtype=like.array.dtype, device=like.array.device)

    def namespace(self, array: Array) -> Any:
        return _unwrapped(array).__array_namespace__()

    def from_host(self, name: str, value: object, like: Array, dtype: str) -> Array:
        array = np.array(_numpy.ADAPTER.convert(name, value, dtype))  # writable, for any library
        return self.convert(name, like.namespace.asarray(array, device=like.array.device))

    def integers_from_host(self, name: str, value: object, like: Array) -> Array:
        array = np.array(_numpy.ADAPTER.integers(name, value))
        return self.integers(name, like.namespace.asarray(array, device=like.array.device))

    def reshaped(self, array: Array, shape: Shape) -> Array:
        return self.namespace(array).reshape(_unwrapped(array), shape)

    def cast(self, array: Array, dtype: str) -> Array:
        xp = self.namespace(array)
        return xp.astype(_unwrapped(array), getattr(xp, dtype))

    def transposed(self, a: Array) -> Array:
        return self.namespace(a).matrix_transpose(_unwrapped(a))

    def mirrored(self, a: Array) -> Array:
        xp = a.namespace
        lower = xp.tril(xp.ones(a.shape[-2:], dtype=xp.bool, device=a.array.device))
        return self.convert(a.name, xp.where(lower, a.array, self.transposed(a)))

    def device(self, array: Array) -> object:
        return getattr(_unwrapped(array), "device", None)

    def check_devices(self, name: str, array: Array, other_name: str, other: Array) -> None:
        if self._library_of(array) is not self._library_of(other):
            kinds = [type(_unwrapped(x)) for x in (array, other)]
            raise TypeError(
                f"{name} and {other_name} must be arrays of one framework, but count as "
                f"{kinds[0]} and {kinds[1]}"
            )
        super().check_devices(name, array, other_name, other)

    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        if (adapter := self._adapter_of(inputs[0])) is not self:
            return adapter.run(operation, settings, inputs)
        arrays = [
            None if x is None else self.convert_input(argument.name, x)
            for x, argument in zip(inputs, operation.inputs, strict=True)
        ]
        first: Any = arrays[0]
        if first.stream is not None:
            return [x and x.array for x in _ON_GPU.run(operation, settings, arrays)]
        outputs = _numpy.ADAPTER.run(operation, settings, [x and x.as_numpy() for x in arrays])
        return [None if x is None else first.from_numpy(x) for x in outputs]
