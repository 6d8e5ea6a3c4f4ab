"""Walks autograd's graph, and keeps a zero gradient zero on its way through a part of it."""

from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad


def nodes_from(first: Any) -> set[Any]:
    """The nodes that a backward pass from this one would run."""
    nodes, seen = [first], set()
    while nodes:
        node = nodes.pop()
        if node is not None and node not in seen:
            seen.add(node)
            nodes += [following for following, _ in node.next_functions]
    return seen


def _zeroed(x: Tensor, is_zero: Tensor) -> Tensor:
    """Zeros if the flag is set, and otherwise x, but in either case with the derivatives of x."""
    is_zero = is_zero.to(x.device)
    copy = torch.where(is_zero, x, x)  # under vmap, it is mapped if either is
    with torch.no_grad(), forward_ad._set_fwd_grad_enabled(False):
        copy.masked_fill_(is_zero, 0)
    return copy


def _zeros_from_zeros(results: Sequence[Tensor | None], given: Sequence[Tensor | None]) -> Any:
    flags = [(x == 0).all() for x in given if x is not None]
    if not flags:
        return None
    return tuple(None if x is None else _zeroed(x, reduce(and_, flags)) for x in results)


def keep_zeros(first: Any, but: Any) -> None:
    """Makes 0 * inf zero in the nodes that follow `first`, less those that follow `but`."""
    if first is not None and not first.metadata.get(__name__):
        first.metadata[__name__] = True
        for node in nodes_from(first) - nodes_from(but):
            node.register_hook(_zeros_from_zeros)
