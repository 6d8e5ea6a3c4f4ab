"""The few calls of CUDA's driver API that name a GPU and move arrays, with the types of cuda.h."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

from .._results import Array

LIBRARY = "libcuda.so.1"

# CUresult and CUdevice_attribute.
_ERROR_STUB_LIBRARY, _ERROR_NO_DEVICE = 34, 100
_COMPUTE_CAPABILITY_MAJOR, _COMPUTE_CAPABILITY_MINOR = 75, 76

# A CUdevice is an int, a CUcontext a pointer, and a CUdeviceptr has 64 bits.
_ARGUMENTS: dict[str, tuple[type, ...]] = {
    "cuInit": (c_uint,),
    "cuGetErrorString": (c_int, POINTER(c_char_p)),
    "cuDeviceGetCount": (POINTER(c_int),),
    "cuDeviceGet": (POINTER(c_int), c_int),
    "cuDeviceGetName": (c_char_p, c_int, c_int),
    "cuDeviceGetAttribute": (POINTER(c_int), c_int, c_int),
    "cuDevicePrimaryCtxRetain": (POINTER(c_void_p), c_int),
    "cuDevicePrimaryCtxRelease_v2": (c_int,),
    "cuCtxSetCurrent": (c_void_p,),
    "cuCtxSynchronize": (),
    "cuMemAlloc_v2": (POINTER(c_uint64), c_size_t),
    "cuMemFree_v2": (c_uint64,),
    "cuMemcpyHtoD_v2": (c_uint64, c_void_p, c_size_t),
    "cuMemcpyDtoH_v2": (c_void_p, c_uint64, c_size_t),
}


class NoGPUError(Exception):
    """The machine has no driver, or the driver shows no GPU."""


class Driver:
    """The started driver. Any failure but the lack of a GPU is a RuntimeError."""

    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL(LIBRARY)
        except OSError as cause:
            raise NoGPUError(f"there is no CUDA driver ({cause})") from None
        code = self._try("cuInit", 0)
        if code == _ERROR_STUB_LIBRARY:
            raise NoGPUError(f"there is no CUDA driver ({LIBRARY} is a stub)")
        if code != _ERROR_NO_DEVICE:
            self._check("cuInit", code)
        self.count = 0 if code else self._integer("cuDeviceGetCount")
        if not self.count:
            raise NoGPUError("the CUDA driver shows no GPU")

    def _try(self, name: str, *arguments: object) -> int:
        try:
            function = self._library[name]
        except AttributeError:
            raise RuntimeError(f"the CUDA driver is too old: it has no {name}") from None
        function.argtypes = _ARGUMENTS[name]
        return int(function(*arguments))

    def _check(self, name: str, code: int) -> None:
        if code:
            reason = c_char_p()
            self._try("cuGetErrorString", code, byref(reason))
            raise RuntimeError(f"{name}: {(reason.value or b'unknown').decode()} (error {code})")

    def _call(self, name: str, *arguments: object) -> None:
        self._check(name, self._try(name, *arguments))

    def _integer(self, name: str, *arguments: object) -> int:
        result = c_int()
        self._call(name, byref(result), *arguments)
        return result.value

    def describe(self, ordinal: int) -> str:
        """The GPU's name and compute capability."""
        device, name = self._integer("cuDeviceGet", ordinal), ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name), device)
        major = self._integer("cuDeviceGetAttribute", _COMPUTE_CAPABILITY_MAJOR, device)
        minor = self._integer("cuDeviceGetAttribute", _COMPUTE_CAPABILITY_MINOR, device)
        return f"{name.value.decode(errors='replace')}, compute capability {major}.{minor}"

    @contextmanager
    def on(self, ordinal: int) -> Iterator[None]:
        """Makes current the GPU's primary context, which is the one that the library uses."""
        device, context = self._integer("cuDeviceGet", ordinal), c_void_p()
        self._call("cuDevicePrimaryCtxRetain", byref(context), device)
        try:
            self._call("cuCtxSetCurrent", context)
            yield
        finally:  # An error in here would hide the one that matters.
            self._try("cuCtxSetCurrent", None)
            self._try("cuDevicePrimaryCtxRelease_v2", device)

    def upload(self, array: Array) -> int:
        """The address of a new copy of a C-contiguous NumPy array that is not empty."""
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), array.nbytes)
        self._call("cuMemcpyHtoD_v2", address, array.ctypes.data, array.nbytes)
        return address.value

    def download(self, address: int, array: Array) -> None:
        """Waits for the GPU, and fills a C-contiguous NumPy array."""
        self._call("cuCtxSynchronize")
        self._call("cuMemcpyDtoH_v2", array.ctypes.data, address, array.nbytes)

    def free(self, address: int) -> None:
        """Frees what `upload` allocated."""
        self._call("cuMemFree_v2", address)
