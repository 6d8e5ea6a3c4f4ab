"""The values, slopes and curvatures of spectral's f, from one call of it.

The slopes are f's Jacobian, and the curvatures the Jacobian of those. All three stay functions of
the parameters of f, and of nothing else. There are k^3 curvatures for k values, so they are found
only if a second derivative can follow.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._derivatives.mixing import checked_slopes, hiding_flag
from .._derivatives.toolkit import NO_CURVATURES, Function
from . import graph, mixing, private, refusal, state


class TaylorTerms(NamedTuple):
    """What is known of f at the singular values."""

    values: Tensor
    slopes: Tensor | None = None
    curvatures: Tensor | None = None


def _units(s: Tensor) -> Tensor:
    """Along the first dimension, each unit vector for all the matrices at once."""
    k = s.shape[-1]
    identity = torch.eye(k, dtype=s.dtype, device=s.device)
    return identity.reshape(k, *[1] * (s.ndim - 1), k).expand(k, *s.shape)


def _flags(f: Function, values: Tensor, s: Tensor) -> list[Tensor]:
    """One flag for `checked_slopes`, or none if f's operations show that it needs none."""
    if mixing.depends_on(values, s):
        return mixing.flags(values, s)
    return [hiding_flag(torch, f, s, values)]


def _slopes(rows: Tensor, flags: list[Tensor]) -> Tensor:
    """The Jacobian of f, from the stack of its rows and `_flags`."""
    flag = flags[0] if flags else None
    can_read = not torch.compiler.is_compiling() and rows.is_cpu and state.are_plain([flag])
    slopes: Tensor = checked_slopes(torch, rows.movedim(0, -2), flag, can_read)
    return slopes


def _hides_second_derivative(values: Tensor, s: Tensor) -> bool:
    """Whether f has a once_differentiable backward, which torch.func takes for a constant."""
    if all(map(graph.operation_of, graph.nodes_between(values, s))):
        return False
    return graph.is_once_differentiable(graph.gradient(values, s, True, s.clone()))


def _with_fixed_slopes(values: Tensor, slopes: Tensor | None) -> TaylorTerms:
    """For a Jacobian, whose derivatives in f's parameters would lack those of the slopes."""
    return TaylorTerms(refusal.forbid_derivative(values, NO_CURVATURES), slopes)


def _by_transforms(f: Function, s: Tensor, twice: bool, for_jacobian: bool = False) -> TaylorTerms:
    is_hidden = [False]

    # PyTorch 2.5 cannot compile a tuple[...] in these two.
    def values_and_flags(x: Tensor) -> Any:
        if torch.compiler.is_dynamo_compiling():
            from . import dynamo  # noqa: F401
        x = mixing.with_hook_count(x)
        values = f(x)
        if (twice or for_jacobian) and not torch.compiler.is_compiling():
            is_hidden[0] = _hides_second_derivative(values, x)
        return values, _flags(f, values, x)

    def slopes_and_values(x: Tensor) -> Any:
        values, pullback, flags = private.vjp(values_and_flags, x, has_aux=True)
        return _slopes(torch.vmap(pullback)(_units(s))[0], flags), values

    if twice:
        results: tuple[Any, ...] = private.vjp(slopes_and_values, s, has_aux=True)
        slopes, pullback, values = results
    else:
        slopes, values = slopes_and_values(s)
    if is_hidden[0] and for_jacobian:
        return _with_fixed_slopes(values, slopes)
    if is_hidden[0] or not twice:
        return TaylorTerms(values, slopes)
    try:
        # The transpose of the pullback takes k passes, where the pullback itself would take k^2.
        pushforward = private.vjp(lambda x: pullback(x)[0], torch.zeros_like(slopes))[1]
        return TaylorTerms(values, slopes, torch.vmap(pushforward)(_units(s))[0].movedim(0, -1))
    except RuntimeError:  # f has no second derivative, which matters only if one is taken
        return TaylorTerms(values, slopes)


def _has_second_derivative(values: Tensor, s: Tensor) -> bool:
    # A once_differentiable backward leaves its mark only if its argument requires grad.
    ones = torch.ones_like(s, requires_grad=True)
    first = graph.gradient(values, s, True, ones)
    if not graph.is_once_differentiable(first):
        with suppress(RuntimeError):
            graph.gradient(first, s, False, ones)
            return True
    return False


