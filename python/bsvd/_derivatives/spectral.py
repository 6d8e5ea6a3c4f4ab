"""U f(S) Vh as a function of A and of the parameters of f, to the second order.

The factors are constants here, and f is known by its values, slopes and curvatures at the constant
S, which depend on its parameters alone. `MAP` is the Taylor polynomial in A that those define. Its
value and backward are the library's, and no derivative passes through the SVD.
"""

from dataclasses import replace
from typing import Any

from .._operations import (
    SPECTRAL,
    SPECTRAL_BACKWARD,
    Argument,
    Operation,
    backward_of,
    tangent_of,
)
from .._results import Array
from .._settings import Settings
from .._shapes import Outcome, Shape
from .curvature import Parts, from_parts, parts_of, second_derivative
from .differences import Differences
from .ties import thresholds
from .toolkit import Arrays, Toolkit, total

MAP = Operation(
    "spectral_map",
    (
        Argument("a"),
        Argument("values", 1),
        Argument("slopes", 2, optional=True),  # None if A is a constant
        Argument("curvatures", 3, optional=True),  # None if f has none, or none can be needed
        *SPECTRAL_BACKWARD.inputs[:3],
    ),
    SPECTRAL.outputs,
    lambda _, a, *others: (a[:-2], (a,)),
)
VALUES, SLOPES, CURVATURES = 1, 2, 3


def _backward_shapes(
    _: Settings, a: Shape, values: Shape, slopes: Shape | None, *others: Any
) -> Outcome:
    return a[:-2], (a, values, slopes, None, None, None, None)


MAP_BACKWARD = replace(backward_of(MAP), shape_rule=_backward_shapes)
MAP_TANGENT = tangent_of(MAP)

# The backward's outputs as bits of `Settings.skipped`.
_OF_A, _OF_VALUES, _OF_SLOPES = 1, 2, 4
_OF_F = _OF_VALUES | _OF_SLOPES


def evaluate(kit: Toolkit, settings: Settings, inputs: Arrays) -> list[Array]:
    _, values, _, _, u, _, vh = inputs
    return kit.run(SPECTRAL, settings, (u, vh, values))


def evaluate_backward(kit: Toolkit, settings: Settings, inputs: Arrays) -> list[Array]:
    _, values, slopes, _, u, s, vh, grad_y = inputs
    if slopes is None and not settings.skipped & _OF_A:
        raise NotImplementedError(
            "spectral was exported, or traced with a constant a: f has no slopes"
        )
    zeros = kit.xp.zeros_like(
        values[..., :, None] * values[..., None, :] if slopes is None else slopes
    )

    def backward(slopes: Array, unwanted: int) -> list[Array]:
        only = settings._replace(skipped=settings.skipped | unwanted)
        return kit.run(SPECTRAL_BACKWARD, only, (u, s, vh, values, slopes, grad_y))

    # A slope that is not finite spoils all results of a call, but the values' gradient needs none.
    grad_a = grad_values = info = None
    if ~settings.skipped & _OF_VALUES or settings.skipped & _OF_A:
        _, grad_values, info = backward(zeros, _OF_A)
    if ~settings.skipped & _OF_A:
        grad_a, _, info = backward(slopes, _OF_VALUES)
    # The slopes' gradient is zero, but its derivative with respect to A is not.
    grad_slopes = None if slopes is None or settings.skipped & _OF_SLOPES else zeros
    return [grad_a, grad_values, grad_slopes, None, None, None, None, info]


def evaluate_tangent(kit: Toolkit, settings: Settings, inputs: Arrays) -> list[Array]:
    """The transpose of the backward is the backward with the slopes transposed."""
    a, values, slopes, *others = inputs
    inputs = a, values, None if slopes is None else slopes.mT, *others
    results = evaluate_backward(kit, settings._replace(skipped=_OF_F), inputs)
    return [results[0], results[-1]]


def gradients(kit: Toolkit, settings: Settings, inputs: Arrays, grad_y: Array) -> Arrays:
    """With a 16-bit A, its gradient and those of f differ in type, so each takes a call."""
    inputs = *inputs, grad_y
    if kit.is_last_derivative():
        # The slopes' gradient is zero, so it need not pass through f.
        settings = settings._replace(skipped=settings.skipped | _OF_SLOPES)
    if inputs[0].dtype.itemsize != 2:
        return kit.run(MAP_BACKWARD, settings, inputs)[:-1]
    results: list[Array] = [None] * len(MAP.inputs)
    if ~settings.skipped & _OF_F:
        results = kit.run_wide(MAP_BACKWARD, settings, *inputs, skipped=settings.skipped | _OF_A)
    if ~settings.skipped & _OF_A:
        results[0] = kit.run(MAP_BACKWARD, settings._replace(skipped=_OF_F), inputs)[0]
    return results


def tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    a, values, _, _, *factors = inputs
    da, d_values, *others = directions[:4]
    from_a = from_f = None
    if da is not None:
        (from_a,) = kit.run_wide(MAP_TANGENT, settings, *inputs, da)
    if d_values is not None or others[0] is not None:
        (d_values,) = kit.or_zeros([d_values], [values])
        if inputs[2] is not None:
            (others[0],) = kit.or_zeros(others[:1], [inputs[2]])
        (from_f,) = kit.run_wide(MAP, settings, a, d_values, *others, *factors)
    return [total(from_a, from_f)]


def _split(kit: Toolkit, x: Parts) -> tuple[Array, Parts]:
    """What moves the values, and what turns the vectors."""
    diagonal = kit.xp.diagonal(x.even, 0, -2, -1)
    return diagonal, x._replace(even=x.even * (1 - kit.identity_beside(diagonal)))


def _turns(g: Parts, z: Parts) -> dict[int, Array]:
    """By sign: the weight of each first difference in <g, L(z)>, where L is the tangent."""
    turns = {1: g.even * z.even, -1: g.odd * z.odd}
    if g.outside is not None:
        turns[0] = (g.outside * z.outside).sum(-2)[..., None]
    return turns


def _second_in_a(kit: Toolkit, f: Differences, g: Parts, z: Parts) -> Parts:
    """The gradient of <g, L(z)> with respect to A.

    Three different nodes meet as for a scalar f. Where a node comes twice, a value has moved.
    """
    (g_values, g), (z_values, z) = _split(kit, g), _split(kit, z)
    parts = list(_split(kit, second_derivative(kit, f.second, g, z))[1])
    of_values = (f.curvatures * g_values[..., :, None, None] * z_values[..., None, None, :]).sum(-1)
    of_values = of_values.sum(-2)
    for index, (sign, turn) in enumerate(_turns(g, z).items()):
        moved = f.of_first(sign)
        of_values = of_values + (moved * turn[..., None]).sum(-2).sum(-2)
        by_z = (moved * z_values[..., None, None, :]).sum(-1)
        by_g = (f.of_first(sign, transposed=True) * g_values[..., None, None, :]).sum(-1)
        parts[index] = parts[index] + by_z.mT * g[index] + by_g.mT * z[index]
    return Parts(parts[0] + f.identity * of_values[..., None], *parts[1:])


def _second_in_f(kit: Toolkit, f: Differences, g: Parts, z: Parts) -> Arrays:
    """The gradients of <g, L(z)> with respect to the values and slopes, in which it is linear.

    That a limit fits f says little of f's derivative in a parameter, unless the gap is narrow.
    """
    (g_values, g), (z_values, z) = _split(kit, g), _split(kit, z)
    of_values, of_slopes = 0, g_values[..., :, None] * z_values[..., None, :]
    for sign, turn in _turns(g, z).items():
        pairs = f.pairs[sign]
        narrow = abs(pairs.gap) <= kit.eps(f.s) ** (1 / 3) * abs(f.s[..., None])
        is_limit = ~pairs.apart | (narrow & pairs.is_limit)
        of_values = of_values + (1 + abs(sign)) * kit.quotient(turn, pairs.gap, ~is_limit).sum(-1)
        turn = kit.xp.where(is_limit, turn, 0)
        of_slopes = of_slopes + f.identity * turn.sum(-1)[..., None] - sign * turn
    return of_values, of_slopes


def hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    (a, values, slopes, curvatures), (grad_y,), (da, *df) = inputs[:4], gradients, directions[:3]
    results: list[Array] = [None] * len(inputs)
    if slopes is None:  # A is a constant, and the map is linear in the values
        return results
    factors = kit.frozen_factors("spectral", settings, a)
    in_a = ~settings.skipped & _OF_A
    if in_a and (df[0] is not None or df[1] is not None):
        moved = a, *kit.or_zeros(df, (values, slopes)), None, *factors, grad_y
        results[0] = kit.run_wide(MAP_BACKWARD, settings, *moved, skipped=_OF_F)[0]
    if da is None:
        return results
    if in_a and curvatures is None:
        raise NotImplementedError("a second derivative of spectral needs one of f")
    tau = thresholds(kit, settings, factors)
    f = Differences(kit, factors[1], tau, values, slopes, curvatures if in_a else None)
    g, z = parts_of(kit, factors, grad_y), parts_of(kit, factors, da)
    if in_a:
        results[0] = total(results[0], from_parts(kit, factors, _second_in_a(kit, f, g, z)))
    if ~settings.skipped & _OF_F:
        results[1:3] = _second_in_f(kit, f, g, z)
    return results
