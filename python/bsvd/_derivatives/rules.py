"""Both modes of differentiation for each operation, from its tangent and its Hessian.

A backward B(p; g) is the gradient of <g, F(p)>. It is linear in g, where its transpose is the
tangent of F. Its derivative in p is a Hessian, which is symmetric and so serves both modes.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

from .. import _operations as table
from .._operations import MATMUL, SVD, SVD_BACKWARD, Operation
from .._results import Array
from .._settings import Settings
from . import matmul, null_vector, pinv, polar, procrustes, spectral, svd
from .toolkit import Arrays, Call, Toolkit, total


class _Rule(NamedTuple):
    """Directions and gradients come in the type that the operation is computed in."""

    tangent: Callable[[Toolkit, Settings, Arrays, Arrays], Arrays]
    """Takes the inputs and their directions."""
    hessian: Callable[[Toolkit, Settings, Arrays, Arrays, Arrays], Arrays]
    """Takes the inputs, the outputs' gradients and the inputs' directions.

    It may leave out the results that the settings skip.
    """


_RULES = {
    table.NEAREST_ROTATION: _Rule(polar.rotation_tangent, polar.rotation_hessian),
    table.POLAR: _Rule(polar.polar_tangent, polar.polar_hessian),
    table.NULL_VECTOR: _Rule(null_vector.tangent, null_vector.hessian),
    table.PINV: _Rule(pinv.tangent, pinv.hessian),
    table.PROCRUSTES: _Rule(procrustes.tangent, procrustes.hessian),
    spectral.MAP: _Rule(spectral.tangent, spectral.hessian),
}
_BACKWARD = table.BACKWARD | {spectral.MAP: spectral.MAP_BACKWARD}
_FORWARD = {_BACKWARD[forward]: forward for forward in _RULES}
_OF_TANGENT = {spectral.MAP_TANGENT: spectral.MAP, null_vector.TANGENT: table.NULL_VECTOR}


def _any(arrays: Arrays) -> bool:
    return any(array is not None for array in arrays)


def _fitted(kit: Toolkit, results: Arrays, models: Arrays) -> list[Array]:
    """Each result in the type of its model, or None if either is None."""
    return [
        None if result is None or model is None else kit.cast(result, model.dtype)
        for result, model in zip(results, models, strict=True)
    ]


def _for_only(wanted: Sequence[bool], settings: Settings) -> Settings:
    skipped = sum(1 << index for index, is_wanted in enumerate(wanted) if not is_wanted)
    return settings._replace(info=False, skipped=skipped)


def _split(kit: Toolkit, call: Call) -> tuple[_Rule, Arrays, Arrays]:
    """For a backward: the forward's rule, its inputs, and the gradients of its outputs."""
    forward = _FORWARD[call.operation]
    count = len(forward.inputs)
    return _RULES[forward], call.inputs[:count], [kit.wide(x) for x in call.inputs[count:]]


def _has_hessian(point: Arrays, given: Arrays) -> bool:
    return _any(given) and 0 not in point[0].shape[-2:]


