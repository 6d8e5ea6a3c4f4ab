"""The slopes and curvatures of spectral's f: its Jacobian, and the Jacobian of that.

There are k^3 curvatures for k values, so they are found only if a second derivative can follow.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from .._derivatives.mixing import checked_slopes
from .._derivatives.toolkit import Function
from .._results import Array
from . import mixing

_Mode: TypeAlias = Callable[[Function, Array, Array], Array]

# The order in a program that is being traced, which may be differentiated later.
UNKNOWN = math.inf


def order_of(*arrays: Array) -> float:
    """How many derivatives are being taken of any of the arrays."""
    if not any(isinstance(x, jax.core.Tracer) for x in arrays):
        return 0
    if isinstance(jnp.add(0, 0), jax.core.Tracer):
        return UNKNOWN
    levels: list[None] = []

    @jax.custom_jvp
    def counted(x: Array) -> Array:
        return x

    @counted.defjvp
    def count(primals: Any, directions: Any) -> tuple[Array, Array]:
        levels.append(None)
        return counted(*primals), directions[0]

    counted(arrays)
    return len(levels)


def _like(unit: Array, s: Array) -> Array:
    """With the shape and the sharding of S."""
    return jnp.zeros_like(s) + jnp.broadcast_to(unit, s.shape)


def _column(f: Function, unit: Array, s: Array) -> Array:
    return jax.jvp(f, (s,), (_like(unit, s),))[1]


def _row(f: Function, unit: Array, s: Array) -> Array:
    values, pullback = jax.vjp(f, s)
    return pullback(_like(unit, values))[0]


def _jacobian(mode: _Mode, f: Function, s: Array) -> Array:
    each: Function = jax.vmap(lambda x: mode(f, x, s), out_axes=-1 if mode is _column else -2)
    return each(jnp.eye(s.shape[-1], dtype=s.dtype))


def _slopes(mode: _Mode, f: Function, s: Array) -> tuple[Array, Array]:
    """The Jacobian of f, and the flag for `checked_slopes`."""
    slopes = _jacobian(mode, f, s)
    if mode is _column:
        return slopes, mixing.flag_for(f, jax.linearize(f, s)[1], s)
    pullback = jax.vjp(f, s)[1]
    return slopes, mixing.flag_for(f, lambda x: pullback(x)[0], s)


def _curvatures(mode: _Mode, f: Function, s: Array) -> Array:
    def of(unit: Array) -> Array:
        return _jacobian(mode, partial(mode, f, unit), s)

    return jax.vmap(of, out_axes=-1 if mode is _column else -3)(jnp.eye(s.shape[-1], dtype=s.dtype))


def _derivatives(f: Function, s: Array, order: float) -> tuple[Array, Array, Array]:
    """A custom_vjp needs reverse mode. Under jit, only a second jvp of it fails while traced."""
    for mode in (_column, _row) if order > 1 else ():
        with suppress(*mixing.NO_DERIVATIVE):
            return *_slopes(mode, f, s), _curvatures(mode, f, s)
    if order:
        for mode in (_row,) if order > 1 else (_column, _row):
            with suppress(*mixing.NO_DERIVATIVE):
                return *_slopes(mode, f, s), None
    return None, None, None


def taylor_terms(f: Function, s: Array, order: float) -> tuple[Array | None, Array | None]:
    """None for one that is not needed or that f lacks, which is no error until it is needed."""
    slopes, flag, curvatures = _derivatives(f, s, order)
    can_read = not isinstance(flag, jax.core.Tracer)
    return checked_slopes(jnp, slopes, flag, can_read), curvatures
