"""Calls the library on arrays that have an address."""

from abc import abstractmethod
from collections.abc import Sequence
from ctypes import c_void_p
from functools import lru_cache

from . import _library
from ._adapter import Adapter
from ._operations import Operation, Shape
from ._plan import Layout, make_plan
from ._results import Array
from ._settings import Settings

_pack_pointer = _library.POINTER.pack
_context_without_workspace = lru_cache(_library.context)


class MemoryAdapter(Adapter):
    """A framework whose arrays lie in the memory of the CPU or of a CUDA GPU."""

    @abstractmethod
    def readable(self, array: Array) -> Array:
        """The array, or a copy if its memory does not hold its values aligned."""

    @abstractmethod
    def contiguous(self, array: Array, shape: Shape) -> Array:
        """The array broadcast to `shape` and C-contiguous."""

    @abstractmethod
    def layout(self, array: Array) -> Layout:
        """How the array lies in memory."""

    @abstractmethod
    def address(self, array: Array) -> int:
        """Where the array's first element is."""

    @abstractmethod
    def context_fields(self, array: Array) -> tuple[int, ...]:
        """Where to work on the array: the back end and so on, as `_library.context` takes them."""

    @abstractmethod
    def empty(self, like: Array, shape: Shape, dtype: str | None = None) -> Array:
        """A new C-contiguous array on the device of `like`, and by default of its type.

        `dtype` is "float32", "float16", "bfloat16", "int32" or "uint8".
        """

    def outputs(
        self, like: Array, shapes: Sequence[Shape | None], dtype: str | None
    ) -> list[Array]:
        """As `empty`, for each shape that is not None."""
        return [None if shape is None else self.empty(like, shape, dtype) for shape in shapes]

    def row_major(self, array: Array) -> Array:
        return self.contiguous(array, array.shape)

    def device(self, array: Array) -> object:
        return getattr(array, "device", None)

    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        # For a few matrices this method costs more than the arithmetic, so it is written for speed.
        first = self.readable(inputs[0])
        fields = self.context_fields(first)
        if len(inputs) == 1:
            arrays = [first]
            plan = make_plan(operation, settings, fields[0], self.layout(first))
        else:
            arrays = [first] + [None if x is None else self.readable(x) for x in inputs[1:]]
            layouts = [None if x is None else self.layout(x) for x in arrays]
            plan = make_plan(operation, settings, fields[0], *layouts)
        function, batch, info_shape, shapes, dtype_input, structs, options, size = plan
        if not structs:
            copies = [
                None if x is None else self.contiguous(x, (*batch, *x.shape[x.ndim - dims :]))
                for x, dims in zip(arrays, operation.core_dims(arrays), strict=False)
            ]
            return MemoryAdapter.run(self, operation, settings, copies)

        address, like = self.address, arrays[dtype_input]
        results = self.outputs(like, shapes, settings.output_type)
        if size:
            workspace = self.empty(like, (size,), "uint8")
            context = _library.context(*fields, workspace=address(workspace), workspace_bytes=size)
        else:
            context = _context_without_workspace(*fields)
        arguments: list[object] = [context]
        arrays += results
        for index, rest in enumerate(structs):
            arguments.append(rest and _pack_pointer(address(arrays[index])) + rest)
        info = self.empty(like, info_shape, "int32") if settings.info else None
        if operation.takes_status_and_options:
            arguments += (None if info is None else c_void_p(address(info)), options)
        if code := function(*arguments):
            raise _library.error(code)
        results.append(info)
        return results
