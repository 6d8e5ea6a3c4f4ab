"""The Procrustes fit: centring, and the nearest rotation to the covariance.

Weights are never narrowed. Their ratios can exceed the range of the points' type and still matter:
one huge weight pins a point, and the small ones turn the cloud about it.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._adapter import Adapter
from .._arguments import convert_each, in_type
from .._derivatives.rules import Formulas
from .._derivatives.toolkit import Arrays, Toolkit
from .._dispatch import common_adapter
from .._operations import Argument, Operation, Shape, Shapes, broadcast
from .._results import Array, Status, WithInfo, result_type
from .._settings import Settings, checked_settings, replaced
from .._types import common_type
from .nearest_rotation import rotation_tangent
from .svd import SVD

_OVERFLOW = int(Status.OVERFLOW)


@result_type
class ProcrustesResult(NamedTuple):
    """The fit y ~ scale * x @ rotation.T + translation."""

    rotation: Array
    translation: Array
    scale: Array


def _shapes(_: Settings, x: Shape, y: Shape, weights: Shape | None) -> Shapes:
    if len(x) < 2 or x[-2:] != y[-2:]:
        raise ValueError(f"x and y must both have shape (..., n, d), but have shapes {x} and {y}")
    if weights is not None and weights[-1:] != x[-2:-1]:
        raise ValueError(
            f"weights must have shape (..., n) for x of shape {x}, but has shape {weights}"
        )
    batch = broadcast(x[:-2], y[:-2], () if weights is None else weights[:-1])
    if batch is None:
        raise ValueError(
            "the batch dimensions of x, y and weights do not broadcast: their shapes are "
            f"{x}, {y} and {weights}"
        )
    d = x[-1]
    return batch, ((*batch, d, d), (*batch, d), batch)


PROCRUSTES = Operation(
    "procrustes",
    (Argument("x"), Argument("y"), Argument("weights", 1, optional=True)),
    (Argument("rotation"), Argument("translation", 1), Argument("scale", 0)),
    _shapes,
    broadcasts=True,
)
PROCRUSTES_BACKWARD = PROCRUSTES.make_backward()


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


def _fit(settings: Settings, x: Array, y: Array, weights: Array | None) -> list[Array]:
    """The outputs and `info`: computed in the common type of all three, rounded to the points'."""
    points = {"x": x, "y": y}
    adapter = common_adapter(points, {"weights": weights})
    adapter, arrays = convert_each(adapter, points, {"weights": adapter.weights_in_range(weights)})
    x, y, weights = arrays["x"], arrays["y"], arrays.get("weights")
    if x.dtype == y.dtype and (weights is None or weights.dtype == x.dtype):
        return adapter.run(PROCRUSTES, settings, (x, y, weights))

    dtype, widest = common_type(x, y), common_type(*arrays.values())
    arrays = {name: in_type(adapter, name, array, widest) for name, array in arrays.items()}
    inputs = [arrays["x"], arrays["y"], arrays.get("weights")]
    if widest == dtype:
        return adapter.run(PROCRUSTES, settings, inputs)
    return adapter.as_one_call(inputs, partial(_rounded_fit, adapter, settings, inputs, dtype))


