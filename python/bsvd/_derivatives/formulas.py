"""Makes the rules of an operation and of its backward from two formulas: tangent and Hessian.

A backward B(p; g) is the gradient of <g, F(p)> at the point p. It is linear in g, where its
transpose is the tangent of F. Its derivative in p is a Hessian, which is symmetric and so serves
both modes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from .._operations import Operation
from .._results import Array
from .._settings import Settings
from .rules import RULES, Rules
from .toolkit import Arrays, Call, Toolkit, any_present, total


class Formulas(NamedTuple):
    """Directions and gradients come in the type that the operation is computed in."""

    forward: Operation
    backward: Operation
    tangent: Callable[[Toolkit, Settings, Arrays, Arrays], Arrays]
    """Takes the inputs and their directions."""
    hessian: Callable[[Toolkit, Settings, Arrays, Arrays, Arrays], Arrays]
    """Takes the inputs, the outputs' gradients and the inputs' directions.

    It may leave out the results that the settings skip.
    """
    tangent_operation: Operation | None = None
    """One from `tangent_of` that `tangent` runs, and that needs rules too."""
    run_backward: Callable[[Toolkit, Settings, Arrays], Arrays] | None = None
    """Takes the backward's inputs, where one call of it is not enough."""
    hessian_uses_vjp: bool = False


def _for_only(wanted: Sequence[bool], settings: Settings) -> Settings:
    skipped = sum(1 << index for index, is_wanted in enumerate(wanted) if not is_wanted)
    return settings._replace(info=False, skipped=skipped)


def _has_hessian(point: Arrays, given: Arrays) -> bool:
    return any_present(given) and 0 not in point[0].shape[-2:]


def _forward_tangents(of: Formulas, kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
    return of.tangent(kit, call.settings._replace(warns=True), call.inputs, directions)


def _forward_gradients(
    of: Formulas, kit: Toolkit, call: Call, given: Arrays, wanted: Sequence[bool]
) -> Arrays:
    settings, inputs = _for_only(wanted, call.settings), (*call.inputs, *given)
    if of.run_backward:
        return of.run_backward(kit, settings._replace(warns=True), inputs)
    return kit.run(of.backward, settings._replace(output_type=None, warns=True), inputs)[:-1]


def _split(of: Formulas, kit: Toolkit, call: Call) -> tuple[Arrays, Arrays]:
    """A backward's inputs, as the forward's inputs and the gradients of its outputs."""
    count = len(of.forward.inputs)
    return call.inputs[:count], [kit.wide(x) for x in call.inputs[count:]]


def _backward_tangents(of: Formulas, kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
    point, given = _split(of, kit, call)
    of_point, of_given = directions[: len(point)], directions[len(point) :]
    terms: list[Arrays] = [[None] * len(point)]
    if any_present(of_point) and _has_hessian(point, given):
        terms.append(of.hessian(kit, call.settings, point, given, of_point))
    if any_present(of_given):
        inputs, skipped = (*point, *of_given), call.settings.skipped
        terms.append(kit.run_wide(call.operation, call.settings, *inputs, skipped=skipped))
    return [total(*parts) for parts in zip(*terms, strict=True)]


def _backward_gradients(
    of: Formulas, kit: Toolkit, call: Call, given: Arrays, wanted: Sequence[bool]
) -> Arrays:
    point, first_given = _split(of, kit, call)
    directions = [kit.wide(x) for x in given]
    of_point: Arrays = [None] * len(point)
    of_given: Arrays = [None] * len(first_given)
    if any(wanted[: len(point)]) and _has_hessian(point, first_given):
        settings = _for_only(wanted[: len(point)], call.settings)
        of_point = of.hessian(kit, settings, point, first_given, directions)
    if any(wanted[len(point) :]):
        of_given = of.tangent(kit, call.settings, point, directions)
    return [*of_point, *of_given]


def _tangent_gradients(
    of: Formulas, kit: Toolkit, call: Call, given: Arrays, wanted: Sequence[bool]
) -> Arrays:
    """A tangent operation is the transpose of the backward, and has the same Hessian."""
    *point, direction = call.inputs
    given, others = [kit.wide(x) for x in given], [None] * (len(point) - 1)
    of_point: Arrays = [None] * len(point)
    of_direction = None
    if any(wanted[:-1]) and _has_hessian(point, given):
        settings = _for_only(wanted[:-1], call.settings)
        of_point = of.hessian(kit, settings, point, given, [direction, *others])
    if wanted[-1]:
        skipped = _for_only([True] + [False] * len(others), call.settings).skipped
        of_direction = kit.run_wide(of.backward, call.settings, *point, *given, skipped=skipped)[0]
    return [*of_point, of_direction]


def _tangent_tangents(of: Formulas, kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
    """The gradients are linear, so their own gradient, at any point, is their transpose."""
    wanted = [x is not None for x in directions]

    def pullback(*given: Array) -> Arrays:
        found = _tangent_gradients(of, kit, call, given, wanted)
        return kit.or_zeros(list(compress(found, wanted)), list(compress(directions, wanted)))

    anywhere = [kit.xp.zeros_like(x) for x in call.outputs]
    return kit.vjp(pullback, anywhere, list(compress(directions, wanted)))


def define_rules(of: Formulas) -> None:
    """Enters the formulas' operations in `RULES`."""
    RULES[of.forward] = Rules(partial(_forward_tangents, of), partial(_forward_gradients, of))
    RULES[of.backward] = Rules(
        partial(_backward_tangents, of),
        partial(_backward_gradients, of),
        gradients_use_vjp=of.hessian_uses_vjp,
    )
    if of.tangent_operation:
        rules = Rules(partial(_tangent_tangents, of), partial(_tangent_gradients, of))
        RULES[of.tangent_operation] = rules
