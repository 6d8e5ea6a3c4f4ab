"""The consumer's side of DLPack 1.x and of its legacy capsules, with the structs of dlpack.h."""

import ctypes
from typing import Any

import numpy as np

from ._layout import contiguous_strides
from ._operations import Shape

# DLDeviceType.
CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13

# Later minor versions only add codes, and an unknown code is refused.
_VERSION = (1, 0)
_READ_ONLY, _IS_COPIED = 1, 2
_TYPE_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_BFLOAT = 4

# A capsule keeps the pointer to its name, and may outlive this module: so these are never freed.
_LEGACY, _VERSIONED = b"dltensor", b"dltensor_versioned"
_USED = {name: b"used_" + name for name in (_LEGACY, _VERSIONED)}


def _python_function(name: str, result: Any, *arguments: Any) -> Any:
    # A prototype of our own, since other libraries set the types on those of `pythonapi`.
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_NAMED = (ctypes.py_object, ctypes.c_char_p)
_is_valid = _python_function("PyCapsule_IsValid", ctypes.c_int, *_NAMED)
_get_pointer = _python_function("PyCapsule_GetPointer", ctypes.c_void_p, *_NAMED)
_set_name = _python_function("PyCapsule_SetName", ctypes.c_int, *_NAMED)
_python_function("Py_IncRef", None, ctypes.py_object)(_USED)

# Called with the GIL, which some producers' deleters count on.
_Deleter = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _DLManagedTensor(ctypes.Structure):
    _fields_ = (("tensor", _DLTensor), ("manager", ctypes.c_void_p), ("deleter", _Deleter))


class _DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", _Deleter),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    )


def _contents(capsule: object) -> tuple[bytes, _DLManagedTensor | _DLManagedTensorVersioned]:
    if _is_valid(capsule, _VERSIONED):
        return _VERSIONED, _DLManagedTensorVersioned.from_address(_get_pointer(capsule, _VERSIONED))
    if _is_valid(capsule, _LEGACY):
        return _LEGACY, _DLManagedTensor.from_address(_get_pointer(capsule, _LEGACY))
    raise BufferError(f"__dlpack__ must return an unused DLPack capsule, but returned {capsule!r}")


def _type_name(tensor: _DLTensor) -> str:
    kind = _TYPE_KINDS.get(tensor.code)
    name = f"{kind}{tensor.bits}" if kind else f"DLPack code {tensor.code} of {tensor.bits} bits"
    return ("bool" if name == "bool8" else name) + ("" if tensor.lanes == 1 else f"x{tensor.lanes}")


class Tensor:
    """The memory of an array, which its producer keeps until this object goes."""

    _deleter: Any = None

    def __init__(self, array: Any, stream: int | None = None) -> None:
        """Borrows `array`. On a GPU, its producer makes `stream` wait for the data."""
        self.array = array
        try:
            capsule = array.__dlpack__(stream=stream, max_version=_VERSION)
        except TypeError:
            capsule = array.__dlpack__() if stream is None else array.__dlpack__(stream=stream)
        name, managed = _contents(capsule)
        _set_name(capsule, _USED[name])
        self._managed = ctypes.addressof(managed)
        self._deleter = _Deleter(ctypes.cast(managed.deleter, ctypes.c_void_p).value or 0)

        # Another major version has only the deleter in the same place.
        if name == _VERSIONED and managed.major != _VERSION[0]:
            raise BufferError(
                f"bsvd reads DLPack {_VERSION[0]}.x, but got {managed.major}.{managed.minor}"
            )
        flags, tensor = managed.flags if name == _VERSIONED else 0, managed.tensor
        self.writes_through = not flags & (_READ_ONLY | _IS_COPIED)
        self.device: tuple[int, int] = (tensor.device_type, tensor.device_id)
        self.type_name = _type_name(tensor)
        self.itemsize: int = tensor.bits // 8
        self.address: int = (tensor.data or 0) + tensor.byte_offset
        self.ndim: int = tensor.ndim
        self.shape: Shape = tuple(tensor.shape[: self.ndim])
        self.strides: Shape = (
            tuple(tensor.strides[: self.ndim]) if tensor.strides else contiguous_strides(self.shape)
        )

    def __del__(self) -> None:
        if self._deleter:
            self._deleter(self._managed)

    def is_row_major(self) -> bool:
        """Whether the elements lie one after another, with the last index varying fastest."""
        axes = zip(self.shape, self.strides, contiguous_strides(self.shape), strict=True)
        return 0 in self.shape or all(size == 1 or mine == usual for size, mine, usual in axes)

    @property
    def __array_interface__(self) -> dict[str, object]:
        """For host memory: lets NumPy make a read-only view of raw elements that keeps `self`."""
        return {
            "version": 3,
            "data": (self.address, True),
            "typestr": np.dtype(f"u{self.itemsize}").str,
            "shape": self.shape,
            "strides": tuple(stride * self.itemsize for stride in self.strides),
        }


class BFloat16Export:
    """Exports a NumPy array of bfloat16, for which NumPy has no DLPack type."""

    def __init__(self, array: Any) -> None:
        self._bits = array.view(np.uint16)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU, 0

    def __dlpack__(self, **options: object) -> object:
        capsule = self._bits.__dlpack__(**options)
        _contents(capsule)[1].tensor.code = _BFLOAT
        return capsule
