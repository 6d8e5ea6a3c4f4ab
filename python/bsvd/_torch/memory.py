"""Calls the library on the memory of tensors, unseen by PyTorch."""

import ctypes
import os
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor

from .. import _library
from .._layout import contiguous_strides
from .._memory import MemoryAdapter
from .._operations import Shape
from .._plan import Layout
from .._types import wrong_type
from . import private, warning

_DTYPES = {
    torch.float16: _library.FLOAT16,
    torch.bfloat16: _library.BFLOAT16,
    torch.float32: _library.FLOAT32,
    torch.float64: _library.FLOAT64,
}
_ALL_DTYPES = _DTYPES | {torch.int32: _library.INT32, torch.int64: _library.INT64}

_current_stream: Callable[[int], int] = private.raw_cuda_stream or (
    lambda device: torch.cuda.current_stream(device).cuda_stream
)
_strides = lru_cache(1024)(contiguous_strides)


@cache
def _on_cpu(limit: int) -> tuple[int, ...]:
    """The context's fields for PyTorch's limit on threads. The library's own limits hold too."""
    threads = ctypes.c_int32()  # stays 0 if a variable is bad, which the call then reports
    if not os.environ.get("BSVD_NUM_THREADS"):
        _library.function("bsvd_cpu_info")(None, None, ctypes.byref(threads))
    return _library.CPU, 0, 0, 0, min(limit, threads.value)


def _check_storage(name: str, tensor: Tensor) -> None:
    if not (tensor.is_cuda or tensor.is_cpu or tensor.is_meta):
        raise ValueError(f"{name} is on {tensor.device}, but must be on the CPU or a CUDA GPU")
    if tensor.layout != torch.strided or tensor.is_nested:
        kind = "is nested" if tensor.is_nested else f"has layout {tensor.layout}"
        raise TypeError(f"{name} {kind}, but must be a dense tensor")


class Tensors(MemoryAdapter):
    """Tensors without derivatives."""

    def convert(self, name: str, value: Any, dtype: str | None = None) -> Tensor:
        tensor: Tensor = value
        _check_storage(name, tensor)
        own = tensor.dtype
        if own is torch.float32 or own is torch.float64:
            return tensor
        if own in _DTYPES:
            # Autocast hands over 16-bit results beside float32 data, and linear algebra wants 32.
            autocast = not tensor.is_meta and torch.is_autocast_enabled(tensor.device.type)
            return tensor.float() if autocast else tensor
        if tensor.is_floating_point() or tensor.is_complex() or tensor.is_quantized:
            raise wrong_type(name, own)
        return tensor.to(getattr(torch, dtype or "float64"))

    def integers(self, name: str, value: Tensor) -> Any:
        _check_storage(name, value)
        return super().integers(name, value)

    def zeros(self, like: Tensor, shape: Shape) -> Tensor:
        return like.new_zeros(shape)

    def readable(self, array: Tensor) -> Tensor:
        # PyTorch can negate lazily, and autograd has tensors of zeros with no memory.
        address = array.data_ptr()
        if array.is_neg() or not address or address % array.element_size():
            return array.clone()
        return array

    def contiguous(self, array: Tensor, shape: Shape) -> Tensor:
        return array.expand(shape).contiguous()

    def layout(self, array: Tensor) -> Layout:
        return _ALL_DTYPES[array.dtype], array.shape, array.stride(), 1

    address = staticmethod(Tensor.data_ptr)  # type: ignore[assignment]

    def context_fields(self, array: Tensor) -> tuple[int, ...]:
        if array.is_cuda:
            if warning.pending:
                warning.report_finished()
            device = array.get_device()
            return _library.CUDA, device, _current_stream(device)
        return _on_cpu(torch.get_num_threads())

    def empty(self, like: Tensor, shape: Shape, dtype: str | None = None) -> Tensor:
        # This allocates for the current stream, the call's own, so the memory of a copy or a
        # workspace may go back to PyTorch while the kernel is still queued. During a graph
        # capture it comes from the graph's own pool, which lasts as long as the graph.
        if dtype is None:
            return like.new_empty(size=shape)  # quicker to parse by name
        return like.new_empty(shape, dtype=getattr(torch, dtype))

    def outputs(
        self, like: Tensor, shapes: Sequence[Shape | None], dtype: str | None
    ) -> list[Tensor | None]:
        allocate, device = private.empty_strided_cuda, like.get_device()  # for the current device
        if not allocate or dtype or device < 0 or device != torch.cuda.current_device():
            return super().outputs(like, shapes, dtype)
        element = like.dtype
        return [None if x is None else allocate(x, _strides(x), element) for x in shapes]


MEMORY = Tensors()
