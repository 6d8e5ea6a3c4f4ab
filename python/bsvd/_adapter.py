"""What the binding needs from a framework, and how it calls the library with that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from ctypes import c_void_p
from typing import Literal

from . import _library
from ._operations import Operation, Settings, Shape
from ._plan import Layout, make_plan
from ._results import Array

_pack_pointer = _library.POINTER.pack


def wrong_type(name: str, dtype: object) -> TypeError:
    """The error for an argument whose element type is not supported."""
    return TypeError(
        f"{name} has element type {dtype}, but must be float16, bfloat16, float32 or float64 "
        "(or integer or bool, which become float64)"
    )


class Adapter(ABC):
    """One framework's arrays."""

    @abstractmethod
    def convert(self, name: str, value: object) -> Array:
        """The argument `name` as an array of a supported floating-point type and device."""

    @abstractmethod
    def readable(self, array: Array) -> Array:
        """The array, or a copy if its memory does not hold its values aligned."""

    @abstractmethod
    def dense(self, array: Array, shape: Shape) -> Array:
        """The array broadcast to `shape` and C-contiguous."""

    @abstractmethod
    def layout(self, array: Array) -> Layout:
        """How the array lies in memory."""

    @abstractmethod
    def address(self, array: Array) -> int:
        """Where the array's first element is."""

    @abstractmethod
    def place(self, array: Array) -> tuple[int, int, int]:
        """The bsvd_backend, device and stream on which to work on the array."""

    @abstractmethod
    def empty(
        self, like: Array, shape: Shape, dtype: Literal["float32", "int32", "uint8"] | None = None
    ) -> Array:
        """A new C-contiguous array on the device of `like`, and by default of its type."""

    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        """The operation's outputs and then `info`, with None for each that is not wanted.

        A framework with derivatives overrides this to record the call.
        """
        arrays = [None if x is None else self.readable(x) for x in inputs]
        backend, device, stream = self.place(arrays[0])
        layouts = [None if x is None else self.layout(x) for x in arrays]
        plan = make_plan(operation, settings, backend, *layouts)
        batch, shapes, model, structs, options, size = plan
        if not structs:
            copies = [
                None if x is None else self.dense(x, (*batch, *x.shape[-rank:]))
                for x, rank in zip(arrays, operation.ranks, strict=False)
            ]
            return Adapter.run(self, operation, settings, copies)

        address, like = self.address, arrays[model]
        dtype: Literal["float32"] | None = "float32" if settings.widen else None
        outputs = [None if shape is None else self.empty(like, shape, dtype) for shape in shapes]
        info = self.empty(like, batch, "int32") if settings.info else None
        workspace = self.empty(like, (size,), "uint8") if size else None
        context = _library.context(backend, device, stream, size and address(workspace), size)
        arguments: list[object] = [
            rest and _pack_pointer(address(x)) + rest
            for x, rest in zip(arrays + outputs, structs, strict=True)
        ]
        if operation.takes_status_and_options:
            arguments += (None if info is None else c_void_p(address(info)), options)
        if code := operation.function(context, *arguments):
            raise _library.error(code)
        return [*outputs, info]
