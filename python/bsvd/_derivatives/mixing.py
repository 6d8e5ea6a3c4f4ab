"""Finds an f of `spectral` that mixes matrices or hides its slopes.

f's Jacobian is taken for all matrices at once, which an f would spoil whose result for one matrix
depends on the values of another. The adapters clear most f by the operations in them. For the rest,
some matrices are marked with infinities and the others with zeros, and f's derivative must leave
those zeros. No weight is so small that it hides an infinity, not even 0, and nothing cancels one. A
backward that is the user's own may drop them, so it gets finite marks as well.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from .._results import Array

MESSAGE = (
    "f(S) for one matrix depends on the values of another, so spectral has no derivative of it. "
    "Reduce over the last axis alone, as in s / s.sum(-1, keepdims=True)."
)

HIDDEN_MESSAGE = (
    "f(S) changes with S, but has no derivative in it, so spectral has none either. f must not get "
    "its result through detach, stop_gradient or NumPy, or from torch.autograd.grad without "
    "create_graph=True. If slopes of zero are meant, add 0 * s."
)

# A flag is 0 if the slopes are sound, and otherwise one of these. True counts as `MIXES`.
MIXES, MAY_MIX, HIDES = 1, 2, 3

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


def _finite_marks(xp: Any, s: Array, arange: Callable[[int], Array]) -> Array:
    """Uneven, so that they do not cancel, and small, so that a clamp leaves them uneven."""
    places = (arange(math.prod(s.shape)) % 251).reshape(s.shape)
    return (2 + xp.sin(xp.zeros_like(s) + places)) / 64


def _leaks(
    xp: Any, linear: Linear, s: Array, marks: Array, sizes: list[Array]
) -> tuple[Array, Array]:
    """Whether a mark reaches an unmarked matrix, and the matrices where 0 * inf could hide that."""
    zeros = xp.zeros_like(s)
    probes = xp.concatenate([zeros[None], *(xp.where(marks, size, zeros) for size in sizes)])
    reached = linear(probes) != 0
    leaks = reached[1:] & ~reached[0] & ~xp.concatenate([marks] * len(sizes))
    return xp.any(leaks), xp.any(reached[:1], -1)[..., None]


def mixing_flag(
    xp: Any,
    s: Array,
    bits: int,
    arange: Callable[[int], Array],
    linear: Linear,
    transposed: Linear | None,
    may_drop_infinities: bool,
) -> Array:
    """0, `MIXES` or `MAY_MIX`, for a whole batch of up to 2^bits matrices.

    A matrix with an infinite slope gets NaN from any probe, which hides the marks. The transpose
    then sends marks the other way. If there is none, or NaN hides those too, it is `MAY_MIX`.
    """
    sizes = [math.inf, _finite_marks(xp, s, arange)] if may_drop_infinities else [math.inf]
    flag, hidden = _leaks(xp, linear, s, _marks(xp, s, bits, arange), sizes)
    unseen = ~hidden
    if transposed is not None:
        reached, hidden_too = _leaks(xp, transposed, s, hidden, sizes)
        flag, unseen = flag | reached, unseen & hidden_too
    # A matrix that is not finite has no derivative to lose, and must not spoil the rest.
    may_mix = xp.any(hidden & xp.isfinite(s)) & xp.any(unseen)
    return xp.where(flag, MIXES, MAY_MIX * may_mix)


def hiding_flag(xp: Any, f: Callable[[Array], Array], s: Array, values: Array) -> Array:
    """0 or `HIDES`, for an f in which the framework sees no dependence on S.

    A piecewise constant f does not change in each of two tiny steps. The steps are uneven, since f
    may ignore the scale. Nothing can be learnt of a random f.
    """
    ones = xp.ones_like(s)
    step = xp.where(s == 0, ones, abs(s)) * xp.finfo(s.dtype).eps ** (2 / 3) / ones.cumsum(-1)
    again, near, far = f(s + 0), f(s + step), f(s + 2 * step)
    moves = (abs(near - values) > 0) & (abs(far - near) > 0)
    return HIDES * (xp.any(moves) & ~xp.any(abs(again - values) > 0))


def checked_slopes(xp: Any, slopes: Array, flag: Array | None, can_read: bool) -> Array:
    """The slopes, unless there is a flag. Then they are NaN, or if it can be read this raises."""
    if flag is None or (can_read and not flag):
        return slopes
    if can_read and flag != MAY_MIX:
        raise ValueError(MESSAGE if flag == MIXES else HIDDEN_MESSAGE)
    # As a factor, it spoils their derivatives in the parameters of f too.
    return slopes * xp.where(flag != 0, math.nan, xp.ones_like(slopes))