def procrustes(
    x: Array,
    y: Array,
    weights: Array | None = None,
    scale: bool = False,
    *,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """The least-squares fit y ~ scale * x @ rotation.T + translation (Kabsch, Umeyama).

    The batch dimensions of `x`, `y` and `weights` broadcast. The status is INVALID if a weight is
    negative or none is positive, and NOT_UNIQUE if other rotations fit as well, as with collinear
    points in three dimensions.

    Args:
        x: Points as rows, of shape (..., n, d).
        y: Where each point should go, of shape (..., n, d).
        weights: Of shape (..., n). None means all ones. A point of weight zero is ignored, even if
            it is NaN. With a wider type than the points', the fit is computed in that and rounded.
        scale: Whether to fit a scale. Otherwise it is 1.
        return_info: Whether to return `(result, info)`, with the `Status` of each fit.
        tie_rtol: As in `nearest_rotation`, for the covariance of the points.
        max_sweeps: As in `svd`.

    Returns:
        The named tuple (rotation, translation, scale), of shapes (..., d, d), (..., d) and (...).
        The rotation has det +1.

    Example:
        >>> import bsvd
        >>> x = [[1, 0], [-1, 0], [0, 1], [0, -1]]
        >>> y = [[5, 9], [5, 5], [3, 7], [7, 7]]
        >>> fit = bsvd.procrustes(x, y, scale=True)
        >>> fit.rotation.round(12)
        array([[ 0., -1.],
               [ 1.,  0.]])
        >>> fit.translation.round(12), float(fit.scale.round(12))
        (array([5., 7.]), 2.0)
    """
    if not isinstance(scale, (bool, np.bool_)):  # a number would look like a known scale
        raise TypeError(f"scale says whether to fit one, so must be a bool, but is {scale!r}")
    settings = checked_settings(return_info, tie_rtol, max_sweeps)
    if scale:
        settings = replaced(settings, fit_scale=True)
    rotation, translation, factor, info = _fit(settings, x, y, weights)
    result = ProcrustesResult(rotation, translation, factor)
    return WithInfo(result, info) if return_info else result


def _expanded(kit: Toolkit, inputs: Arrays, directions: Arrays) -> tuple[Arrays, Arrays]:
    """x, y and the weights, and their directions, all present and with the whole batch's shape."""
    xp, (x, y, weights) = kit.xp, (kit.upcast(array) for array in inputs)
    if weights is None:
        weights = xp.broadcast_to(kit.identity(1, x)[0], x.shape[-2:-1])
    batch = xp.broadcast_shapes(x.shape[:-2], y.shape[:-2], weights.shape[:-1])
    shapes = [(*batch, *x.shape[-2:])] * 2 + [(*batch, x.shape[-2])]
    point = [xp.broadcast_to(*pair) for pair in zip((x, y, weights), shapes, strict=True)]
    moves = zip(kit.or_zeros(directions, point), shapes, strict=True)
    return point, [xp.broadcast_to(*pair) for pair in moves]


def _centred(kit: Toolkit, fractions: Array, points: Array) -> tuple[Array, Array]:
    """The weighted mean and the points less it. The second pass is for a cloud far from 0."""
    mean = kit.product(fractions.mT, points)
    points = points - mean
    rest = kit.product(fractions.mT, points)
    return mean + rest, points - rest


def _unit(kit: Toolkit, fractions: Array, points: Array) -> Array:
    """A constant of the size of the points that count, in which their squares fit the type."""
    sizes = abs(kit.constant(points)) * kit.constant(fractions) ** 0.5
    if 0 in sizes.shape[-2:]:
        return 1
    size = kit.xp.amax(kit.xp.amax(sizes, -1), -1)[..., None, None]
    return kit.xp.where(size > 0, size, 1)


def _principal_axes(kit: Toolkit, covariance: Array, info: Array) -> Arrays:
    """Constant rotations that lay thin clouds along the axes, where their moments lose no digits.

    They would also make the rounding of a straight line look like a thickness.
    """
    u, _, vh = kit.run_upcast(SVD, Settings(signed=True), kit.constant(covariance))
    is_unique = ((info & int(Status.NOT_UNIQUE)) == 0)[..., None, None]
    return [kit.xp.where(is_unique, x, kit.identity(u.shape[-1], u)) for x in (vh.mT, u)]


def _tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    xp = kit.xp
    (x, y, weights), (dx, dy, dw) = _expanded(kit, inputs, directions)
    whole_fit = settings._replace(info=True, skipped=0, output_type=None)
    rotation, _, scale, info = kit.run(PROCRUSTES, whole_fit, (x, y, weights))
    scale, weights = scale[..., None, None], weights[..., None]

    # A point of weight zero is ignored even if it is not finite.
    usable = (weights != 0) | (xp.isfinite(x) & xp.isfinite(y)).all(-1)[..., None]
    x, y, weights = (xp.where(usable, array, 0) for array in (x, y, weights))
    dx, dy, dw = (xp.where(usable, array, 0) for array in (dx, dy, dw[..., None]))
    ones = xp.ones_like(weights)
    weight_sum = kit.inner(weights, ones)
    fractions = weights / weight_sum  # of the whole weight
    d_fractions = (dw - fractions * kit.inner(dw, ones)) / weight_sum

    # The centred points have mean zero, so a move of a mean leaves the moments as they are.
    (mean_x, x), (_, y) = _centred(kit, fractions, x), _centred(kit, fractions, y)
    d_mean_x = kit.product(d_fractions.mT, x) + kit.product(fractions.mT, dx)
    d_mean_y = kit.product(d_fractions.mT, y) + kit.product(fractions.mT, dy)
    x_unit, y_unit = _unit(kit, fractions, x), _unit(kit, fractions, y)
    x, dx, y, dy = x / x_unit, dx / x_unit, y / y_unit, dy / y_unit
    of_x, of_y = _principal_axes(kit, kit.product(y.mT, fractions * x), info)
    x, dx, y, dy = map(kit.product, (x, dx, y, dy), (of_x, of_x, of_y, of_y))
    # Across a thin cloud, the rounding of the mean may outweigh the light points.
    x, y = (points - kit.product(fractions.mT, points) for points in (x, y))
    weighted, d_weighted = fractions * x, d_fractions * x + fractions * dx
    covariance = kit.product(y.mT, weighted)
    d_covariance = kit.product(y.mT, d_weighted) + kit.product(dy.mT, weighted)
    (d_rotation,) = rotation_tangent(kit, settings, [covariance], [d_covariance])
    d_rotation, d_covariance = (kit.product(of_y, x, of_x.mT) for x in (d_rotation, d_covariance))

    d_scale = xp.zeros_like(scale)
    if settings.fit_scale:
        variance = kit.inner(weighted, x)
        d_variance = kit.inner(d_weighted, x) + kit.inner(weighted, dx)
        d_fit = kit.inner(rotation, d_covariance) * (y_unit / x_unit)
        d_scale = kit.quotient(d_fit - scale * d_variance, variance, variance != 0)
    d_image = kit.product(d_scale * mean_x + scale * d_mean_x, rotation.mT)
    d_image = d_image + scale * kit.product(mean_x, d_rotation.mT)
    return [d_rotation, (d_mean_y - d_image)[..., 0, :], d_scale[..., 0, 0]]


def _hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    point, directions = _expanded(kit, inputs, directions)
    return kit.vjp(lambda *x: _tangent(kit, settings, x, directions), point, gradients)


Formulas(PROCRUSTES, PROCRUSTES_BACKWARD, _tangent, _hessian, hessian_uses_vjp=True).register()
