"""The shared library and the parts of bsvd.h that the binding uses.

Structs go to C as packed bytes, which are quicker to make than `ctypes.Structure` objects.
"""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from struct import Struct
from typing import Any, TypeAlias

VERSION = "0.1.0"
PATH = os.environ.get("BSVD_LIBRARY") or str(Path(__file__).with_name("libbsvd.so"))

FLOAT32, FLOAT64, FLOAT16, BFLOAT16 = 1, 2, 3, 4
DTYPES = {"float32": FLOAT32, "float64": FLOAT64, "float16": FLOAT16, "bfloat16": BFLOAT16}
INT32, INT64 = 5, 6
ALL_DTYPES = DTYPES | {"int32": INT32, "int64": INT64}
CPU, CUDA = 0, 1
SIGNED, TIE_RTOL_SET, NO_NOISE_RULE, PINV_RTOL_SET, FIT_SCALE, PROJECT = 1, 2, 4, 8, 16, 32
NO_CENTER = 64
MAX_BATCH_DIMS = 4
MAX_SWEEPS = 2**31 - 1

# A bsvd_batch is its data pointer followed by the rest, which many calls can share.
POINTER = Struct("P")
BATCH_REST = Struct(f"ii4q{MAX_BATCH_DIMS}q{MAX_BATCH_DIMS}q")
CONTEXT = Struct("NiiiiPPN")
OPTIONS = Struct("NIidd")

Function: TypeAlias = Callable[..., int]

# By bsvd_code. The others, all about the machine or the binding, are RuntimeError.
_EXCEPTIONS: dict[int, type[Exception]] = {
    1: ValueError,  # ARGUMENT
    2: ValueError,  # SHAPE
    3: TypeError,  # TYPE
    4: ValueError,  # STRIDE
    5: ValueError,  # POINTER
    6: ValueError,  # OVERLAP
    7: ValueError,  # UNSUPPORTED
    9: MemoryError,  # MEMORY
}


def _unusable(reason: object) -> ImportError:
    return ImportError(
        f"bsvd cannot use its library: {reason}. Install the package with pip, or set "
        f"BSVD_LIBRARY to the path of a built libbsvd.so of version {VERSION}."
    )


try:
    _library = ctypes.CDLL(PATH)
except OSError as _cause:
    raise _unusable(_cause) from None


def function(name: str, result: type = ctypes.c_int) -> Callable[..., Any]:
    """The C function `name`, which runs without the GIL. By default it returns a bsvd_code.

    Declared argument types would slow each call, so pass only bytes, None and ctypes objects: a
    bare integer would be cut to 32 bits.
    """
    try:
        found = _library[name]
    except AttributeError:
        raise _unusable(f"{PATH} has no function {name}") from None
    found.restype = result
    return found


def text(name: str, *arguments: object) -> str | None:
    """What the C function `name` returns, which is a string or NULL."""
    found: bytes | None = function(name, ctypes.c_char_p)(*arguments)
    return None if found is None else found.decode(errors="replace")


# Another release may give other bits, or read the calls that JAX compiles in another way.
if (_found := text("bsvd_version")) != VERSION:
    raise _unusable(f"{PATH} has version {_found}")


def context(
    backend: int,
    device: int = 0,
    stream: int = 0,
    isa: int = 0,
    threads: int = 0,
    *,
    workspace: int = 0,
    workspace_bytes: int = 0,
) -> bytes:
    """A bsvd_context."""
    return CONTEXT.pack(
        CONTEXT.size, backend, device, threads, isa, stream, workspace, workspace_bytes
    )


def error(code: int) -> Exception:
    """The exception for this thread's latest failed call, which returned `code`."""
    # To the caller, a workspace query is part of the operation.
    message = str(text("bsvd_last_error")).replace("_workspace:", ":", 1)
    return _EXCEPTIONS.get(code, RuntimeError)(message)


def get_include() -> str:
    """The folder of bsvd's C headers, for a compiler's -I or a `cupy.RawKernel`'s options.

    >>> import os, bsvd
    >>> os.path.basename(bsvd.get_include())
    'include'
    """
    return str(Path(__file__).with_name("include"))
