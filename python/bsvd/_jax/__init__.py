"""JAX arrays and tracers, on the CPU or a CUDA GPU."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import _library, _numpy
from .._adapter import Adapter, symmetric_part
from .._results import Array
from .._types import OUT_OF_RANGE, not_integers, wrong_type
from . import primitive
from .derivatives import KIT


@jax.custom_jvp
def _mirrored(a: Array) -> Array:
    """JAX may flush subnormals wherever it sees floats, so this moves integers."""
    bits = a.view(f"uint{8 * a.dtype.itemsize}")
    return jnp.where(jnp.tri(a.shape[-1], dtype=bool), bits, bits.mT).view(a.dtype)


_mirrored.defjvps(lambda direction, *_: symmetric_part(direction))


def _is_on_host(value: object) -> bool:
    return not any(isinstance(x, jax.Array) for x in jax.tree.leaves(value))


def _in_float32_range(weights: Array) -> Array:
    """Scales each cloud's weights down from 1, and closes their gaps to a factor of 2^64 at most.

    Across such a gap the lighter points decide only what the heavier ones leave open, and how they
    do so does not depend on its width.
    """
    fractions, exponents = np.frexp(weights)
    order = np.argsort(-exponents)
    falling = np.take_along_axis(exponents, order, -1)
    steps = np.maximum(np.diff(falling, prepend=falling[..., :1]), -64)
    np.put_along_axis(exponents, order, steps.cumsum(-1), -1)
    return np.ldexp(fractions, exponents)


def _has_64_bits() -> bool:
    return bool(jax.dtypes.canonicalize_dtype(float) == np.float64)


def _check_float32_range(weights: Array) -> None:
    sizes, limits = abs(weights[np.isfinite(weights) & (weights != 0)]), np.finfo(np.float32)
    if ((sizes < limits.tiny) | (sizes > limits.max)).any():
        raise ValueError(
            f"weights run from {sizes.min():.3g} to {sizes.max():.3g}, which is beyond float32: "
            "scale them, or set jax_enable_x64"
        )


class JaxArrays(Adapter):
    """JAX's arrays and tracers."""

    toolkit = KIT
    run = staticmethod(primitive.run)
    mirrored = staticmethod(_mirrored)

    def takes(self, other: Adapter) -> bool:
        return other is _numpy.ADAPTER

    def convert(self, name: str, value: object, dtype: str | None = None) -> Array:
        if not isinstance(value, jax.Array) and _is_on_host(value):
            value = _numpy.ADAPTER.convert(name, value, dtype)
        array = jnp.asarray(value)
        if array.dtype.name in _library.DTYPES:
            return array
        if jnp.issubdtype(array.dtype, jnp.integer) or array.dtype == bool:
            return array.astype(dtype or float)
        raise wrong_type(name, array.dtype)

    def integers(self, name: str, value: Array) -> Array:
        if not isinstance(value, jax.Array) and _is_on_host(value):
            value = _numpy.ADAPTER.integers(name, value)
            if not _has_64_bits():  # JAX would drop the upper bits
                value = np.where(value.astype(np.int32) == value, value, OUT_OF_RANGE)
        array = jnp.asarray(value)
        if not jnp.issubdtype(array.dtype, jnp.integer):
            raise not_integers(name, array.dtype)
        if array.dtype.name in ("int32", "int64"):
            return array
        signed = array.astype(int)
        is_unsigned = jnp.issubdtype(array.dtype, jnp.unsignedinteger)
        return jnp.where(signed < 0, OUT_OF_RANGE, signed) if is_unsigned else signed

    def namespace(self, array: Array) -> Any:
        return jnp

    def weights_in_range(self, weights: object, may_change: bool) -> object:
        if weights is None or _has_64_bits() or not _is_on_host(weights):
            return weights
        array = _numpy.ADAPTER.convert("weights", weights, "float32")
        if array.dtype != np.float64 or not array.ndim:
            return array
        if may_change:
            return _in_float32_range(array)
        _check_float32_range(array)
        return array
