"""Procrustes for points and weights of any types.

Weights are never narrowed. Their ratios can exceed the range of the points' type and still matter:
one huge weight pins a point, and the small ones turn the cloud about it.
"""

from functools import partial

from ._adapter import Adapter
from ._dispatch import common_adapter, convert_each, in_type
from ._operations import PROCRUSTES
from ._results import Array, Status
from ._settings import Settings
from ._types import common_type

_OVERFLOW = int(Status.OVERFLOW)


def _rounded_fit(
    adapter: Adapter, settings: Settings, inputs: list[Array], dtype: str
) -> list[Array]:
    xp = adapter.namespace(inputs[0])
    *outputs, info = adapter.run(PROCRUSTES, settings, inputs)
    # Not every framework goes from float64 to 16 bits in one step, so none does.
    rounded = [adapter.cast(adapter.cast(x, "float32"), dtype) for x in outputs]
    rotation, translation, scale = [(x + xp.zeros_like(x))[...] for x in rounded]  # without -0
    if settings.info:
        too_large = xp.any(xp.isinf(translation), axis=-1) | xp.isinf(scale)
        info = xp.where(too_large, info | _OVERFLOW, info)
    return [rotation, translation, scale, info]


def fit(settings: Settings, x: Array, y: Array, weights: Array | None) -> list[Array]:
    """The outputs and `info`: computed in the common type of all three, rounded to the points'."""
    points = {"x": x, "y": y}
    adapter = common_adapter(points, {"weights": weights})
    adapter, arrays = convert_each(adapter, points, {"weights": adapter.held_weights(weights)})
    x, y, weights = arrays["x"], arrays["y"], arrays.get("weights")
    if x.dtype == y.dtype and (weights is None or weights.dtype == x.dtype):
        return adapter.run(PROCRUSTES, settings, (x, y, weights))

    dtype, wide = common_type(x, y), common_type(*arrays.values())
    arrays = {name: in_type(adapter, name, array, wide) for name, array in arrays.items()}
    inputs = [arrays["x"], arrays["y"], arrays.get("weights")]
    if wide == dtype:
        return adapter.run(PROCRUSTES, settings, inputs)
    return adapter.as_one_call(inputs, partial(_rounded_fit, adapter, settings, inputs, dtype))
