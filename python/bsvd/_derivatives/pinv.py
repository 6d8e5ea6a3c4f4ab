"""The pseudo-inverse, to the second order: the transpose of U f(S) Vh for f = 1/s or 0."""

from typing import NamedTuple

from .._cutoffs import default_in_eps
from .._operations import PINV_BACKWARD
from .._results import Array
from .._settings import Settings
from .curvature import along, from_parts, parts_of, second_derivative
from .ties import lengths, line_rounding, tall_factors, thresholds
from .toolkit import Arrays, Toolkit


class _Nodes(NamedTuple):
    x: Array
    value: Array
    tau: Array


def tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    return [kit.run_wide(PINV_BACKWARD, settings, *inputs, directions[0].mT)[0].mT]


def _cutoffs(kit: Toolkit, settings: Settings, a: Array, factors: Arrays) -> Array:
    """As in src/core/geometry/pinv.h."""
    u, s, v = tall_factors(kit, factors)
    if settings.pinv_rtol is not None:
        return settings.pinv_rtol * s[..., :1]
    m, n = u.shape[-2:]
    cutoff = default_in_eps(m, n) * kit.eps(s) * s[..., :1]
    if a.dtype.itemsize != 2:
        return cutoff
    of_rows, of_columns = (
        lengths(kit, x.mT * line_rounding(kit, x, s)[..., None, :]) for x in (u, v)
    )
    of_input = kit.xp.minimum(of_rows * (m / n) ** 0.5, of_columns) * (kit.eps(a) / kit.eps(s))
    return kit.xp.maximum(cutoff, of_input)


def hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    xp, (a,) = kit.xp, inputs
    factors = kit.frozen_factors("pinv", settings, a)
    s = factors[1]
    kept, tau = s > _cutoffs(kit, settings, a, factors), thresholds(kit, settings, factors, s)
    unit = xp.where(s[..., :1] > 0, s[..., :1], 1)  # so that cubes stay in range
    s, tau = s / unit, tau / unit
    inverse = kit.quotient(1, s, kept)

    def nodes(axis: int, sign: int) -> _Nodes:
        signed = sign * s, sign * inverse, abs(sign) * tau
        return _Nodes(*(along(axis, x if sign else x[..., :1]) for x in signed))

    def over_gap(one: _Nodes, other: _Nodes) -> Array:
        gap = one.x - other.x
        return kit.quotient(1, gap, abs(gap) > xp.maximum(one.tau, other.tau))

    def odd_one_out(p: _Nodes, q: _Nodes, r: _Nodes) -> Array:
        """The difference if p alone is kept, or p alone is cut. Otherwise 0."""
        alone_kept = xp.where((q.value == 0) & (r.value == 0), p.value, 0)
        alone_cut = xp.where(p.value == 0, (p.x - q.x - r.x) * q.value * r.value, 0)
        return (alone_kept + alone_cut) * over_gap(p, q) * over_gap(p, r)

    def differences(middle: int, last: int) -> Array:
        p, q, r = nodes(0, 1), nodes(1, middle), nodes(2, last)
        all_kept = p.value * q.value * r.value
        return all_kept + odd_one_out(p, q, r) + odd_one_out(q, r, p) + odd_one_out(r, p, q)

    unit = unit[..., None]
    x, z = (parts_of(kit, factors, x / unit) for x in (gradients[0].mT, directions[0]))
    return [from_parts(kit, factors, second_derivative(kit, differences, x, z)) / unit]
