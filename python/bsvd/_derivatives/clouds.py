"""What the derivatives on weighted sets of rows share: the weights' fractions, means and units."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import and_
from typing import NamedTuple, TypeAlias

from .._operations import A, Argument, Operation
from .._results import NO_RESULT_MASK, Array
from .._settings import Settings
from .rules import RULES, Formulas, Rules
from .sets import sets_of
from .toolkit import Arrays, Call, Toolkit

_Tangent: TypeAlias = Callable[[Toolkit, Settings, Arrays, Arrays], Arrays]
_SPIN_PASSES = 3


def with_whole_batch(
    kit: Toolkit, operation: Operation, inputs: Arrays, directions: Arrays
) -> tuple[Arrays, Arrays]:
    """The inputs and directions, upcast and broadcast. Only offsets or indices can stay None."""
    xp, count = kit.xp, len(directions)
    point, core_dims = [kit.upcast(x) for x in inputs], operation.core_dims(inputs)
    if point[count - 1] is None:
        indices = inputs[-1] if len(inputs) > count else None
        picks = point[0].shape[-2:-1] if indices is None else indices.shape
        point[count - 1] = xp.broadcast_to(kit.identity(1, point[0])[0], picks)
    splits = [
        (x, None if x is None else x.ndim - dims) for x, dims in zip(point, core_dims, strict=False)
    ]
    batch = xp.broadcast_shapes(*(x.shape[:at] for x, at in splits if x is not None))
    point = [None if x is None else xp.broadcast_to(x, (*batch, *x.shape[at:])) for x, at in splits]
    moves = zip(kit.or_zeros(directions, point[:count]), point, strict=False)
    return point, [xp.broadcast_to(move, x.shape) for move, x in moves]


def with_value(kit: Toolkit, array: Array, value: Array) -> Array:
    """A more accurate value of the array, with the array's derivatives."""
    return value + (array - kit.constant(array))


# Its input, but a gradient near overflow becomes zero. That of a far point's zero weight would
# otherwise spoil those of all the others.
_GUARD = Operation(
    "gradient_guard",
    (A,),
    (Argument("guarded"),),
    lambda _, a: (a[:-2], (a,)),
    evaluate=lambda _, __, inputs: [inputs[0] * 1, None],
)


def _guarded_gradient(kit: Toolkit, _: Call, grads: Arrays, __: object) -> Arrays:
    limit = float(kit.xp.finfo(grads[0].dtype).max) * kit.eps(grads[0]) ** 0.5
    return [kit.xp.where(abs(grads[0]) < limit, grads[0], 0)]


RULES[_GUARD] = Rules(lambda _, __, directions: directions, _guarded_gradient)


class Cloud(NamedTuple):
    """One table's sets."""

    mean: Array
    d_mean: Array
    unit: Array
    """A constant for each set, in which the squares of the rows that count fit the type."""
    rows: Array
    """In tiles, less the mean, and over the unit."""
    d_rows: Array
    """Their directions over the unit, with the mean's left in."""


class _Frame(NamedTuple):
    """Constants for each set. The mean is in two parts, for a cloud far from 0."""

    means: Arrays
    unit: Array


