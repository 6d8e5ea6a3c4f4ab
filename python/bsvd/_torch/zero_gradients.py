"""Keeps the slopes of spectral's f out of the derivatives in its parameters alone.

The slopes get a gradient that is zero, and is there only for its derivative in A. On its way to the
parameters it meets factors that may be infinite, or have infinite derivatives. Hooks make each such
0 * inf zero. They change values and never derivatives, so no term of a higher order is lost.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import and_
from typing import Any

import torch
from torch import Tensor

from .._results import Array
from . import graph, private, state

_Gradients = Sequence[Tensor | None]


def _are_zero(tensors: _Gradients, like: Tensor) -> Tensor:
    flags = [(x == 0).all().to(like.device) for x in tensors if x is not None]
    return reduce(and_, flags, like.new_ones((), dtype=torch.bool))


def _replaced(x: Tensor, mask: Tensor, value: Tensor | int) -> Tensor:
    """The value where the mask is set, and elsewhere x, but everywhere with x's derivatives."""
    copy = torch.where(mask, x, x)  # under vmap, it is mapped if either is
    with torch.no_grad(), private.set_forward_mode(False):
        copy.copy_(torch.where(mask, value, x))
    return copy


def _zeros_from_zeros(results: _Gradients, grads: _Gradients) -> Any:
    return tuple(None if x is None else _replaced(x, _are_zero(grads, x), 0) for x in results)


def _hook(nodes: set[Any], key: str, hook: Callable[..., Any]) -> None:
    for node in nodes:
        if not node.metadata.get(key):
            node.metadata[key] = True
            node.register_hook(hook)


def _hook_factors(of_result: Any, of_values: Any, *of_grads: Any) -> None:
    factors = graph.nodes_from(of_result, but=of_grads) - graph.nodes_from(of_values)
    _hook(factors, "bsvd factor", _zeros_from_zeros)


class _Result(torch.autograd.Function):
    """A node's result x, which is linear in its given gradients, to the second order.

    If the node works entry by entry, `factor` may hold what it multiplies them by.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, values: Tensor, factor: Tensor | None, *grads: Tensor) -> Tensor:
        return torch.where(_are_zero(grads, x), 0, x)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.count = len(inputs)
        ctx.save_for_forward(*inputs[2:])
        ctx.save_for_backward(*inputs[2:])

    @staticmethod
    def backward(ctx: Any, of_x: Tensor) -> tuple[Tensor | None, ...]:
        _hook_factors(*(node for node, _ in ctx.next_functions))
        return of_x, *[None] * (ctx.count - 1)

    @staticmethod
    def jvp(ctx: Any, dx: Tensor, *directions: Tensor) -> Tensor:
        factor, *grads = ctx.saved_tensors
        is_zero = _are_zero(grads, dx)
        exact = None if factor is None else (directions[2] * factor).sum_to_size(dx.shape).to(dx)
        with private.set_forward_mode(True):  # for an enclosing forward transform
            if exact is not None:
                dx = _replaced(dx, is_zero & dx.isnan() & ~exact.isnan(), exact)
            return _replaced(dx, is_zero & _are_zero(directions[2:], dx), 0)


_apply_result: Callable[..., Tensor] = _Result.apply


def _to_second_order(values: Tensor, results: _Gradients, grads: _Gradients) -> Any:
    present = [x for x in grads if x is not None]
    is_last = not (torch.is_grad_enabled() or state.in_transform())
    is_batched = state.records_batched_grads(grads)
    if is_batched:  # an autograd.Function would lose the graph, so the hooks cannot wait for one
        for result in (x for x in results if x is not None):
            _hook_factors(*(private.unbatched(x).grad_fn for x in (result, values, *present)))
    if is_last or is_batched or not present:
        return _zeros_from_zeros(results, grads)
    node = private.current_node()
    factors = [None] * len(results)
    if private.in_forward_mode() and graph.is_entrywise(node):
        found = node(torch.ones_like(present[0]))
        factors = [x if x is None else x.detach() for x in (found if len(results) > 1 else [found])]
    return tuple(
        None if x is None else _apply_result(x, values, factor, *present)
        for x, factor in zip(results, factors, strict=True)
    )


def add_hooks(of_slopes: Any, of_values: Any, values: Array) -> None:
    """Hooks the nodes that the slopes' gradient passes through, and the values' does not."""
    if of_slopes is not None and not of_slopes.metadata.get("bsvd slope"):
        nodes = graph.nodes_from(of_slopes) - graph.nodes_from(of_values)
        _hook(nodes, "bsvd slope", partial(_to_second_order, values))
