"""Whether spectral's f mixes matrices, from autograd's graph of it."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._derivatives.mixing import MIXES, mixing_flag
from . import collectives, graph, private, state

_ALONG_AXES = """Amax Amin Cat Cumprod Cumsum Flip LinalgVectorNorm LogSoftmax Logsumexp Max Mean
    Min Prod Roll Slice Softmax Sort Std Sum Var"""


def _is_local(node: Any, ndim: int) -> bool:
    """Whether the node works along the last axis at most, and removes no axis."""
    if graph.operation_of(node) not in _ALONG_AXES.split():
        return graph.is_entrywise(node)
    axes, keeps_axes = private.saved_axes(node)
    last = (-1, 2**64 - 1, ndim - 1)
    return keeps_axes and (axes in last or axes in [(x,) for x in last])


@state.opaque
def with_hook_count(s: Tensor) -> Any:
    """The argument for f, with the count of hooks so far, so that `flags` sees if f adds one."""
    view: Any = s.view_as(s)
    view.hooks_before = private.hook_count()
    return view


def depends_on(values: Tensor, s: Tensor) -> bool:
    """Whether autograd has a path from S to the values, or is recording nothing at all."""
    if torch.compiler.is_dynamo_compiling():  # which shows no graph
        return values.requires_grad
    return s.grad_fn is None or bool(graph.nodes_between(values, s))


@state.opaque
def flags(values: Tensor, s: Tensor) -> list[Tensor]:
    """One flag, or none if the operations from S to the values rule mixing out."""
    has_hooks = getattr(s, "hooks_before", None) != private.hook_count()
    nodes = graph.nodes_between(values, s)
    if not has_hooks and all(_is_local(x, s.ndim) for x in nodes):
        return []
    # This comes before any pass whose count depends on this rank's batch.
    if collectives.sends_gradient(values, s):
        return [torch.ones((), dtype=torch.bool, device=s.device)]
    count = math.prod(s.shape[:-1])
    bits = (count - 1).bit_length() if isinstance(count, int) else 32  # or it is symbolic
    if not bits:
        return []
    arange = partial(torch.arange, dtype=torch.int32, device=s.device)
    pullback = partial(graph.gradients, values, s, False)
    check = partial(mixing_flag, torch, s.detach(), bits, arange, pullback)
    with torch.autograd.set_detect_anomaly(False):
        transposed = None
        with suppress(RuntimeError):  # the backward of f need not have one of its own
            at_zero = s.clone().zero_()  # where no clamp in a backward cuts in
            first = graph.gradient(values, s, True, at_zero)
            graph.gradient(first, at_zero, False, s.detach())
            if not graph.is_once_differentiable(first):
                transposed = partial(graph.gradients, first, at_zero, False)
        flag = check(transposed, has_hooks or not all(map(graph.operation_of, nodes)))
    # In reverse mode, all that an infinite slope can hide goes to a gradient that is NaN already.
    return [flag if private.in_dual_level() else flag == MIXES]