def _backward_tangents(kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
    rule, point, given = _split(kit, call)
    of_point, of_given = directions[: len(point)], directions[len(point) :]
    terms: list[Arrays] = [[None] * len(point)]
    if _any(of_point) and _has_hessian(point, given):
        terms.append(rule.hessian(kit, call.settings, point, given, of_point))
    if _any(of_given):
        inputs, skipped = (*point, *of_given), call.settings.skipped
        terms.append(kit.run_wide(call.operation, call.settings, *inputs, skipped=skipped))
    return [total(*parts) for parts in zip(*terms, strict=True)]


def _tangent_gradients(kit: Toolkit, call: Call, given: Arrays, wanted: Sequence[bool]) -> Arrays:
    """For an operation that is a tangent. It is the transpose of a backward, with its Hessian."""
    forward, (*point, direction) = _OF_TANGENT[call.operation], call.inputs
    given, others = [kit.wide(x) for x in given], [None] * (len(point) - 1)
    of_point: Arrays = [None] * len(point)
    of_direction = None
    if any(wanted[:-1]) and _has_hessian(point, given):
        settings = _for_only(wanted[:-1], call.settings)
        of_point = _RULES[forward].hessian(kit, settings, point, given, [direction, *others])
    if wanted[-1]:
        skipped = _for_only([True] + [False] * len(others), call.settings).skipped
        inputs = *point, *given
        of_direction = kit.run_wide(_BACKWARD[forward], call.settings, *inputs, skipped=skipped)[0]
    return [*of_point, of_direction]


def _tangent_tangents(kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
    """The gradients are linear, so their own gradient, at any point, is their transpose."""
    wanted = [x is not None for x in directions]

    def pullback(*given: Array) -> Arrays:
        found = _tangent_gradients(kit, call, given, wanted)
        return kit.or_zeros(list(compress(found, wanted)), list(compress(directions, wanted)))

    anywhere = [kit.xp.zeros_like(x) for x in call.outputs]
    return kit.vjp(pullback, anywhere, list(compress(directions, wanted)))


def tangents(kit: Toolkit, call: Call, directions: Arrays) -> list[Array]:
    """Forward mode: the tangent of each output, from that of each input."""
    operation, settings, inputs, outputs = call
    if not _any(directions):
        return [None] * len(outputs)
    directions = [kit.wide(x) for x in directions]
    results: Arrays
    if operation is SVD:
        results = svd.tangent(kit, call, directions[0])
    elif operation is SVD_BACKWARD:
        results = [svd.backward_tangent(kit, call, directions)]
    elif operation is MATMUL:
        results = matmul.tangent(kit, settings, inputs, directions)
    elif operation in _RULES:
        results = _RULES[operation].tangent(kit, settings._replace(warns=True), inputs, directions)
    elif operation in _OF_TANGENT:
        results = _tangent_tangents(kit, call, directions)
    else:
        results = _backward_tangents(kit, call, directions)
    return _fitted(kit, results, outputs)


def _backward_gradients(kit: Toolkit, call: Call, given: Arrays, wanted: Sequence[bool]) -> Arrays:
    rule, point, first_given = _split(kit, call)
    directions = [kit.wide(x) for x in given]
    of_point: Arrays = [None] * len(point)
    of_given: Arrays = [None] * len(first_given)
    if any(wanted[: len(point)]) and _has_hessian(point, first_given):
        settings = _for_only(wanted[: len(point)], call.settings)
        of_point = rule.hessian(kit, settings, point, first_given, directions)
    if any(wanted[len(point) :]):
        of_given = rule.tangent(kit, call.settings, point, directions)
    return [*of_point, *of_given]


def gradients(kit: Toolkit, call: Call, given: Arrays, wanted: Sequence[bool]) -> list[Array]:
    """Reverse mode: the gradient of each input that is wanted, from that of each output.

    A first derivative is made of the library's operations alone, so it has the same bits
    everywhere. An array that `needs` does not ask for may be an `Outline`.
    """
    operation, settings, inputs, _ = call
    if not _any(given):
        return [None] * len(inputs)
    results: Arrays
    if operation is SVD:
        results = [svd.gradient(kit, call, given)]
    elif operation is SVD_BACKWARD:
        results = svd.backward_gradients(kit, call, kit.wide(given[0]), wanted)
    elif operation is MATMUL:
        results = matmul.gradients(kit, inputs[0], inputs[1], given[0], wanted)
    elif operation is spectral.MAP:
        settings = _for_only(wanted, settings)
        results = spectral.gradients(kit, settings._replace(warns=True), inputs, given[0])
    elif operation in _RULES:
        settings = _for_only(wanted, settings)._replace(output_type=None, warns=True)
        results = kit.run(_BACKWARD[operation], settings, (*inputs, *given))[:-1]
    elif operation in _OF_TANGENT:
        results = _tangent_gradients(kit, call, given, wanted)
    else:
        results = _backward_gradients(kit, call, given, wanted)
    models: list[Array] = [x if keep else None for x, keep in zip(inputs, wanted, strict=True)]
    if operation.broadcasts:
        results = [
            None if x is None or model is None else matmul.summed_to(kit, x, tuple(model.shape))
            for x, model in zip(results, models, strict=True)
        ]
    return _fitted(kit, results, models)


def needs(call: Call, wanted: Sequence[bool]) -> list[bool]:
    """For each input and then each output, whether `gradients` reads its values."""
    operation: Operation = call.operation
    if operation is MATMUL:
        return [wanted[1], wanted[0], False]
    if operation is SVD and svd.has_factors(call.inputs[0], call.outputs):
        return [False, True, True, True]
    return [True] * len(call.inputs) + [False] * len(call.outputs)
