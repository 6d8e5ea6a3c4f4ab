"""The cutoffs of pinv that the library does not take: an absolute one, and arrays of either."""

import math
from numbers import Number
from typing import Any, TypeAlias

import numpy as np

from ._results import Array
from ._settings import checked_rtol, refuse_bool

# A float, or an array with a number for each matrix.
Cutoff: TypeAlias = Any

# The rtol of a call that gave none: the library's where atol is 0, and 0 elsewhere.
DEFAULT_RTOL = -1.0

_SCALARS = (int, float, Number, np.generic, str)


def default_in_eps(m: int, n: int) -> int:
    """The library's rtol for m x n matrices, as in src/core/geometry/pinv.h."""
    return max(min(m, n), 4 if max(m, n) > 32 else 0)


def checked_cutoff(name: str, value: Any) -> Cutoff | None:
    """None, a float, or an array that is yet to be converted."""
    if (
        value is None
        or isinstance(value, _SCALARS)
        or (type(value) is np.ndarray and not value.ndim)
    ):
        return checked_rtol(name, value)
    refuse_bool(name, value)
    return value


def check_shape(name: str, cutoff: Array, a: Array) -> None:
    """Raises ValueError unless the array broadcasts to the batch of `a`."""
    shape, batch = tuple(cutoff.shape), tuple(a.shape[:-2])
    sizes = zip(shape[::-1], batch[::-1], strict=False)
    # A size that Dask does not know is NaN, which is neither less nor greater.
    if len(shape) > len(batch) or any(x != 1 and (x < y or x > y) for x, y in sizes):
        raise ValueError(f"{name} must broadcast to the batch's shape {batch}, but has {shape}")


def reciprocals(xp: Any, atol: Cutoff, rtol: Cutoff, s: Array) -> Array:
    """1/s above both cutoffs, and 0 elsewhere, where no derivative sees the divisor.

    An array may be on a GPU or traced, so an entry that is negative or NaN cannot raise: it gives
    NaN.
    """
    ones, cut = xp.ones_like(s), xp.zeros_like(s)
    cutoffs = []
    for cutoff in (atol, rtol):
        if isinstance(cutoff, float):
            cutoffs.append(min(cutoff, float(xp.finfo(s.dtype).max)))
        else:
            each = xp.broadcast_to(cutoff[..., None], s.shape)
            ones, cut = (xp.where(each >= 0, x, xp.full_like(s, math.nan)) for x in (ones, cut))
            cutoffs.append(each)
    kept = (s > cutoffs[0]) & (s > cutoffs[1] * s[..., :1])
    return xp.where(kept, ones / xp.where(kept, s, ones), cut)
