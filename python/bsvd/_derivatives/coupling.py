"""Finds an f of `spectral` whose result for one matrix depends on the values of another.

f's Jacobian is taken for all matrices at once, which such an f would spoil. So one mixture of
its rows or columns is taken twice: plain, and doubled for the matrices on the black squares of a
checkerboard. That must double just those.
"""

import math
from collections.abc import Callable
from typing import Any

from .._results import Array

MESSAGE = (
    "f(S) for one matrix depends on the values of another, so spectral has no derivative of it. "
    "Reduce over the last axis alone, as in s / s.sum(-1, keepdims=True)."
)


def probes(xp: Any, s: Array, arange: Callable[[int], Array]) -> Array:
    """Both mixtures, stacked. `arange` counts in the type of `s`, on its device."""

    def places(axis: int) -> Array:
        return arange(s.shape[axis]).reshape([n if x == axis else 1 for x, n in enumerate(s.shape)])

    squares = sum(places(axis) % 2 for axis in range(s.ndim - 1))
    plain = xp.ones_like(s) / (places(s.ndim - 1) + 1)
    return xp.stack([plain, plain * (1 + squares % 2)])


def is_coupled(xp: Any, probes: Array, results: Array) -> Array:
    """One flag for the batch, as a matrix that is spoilt need not be one that shows it.

    Subnormal slopes need not double exactly.
    """
    weights, plain, weighted = probes[1, ..., :1], results[0], results[1]
    slack = abs(plain) / 64 + float(xp.finfo(plain.dtype).tiny)
    return xp.any(abs(weighted - weights * plain) > slack)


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
