"""The Procrustes fit: centring, and the nearest rotation to the covariance."""

from typing import Any, NamedTuple

import numpy as np

from .._derivatives.clouds import Clouds, register_from_tangent, with_value, with_whole_batch
from .._derivatives.toolkit import Arrays, Toolkit
from .._operations import SELECTION, WEIGHTS, Argument, Operation, Shape, Shapes
from .._results import Array, Status, WithInfo, result_type
from .._sets import batch_of_sets, is_nested, run_on_sets, run_weighted, with_center
from .._settings import Settings, checked_settings, replaced
from .nearest_rotation import rotation_tangent
from .svd import SVD

_MOST_LEAK = 16  # times eps


@result_type
class ProcrustesResult(NamedTuple):
    """The fit y ~ scale * x @ rotation.T + translation."""

    rotation: Array
    translation: Array
    scale: Array


def _shapes(_: Settings, x: Shape, y: Shape, *others: Shape | None) -> Shapes:
    if len(x) < 2 or x[-2:] != y[-2:]:
        raise ValueError(f"x and y must both have shape (..., n, d), but have shapes {x} and {y}")
    batch, d = batch_of_sets({"x": x, "y": y}, *others), x[-1]
    return batch, ((*batch, d, d), (*batch, d), batch)


_INPUTS = Argument("x"), Argument("y"), WEIGHTS
_FIT = (
    Argument("rotation", per="set"),
    Argument("translation", 1, per="set"),
    Argument("scale", 0, per="set"),
)
PROCRUSTES = Operation("procrustes", _INPUTS, _FIT, _shapes, broadcasts=True)
_OF_SETS = Operation("procrustes_of_sets", _INPUTS + SELECTION, _FIT, _shapes, broadcasts=True)


