"""CuPy arrays, on their own device and its current stream."""

import weakref
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeVar

import cupy
import numpy as np

from . import _library, _numpy
from ._derivatives.toolkit import Steps
from ._memory import MemoryAdapter
from ._operations import Operation, Shape
from ._plan import Layout
from ._results import Array
from ._settings import Settings

_Outputs = TypeVar("_Outputs", bound=Sequence[Array])

# Neither of these default streams can be captured, and asking one can end another's capture.
_NULL_STREAM, _LEGACY_STREAM = 0, 1


@cache
def _element_type(name: str, own: np.dtype[np.generic], dtype: str | None) -> np.dtype[np.generic]:
    """CuPy's types are NumPy's, and so are the rules for them."""
    return _numpy.ADAPTER.convert(name, np.empty(0, own), dtype).dtype


@cache
def _type_code(dtype: np.dtype[np.generic]) -> int:
    return _numpy.ADAPTER.layout(np.empty(0, dtype))[0]


def _on_device_of(inputs: Sequence[Array], call: Callable[[], _Outputs]) -> _Outputs:
    """Calls on the inputs' device. In a capture, what the call allocates lives as its outputs do.

    CuPy's pool knows nothing of graphs. It would hand a freed workspace to another array, which
    each launch of the graph would then overwrite.
    """
    with inputs[0].device:
        stream = cupy.cuda.get_current_stream()
        if stream.ptr in (_NULL_STREAM, _LEGACY_STREAM) or not stream.is_capturing():
            return call()

        allocate, kept = cupy.cuda.get_allocator(), list(inputs)

        def allocate_and_keep(size: int) -> object:
            kept.append(allocate(size))
            return kept[-1]

        with cupy.cuda.using_allocator(allocate_and_keep):
            outputs = call()
        for output in outputs:
            if output is not None:
                weakref.finalize(output, lambda _: None, kept)
        return outputs


class CuPyArrays(MemoryAdapter):
    """CuPy's arrays."""

    writable = (cupy.ndarray,)

    def convert(self, name: str, value: Array, dtype: str | None = None) -> Array:
        element = _element_type(name, value.dtype, dtype)
        return value if element == value.dtype else self.cast(value, element.name)

    def namespace(self, array: Array) -> Any:
        return cupy

    def from_host(self, name: str, value: object, like: Array, dtype: str) -> Array:
        with like.device:
            return cupy.asarray(_numpy.ADAPTER.convert(name, value, dtype))

    def integers_from_host(self, name: str, value: object, like: Array) -> Array:
        with like.device:
            return cupy.asarray(_numpy.ADAPTER.integers(name, value))

    def reshaped(self, array: Array, shape: Shape) -> Array:
        return _on_device_of([array], lambda: [self.readable(array).reshape(shape)])[0]

    def cast(self, array: Array, dtype: str) -> Array:
        return _on_device_of([array], lambda: [self.readable(array).astype(dtype)])[0]

    def mirrored(self, a: Array) -> Array:
        def on_bits() -> list[Array]:  # CuPy's kernels flush subnormals
            bits = self.readable(a).view(f"uint{8 * a.itemsize}")
            return [MemoryAdapter.mirrored(self, bits).view(a.dtype)]

        return _on_device_of([a], on_bits)[0]

    def as_one_call(self, inputs: Sequence[Array], steps: Callable[[], list[Array]]) -> list[Array]:
        return _on_device_of(inputs, steps)

    def overwrite(self, target: Array, result: Array) -> None:
        _on_device_of([result], lambda: [target, cupy.copyto(target, result)])

    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        return _on_device_of(inputs, partial(super().run, operation, settings, inputs))

    def map_matrices(
        self, steps: Steps, settings: Settings, a: Array, sides: int = 1, **others: Any
    ) -> Any:
        return _on_device_of([a], partial(steps, settings, a, **others))

    def zeros(self, like: Array, shape: Shape) -> Array:
        with like.device:
            return cupy.zeros(shape, like.dtype)

    def readable(self, array: Array) -> Array:
        size = array.itemsize
        if not any(x % size for x in (array.data.ptr, *array.strides)):
            return array
        # A GPU faults on an unaligned element, so copy bytes.
        raw = cupy.ndarray((*array.shape, size), np.uint8, array.data, (*array.strides, 1))
        return cupy.ndarray(array.shape, array.dtype, raw.copy().data)

    def contiguous(self, array: Array, shape: Shape) -> Array:
        return cupy.broadcast_to(array, shape).copy()

    def layout(self, array: Array) -> Layout:
        return _type_code(array.dtype), array.shape, array.strides, array.itemsize

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def context_fields(self, array: Array) -> tuple[int, int, int]:
        return _library.CUDA, array.data.device_id, cupy.cuda.get_current_stream().ptr

    def empty(self, like: Array, shape: Shape, dtype: str | None = None) -> Array:
        return cupy.empty(shape, dtype or like.dtype)
