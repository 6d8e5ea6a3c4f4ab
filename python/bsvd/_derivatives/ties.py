"""When two singular values or eigenvalues count as equal: the thresholds of src/factor/ties.h."""

from .._results import Array
from .._settings import Settings
from .toolkit import Arrays, Toolkit

_WIDTH = 4
_MOST_WITHOUT_QR = 32  # rows; more get a QR, which mixes their errors unless they are graded


def lengths(kit: Toolkit, x: Array) -> Array:
    """The length of each row, at any scale."""
    largest = kit.xp.amax(abs(x), -1)[..., None]
    x = kit.quotient(x, largest, largest > 0)
    return largest[..., 0] * kit.xp.sqrt(kit.inner(x[..., None], x[..., None]))[..., 0, 0]


def tall_factors(kit: Toolkit, factors: Arrays) -> tuple[Array, Array, Array]:
    """The thin U, S and V of A or its transpose, whichever is tall, as constants."""
    u, s, vh = map(kit.constant, factors)
    u, v = u[..., : s.shape[-1]], vh.mT[..., : s.shape[-1]]
    return (v, s, u) if u.shape[-2] < v.shape[-2] else (u, s, v)


def rounding_levels(kit: Toolkit, factor: Array, s: Array) -> Array:
    """The length of each of A's rows, from U, or of its columns, from V, times eps."""
    return lengths(kit, factor * s[..., None, :] * kit.eps(s))


def _has_graded_rows(kit: Toolkit, of_rows: Array, s: Array) -> Array:
    """Whether the rows differ so much in length that fewer are long than there are columns."""
    rows, columns = of_rows.shape[-1], s.shape[-1]
    least = abs(s[..., :1]) * kit.eps(s) / (128 * (rows * columns) ** 0.5)
    return (of_rows >= least).sum(-1)[..., None] < columns


def thresholds(kit: Toolkit, settings: Settings, factors: Arrays, scale: Array = None) -> Array:
    """Each value's threshold. A given tie_rtol is relative to `scale`, by default the largest."""
    xp, (u, s, v) = kit.xp, tall_factors(kit, factors)
    largest = xp.broadcast_to(abs(s[..., :1]), s.shape)
    if settings.tie_rtol is not None:
        return settings.tie_rtol * (largest if scale is None else scale + 0 * largest)
    of_rotations = kit.eps(s) * s.shape[-1] ** 0.5
    rounding = of_rotations * largest
    if s.shape[-1]:
        of_columns, of_rows = rounding_levels(kit, v, s), rounding_levels(kit, u, s)
        by_columns = kit.product(of_columns[..., None, :], abs(v))[..., 0, :]
        by_rows = kit.product(of_rows[..., None, :], abs(u))[..., 0, :]
        if u.shape[-2] > _MOST_WITHOUT_QR:
            by_rows = xp.where(_has_graded_rows(kit, of_rows, s), by_rows, by_columns)
        rounding = xp.minimum(rounding, xp.minimum(by_columns, by_rows))
    return _WIDTH * xp.maximum(rounding, of_rotations / 2 * abs(s))


def column_thresholds(kit: Toolkit, s: Array, v: Array) -> Array:
    """The default `thresholds` for constant S and V, where the rows are not looked at."""
    of_rotations = kit.eps(s) * s.shape[-1] ** 0.5
    by_columns = kit.product(rounding_levels(kit, v, s)[..., None, :], abs(v))[..., 0, :]
    rounding = kit.xp.minimum(of_rotations * s[..., :1], by_columns)
    return _WIDTH * kit.xp.maximum(rounding, of_rotations / 2 * s)


def eigenvalue_thresholds(kit: Toolkit, settings: Settings, w: Array, v: Array) -> Array:
    """Each eigenvalue's threshold, as in src/ops/symmetric.h."""
    xp, w, v = kit.xp, kit.constant(w), kit.constant(v)
    n, eps = w.shape[-1], kit.eps(w)
    if not n:
        return w
    largest = xp.broadcast_to(xp.amax(abs(w), -1)[..., None], w.shape)
    if settings.tie_rtol is not None:
        return settings.tie_rtol * largest
    weights, scaled = v * v, eps * w[..., None]
    positive, negative = (kit.product(weights, xp.where(x > 0, x, 0)) for x in (scaled, -scaled))
    least = eps**0.5 * (positive + negative)
    is_indefinite = ((positive > least).any(-2) & (negative > least).any(-2))[..., None]
    of_rows = xp.where(is_indefinite, rounding_levels(kit, v, w)[..., None], positive + negative)
    rounding = xp.maximum(kit.product(weights.mT, of_rows)[..., 0], eps * abs(w))
    return _WIDTH * n**0.5 * xp.minimum(rounding, eps * largest)
