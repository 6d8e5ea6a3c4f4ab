"""Finds an f of `spectral` whose result for one matrix depends on the values of another.

f's Jacobian is taken for all matrices at once, which such an f would spoil. So its first row or
column is taken once more, with every second matrix weighted twice. That must double just those.
"""

import math
from typing import Any

from .._results import Array

MESSAGE = (
    "f(S) for one matrix depends on the values of another, so spectral has no derivative of it. "
    "Reduce over the last axis alone, as in s / s.sum(-1, keepdims=True)."
)


def is_coupled(xp: Any, weights: Array, plain: Array, weighted: Array) -> Array:
    """For each matrix. Subnormal slopes need not double exactly."""
    slack = abs(plain) / 64 + float(xp.finfo(plain.dtype).tiny)
    return xp.any(abs(weighted - weights * plain) > slack, -1)


def checked(xp: Any, slopes: Array, coupled: Array | None, may_look: bool) -> Array:
    """The slopes. A flag that is traced or on a GPU cannot raise, and makes them NaN."""
    if coupled is None:
        return slopes
    if not may_look:
        return xp.where(coupled[..., None, None], math.nan, slopes)
    if coupled.any():
        raise ValueError(MESSAGE)
    return slopes
