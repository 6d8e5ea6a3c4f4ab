"""JAX arrays and tracers, on the CPU or a CUDA GPU."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeAlias

import jax
import jax.numpy as jnp

from .. import _library, _numpy
from .._adapter import Adapter, merged_info, spectral_settings, wrong_type
from .._derivatives.spectral import MAP
from .._operations import SVD, Operation
from .._results import Array
from .._settings import Settings
from .._shapes import Shape
from . import primitive
from .derivatives import KIT

_Function: TypeAlias = Callable[[Array], Array]

# What JAX raises for a function that a mode of differentiation cannot follow.
_NO_DERIVATIVE = (NotImplementedError, TypeError, ValueError)


def _forward_slopes(f: _Function, s: Array) -> Array:
    """The function acts on each value alone, so one direction gives every slope."""
    return jax.jvp(f, (s,), (jnp.ones_like(s),))[1]


def _reverse_slopes(f: _Function, s: Array) -> Array:
    values, pullback = jax.vjp(f, s)
    return pullback(jnp.ones_like(values))[0]


def _slopes_and_curvatures(f: _Function, s: Array) -> tuple[Array | None, Array | None]:
    """None for one that f lacks, which is no error until a derivative needs it.

    A custom_vjp needs reverse mode. Under jit, only a second jvp of it fails while it is traced.
    """
    for slopes in (_forward_slopes, _reverse_slopes):
        with suppress(*_NO_DERIVATIVE):
            return slopes(f, s), slopes(partial(slopes, f), s)
    with suppress(*_NO_DERIVATIVE):
        return _reverse_slopes(f, s), None
    return None, None


def _mean_with_transpose(a: Array) -> Array:
    return a / 2 + a.mT / 2


@jax.custom_jvp
def _symmetric_part(a: Array) -> Array:
    """What jax.numpy decomposes, so that the gradient is symmetric too.

    An entry that equals its mirror image keeps its bits. JAX flushes subnormals in arithmetic and
    in comparisons, so integers make that choice.
    """
    bits = a.view(f"uint{8 * a.dtype.itemsize}")
    both_zero = (bits | bits.mT) << 1 == 0
    mean = _mean_with_transpose(a).view(bits.dtype)
    return jnp.where((bits == bits.mT) | both_zero, bits, mean).view(a.dtype)


_symmetric_part.defjvps(lambda direction, *_: _mean_with_transpose(direction))


class _Jax(Adapter):
    def takes(self, other: Adapter) -> bool:
        return other is _numpy.ADAPTER

    def convert(self, name: str, value: object, dtype: str | None = None) -> Array:
        array = jnp.asarray(value)
        if array.dtype.name in _library.DTYPES:
            return array
        if jnp.issubdtype(array.dtype, jnp.integer) or array.dtype == bool:
            return array.astype(dtype or float)
        raise wrong_type(name, array.dtype)

    def zeros(self, like: Array, shape: Shape) -> Array:
        return jnp.zeros_like(like, shape=shape)

    def hermitian(self, a: Array) -> Array:
        return _symmetric_part(super().hermitian(a))

    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        return primitive.run(operation, settings, inputs)

    def spectral(self, settings: Settings, a: Array, f: _Function) -> tuple[Array, Array | None]:
        for_svd, for_product = spectral_settings(settings, a.dtype)
        u, s, vh, svd_info = self.run(SVD, for_svd, (jax.lax.stop_gradient(a),))
        values, slopes, curvatures = f(s), None, None
        if isinstance(a, jax.core.Tracer):
            # Inside shard_map, reverse mode would otherwise add up the devices' slopes.
            s, values = primitive.varying_alike([s, values])
            slopes, curvatures = _slopes_and_curvatures(f, s)
            if slopes is None:
                a = KIT.frozen(a, "a derivative of spectral needs one of f")
        y, info = self.run(MAP, for_product, (a, values, slopes, curvatures, u, s, vh))
        return y, merged_info(svd_info, info)


ADAPTER = _Jax()
