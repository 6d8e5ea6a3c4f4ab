"""Whether spectral's f mixes matrices or hides its slopes, from its derivative."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from .._derivatives.mixing import hiding_flag, mixing_flag
from .._derivatives.toolkit import Function
from .._results import Array

# What JAX raises for a function that a mode of differentiation cannot follow.
NO_DERIVATIVE = (NotImplementedError, TypeError, ValueError)

_ENTRYWISE = {"add", "add_any", "sub", "neg", "mul", "div", "select_n", "convert_element_type"}
_COLLECTIVE = ("psum", "ppermute", "all_gather", "all_to_all", "reduce_scatter")


def _equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for value in jax.tree.leaves(equation.params):
            if hasattr(value, "eqns"):
                yield from _equations(value)


def _is_local(equation: Any, batch: tuple[int, ...]) -> bool:
    name, batch_dims = equation.primitive.name, len(batch)
    if name == "reduce_sum":
        return all(axis >= batch_dims for axis in equation.params["axes"])
    if name == "broadcast_in_dim":
        kept = tuple(equation.params["broadcast_dimensions"][:batch_dims])
        return kept in ((), tuple(range(batch_dims)))
    if name in ("slice", "squeeze", "concatenate"):
        arrays = *equation.invars, *equation.outvars
        return all(x.aval.shape[:batch_dims] == batch for x in arrays)
    return name in _ENTRYWISE or name in ("jit", "pjit")  # whose own equations follow


def _is_zero(jaxpr: Any) -> bool:
    """Whether no path leads from the argument of a linear function to its result."""
    reached = set(map(id, jaxpr.invars))
    for equation in jaxpr.eqns:
        if not reached.isdisjoint(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
    return reached.isdisjoint(map(id, jaxpr.outvars))


def flag_for(f: Function, linear: Function, s: Array) -> Array | None:
    """`linear` is f's derivative or its transpose. None if its operations show that it is sound."""
    traced = jax.make_jaxpr(linear)(s)
    if _is_zero(traced.jaxpr):
        return hiding_flag(jnp, f, s, f(s))
    equations = list(_equations(traced))
    if any(x.primitive.name.startswith(_COLLECTIVE) for x in equations):
        return jnp.logical_not(False)  # under jit, a tracer
    count = math.prod(s.shape[:-1])
    if not s.size or count == 1 or all(_is_local(x, s.shape[:-1]) for x in equations):
        return None
    bits = (count - 1).bit_length()
    check = partial(mixing_flag, jnp, s, bits, jnp.arange, jax.vmap(linear))
    with jax.debug_nans(False), jax.debug_infs(False):
        # Only what is linear has a transpose, and that keeps infinities. JAX asserts it.
        with suppress(*NO_DERIVATIVE, AssertionError):
            return check(jax.vmap(lambda x: jax.linear_transpose(linear, s)(x)[0]), False)
        with suppress(*NO_DERIVATIVE):
            return check(jax.vmap(lambda x: jax.vjp(linear, jnp.zeros_like(s))[1](x)[0]), True)
        return check(None, True)
