"""The null vector v, to the second order."""

from .._operations import NULL_VECTOR, NULL_VECTOR_BACKWARD, SVD, tangent_of
from .._results import Array
from .._settings import Settings
from .ties import thresholds
from .toolkit import Arrays, Toolkit

# An operation of its own, because a formula in U and Vh has no derivative at ties.
TANGENT = tangent_of(NULL_VECTOR)


def _null_thresholds(kit: Toolkit, settings: Settings, factors: Arrays, n: int) -> Array:
    """For each value and the last one, which for a wide matrix is a zero of the padding."""
    s = factors[1]
    last_but_one = s[..., max(n - 2, 0), None] if s.shape[-1] >= max(n - 1, 1) else 0
    tau = thresholds(kit, settings, factors, last_but_one)
    return kit.xp.maximum(tau, tau[..., -1:]) if s.shape[-1] == n else tau


def evaluate_tangent(kit: Toolkit, settings: Settings, inputs: Arrays) -> list[Array]:
    """The transpose of the formula in src/core/geometry/null_vector.h."""
    a, da = inputs
    m, n = a.shape[-2:]
    u, s, vh = factors = kit.run_wide(SVD, settings._replace(vectors=True, full=False), a)
    v = kit.run_wide(NULL_VECTOR, settings, a)[0][..., None, :] if m < n else vh[..., -1:, :]
    s, least = s[..., None, :], s[..., None, -1:] if m >= n else 0
    pull = kit.product(v, da.mT, u)
    if m >= n:
        mean = s / 2 + least / 2  # the sum could overflow
        shares = [kit.quotient(x / 2, mean, mean > 0) for x in (s, least)]
        pull = shares[0] * pull + shares[1] * kit.product(u[..., -1:].mT, da, vh.mT)
        pull = pull * (1 - kit.identity(n, s)[-1])
    apart = s - least > _null_thresholds(kit, settings, factors, n)[..., None, :]
    dv = -kit.product(kit.quotient(pull, s - least, apart), vh)[..., 0, :]
    if not settings.info:
        return [dv, None]
    return [dv, kit.run(NULL_VECTOR_BACKWARD, settings, (a, kit.product(pull, vh)[..., 0, :]))[-1]]


def tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    return kit.run_wide(TANGENT, settings, *inputs, *directions)


def hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    """The derivative of the backward -(A w) v' - (A v) w', where (A' A - s_n^2) w = g, across v.

    It works in the basis V, where A is U S and so A v does not cancel, and with the last value but
    one as the unit, so that squares stay in range.
    """
    xp, (m, n) = kit.xp, inputs[0].shape[-2:]
    u, s, vh = factors = kit.frozen_factors("null_vector", settings, inputs[0], full=m < n)
    padding = kit.identity(n, s)[: min(m, n)]
    tau = _null_thresholds(kit, settings, factors, n)
    s, tau = (kit.product(x[..., None, :], padding).mT for x in (s, tau))
    last_but_one = s[..., max(n - 2, 0), None, :]
    unit = xp.where(last_but_one > 0, last_but_one, 1)
    s, tau = s / unit, tau / unit
    a, z = kit.product(u, padding) * s.mT, kit.product(directions[0], vh.mT) / unit
    g, least = kit.product(vh, gradients[0][..., None]), s[..., -1:, :]
    v = xp.broadcast_to(kit.identity(n, s)[:, -1:], s.shape)

    def solve(x: Array) -> Array:
        return kit.quotient(x, (s - least) * (s + least), s - least > tau)

    def gram_tangent(x: Array) -> Array:
        return kit.product(a.mT, kit.product(z, x)) + kit.product(z.mT, kit.product(a, x))

    w, pull = solve(g), gram_tangent(v)
    dv = -solve(pull)
    dw = solve(pull[..., -1:, :] * w - gram_tangent(w) - g[..., -1:, :] * dv) - kit.inner(dv, w) * v

    def outer_tangent(x: Array, dx: Array, y: Array, dy: Array) -> Array:
        """Of (A x) y'."""
        return (kit.product(z, x) + kit.product(a, dx)) * y.mT + kit.product(a, x) * dy.mT

    return [-kit.product(outer_tangent(w, dw, v, dv) + outer_tangent(v, dv, w, dw), vh) / unit]
