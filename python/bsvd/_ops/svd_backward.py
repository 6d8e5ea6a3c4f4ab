"""The backward of the SVD, and its transpose."""

from .._arguments import convert_all
from .._derivatives.ties import thresholds
from .._derivatives.toolkit import Arrays, Toolkit, skew, sym
from .._operations import A, Argument, Operation, Shape, Shapes, check_gradients, gradients_of
from .._results import Array, WithInfo
from .._settings import Settings, checked_rtol


def product_shape(u: Shape, s: Shape, vh: Shape) -> Shape:
    """The shape of U diag(S) Vh, from those of its factors."""
    if len(u) >= 2 and len(vh) >= 2:
        batch, m, n = u[:-2], u[-2], vh[-1]
        k = min(m, n)
        if u[-1] in (k, m) and s == (*batch, k) and vh[:-1] in ((*batch, k), (*batch, n)):
            return (*batch, m, n)
    raise ValueError(
        "u, s and vh must have shapes (..., m, k or m), (..., k) and (..., k or n, n) with "
        f"k = min(m, n), but have shapes {u}, {s} and {vh}"
    )


def _shapes(_: Settings, u: Shape, s: Shape, vh: Shape, *gradients: Shape | None) -> Shapes:
    a = product_shape(u, s, vh)
    check_gradients(("u", "s", "vh"), (u, s, vh), gradients)
    return a[:-2], (a,)


FACTORS = Argument("u"), Argument("s", 1), Argument("vh")
SVD_BACKWARD = Operation("svd_backward", FACTORS + gradients_of(*FACTORS), gradients_of(A), _shapes)


def svd_backward(
    u: Array,
    s: Array,
    vh: Array,
    grad_u: Array | None = None,
    grad_s: Array | None = None,
    grad_vh: Array | None = None,
    *,
    return_info: bool = False,
    tie_rtol: float | None = None,
    noise_rule: bool = True,
) -> Array:
    """The gradient of a loss with respect to A, from its gradients with respect to A's factors.

    The result is finite at repeated and zero values. The status is DROPPED_TERM if it may lack a
    term there.

    The gradients take the factors' type, but float32 mixes with one 16-bit type. Prefer float32
    factors: rounding to 16 bits spoils the gaps between close values, which the gradient divides
    by.

    Args:
        u: U as `svd` gave it: thin or full, signed or not.
        s: S, likewise.
        vh: Vh, likewise.
        grad_u: The loss's gradient with respect to `u`, of the same shape. None stands for zeros.
        grad_s: The same for `s`. For a right status give it, even as zeros, if the loss reads S.
        grad_vh: The same for `vh`.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        tie_rtol: Values closer than this times the largest count as equal, and a term that would
            divide by their difference is dropped. 0 is allowed. With None, each value is judged by
            its own rounding error.
        noise_rule: Whether to drop numerators that are only rounding error. Without it the result
            is linear in the three gradients, but less accurate at nearly equal values.

    Returns:
        The gradient, of shape (..., m, n). It is float64 if a factor is. Otherwise it has the first
        16-bit type among the arguments, or else float32.

    Example:
        The gradient of the largest singular value:

        >>> import bsvd
        >>> U, S, Vh = bsvd.svd([[1, 1], [1, 1]])
        >>> bsvd.svd_backward(U, S, Vh, grad_s=[1, 0]).round(12)
        array([[0.5, 0.5],
               [0.5, 0.5]])
    """
    settings = Settings(
        bool(return_info), checked_rtol("tie_rtol", tie_rtol), noise_rule=bool(noise_rule)
    )
    adapter, inputs = convert_all(
        {"u": u, "s": s, "vh": vh},
        {"grad_u": grad_u, "grad_s": grad_s, "grad_vh": grad_vh},
        mixed_precision=True,
    )
    grad_a, info = adapter.run(SVD_BACKWARD, settings, inputs)
    return WithInfo(grad_a, info) if return_info else grad_a


def factor_tangents(
    kit: Toolkit, settings: Settings, factors: Arrays, da: Array, vectors: bool
) -> Arrays:
    """The tangents of U, S and Vh, from that of A. Without `vectors`, only that of S."""
    u, s, vh = factors
    m, n = da.shape[-2:]
    if m < n:
        dv, ds, duh = factor_tangents(kit, settings, (vh.mT, s, u.mT), da.mT, vectors)
        return (duh.mT, ds, dv.mT) if vectors else (None, ds, None)

    u, extra = u[..., :n], u[..., n:]
    da_v = kit.product(da, vh.mT)
    b = kit.product(u.mT, da_v)
    ds = kit.xp.diagonal(b, 0, -2, -1)
    if not vectors:
        return None, ds, None

    # The gradient of a broadcast would be the framework's sum, whose order depends on the strides.
    rows = kit.product(kit.xp.ones_like(u[..., :1]), s[..., None, :]) if n else u
    s_i, s_j = rows[..., :n, :].mT, rows[..., :n, :]
    tau = thresholds(kit, settings, factors)[..., None, :]
    of_pairs = kit.xp.maximum(tau.mT, tau)
    even = kit.quotient(sym(b), s_j - s_i, abs(s_j - s_i) > of_pairs)
    mean = s_j / 2 + s_i / 2  # the sum could overflow
    odd = kit.quotient(skew(b) / 2, mean, abs(mean) > of_pairs / 2)
    du, dvh = kit.product(u, even + odd), kit.product((even - odd).mT, vh)
    if m > n:
        du = du + kit.quotient(da_v - kit.product(u, b), rows, abs(rows) > tau)
    if extra.shape[-1]:
        below = rows[..., n:, :]
        rotation = kit.quotient(kit.product(extra.mT, da_v), below, abs(below) > tau)
        du = kit.xp.concatenate([du, -kit.product(u, rotation.mT)], axis=-1)
    return du, ds, dvh
