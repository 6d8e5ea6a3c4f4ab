"""Which of PyTorch's transforms and tracers have to see a call."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.overrides import has_torch_function

from . import private

_ORDINARY = (Tensor, torch.nn.Parameter)
_Function = TypeVar("_Function", bound=Callable[..., Any])
OPAQUE_FUNCTIONS: list[Callable[..., Any]] = []

# Recent releases of PyTorch have no torch.jit.trace.
in_jit_trace: Callable[[], bool] = getattr(getattr(torch, "jit", None), "is_tracing", lambda: False)


def opaque(function: _Function) -> _Function:
    """Marks a function that Dynamo must not look into, once dynamo.py has been imported."""
    OPAQUE_FUNCTIONS.append(function)
    return function


def in_transform() -> bool:
    """Whether torch.func or forward mode is at work, which a tensor's attributes do not show."""
    return private.in_func_transform() or private.in_forward_mode()


def in_graph(tensors: Sequence[Tensor | None]) -> bool:
    """Whether autograd wants a call on these tensors recorded."""
    for tensor in tensors:
        if tensor is not None and tensor.requires_grad:
            return torch.is_grad_enabled()
    return False


def records_batched_grads(gradients: Sequence[Tensor | None]) -> bool:
    """Whether this backward pass has both create_graph and is_grads_batched."""
    is_batched = private.is_batched_gradient
    return torch.is_grad_enabled() and any(x is not None and is_batched(x) for x in gradients)


def are_plain(tensors: Sequence[Tensor | None]) -> bool:
    """Whether the tensors hold values in memory, and no tracer waits for their operators."""
    if private.dispatch_mode_count():
        return False
    for tensor in tensors:
        if tensor is not None:
            if type(tensor) not in _ORDINARY or tensor.is_meta:
                return False
            try:
                tensor.data_ptr()
            except RuntimeError:  # the wrapper of a transform has no memory
                return False
    # A tracer above autograd has a function mode too, which is quicker to ask about.
    return not (has_torch_function(tensors) and private.pre_dispatch_mode_count())
