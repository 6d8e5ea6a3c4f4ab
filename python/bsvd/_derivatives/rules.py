"""The table of derivative rules, and the two functions by which the adapters apply them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._operations import Operation
from .._results import Array
from .sums import summed_to
from .toolkit import Arrays, Call, Toolkit, any_present


def _needs_inputs(call: Call, _: Sequence[bool]) -> list[bool]:
    return [True] * len(call.inputs) + [False] * len(call.outputs)


class Rules(NamedTuple):
    """Both modes for one operation. For most, `formulas.define_rules` makes them."""

    tangents: Callable[[Toolkit, Call, Arrays], Arrays]
    """Takes the inputs' directions, in the type that the operation is computed in."""
    gradients: Callable[[Toolkit, Call, Arrays, Sequence[bool]], Arrays]
    """Takes the outputs' gradients, and which inputs want one."""
    needs: Callable[[Call, Sequence[bool]], list[bool]] = _needs_inputs
    """For each input and then each output, whether `gradients` reads its values."""
    gradients_use_vjp: bool = False
    """Whether `gradients` calls `Toolkit.vjp`, which PyTorch cannot do in every backward pass."""


RULES: dict[Operation, Rules] = {}


def _fitted(kit: Toolkit, results: Arrays, models: Arrays) -> list[Array]:
    """Each result in the type of its model, or None if either is None."""
    return [
        None if result is None or model is None else kit.cast(result, model.dtype)
        for result, model in zip(results, models, strict=True)
    ]


def tangents(kit: Toolkit, call: Call, directions: Arrays) -> list[Array]:
    """Forward mode: the tangent of each output, from that of each input."""
    if not any_present(directions):
        return [None] * len(call.outputs)
    results = RULES[call.operation].tangents(kit, call, [kit.wide(x) for x in directions])
    return _fitted(kit, results, call.outputs)


def gradients(kit: Toolkit, call: Call, given: Arrays, wanted: Sequence[bool]) -> list[Array]:
    """Reverse mode: the gradient of each input that is wanted, from that of each output.

    A first derivative is made of the library's operations alone, so it has the same bits
    everywhere. An array that `Rules.needs` does not ask for may be an `Outline`.
    """
    if not any_present(given):
        return [None] * len(call.inputs)
    results = RULES[call.operation].gradients(kit, call, given, wanted)
    models: list[Array] = [x if keep else None for x, keep in zip(call.inputs, wanted, strict=True)]
    if call.operation.broadcasts:
        results = [
            None if x is None or model is None else summed_to(kit, x, tuple(model.shape))
            for x, model in zip(results, models, strict=True)
        ]
    return _fitted(kit, results, models)
