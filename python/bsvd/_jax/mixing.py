"""Whether spectral's f mixes matrices, from its derivative."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from .._derivatives.mixing import mixing_flag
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


def flag_for(linear: Callable[[Array], Array], s: Array) -> Array | None:
    """`linear` is the derivative or its transpose. None if its operations rule it out."""
    equations = list(_equations(jax.make_jaxpr(linear)(s)))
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
