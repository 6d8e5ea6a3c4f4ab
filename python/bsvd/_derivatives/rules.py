"""The table of derivative rules, and the two functions by which the adapters apply them."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

from .._operations import Operation
from .._results import Array
from .._settings import Settings
from .sums import summed_to
from .toolkit import Arrays, Call, Toolkit, any_present, total

# For each input, whether its gradient is wanted.
Wanted: TypeAlias = Sequence[bool]


def _needs_inputs(call: Call, _: Wanted) -> list[bool]:
    return [True] * len(call.inputs) + [False] * len(call.outputs)


class Rules(NamedTuple):
    """Both modes for one operation. For most, `Formulas` makes them."""

    tangents: Callable[[Toolkit, Call, Arrays], Arrays]
    """Takes the inputs' directions, already upcast."""
    gradients: Callable[[Toolkit, Call, Arrays, Wanted], Arrays]
    """Takes the outputs' gradients."""
    gradients_use_vjp: bool = False
    """Whether `gradients` calls `Toolkit.vjp`, which PyTorch cannot do in every backward pass."""
    needs: Callable[[Call, Wanted], list[bool]] = _needs_inputs
    """For each input and then each output, whether `gradients` reads its values."""


RULES: dict[Operation, Rules] = {}


def _cast_like(kit: Toolkit, results: Arrays, likes: Arrays) -> list[Array]:
    """Each result in the type of its entry of `likes`, or None if either is None."""
    return [
        None if result is None or like is None else kit.cast(result, like.dtype)
        for result, like in zip(results, likes, strict=True)
    ]


def tangents(kit: Toolkit, call: Call, directions: Arrays) -> list[Array]:
    """Forward mode: the tangent of each output, from that of each input."""
    if not any_present(directions):
        return [None] * len(call.outputs)
    results = RULES[call.operation].tangents(kit, call, [kit.upcast(x) for x in directions])
    return _cast_like(kit, results, call.outputs)


def gradients(kit: Toolkit, call: Call, grads: Arrays, wanted: Wanted) -> list[Array]:
    """Reverse mode: the gradient of each input that is wanted, from that of each output.

    A first derivative is made of the library's operations alone, so it has the same bits
    everywhere. An array that `Rules.needs` does not ask for may be a `ShapeDtype`.
    """
    if not any_present(grads):
        return [None] * len(call.inputs)
    results = RULES[call.operation].gradients(kit, call, grads, wanted)
    likes: list[Array] = [x if keep else None for x, keep in zip(call.inputs, wanted, strict=True)]
    if call.operation.broadcasts:
        results = [
            None if x is None or like is None else summed_to(kit, x, tuple(like.shape))
            for x, like in zip(results, likes, strict=True)
        ]
    return _cast_like(kit, results, likes)


def skipping_all_but(wanted: Wanted, settings: Settings, **changes: Any) -> Settings:
    """The settings of a backward that gives these gradients alone."""
    skipped = sum(1 << index for index, is_wanted in enumerate(wanted) if not is_wanted)
    return settings._replace(info=False, skipped=skipped, **changes)


def _has_hessian(point: Arrays, grads: Arrays) -> bool:
    return any_present(grads) and 0 not in point[0].shape[-2:]


