"""Small array libraries that bsvd knows only through DLPack."""

import ctypes
import operator
import struct

import numpy as np

CPU, CUDA, CUDA_HOST, ROCM = 1, 2, 3, 10
READ_ONLY, IS_COPIED = 1, 2


class Bare:
    """Has the two DLPack methods and nothing else."""

    def __init__(self, inner):
        self.inner = inner

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)


class Legacy(Bare):
    """From before DLPack 1.0."""

    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__(stream=stream)


def _elementwise(function):
    return lambda self, other: self.library.wrap(
        function(self.inner, getattr(other, "inner", other))
    )


class Wrapped(Bare):
    """An array of a `Library`, with as much of the array API as bsvd uses."""

    def __init__(self, library, inner):
        super().__init__(inner)
        self.library, self.dtype, self.shape = library, inner.dtype, tuple(inner.shape)
        self.device = self.__dlpack_device__()

    def __array_namespace__(self, api_version=None):
        return self.library

    def __getitem__(self, key):
        return self.library.wrap(self.inner[key if key is ... or ... in key else (*key, ...)])

    __or__, __mul__ = _elementwise(operator.or_), _elementwise(operator.mul)


class Library:
    """An array API namespace over NumPy or CuPy."""

    float16, float32, float64, int32, uint8 = np.float16, np.float32, np.float64, np.int32, np.uint8

    def __init__(self, module, array_class=Wrapped):
        self.module, self.array_class = module, array_class

    def wrap(self, inner):
        return self.array_class(self, self.module.asarray(inner))

    def unwrap(self, array):
        assert type(array) is self.array_class
        assert array.library is self
        return array.inner

    def from_dlpack(self, array):
        return self.wrap(self.module.from_dlpack(array))

    def empty(self, shape, *, dtype, device):
        array = self.wrap(self.module.empty(shape, dtype))
        assert array.device == device
        return array

    def astype(self, array, dtype):
        return self.wrap(array.inner.astype(dtype))

    def broadcast_to(self, array, shape):
        return self.wrap(self.module.broadcast_to(array.inner, shape))

    def finfo(self, dtype):
        return np.finfo(dtype)

    def clip(self, array, least, most):
        return self.wrap(self.module.clip(array.inner, least, most))

    def matrix_transpose(self, array):
        return self.wrap(array.inner.swapaxes(-1, -2))

    def reshape(self, array, shape):
        return self.wrap(array.inner.reshape(shape))


_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_NAMES = b"dltensor", b"dltensor_versioned"


class Handmade:
    """Packs its capsules field by field as dlpack.h says, and records what becomes of them.

    Each gets its own copy of the data, which the deleter fills with NaN. A `version` of None gives
    legacy capsules. The memory is the host's, whatever `device` says.
    """

    def __init__(self, array, *, version=(1, 0), flags=0, offset=0, **fields):
        self.array, self.version, self.flags, self.offset = array, version, flags, offset
        self.device = fields.pop("device", (CPU, 0))
        self.fields = fields
        self.capsules, self.requests, self.structs, self.deleted = [], [], [], []
        self._memory = {}
        self._deleter = _Deleter(self._delete)

    def _delete(self, address):
        self.deleted.append(address)
        self._memory[address][0].fill(0xFF)

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, **options):
        array, field = self.array, self.fields.get
        data = np.frombuffer(bytearray(b"\xff" * self.offset + array.tobytes()), np.uint8)
        shape = np.array(array.shape, np.int64)
        strides = np.array(array.copy().strides, np.int64) // array.itemsize
        tensor = struct.pack(
            "PiiiBBHPPQ",
            data.ctypes.data if array.size else 0,
            *field("capsule_device", self.device),
            array.ndim,
            *field("dtype", (2, 8 * array.itemsize, 1)),
            shape.ctypes.data,
            strides.ctypes.data if field("strides", True) else 0,
            self.offset,
        )
        deleter = ctypes.cast(self._deleter, ctypes.c_void_p).value if field("deleter", True) else 0
        managed = ctypes.create_string_buffer(
            struct.pack("IIPPQ", *self.version, 0, deleter, self.flags) + tensor
            if self.version
            else tensor + struct.pack("PP", 0, deleter)
        )
        address = ctypes.addressof(managed)
        self._memory[address] = data, shape, strides, managed
        self.requests.append(options)
        self.structs.append(address)
        self.capsules.append(_new_capsule(address, _NAMES[bool(self.version)], None))
        return self.capsules[-1]
