"""The CPU's instruction sets, and calls on a chosen one."""

import ctypes
from itertools import count

from .. import _library
from .._results import Array
from .arrays import FilledArrays

# bsvd_isa.
_DEFAULT, PORTABLE = 0, 1


class InstructionSet(FilledArrays):
    """NumPy arrays, on one bsvd_isa."""

    def __init__(self, isa: int) -> None:
        self._isa = isa
        self.name = _library.text("bsvd_isa_name", ctypes.c_int(isa))

    def context_fields(self, array: Array) -> tuple[int, ...]:
        return _library.CPU, 0, 0, self._isa


def _ask(isa: int, *outputs: object) -> int:
    code: int = _library.function("bsvd_cpu_info")(
        _library.context(_library.CPU, isa=isa), *outputs
    )
    return code


def defaults() -> tuple[InstructionSet, int]:
    """What a call uses, and its most threads. Raises ValueError for a bad BSVD_* variable."""
    isa, threads = ctypes.c_int32(), ctypes.c_int32()
    if code := _ask(_DEFAULT, ctypes.byref(isa), ctypes.byref(threads)):
        raise _library.error(code)
    return InstructionSet(isa.value), threads.value


def instruction_sets() -> list[InstructionSet]:
    """Those that run here."""
    found = []
    for isa in count(PORTABLE):
        candidate = InstructionSet(isa)
        if candidate.name is None:
            break
        if not _ask(isa, None, None):
            found.append(candidate)
    return found
