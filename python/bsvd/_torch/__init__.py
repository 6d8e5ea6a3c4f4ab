"""PyTorch tensors on the CPU, a CUDA GPU or the meta device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import version  # noqa: F401 (before any module that an old release would break)

# isort: split
from .. import _numpy
from .._results import RESULT_TYPES
from . import autograd, mirror, private, state
from .memory import Tensors


class _Torch(Tensors):
    writable = (Tensor,)
    toolkit = autograd.KIT
    run = staticmethod(autograd.run)
    mirrored = staticmethod(mirror.mirrored)

    def namespace(self, array: Tensor) -> Any:
        return torch

    def from_host(self, name: str, value: object, like: Tensor, dtype: str) -> Tensor:
        if torch.compiler.is_dynamo_compiling():  # which makes tensors of NumPy's arrays
            array = np.asarray(value)
        else:  # PyTorch takes neither negative strides nor NumPy's bfloat16
            array = _numpy.ADAPTER.convert(name, value, dtype)
            array = array.astype(array.dtype if array.dtype.kind == "f" else np.float32, order="C")
        return self.convert(name, torch.as_tensor(array, device=like.device), dtype)

    def integers_from_host(self, name: str, value: object, like: Tensor) -> Any:
        if torch.compiler.is_dynamo_compiling():
            array = np.asarray(value)
        else:
            array = _numpy.ADAPTER.integers(name, value).copy()
        return self.integers(name, torch.as_tensor(array, device=like.device))

    def unpacked(self, name: str, value: Any) -> tuple[Tensor, Tensor | None]:
        if name == "indices" and value.layout == torch.sparse_csr:
            return value.col_indices(), value.crow_indices()
        if not value.is_nested:
            return value, None
        if value.layout != torch.jagged:
            raise TypeError(f"{name} is nested, but must then have the layout torch.jagged")
        if value.lengths() is not None:
            raise ValueError(f"{name} is a jagged tensor with holes: call contiguous() on it")
        values = value.values()
        if value.ndim != (2 if name in ("weights", "indices") else 3) or (
            value.shape[2:] != values.shape[1:]
        ):
            raise ValueError(
                f"jagged points must have shape (B, j, d), and jagged weights and indices (B, j), "
                f"but {name} has shape {tuple(value.shape)}"
            )
        return values, value.offsets()

    def cast(self, array: Tensor, dtype: str) -> Tensor:
        return array.to(getattr(torch, dtype))

    def check_target(self, target: Tensor, result: Tensor) -> None:
        if state.in_graph([target, result]):
            raise ValueError("out does not support derivatives, but an argument requires grad")

    def overwrite(self, target: Tensor, result: Tensor) -> None:
        (target if target.shape == result.shape else target.resize_(result.shape)).copy_(result)


ADAPTER = _Torch()

# torch.export.save wants a lasting name for each named tuple that a program returns.
for _kind in RESULT_TYPES:
    private.register_namedtuple(_kind, serialized_type_name=f"{_kind.__module__}.{_kind.__name__}")
