"""What the derivatives on weighted sets of rows share: the weights' fractions, means and units."""

import math
from collections.abc import Callable
from functools import reduce
from operator import and_
from typing import NamedTuple, TypeAlias

from .._operations import Operation
from .._results import NO_RESULT_MASK, Array
from .._settings import Settings
from .rules import Formulas
from .sets import sets_of
from .toolkit import Arrays, Toolkit

_Tangent: TypeAlias = Callable[[Toolkit, Settings, Arrays, Arrays], Arrays]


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

        # A row of weight zero is ignored even if it is not finite.
        usable = (weights != 0) | reduce(and_, map(xp.isfinite, tables)).all(-1)[..., None]
        tables, moves = ([xp.where(usable, x, 0) for x in side] for side in (tables, moves))
        weights, d_weights = (xp.where(usable, x, 0) for x in (weights, d_weights))
        ones = xp.ones_like(weights)
        whole = sets.inner(weights, ones)
        has_result = ((info & NO_RESULT_MASK) == 0)[..., None, None]
        whole = sets.spread(whole * xp.where(has_result, xp.ones_like(whole), math.nan))
        self.fractions = weights / whole
        d_whole = sets.spread(sets.inner(d_weights, ones))
        self.d_fractions = (d_weights - self.fractions * d_whole) / whole
        self.clouds = [*map(self._cloud, tables, moves)]

    def centred(self, rows: Array) -> tuple[Array, Array]:
        """The weighted mean, or zero for directions, and the rows less it."""
        mean = self.sets.moment(self.fractions, rows)
        if not self.center:
            return self.kit.xp.zeros_like(mean), rows
        return mean, self.sets.without_padding(rows - self.sets.spread(mean))

    def _unit(self, rows: Array) -> Array:
        kit, xp = self.kit, self.kit.xp
        if 0 in rows.shape[-2:]:
            return xp.ones_like(self.sets.inner(kit.constant(rows), kit.constant(rows)))
        sizes = abs(kit.constant(rows)) * kit.constant(self.fractions) ** 0.5
        size = self.sets.total(xp.amax(xp.amax(sizes, -1), -1)[..., None, None])
        return xp.where(size > 0, size, 1)

    def _cloud(self, rows: Array, d_rows: Array) -> Cloud:
        sets = self.sets
        mean, rows = self.centred(rows)
        rest, rows = self.centred(rows)  # for a cloud far from 0
        d_mean = mean
        if self.center:
            d_mean = sets.moment(self.d_fractions, rows) + sets.moment(self.fractions, d_rows)
        unit = self._unit(rows)
        of_tiles = sets.spread(unit)
        return Cloud(mean + rest, d_mean, unit, rows / of_tiles, d_rows / of_tiles)


def register_from_tangent(forward: Operation, tangent: _Tangent) -> None:
    """Makes an operation's backward, and the rules of both. The tangent gives the Hessian too."""

    def hessian(
        kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
    ) -> Arrays:
        point, directions = with_whole_batch(kit, forward, inputs, directions)
        reals, selection = point[: len(directions)], point[len(directions) :]
        return kit.vjp(
            lambda *x: tangent(kit, settings, [*x, *selection], directions), reals, gradients
        )

    Formulas(forward, forward.make_backward(), tangent, hessian, hessian_uses_vjp=True).register()