def _by_autograd(f: Function, s: Tensor) -> TaylorTerms:
    """Unlike torch.func, this works with any autograd.Function in f."""
    s = s.detach().requires_grad_()
    argument = mixing.with_hook_count(s)
    values = f(argument)
    flags = _flags(f, values, argument)
    has_parameters = any(getattr(node, "variable", s) is not s for node in graph.nodes_of(values))
    result = values if has_parameters else values.detach()
    if not _has_second_derivative(values, s):
        # The slopes' graph would raise even in a first backward pass.
        return TaylorTerms(result, _slopes(graph.gradients(values, s, False, _units(s)), flags))

    def find_curvatures() -> Tensor:
        rows = (graph.gradient(values, s, True, unit) for unit in _units(s))
        planes = [graph.gradients(row, s, has_parameters, _units(s)).movedim(0, -2) for row in rows]
        return torch.stack(planes, -3)

    slopes = _slopes(graph.gradients(values, s, has_parameters, _units(s)), flags)
    # Only the backward pass knows whether another can follow. autograd.py hands this on to it.
    vars(slopes)["find_curvatures"] = find_curvatures
    return TaylorTerms(result, slopes)


def _on_a_copy(f: Function) -> Function:
    return lambda x: f(x.clone())  # the backward needs S, whatever f writes to its argument


def taylor_terms(f: Function, s: Tensor, a: Tensor) -> TaylorTerms:
    """The values of f at the singular values of `a`, and its derivatives if `a` may need them."""
    on_a_copy = _on_a_copy(f)
    # torch.export cannot trace the transforms that find the slopes.
    if not (state.in_transform() or state.in_graph([a])) or private.in_export():
        return TaylorTerms(on_a_copy(s))
    if not s.shape[-1]:
        return TaylorTerms(on_a_copy(s), s[..., None, :][..., :0, :])
    if torch.compiler.is_compiling():
        return _by_transforms(on_a_copy, s, twice=True)
    with private.without_saved_tensor_hooks():
        if state.in_transform():
            return _by_transforms(on_a_copy, s, private.may_differentiate(a, 2))
        return _by_autograd(on_a_copy, s)


def _by_autograd_at_once(f: Function, s: Tensor, twice: bool) -> TaylorTerms:
    """Even without grad mode, and with the curvatures now."""
    with torch.enable_grad():
        values, slopes, _ = _by_autograd(f, s)
        find_curvatures = vars(slopes).pop("find_curvatures", None)
        if not find_curvatures:
            return _with_fixed_slopes(values, slopes)
        return TaylorTerms(values, slopes, find_curvatures().detach() if twice else None)


def _outside_inference_mode(f: Function, s: Tensor, twice: bool) -> TaylorTerms:
    """In that mode, the transforms of older releases give slopes of zero."""
    with torch.inference_mode(False), torch.no_grad():
        return _by_transforms(f, s.clone(), twice)


def jacobian_terms(f: Function, s: Tensor, twice: bool) -> TaylorTerms:
    """As `Toolkit.jacobian_terms`, with the curvatures if `twice`."""
    on_a_copy = _on_a_copy(f)
    if not s.shape[-1]:
        return TaylorTerms(on_a_copy(s), s[..., None, :][..., :0, :])
    # A tracer above autograd, as torch.export is, would take the slopes for constants.
    is_in_dynamo = torch.compiler.is_dynamo_compiling()
    if private.in_export() or (not is_in_dynamo and private.pre_dispatch_mode_count()):
        return TaylorTerms(on_a_copy(s))
    if torch.compiler.is_compiling():  # which cannot ask about inference mode
        find = _by_transforms if torch.is_grad_enabled() else _outside_inference_mode
        return find(on_a_copy, s, twice)
    with private.without_saved_tensor_hooks():
        if torch.is_inference_mode_enabled():
            return _outside_inference_mode(on_a_copy, s, twice)
        if state.in_transform():
            return _by_transforms(on_a_copy, s, twice, for_jacobian=True)
        return _by_autograd_at_once(on_a_copy, s, twice)
