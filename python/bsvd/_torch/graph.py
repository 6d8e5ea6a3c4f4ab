"""Walks autograd's graph, and takes gradients through a part of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

_ENTRYWISE = """Abs Add Alias Asinh Atan Clamp ClampMax ClampMin Clone Cos Cosh Div Elu Erf Exp
    Expm1 Gelu Hardtanh LeakyRelu Lerp Log Log10 Log1P Log2 MaskedFill Maximum Minimum Mul Neg Pow
    Reciprocal Relu Rsqrt Rsub Sigmoid Sign Silu Sin Sinh Softplus Softshrink Sqrt Sub Tanh ToCopy
    Where"""


def operation_of(node: Any) -> str | None:
    """The name of PyTorch's operation. None for an autograd.Function, which may have any name."""
    name, _, overload = node.name().partition("Backward")
    return name if overload.isdigit() else None


def is_entrywise(node: Any) -> bool:
    """Whether the node is known to work entry by entry."""
    return operation_of(node) in _ENTRYWISE.split()


def _reached(first: Iterable[Any], step: Callable[[Any], Iterable[Any]]) -> set[Any]:
    nodes, seen = list(first), set()
    while nodes:
        node = nodes.pop()
        if node is not None and node not in seen:
            seen.add(node)
            nodes += step(node)
    return seen


def nodes_from(first: Any, but: Sequence[Any] = ()) -> set[Any]:
    """The nodes that a backward pass from this one would run, if it stopped before those."""
    found = _reached(
        [first], lambda node: () if node in but else [x for x, _ in node.next_functions]
    )
    return found.difference(but)


def nodes_of(tensor: Tensor) -> set[Any]:
    """As `nodes_from`, with the node of a leaf too."""
    return nodes_from(tensor.view_as(tensor).grad_fn)


def is_once_differentiable(gradient: Tensor) -> bool:
    """Whether a once_differentiable backward has left its mark in the gradient's graph."""
    return any(node.name() == "torch::autograd::Error" for node in nodes_of(gradient))


def nodes_between(y: Tensor, x: Tensor) -> set[Any]:
    """The nodes on the paths from x, which is no leaf, to y."""
    users = defaultdict(list)
    for node in nodes_from(y.grad_fn):
        for following, _ in node.next_functions:
            users[following].append(node)
    return _reached(users[x.grad_fn], users.__getitem__)


def gradient(y: Tensor, x: Tensor, create_graph: bool, of_y: Tensor) -> Tensor:
    """The gradient of x from that of y, whose graph is kept."""
    if not y.requires_grad:
        return torch.zeros_like(x)
    (found,) = torch.autograd.grad(y, x, of_y, True, create_graph, allow_unused=True)
    return torch.zeros_like(x) if found is None else found


def gradients(y: Tensor, x: Tensor, create_graph: bool, cotangents: Tensor) -> Tensor:
    """`gradient` for each of a stack."""
    row = partial(gradient, y, x, create_graph)
    try:
        found: Tensor = torch.vmap(row)(cotangents)
    except RuntimeError:  # the backward of an autograd.Function need not work under vmap
        found = torch.stack([row(cotangent) for cotangent in cotangents])
    return found
