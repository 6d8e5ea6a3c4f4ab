"""A copy of a tensor, through which any derivative raises NotImplementedError."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._results import Array


class _NoDerivative(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(array: Tensor, message: str) -> Tensor:
        return array.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.message = inputs[1]

    @staticmethod
    def backward(ctx: Any, *grads: Array) -> NoReturn:
        raise NotImplementedError(ctx.message)

    jvp = backward


forbid_derivative: Callable[[Tensor, str], Tensor] = _NoDerivative.apply
