"""What the derivative rules need from PyTorch."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._derivatives.toolkit import Arrays, Function, Steps, Toolkit
from .._results import Array
from . import private, slopes, state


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


_forbid_derivative: Callable[[Tensor, str], Tensor] = _NoDerivative.apply


class TorchToolkit(Toolkit):
    """For tensors."""

    # The vmap behind is_grads_batched knows these three by their own names alone.
    xp = SimpleNamespace(
        **vars(torch)
        | {"broadcast_to": Tensor.expand, "concatenate": torch.cat, "moveaxis": torch.movedim}
    )

    def cast(self, array: Tensor, dtype: Any) -> Tensor:
        return array if array.dtype == dtype else array.to(dtype)

    def identity(self, size: int, like: Tensor) -> Tensor:
        return torch.eye(size, dtype=like.dtype, device=like.device)

    def constant(self, array: Tensor) -> Tensor:
        return array.detach()

    def forbid_derivative(self, array: Tensor, message: str) -> Array:
        return _forbid_derivative(array, message)

    def framework_vjp(self, function: Steps, point: Arrays, gradients: list[Array]) -> Arrays:
        with private.without_saved_tensor_hooks():
            return list(private.vjp(function, *point)[1](gradients))

    def with_slopes(self, f: Function, a: Array, s: Array, then: Steps) -> list[Array]:
        # PyTorch 2.5 cannot resume within a list of arguments if f breaks a compiled graph.
        terms = slopes.taylor_terms(f, s, a)
        return then(a, s, *terms)

    def is_last_derivative(self) -> bool:
        return not (torch.is_grad_enabled() or state.in_transform())