class Formulas(NamedTuple):
    """The two formulas from which the rules of an operation and of its backward follow.

    A backward B(p; g) is the gradient of <g, F(p)> at the point p. It is linear in g, where its
    transpose is the tangent of F. Its derivative in p is a Hessian, which is symmetric and so
    serves both modes. The formulas get directions and gradients that are already upcast. The
    members of a selection are among the inputs, but have neither.
    """

    forward: Operation
    backward: Operation
    tangent: Callable[[Toolkit, Settings, Arrays, Arrays], Arrays]
    """Takes the inputs and their directions."""
    hessian: Callable[[Toolkit, Settings, Arrays, Arrays, Arrays], Arrays]
    """Takes the inputs, the outputs' gradients and the inputs' directions.

    It may leave out the results that the settings skip.
    """
    tangent_operation: Operation | None = None
    """One from `make_tangent` that `tangent` runs, and that needs rules too."""
    run_backward: Callable[[Toolkit, Settings, Arrays], Arrays] | None = None
    """Takes the backward's inputs, where one call of it is not enough."""
    hessian_uses_vjp: bool = False

    def register(self) -> None:
        """Enters the operations in `RULES`."""
        RULES[self.forward] = Rules(self.forward_tangents, self.forward_gradients)
        RULES[self.backward] = Rules(
            self.backward_tangents, self.backward_gradients, self.hessian_uses_vjp
        )
        if self.tangent_operation:
            RULES[self.tangent_operation] = Rules(self.tangent_tangents, self.tangent_gradients)

    def forward_tangents(self, kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
        settings, count = call.settings._replace(warns=True), len(self.backward.outputs)
        return self.tangent(kit, settings, call.inputs, directions[:count])

    def for_each_input(self, gradients: Arrays) -> Arrays:
        """With None for the members of a selection."""
        return [*gradients, *[None] * (len(self.forward.inputs) - len(gradients))]

    def forward_gradients(self, kit: Toolkit, call: Call, grads: Arrays, wanted: Wanted) -> Arrays:
        inputs, settings = (*call.inputs, *grads), call.settings
        if self.run_backward:
            return self.run_backward(kit, skipping_all_but(wanted, settings, warns=True), inputs)
        settings = skipping_all_but(wanted, settings, warns=True, output_type=None)
        return self.for_each_input(kit.run(self.backward, settings, inputs)[:-1])

    def split(self, kit: Toolkit, call: Call) -> tuple[Arrays, Arrays]:
        """A backward's inputs, as the forward's inputs and the gradients of its outputs."""
        count = len(self.forward.inputs)
        return call.inputs[:count], [kit.upcast(x) for x in call.inputs[count:]]

    def backward_tangents(self, kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
        point, grads = self.split(kit, call)
        of_point, of_grads = directions[: len(call.outputs)], directions[len(point) :]
        terms: list[Arrays] = [[None] * len(of_point)]
        if any_present(of_point) and _has_hessian(point, grads):
            terms.append(self.hessian(kit, call.settings, point, grads, of_point))
        if any_present(of_grads):
            inputs, skipped = (*point, *of_grads), call.settings.skipped
            linear = call.settings._replace(noise_rule=False)
            terms.append(kit.run_upcast(call.operation, linear, *inputs, skipped=skipped))
        return [total(*parts) for parts in zip(*terms, strict=True)]

    def backward_gradients(self, kit: Toolkit, call: Call, grads: Arrays, wanted: Wanted) -> Arrays:
        point, first_grads = self.split(kit, call)
        directions = [kit.upcast(x) for x in grads]
        of_point: Arrays = [None] * len(point)
        of_grads: Arrays = [None] * len(first_grads)
        if any(wanted[: len(point)]) and _has_hessian(point, first_grads):
            settings = skipping_all_but(wanted[: len(point)], call.settings)
            of_point = self.hessian(kit, settings, point, first_grads, directions)
        if any(wanted[len(point) :]):
            of_grads = self.tangent(kit, call.settings, point, directions)
        return [*self.for_each_input(of_point), *of_grads]

    def tangent_gradients(self, kit: Toolkit, call: Call, grads: Arrays, wanted: Wanted) -> Arrays:
        """A tangent operation is the transpose of the backward, and has the same Hessian."""
        *point, direction = call.inputs
        grads, others = [kit.upcast(x) for x in grads], [None] * (len(point) - 1)
        of_point: Arrays = [None] * len(point)
        of_direction = None
        if any(wanted[:-1]) and _has_hessian(point, grads):
            settings = skipping_all_but(wanted[:-1], call.settings)
            of_point = self.hessian(kit, settings, point, grads, [direction, *others])
        if wanted[-1]:
            skipped = skipping_all_but([True] + [False] * len(others), call.settings).skipped
            inputs = *point, *grads
            of_direction = kit.run_upcast(self.backward, call.settings, *inputs, skipped=skipped)[0]
        return [*of_point, of_direction]

    def tangent_tangents(self, kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
        """The gradients are linear, so their own gradient, at any point, is their transpose."""
        wanted = [x is not None for x in directions]

        def pullback(*grads: Array) -> Arrays:
            found = self.tangent_gradients(kit, call, grads, wanted)
            return kit.or_zeros(list(compress(found, wanted)), list(compress(directions, wanted)))

        anywhere = [kit.xp.zeros_like(x) for x in call.outputs]
        return kit.vjp(pullback, anywhere, list(compress(directions, wanted)))
