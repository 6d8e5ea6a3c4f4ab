"""Finds an f of `spectral` whose result for one matrix depends on the values of another.

f's Jacobian is taken for all matrices at once, which such an f would spoil. The adapters clear most
f by the operations in them. For the rest, some matrices are marked with infinities and the others
with zeros, and f's derivative must leave those zeros. No weight is so small that it hides an
infinity, not even 0, and nothing cancels one.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from .._results import Array

MESSAGE = (
    "f(S) for one matrix depends on the values of another, so spectral has no derivative of it. "
    "Reduce over the last axis alone, as in s / s.sum(-1, keepdims=True)."
)

# f's derivative or its transpose, for each array of a stack.
Linear: TypeAlias = Callable[[Array], Array]


def _marks(xp: Any, s: Array, bits: int, arange: Callable[[int], Array]) -> Array:
    """A stack of sets of matrices. For any two matrices, one has the first and lacks the second.

    They are the bits of a matrix's number, and of the count of its clear bits: a Berger code.
    """

    def digits(x: Array, count: int) -> Array:
        return (x >> arange(count).reshape(count, *[1] * s.ndim)) & 1 == 1

    of_number = digits(arange(math.prod(s.shape[:-1])).reshape(*s.shape[:-1], 1), bits)
    return xp.concatenate([of_number, digits((~of_number).sum(0), bits.bit_length())])


def _leaks(xp: Any, linear: Linear, s: Array, marks: Array) -> tuple[Array, Array]:
    """Whether a mark reaches an unmarked matrix, and the matrices where 0 * inf could hide that."""
    marked = xp.concatenate([xp.zeros_like(marks[:1]), marks])
    reached = linear(xp.where(marked, math.inf, xp.zeros_like(s))) != 0
    return xp.any(reached & ~reached[0] & ~marked), xp.any(reached[:1], -1)[..., None]


def is_coupled(
    xp: Any,
    s: Array,
    bits: int,
    arange: Callable[[int], Array],
    linear: Linear,
    transposed: Linear | None,
) -> Array:
    """One flag for a batch of up to 2^bits, as a matrix that is spoilt need not show it.

    What reaches a matrix with an infinite slope is found from the other end, by the transpose.
    """
    coupled, hidden = _leaks(xp, linear, s, _marks(xp, s, bits, arange))
    return coupled if transposed is None else coupled | _leaks(xp, transposed, s, hidden)[0]


def checked(xp: Any, slopes: Array, coupled: Array | None, may_look: bool) -> Array:
    """The slopes. A flag that is traced or on a GPU cannot raise, and makes them all NaN."""
    if coupled is None:
        return slopes
    if not may_look:
        # As a factor, it spoils their derivatives in the parameters of f too.
        return slopes * xp.where(coupled, math.nan, xp.ones_like(slopes))
    if coupled:
        raise ValueError(MESSAGE)
    return slopes
