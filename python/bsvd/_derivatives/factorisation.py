"""The rules of a factorisation and of its backward, which follow from the factors' tangents."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .._operations import Operation
from .._results import Array
from .._settings import Settings
from .rules import RULES, Rules, Wanted
from .toolkit import Arrays, Call, Toolkit, any_present, total


class Factorisation(NamedTuple):
    """An operation from A to one vector of values and some matrices of vectors."""

    forward: Operation
    backward: Operation
    """Takes the factors and then their gradients."""
    tangents: Callable[[Toolkit, Settings, Arrays, Array, bool], Arrays]
    """Takes the factors, A's direction, and whether the vectors' tangents are wanted.

    It is the exact transpose of the backward without its noise rule, for any factors, orthonormal
    or not. So the derivatives of the backward follow from its own.
    """
    tie_probe: Callable[[Toolkit, Arrays, Array], Arrays]
    """Takes the factors and A's direction.

    It gives the inputs of a backward that drops a term just where the vectors' tangent does.
    """

    def register(self) -> None:
        """Enters both operations in `RULES`."""
        RULES[self.forward] = Rules(self.forward_tangents, self.forward_gradients, needs=self.needs)
        RULES[self.backward] = Rules(
            self.backward_tangents, self.backward_gradients, gradients_use_vjp=True
        )

    @property
    def values_index(self) -> int:
        """The place of the values among the factors."""
        return [x.core_dims for x in self.forward.outputs].index(1)

    def of_vectors(self, entries: Arrays) -> list[Array]:
        """From an entry for each factor, all but that of the values."""
        return [x for index, x in enumerate(entries) if index != self.values_index]

    def has_factors(self, call: Call) -> bool:
        """Whether the outputs can serve the derivatives.

        Rounding to 16 bits would spoil the gaps between the values, which those divide by.
        """
        return any_present(self.of_vectors(call.outputs)) and call.inputs[0].dtype.itemsize != 2

    def needs(self, call: Call, _: Wanted) -> list[bool]:
        has_factors = self.has_factors(call)
        return [not has_factors] + [has_factors] * len(call.outputs)

    def factors(self, kit: Toolkit, call: Call) -> Arrays:
        if self.has_factors(call):
            return call.outputs
        full = call.settings.full and call.settings.vectors
        settings = call.settings._replace(vectors=True, full=full)
        factors = kit.run_upcast(self.forward, settings, *call.inputs)
        values, vectors = factors[self.values_index], self.of_vectors(range(len(factors)))[0]
        if values.shape[-1] and not kit.is_last_derivative():
            # This leaves the vectors as they are, but the values then get a gradient of zeros
            # whenever those get one. Without that the backward could not report a dropped term.
            first = values[..., :1, None]
            factors[vectors] = kit.xp.where(kit.xp.ones_like(first) > 0, factors[vectors], first)
        return factors

    def forward_tangents(self, kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
        factors, (da,) = self.factors(kit, call), directions
        if call.settings.vectors:
            probe = self.tie_probe(kit, [kit.constant(x) for x in factors], da)
            kit.run(self.backward, Settings(tie_rtol=call.settings.tie_rtol, warns=True), probe)
        return self.tangents(kit, call.settings, factors, da, call.settings.vectors)

    def forward_gradients(self, kit: Toolkit, call: Call, grads: Arrays, _: Wanted) -> Arrays:
        warns = any_present(self.of_vectors(grads))
        settings = Settings(tie_rtol=call.settings.tie_rtol, warns=warns)
        return kit.run(self.backward, settings, (*self.factors(kit, call), *grads))[:1]

    def split(self, arrays: Arrays) -> tuple[Arrays, Arrays]:
        """From an entry for each input of the backward, those of the factors and the others."""
        count = len(self.forward.outputs)
        return arrays[:count], arrays[count:]

    def pullback(self, kit: Toolkit, settings: Settings, inputs: Arrays, of_a: Array) -> Arrays:
        """The gradients of the backward's factors, from the gradient of its result."""
        factors, gradients = self.split(inputs)
        vectors = any_present(self.of_vectors(gradients))
        return kit.vjp(
            lambda *x: self.tangents(kit, settings, x, of_a, vectors), factors, gradients
        )

    def backward_gradients(self, kit: Toolkit, call: Call, grads: Arrays, wanted: Wanted) -> Arrays:
        direction, inputs = kit.upcast(grads[0]), [kit.upcast(x) for x in call.inputs]
        factors, gradients = self.split(inputs)
        wanted_factors, wanted_gradients = self.split(wanted)
        of_factors = of_gradients = [None] * len(factors)
        if any(wanted_factors) and any_present(gradients):
            of_factors = list(self.pullback(kit, call.settings, inputs, direction))
            if not any_present(self.of_vectors(gradients)):
                # Zeros would count as a gradient, and give a warning at ties.
                of_factors[self.values_index] = None
        if any(wanted_gradients):
            vectors = any(self.of_vectors(wanted_gradients))
            of_gradients = list(self.tangents(kit, call.settings, factors, direction, vectors))
        return of_factors + of_gradients

    def backward_tangents(self, kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
        inputs = [kit.upcast(x) for x in call.inputs]
        (factors, gradients), (of_factors, of_gradients) = map(self.split, (inputs, directions))
        from_factors = from_gradients = None
        if any_present(of_factors) and any_present(gradients):
            # The pullback is linear, so its own pullback, at any point, is its transpose.
            pullback = partial(self.pullback, kit, call.settings, inputs)
            anywhere = kit.xp.zeros_like(kit.upcast(call.outputs[0]))
            (from_factors,) = kit.vjp(pullback, [anywhere], kit.or_zeros(of_factors, factors))
        if any_present(of_gradients):
            linear = call.settings._replace(noise_rule=False)
            (from_gradients,) = kit.run_upcast(self.backward, linear, *factors, *of_gradients)
        return [total(from_factors, from_gradients)]
