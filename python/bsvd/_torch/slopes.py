"""The values, slopes and curvatures of spectral's f, from one call of it.

The slopes are f's Jacobian, and the curvatures the Jacobian of those. All three stay functions of
the parameters of f, and of nothing else. There are k^3 curvatures for k values, so they are found
only if a second derivative can follow.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from .._derivatives import coupling
from . import graph, state

_Function: TypeAlias = Callable[[Tensor], Tensor]


class Sample(NamedTuple):
    """What is known of f at the singular values."""

    values: Tensor
    slopes: Tensor | None = None
    curvatures: Tensor | None = None


def _units(s: Tensor) -> Tensor:
    """Along the first dimension, each unit vector for all the matrices at once."""
    k = s.shape[-1]
    identity = torch.eye(k, dtype=s.dtype, device=s.device)
    return identity.reshape(k, *[1] * (s.ndim - 1), k).expand(k, *s.shape)


def _slopes(rows: _Function, s: Tensor) -> Tensor:
    """The Jacobian of f, from a function that pulls back a stack of cotangents."""
    if s.ndim == 1:
        return rows(_units(s))
    probes = coupling.probes(torch, s, partial(torch.arange, dtype=s.dtype, device=s.device))
    found = rows(torch.cat([_units(s), probes]))
    coupled = coupling.is_coupled(torch, probes, found[-2:].detach())
    may_look = not torch.compiler.is_compiling() and s.is_cpu and state.are_plain([coupled])
    slopes: Tensor = coupling.checked(torch, found[:-2].movedim(0, -2), coupled, may_look)
    return slopes


def _by_transforms(f: _Function, s: Tensor, twice: bool) -> Sample:
    def slopes_and_values(x: Tensor) -> Any:  # PyTorch 2.5 cannot compile a tuple[...] here
        values, pullback = state.vjp(f, x)[:2]
        return _slopes(lambda x: torch.vmap(pullback)(x)[0], s), values

    if not twice:
        slopes, values = slopes_and_values(s)
        return Sample(values, slopes)
    results: tuple[Any, ...] = state.vjp(slopes_and_values, s, has_aux=True)
    slopes, pullback, values = results
    try:
        # The transpose of the pullback takes k passes, where the pullback itself would take k^2.
        pushforward = state.vjp(lambda x: pullback(x)[0], torch.zeros_like(slopes))[1]
        return Sample(values, slopes, torch.vmap(pushforward)(_units(s))[0].movedim(0, -1))
    except RuntimeError:  # f has no second derivative, which matters only if one is taken
        return Sample(values, slopes)


def _graph(tensor: Tensor) -> set[Any]:
    return graph.nodes_from(tensor.view_as(tensor).grad_fn)


def _gradient(y: Tensor, s: Tensor, create_graph: bool, of_y: Tensor) -> Tensor:
    if not y.requires_grad:
        return torch.zeros_like(s)
    (found,) = torch.autograd.grad(y, s, of_y, True, create_graph, allow_unused=True)
    return torch.zeros_like(s) if found is None else found


def _rows(y: Tensor, s: Tensor, create_graph: bool, cotangents: Tensor) -> Tensor:
    row = partial(_gradient, y, s, create_graph)
    try:
        rows: Tensor = torch.vmap(row)(cotangents)
    except RuntimeError:  # the backward of an autograd.Function need not work under vmap
        rows = torch.stack([row(cotangent) for cotangent in cotangents])
    return rows


def _has_second_derivative(values: Tensor, s: Tensor) -> bool:
    # A once_differentiable backward leaves its mark only if its argument requires grad.
    ones = torch.ones_like(s, requires_grad=True)
    first = _gradient(values, s, True, ones)
    if all(node.name() != "torch::autograd::Error" for node in _graph(first)):
        with suppress(RuntimeError):
            _gradient(first, s, False, ones)
            return True
    return False


def _by_autograd(f: _Function, s: Tensor) -> Sample:
    """Unlike torch.func, this works with any autograd.Function in f."""
    s = s.detach().requires_grad_()
    values = f(s)
    has_parameters = any(getattr(node, "variable", s) is not s for node in _graph(values))
    given = values if has_parameters else values.detach()
    if not _has_second_derivative(values, s):
        # The slopes' graph would raise even in a first backward pass.
        return Sample(given, _slopes(partial(_rows, values, s, False), s))

    def find_curvatures() -> Tensor:
        rows = (_gradient(values, s, True, unit) for unit in _units(s))
        planes = [_rows(row, s, has_parameters, _units(s)).movedim(0, -2) for row in rows]
        return torch.stack(planes, -3)

    slopes = _slopes(partial(_rows, values, s, has_parameters), s)
    # Only the backward pass knows whether another can follow. autograd.py hands this on to it.
    vars(slopes)["find_curvatures"] = find_curvatures
    return Sample(given, slopes)


def sample(f: _Function, s: Tensor, a: Tensor) -> Sample:
    """F at the singular values of `a`, with its derivatives if `a` may be differentiated."""

    def on_a_copy(x: Tensor) -> Tensor:
        return f(x.clone())  # the backward needs S, whatever f writes to its argument

    if not (state.in_transform() or state.in_graph([a])):
        return Sample(on_a_copy(s))
    if not s.shape[-1]:
        return Sample(on_a_copy(s), s[..., None, :][..., :0, :])
    if torch.compiler.is_compiling():
        return _by_transforms(on_a_copy, s, twice=True)
    with state.without_saved_tensor_hooks():
        if state.in_transform():
            return _by_transforms(on_a_copy, s, state.may_differentiate_twice(a))
        return _by_autograd(on_a_copy, s)
