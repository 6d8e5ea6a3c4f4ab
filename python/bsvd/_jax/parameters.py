"""Keeps the slopes of spectral's f out of a first derivative in its parameters.

The slopes count only as factors of A's displacement, which is zero until A is differentiated. Till
then a parameter gets a zero gradient through them, even where JAX would make that 0 * inf.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .._results import Array

# Takes x and A. Gives x, which counts only as such a factor. Its transpose, with `is_zero`, takes
# a multiple of the displacement and gives zeros.
_FACTOR = Primitive("bsvd_factor")


def _evaluate(x: Array, _: Array, *, is_zero: bool) -> Array:
    return jnp.zeros_like(x) if is_zero else x


def _differentiate(operands: Any, directions: Any, *, is_zero: bool) -> tuple[Array, Array]:
    (x, a), (dx, da) = operands, directions
    moves = not isinstance(da, ad.Zero)
    if not (isinstance(dx, ad.Zero) or (moves and is_zero)):
        dx = _FACTOR.bind(dx, a, is_zero=is_zero)
    return x if moves and not is_zero else _FACTOR.bind(x, a, is_zero=is_zero), dx


def _transpose(cotangent: Array, _: Array, a: Array, *, is_zero: bool) -> tuple[Array, None]:
    if isinstance(cotangent, ad.Zero):
        return None, None
    return _FACTOR.bind(cotangent, a, is_zero=not is_zero), None


_FACTOR.def_impl(_evaluate)
_FACTOR.def_abstract_eval(lambda x, a, is_zero: x)
mlir.register_lowering(_FACTOR, mlir.lower_fun(_evaluate, multiple_results=False))
ad.primitive_jvps[_FACTOR] = _differentiate
ad.primitive_transposes[_FACTOR] = _transpose
batching.primitive_batchers[_FACTOR] = lambda x, dims, **how: (_FACTOR.bind(*x, **how), dims[0])


def for_slopes(f: Callable[[Array], Array], s: Array, a: Array) -> Callable[[Array], Array]:
    """The same f, with each traced array that it closes over marked as a factor."""
    try:
        traced = jax.make_jaxpr(f)(s)
    except (TypeError, IndexError):  # f looks at its values
        return f
    closure = [
        _FACTOR.bind(x, a, is_zero=False) if isinstance(x, jax.core.Tracer) else x
        for x in traced.consts
    ]
    return lambda x: jax.core.eval_jaxpr(traced.jaxpr, closure, x)[0]
