"""What the rules need from PyTorch, but for the recording of bsvd's own operations."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._derivatives.toolkit import Toolkit
from .._operations import Operation
from .._results import Array
from .._settings import Settings
from . import private, slopes, state
from .memory import MEMORY


class _Frozen(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(array: Tensor, message: str) -> Tensor:
        return array.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.message = inputs[1]

    @staticmethod
    def backward(ctx: Any, *given: Array) -> NoReturn:
        raise NotImplementedError(ctx.message)

    @staticmethod
    def jvp(ctx: Any, *directions: Array) -> NoReturn:
        raise NotImplementedError(ctx.message)


_apply_frozen: Callable[[Tensor, str], Tensor] = _Frozen.apply


class InMemory(Toolkit):
    """For plain tensors without derivatives."""

    # The vmap behind is_grads_batched knows these three by their own names alone.
    xp = SimpleNamespace(
        **vars(torch)
        | {"broadcast_to": Tensor.expand, "concatenate": torch.cat, "moveaxis": torch.movedim}
    )

    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        return MEMORY.run(operation, settings, inputs)

    def cast(self, array: Tensor, dtype: Any) -> Tensor:
        return array if array.dtype == dtype else array.to(dtype)

    def identity(self, size: int, like: Tensor) -> Tensor:
        return torch.eye(size, dtype=like.dtype, device=like.device)

    def constant(self, array: Tensor) -> Tensor:
        return array.detach()

    def frozen(self, array: Tensor, message: str) -> Array:
        return _apply_frozen(array, message)

    def vjp(
        self,
        function: Callable[..., Sequence[Array]],
        point: Sequence[Array],
        gradients: Sequence[Array],
    ) -> Sequence[Array]:
        with private.without_saved_tensor_hooks():
            pullback = private.vjp(lambda *x: tuple(function(*x)), *point)[1]
            return list(pullback(tuple(gradients)))

    def with_slopes(
        self, f: Callable[[Tensor], Tensor], a: Tensor, s: Tensor, then: Callable[..., list[Array]]
    ) -> list[Array]:
        return then(a, s, *slopes.sample(f, s, a))

    def is_last_derivative(self) -> bool:
        return not (torch.is_grad_enabled() or state.in_transform())