class Clouds:
    """The weighted sets of a call, from what `with_whole_batch` gives and the forward's `info`."""

    def __init__(
        self, kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays, info: Array
    ) -> None:
        xp, count = kit.xp, len(directions)
        self.kit, self.center = kit, settings.center
        sets = self.sets = sets_of(kit, inputs[0], *inputs[count:])
        tables, moves = ([*map(sets.rows, x[: count - 1])] for x in (inputs, directions))
        weights, d_weights = sets.weights(inputs[count - 1]), sets.weights(directions[-1])
        weights, d_weights = self._over_total(weights, d_weights, info)
        fixed = kit.constant(weights)
        frames = [self._frame(kit.constant(x), fixed) for x in tables]
        tables = [*map(self._less_mean, tables, frames)]

        # A row of weight zero is ignored even if it, or its square in the unit, is not finite.
        limit = float(xp.finfo(fixed.dtype).max) ** 0.5 / 4
        is_near = (
            abs(kit.constant(x)) / sets.spread(frame.unit) < limit
            for x, frame in zip(tables, frames, strict=True)
        )
        usable = (fixed != 0) | reduce(and_, is_near).all(-1)[..., None]
        tables, moves = ([xp.where(usable, x, 0) for x in side] for side in (tables, moves))
        weights, d_weights = (xp.where(usable, x, 0) for x in (weights, d_weights))
        ones = xp.ones_like(fixed)
        whole, d_whole = (sets.spread(sets.moment(x, ones)) for x in (weights, d_weights))
        fractions = weights / whole
        self.fractions, self.d_fractions = (
            xp.where(fixed == 0, kit.run_upcast(_GUARD, Settings(), x)[0], x)
            for x in (fractions, (d_weights - fractions * d_whole) / whole)
        )
        self.clouds = [*map(self._cloud, tables, moves, frames)]

    def centred(self, rows: Array, fractions: Array) -> tuple[Array, Array]:
        """The weighted mean, or zero for directions, and the rows less it."""
        mean = self.sets.moment(fractions, rows)
        if not self.center:
            return self.kit.xp.zeros_like(mean), rows
        return mean, self.sets.without_padding(rows - self.sets.spread(mean))

    def without_spin(self, x: Array, dx: Array, y: Array, moments: Array, allowed: Array) -> Arrays:
        """A skew K, and dx - x K less its mean, which turns no long coordinate into a short one.

        `moments` are those of y and x, and nearly diagonal. A rigid motion just moves the result,
        whatever K is, so K has no derivative in the points. Left in, it would take heavy points off
        the long axes, and give second derivatives terms as large as their weights, which cancel.
        Each pass leaves eps of it.
        """
        kit, sets, spin = self.kit, self.sets, 0
        fractions, fixed, y = map(kit.constant, (self.fractions, x, y))
        sizes = kit.xp.diagonal(kit.constant(moments), 0, -2, -1)[..., None]
        allowed = allowed & (sizes > 4 * abs(sizes.mT) + float(kit.xp.finfo(x.dtype).tiny))
        weighted = fractions * y
        for _ in range(_SPIN_PASSES):
            dx = self.centred(dx, fractions)[1]
            part = kit.quotient(sets.moment(weighted, dx), sizes, allowed)
            part = part - part.mT
            spin, dx = spin + part, dx - sets.times(fixed, part)
        return spin, dx - sets.times(x - fixed, spin)

    def _over_total(self, weights: Array, d_weights: Array, info: Array) -> Arrays:
        """The weights and their directions, over a constant: the sum of the weights."""
        xp, sets, eps = self.kit.xp, self.sets, self.kit.eps(weights)
        fixed = self.kit.constant(weights)
        ones = xp.ones_like(fixed)
        whole = sets.moment(fixed, ones)  # may overflow, or be flushed to zero
        one = xp.ones_like(whole)
        factor = xp.where(whole < 1, one / eps, xp.where(whole > eps**-2, one * eps**2, one))
        whole = sets.moment(fixed, ones * sets.spread(factor))
        has_result = ((info & NO_RESULT_MASK) == 0)[..., None, None]
        inverse = sets.spread(xp.where(has_result, 1 / whole, math.nan))
        # The library's product keeps the subnormal numbers that JAX's would flush.
        return [sets.times(x, factor) * inverse for x in (weights, d_weights)]

    def _frame(self, rows: Array, fractions: Array) -> _Frame:
        xp, sets, means = self.kit.xp, self.sets, []
        rows = xp.where(fractions != 0, rows, 0)
        for _ in range(2 if self.center else 0):
            means.append(sets.moment(fractions, rows))
            rows = rows - sets.spread(means[-1])
        if 0 in rows.shape[-2:]:
            return _Frame(means, xp.ones_like(sets.inner(rows, rows)))
        sizes = abs(rows) * fractions**0.5
        size = sets.total(xp.amax(xp.amax(sizes, -1), -1)[..., None, None])
        return _Frame(means, xp.where(size > 0, size, 1))

    def _less_mean(self, rows: Array, frame: _Frame) -> Array:
        for mean in frame.means:
            rows = rows - self.sets.spread(mean)
        return self.sets.without_padding(rows)

    def _cloud(self, rows: Array, d_rows: Array, frame: _Frame) -> Cloud:
        sets = self.sets
        mean, rows = self.centred(rows, self.fractions)
        d_mean = mean
        if self.center:
            d_mean = sets.moment(self.d_fractions, rows) + sets.moment(self.fractions, d_rows)
        of_tiles = sets.spread(frame.unit)
        mean = sum(reversed(frame.means), mean)
        return Cloud(mean, d_mean, frame.unit, rows / of_tiles, d_rows / of_tiles)


def hessian_by_tangent(
    forward: Operation,
    tangent: _Tangent,
    kit: Toolkit,
    settings: Settings,
    inputs: Arrays,
    gradients: Arrays,
    directions: Arrays,
) -> Arrays:
    """A `Formulas.hessian`: the gradient of the tangent."""
    point, directions = with_whole_batch(kit, forward, inputs, directions)
    reals, selection = point[: len(directions)], point[len(directions) :]
    return kit.vjp(
        lambda *x: tangent(kit, settings, [*x, *selection], directions), reals, gradients
    )


def register_from_tangent(forward: Operation, tangent: _Tangent) -> None:
    """Makes an operation's backward, and the rules of both. The tangent gives the Hessian too."""
    hessian = partial(hessian_by_tangent, forward, tangent)
    Formulas(forward, forward.make_backward(), tangent, hessian, hessian_uses_vjp=True).register()
