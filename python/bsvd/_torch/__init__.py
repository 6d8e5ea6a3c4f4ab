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
