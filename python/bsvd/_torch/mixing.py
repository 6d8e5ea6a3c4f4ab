"""Whether spectral's f mixes matrices, from autograd's graph of it."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._derivatives import coupling
from . import graph

_ALONG_AXES = """Amax Amin Cat Cumprod Cumsum Flip LinalgVectorNorm LogSoftmax Logsumexp Max Mean
    Min Prod Roll Slice Softmax Sort Std Sum Var"""


def _is_local(node: Any, rank: int) -> bool:
    """Whether the node works along the last axis at most, and removes no axis."""
    if graph.operation_of(node) in _ALONG_AXES.split() and getattr(node, "_saved_keepdim", True):
        axes = getattr(node, "_saved_dim", getattr(node, "_saved_dims", None))
        last = (-1, 2**64 - 1, rank - 1)
        return axes in last or axes in [(x,) for x in last]
    return graph.is_entrywise(node)


def flags(values: Tensor, s: Tensor) -> list[Tensor]:
    """One flag, or none if the operations between the two rule mixing out."""
    count = math.prod(s.shape[:-1])
    bits = (count - 1).bit_length() if isinstance(count, int) else 32  # or it is symbolic
    if not bits or all(_is_local(x, s.ndim) for x in graph.nodes_between(values, s)):
        return []
    arange = partial(torch.arange, dtype=torch.int32, device=s.device)
    pullback = partial(graph.rows, values, s, False)
    check = partial(coupling.is_coupled, torch, s.detach(), bits, arange, pullback)
    with torch.autograd.set_detect_anomaly(False):
        transposed = None
        with suppress(RuntimeError):  # the backward of f need not have one of its own
            anywhere = s.clone()
            first = graph.gradient(values, s, True, anywhere)
            graph.gradient(first, anywhere, False, s.detach())
            transposed = partial(graph.rows, first, anywhere, False)
        return [check(transposed)]
