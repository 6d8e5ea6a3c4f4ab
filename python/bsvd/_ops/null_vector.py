"""The null vector v, with derivatives to the second order."""

from typing import Any

from .._arguments import run_on_matrices
from .._derivatives.clouds import register_from_tangent
from .._derivatives.rules import Formulas
from .._derivatives.ties import thresholds
from .._derivatives.toolkit import Arrays, Toolkit
from .._operations import (
    SELECTION,
    WEIGHTS,
    A,
    Argument,
    Operation,
    Shape,
    Shapes,
    matrix_sizes,
)
from .._results import Array, WithInfo
from .._sets import batch_of_sets, is_nested, run_on_sets
from .._settings import Settings, checked_settings
from .pca import principal_tangents
from .svd import SVD, factors_for_hessian


def _shapes(_: Settings, a: Shape, *others: Shape | None) -> Shapes:
    n = matrix_sizes(a)[2]
    if n == 0:
        raise ValueError(f"null_vector needs at least one column, but a has shape {a}")
    batch = batch_of_sets({"a": a}, *others) if others else a[:-2]
    return batch, ((*batch, n),)


_V = Argument("v", 1, per="set")
NULL_VECTOR = Operation("null_vector", (A,), (_V,), _shapes)
NULL_VECTOR_BACKWARD = NULL_VECTOR.make_backward()
_OF_SETS = Operation(
    "null_vector_of_sets", (A, WEIGHTS, *SELECTION), (_V,), _shapes, broadcasts=True
)


def null_vector(
    a: Array,
    *,
    weights: Array | None = None,
    offsets: Array | None = None,
    indices: Array | None = None,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """The unit vector v that makes |A v| least: the last row of the full Vh, bit for bit.

    Its derivatives are exact whatever the ties among the other singular values. With S padded by
    zeros to length n, the status is NOT_UNIQUE if the last two values are equal.

    Args:
        a: Matrices of shape (..., m, n), with n at least 1.
        weights: As in `pca`: v then makes the sum of w_i (a_i v)^2 least. With these or a
            selection, v is that of the scaled or picked rows to within rounding, not bit for bit.
        offsets: As in `pca`.
        indices: As in `pca`.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        tie_rtol: As in `nearest_rotation`, but relative to the last value but one.
        max_sweeps: As in `svd`.

    Returns:
        The vectors, of shape (..., n). In each, the entry of largest magnitude is positive.

    Example:
        >>> import bsvd
        >>> bsvd.null_vector([[4, -3]]).round(12)
        array([0.6, 0.8])
    """
    settings = checked_settings(return_info, tie_rtol, max_sweeps)
    if weights is None and offsets is None and indices is None and not is_nested(a):
        return run_on_matrices(NULL_VECTOR, settings, a)
    v, info = run_on_sets(_OF_SETS, settings, {"a": a}, weights, offsets, indices)
    return WithInfo(v, info) if return_info else v


def _null_thresholds(kit: Toolkit, settings: Settings, factors: Arrays, n: int) -> Array:
    """For each value and the last one, which for a wide matrix is a zero of the padding."""
    s = factors[1]
    last_but_one = s[..., max(n - 2, 0), None] if s.shape[-1] >= max(n - 1, 1) else 0
    tau = thresholds(kit, settings, factors, last_but_one)
    return kit.xp.maximum(tau, tau[..., -1:]) if s.shape[-1] == n else tau


def _evaluate_tangent(kit: Toolkit, settings: Settings, inputs: Arrays) -> list[Array]:
    """The transpose of the formula in src/ops/null_vector.h."""
    a, da = inputs
    m, n = a.shape[-2:]
    u, s, vh = factors = kit.run_upcast(SVD, settings._replace(vectors=True, full=False), a)
    v = kit.run_upcast(NULL_VECTOR, settings, a)[0][..., None, :] if m < n else vh[..., -1:, :]
    s, least = s[..., None, :], s[..., None, -1:] if m >= n else 0
    rhs = kit.product(v, da.mT, u)
    if m >= n:
        mean = s / 2 + least / 2  # the sum could overflow
        fractions = [kit.quotient(x / 2, mean, mean > 0) for x in (s, least)]
        rhs = fractions[0] * rhs + fractions[1] * kit.product(u[..., -1:].mT, da, vh.mT)
        rhs = rhs * (1 - kit.identity(n, s)[-1])
    apart = s - least > _null_thresholds(kit, settings, factors, n)[..., None, :]
    dv = -kit.product(kit.quotient(rhs, s - least, apart), vh)[..., 0, :]
    if not settings.info:
        return [dv, None]
    return [dv, kit.run(NULL_VECTOR_BACKWARD, settings, (a, kit.product(rhs, vh)[..., 0, :]))[-1]]


# An operation of its own, because a formula in U and Vh has no derivative at ties.
_TANGENT = NULL_VECTOR.make_tangent(_evaluate_tangent)


def _tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    return kit.run_upcast(_TANGENT, settings, *inputs, *directions)


def _hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    """The derivative of the backward -(A w) v' - (A v) w', where (A' A - s_n^2) w = g, across v.

    It works in the basis V, where A is U S and so A v does not cancel, and with the last value but
    one as the unit, so that squares stay in range.
    """
    xp, (m, n) = kit.xp, inputs[0].shape[-2:]
    u, s, vh = factors = factors_for_hessian(kit, "null_vector", settings, inputs[0], full=m < n)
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

    def moves(x: Array, rhs: Array) -> tuple[Array, Array]:
        """The moves of x and of A x, where A' d(A x) - s_n^2 dx = rhs across v.

        In a long row the two terms of d(A x) cancel. Each pass leaves eps of the error in that.
        """
        dx, d_image = xp.zeros_like(x), kit.product(z, x)
        for _ in range(3):
            step = solve(rhs + least * least * dx - kit.product(a.mT, d_image))
            dx, d_image = dx + step, d_image + kit.product(a, step)
        return dx, d_image

    w = solve(g)
    av, aw = a[..., -1:], kit.product(a, w)
    dv, d_av = moves(v, -kit.product(z.mT, av))
    dw, d_aw = moves(w, 2 * kit.inner(av, d_av) * w - kit.product(z.mT, aw) - g[..., -1:, :] * dv)
    along = kit.inner(dv, w)
    dw, d_aw = dw - along * v, d_aw - along * av
    return [-kit.product(d_aw * v.mT + aw * dv.mT + d_av * w.mT + av * dw.mT, vh) / unit]


def _of_sets_tangent(
    kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays
) -> Arrays:
    """The vector is the last principal axis of the rows as they are."""
    settings = settings._replace(center=False)
    return [principal_tangents(kit, settings, inputs, directions, last_axis=True)[2][..., -1, :]]


Formulas(NULL_VECTOR, NULL_VECTOR_BACKWARD, _tangent, _hessian, _TANGENT).register()
register_from_tangent(_OF_SETS, _of_sets_tangent)
