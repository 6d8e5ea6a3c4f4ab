"""What the derivative rules need from PyTorch."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from .._derivatives.toolkit import Arrays, Function, Steps, Toolkit
from .._results import Array
from . import private, refusal, slopes, state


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

    def positions(self, count: int, like: Tensor) -> Tensor:
        return torch.arange(count, device=like.device)

    def take(self, rows: Tensor, places: Tensor) -> Tensor:
        return rows.gather(-2, places.long()[..., None].expand(*places.shape, rows.shape[-1]))

    def add_up(self, rows: Tensor, places: Tensor, count: int) -> Tensor:
        zeros = torch.zeros(
            (*rows.shape[:-2], count, rows.shape[-1]), dtype=rows.dtype, device=rows.device
        )
        return zeros.scatter_add(-2, places.long()[..., None].expand(rows.shape), rows)

    def constant(self, array: Tensor) -> Tensor:
        return array.detach()

    def forbid_derivative(self, array: Tensor, message: str) -> Array:
        return refusal.forbid_derivative(array, message)

    def framework_vjp(self, function: Steps, point: Arrays, gradients: list[Array]) -> Arrays:
        with private.without_saved_tensor_hooks():
            return list(private.vjp(function, *point)[1](gradients))

    def with_slopes(self, f: Function, a: Array, s: Array, then: Steps) -> list[Array]:
        # PyTorch 2.5 cannot resume within a list of arguments if f breaks a compiled graph.
        terms = slopes.taylor_terms(f, s, a)
        return then(a, s, *terms)

    def jacobian_terms(self, f: Function, a: Array, s: Array) -> Arrays:
        return slopes.jacobian_terms(f, s, not self.is_constant(a))

    def is_constant(self, array: Tensor) -> bool:
        if not state.in_transform():
            return not state.in_graph([array])
        return not (torch.compiler.is_compiling() or private.may_differentiate(array, 1))

    def is_last_derivative(self) -> bool:
        return not (torch.is_grad_enabled() or state.in_transform())