def procrustes(
    x: Array,
    y: Array,
    weights: Array | None = None,
    scale: bool = False,
    *,
    center: bool = True,
    offsets: Array | None = None,
    indices: Array | None = None,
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
        center: Whether to fit a translation. Otherwise it is 0, and the rows are directions.
        offsets: As in `pca`.
        indices: As in `pca`. They pick the same rows of `x` and `y`.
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
    settings, points = with_center(settings, center), {"x": x, "y": y}
    if offsets is None and indices is None and not is_nested(x):
        rotation, translation, factor, info = run_weighted(PROCRUSTES, settings, points, weights)
    else:
        results = run_on_sets(_OF_SETS, settings, points, weights, offsets, indices)
        rotation, translation, factor, info = results
    result = ProcrustesResult(rotation, translation, factor)
    return WithInfo(result, info) if return_info else result


def _principal_axes(clouds: Clouds, is_unique: Array) -> tuple[Arrays, Arrays]:
    """Constant rotations that lay thin clouds along the axes, where their moments lose no digits.

    They would also make the rounding of a straight line look like a thickness. The first pass finds
    the long axes and the second the short ones. The turned clouds are returned too, as constants.
    """
    kit, sets, fractions = clouds.kit, clouds.sets, clouds.kit.constant(clouds.fractions)
    rows, passes = [kit.constant(x.rows) for x in clouds.clouds], []
    for _ in range(2):
        covariance = sets.moment(rows[1], fractions * rows[0])
        u, _, vh = kit.run_upcast(SVD, Settings(signed=True), covariance)
        passes.append(
            [kit.xp.where(is_unique, x, kit.identity(u.shape[-1], u)) for x in (vh.mT, u)]
        )
        # Across a thin cloud, the rounding of the mean may outweigh the light points.
        rows = [clouds.centred(x, fractions)[1] for x in map(sets.times, rows, passes[-1])]
    return [*map(kit.product, *passes)], rows


def _without_leaks(clouds: Clouds, x: Array, y: Array, allowed: Array) -> Arrays:
    """Constant clouds, less what the axes' rounding has put of long coordinates into short ones.

    Then come the entries of the covariance that this makes zero. They must be exactly so, or its
    SVD would have the same rounding, which the weights of heavy points magnify.
    """
    kit, sets, fractions = clouds.kit, clouds.sets, clouds.kit.constant(clouds.fractions)
    covariance = sets.moment(y, fractions * x)
    sizes = kit.xp.diagonal(covariance, 0, -2, -1)[..., None]
    is_leak = abs(covariance) + abs(covariance.mT) < _MOST_LEAK * kit.eps(x) * sizes
    is_leak = is_leak & allowed & (sizes > 4 * abs(sizes.mT))
    x, y = (
        clouds.centred(rows - sets.times(rows, kit.quotient(c, sizes, is_leak)), fractions)[1]
        for rows, c in ((x, covariance), (y, covariance.mT))
    )
    return x, y, is_leak | is_leak.mT


def _is_correlated(clouds: Clouds, x: Array, y: Array) -> Array:
    """For constant clouds, a column: where the covariance's diagonal is no small remainder."""
    excess = 64 * x * y - abs(x * y)
    return clouds.sets.moment(excess, clouds.kit.constant(clouds.fractions)) > 0


def _tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    operation = PROCRUSTES if len(inputs) == len(_INPUTS) else _OF_SETS
    inputs, directions = with_whole_batch(kit, operation, inputs, directions)
    whole_fit = settings._replace(info=True, skipped=0, output_type=None)
    rotation, _, scale, info = kit.run(operation, whole_fit, inputs)
    scale = scale[..., None, None]
    clouds = Clouds(kit, settings, inputs, directions, info)
    sets, fractions, d_fractions = clouds.sets, clouds.fractions, clouds.d_fractions

    # The centred points have mean zero, so a move of a mean leaves the moments as they are.
    (mean_x, d_mean_x, x_unit, x, dx), (_, d_mean_y, y_unit, y, dy) = clouds.clouds
    is_unique = ((info & int(Status.NOT_UNIQUE)) == 0)[..., None, None]
    (of_x, of_y), turned = _principal_axes(clouds, is_unique)
    x, dx, y, dy = map(sets.times, (x, dx, y, dy), (of_x, of_x, of_y, of_y))
    is_firm = is_unique & _is_correlated(clouds, *turned)
    fixed_x, fixed_y, is_zero = _without_leaks(clouds, turned[0], turned[1], is_firm)
    x, y = with_value(kit, x, fixed_x), with_value(kit, y, fixed_y)
    weighted = fractions * x
    covariance = sets.moment(y, weighted)
    covariance = covariance - kit.xp.where(is_zero, kit.constant(covariance), 0)
    x_spin, dx = clouds.without_spin(x, dx, y, covariance, is_firm)
    y_spin, dy = clouds.without_spin(y, dy, x, covariance, is_firm)
    d_weighted = d_fractions * x + fractions * dx
    d_covariance = sets.moment(y, d_weighted) + sets.moment(dy, weighted)
    (d_rotation,) = rotation_tangent(kit, settings, [covariance], [d_covariance])
    d_rotation, d_covariance = (kit.product(of_y, x, of_x.mT) for x in (d_rotation, d_covariance))
    d_rotation = d_rotation + kit.product(rotation, kit.product(of_x, x_spin, of_x.mT))
    d_rotation = d_rotation - kit.product(of_y, y_spin, of_y.mT, rotation)

    d_scale = kit.xp.zeros_like(scale)
    if settings.fit_scale:
        variance = sets.inner(weighted, x)
        d_variance = sets.inner(d_weighted, x) + sets.inner(weighted, dx)
        d_fit = kit.inner(rotation, d_covariance) * (y_unit / x_unit)
        d_scale = kit.quotient(d_fit - scale * d_variance, variance, variance != 0)
    d_image = kit.product(d_scale * mean_x + scale * d_mean_x, rotation.mT)
    d_image = d_image + scale * kit.product(mean_x, d_rotation.mT)
    return [d_rotation, (d_mean_y - d_image)[..., 0, :], d_scale[..., 0, 0]]


for _forward in (PROCRUSTES, _OF_SETS):
    register_from_tangent(_forward, _tangent)
