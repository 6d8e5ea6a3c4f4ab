"""The Procrustes fit, to any order: centring, and the nearest rotation to the covariance."""

from .._operations import PROCRUSTES, SVD
from .._results import Array, Status
from .._settings import Settings
from .polar import rotation_tangent
from .toolkit import Arrays, Toolkit


def _broadcast(kit: Toolkit, inputs: Arrays, directions: Arrays) -> tuple[Arrays, Arrays]:
    """x, y and the weights, and their directions, all present and with the whole batch's shape."""
    xp, (x, y, weights) = kit.xp, (kit.wide(array) for array in inputs)
    if weights is None:
        weights = xp.broadcast_to(kit.identity(1, x)[0], x.shape[-2:-1])
    batch = xp.broadcast_shapes(x.shape[:-2], y.shape[:-2], weights.shape[:-1])
    shapes = [(*batch, *x.shape[-2:])] * 2 + [(*batch, x.shape[-2])]
    point = [xp.broadcast_to(*pair) for pair in zip((x, y, weights), shapes, strict=True)]
    moves = zip(kit.or_zeros(directions, point), shapes, strict=True)
    return point, [xp.broadcast_to(*pair) for pair in moves]


def _centred(kit: Toolkit, shares: Array, points: Array) -> tuple[Array, Array]:
    """The weighted mean and the points less it. The second pass is for a cloud far from 0."""
    mean = kit.product(shares.mT, points)
    points = points - mean
    rest = kit.product(shares.mT, points)
    return mean + rest, points - rest


def _unit(kit: Toolkit, shares: Array, points: Array) -> Array:
    """A constant of the size of the points that count, in which their squares fit the type."""
    sizes = abs(kit.constant(points)) * kit.constant(shares) ** 0.5
    if 0 in sizes.shape[-2:]:
        return 1
    size = kit.xp.amax(kit.xp.amax(sizes, -1), -1)[..., None, None]
    return kit.xp.where(size > 0, size, 1)


def _frames(kit: Toolkit, covariance: Array, info: Array) -> Arrays:
    """Constant rotations that lay thin clouds along the axes, where their moments lose no digits.

    They would also make the rounding of a straight line look like a thickness.
    """
    u, _, vh = kit.run_wide(SVD, Settings(signed=True), kit.constant(covariance))
    is_unique = ((info & int(Status.NOT_UNIQUE)) == 0)[..., None, None]
    return [kit.xp.where(is_unique, x, kit.identity(u.shape[-1], u)) for x in (vh.mT, u)]


def tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    xp = kit.xp
    (x, y, weights), (dx, dy, dw) = _broadcast(kit, inputs, directions)
    whole_fit = settings._replace(info=True, skipped=0, output_type=None)
    rotation, _, scale, info = kit.run(PROCRUSTES, whole_fit, (x, y, weights))
    scale, weights = scale[..., None, None], weights[..., None]

    # A point of weight zero is ignored even if it is not finite.
    usable = (weights != 0) | (xp.isfinite(x) & xp.isfinite(y)).all(-1)[..., None]
    x, y, weights = (xp.where(usable, array, 0) for array in (x, y, weights))
    dx, dy, dw = (xp.where(usable, array, 0) for array in (dx, dy, dw[..., None]))
    ones = xp.ones_like(weights)
    whole = kit.inner(weights, ones)
    shares = weights / whole
    d_shares = (dw - shares * kit.inner(dw, ones)) / whole

    # The centred points have mean zero, so a move of a mean leaves the moments as they are.
    (mean_x, x), (_, y) = _centred(kit, shares, x), _centred(kit, shares, y)
    d_mean_x = kit.product(d_shares.mT, x) + kit.product(shares.mT, dx)
    d_mean_y = kit.product(d_shares.mT, y) + kit.product(shares.mT, dy)
    x_unit, y_unit = _unit(kit, shares, x), _unit(kit, shares, y)
    x, dx, y, dy = x / x_unit, dx / x_unit, y / y_unit, dy / y_unit
    of_x, of_y = _frames(kit, kit.product(y.mT, shares * x), info)
    x, dx, y, dy = map(kit.product, (x, dx, y, dy), (of_x, of_x, of_y, of_y))
    # Across a thin cloud, the rounding of the mean may outweigh the light points.
    x, y = (points - kit.product(shares.mT, points) for points in (x, y))
    weighted, d_weighted = shares * x, d_shares * x + shares * dx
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


def hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    point, directions = _broadcast(kit, inputs, directions)
    given = [index for index, gradient in enumerate(gradients) if gradient is not None]

    def moved(*point: Array) -> Arrays:
        result = tangent(kit, settings, point, directions)
        return [result[index] for index in given]

    return kit.vjp(moved, point, [gradients[index] for index in given])
