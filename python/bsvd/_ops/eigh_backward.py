"""The backward of the symmetric eigendecomposition, and its transpose."""

from .._arguments import convert_all
from .._derivatives.ties import eigenvalue_thresholds
from .._derivatives.toolkit import Arrays, Toolkit, sym
from .._operations import A, Argument, Operation, Shape, Shapes, check_gradients, gradients_of
from .._results import Array, WithInfo
from .._settings import Settings, checked_rtol


def check_eigenpairs(w: Shape, v: Shape) -> None:
    """Checks that these are the shapes of eigenvalues and their vectors."""
    if not w or v != (*w, w[-1]):
        raise ValueError(
            f"w and v must have shapes (..., n) and (..., n, n), but have shapes {w} and {v}"
        )


def _shapes(_: Settings, w: Shape, v: Shape, *gradients: Shape | None) -> Shapes:
    check_eigenpairs(w, v)
    check_gradients(("w", "v"), (w, v), gradients)
    return v[:-2], (v,)


EIGENPAIRS = Argument("w", 1), Argument("v")
EIGH_BACKWARD = Operation(
    "eigh_backward", EIGENPAIRS + gradients_of(*EIGENPAIRS), gradients_of(A), _shapes
)


def eigh_backward(
    w: Array,
    v: Array,
    grad_w: Array | None = None,
    grad_v: Array | None = None,
    *,
    return_info: bool = False,
    tie_rtol: float | None = None,
    noise_rule: bool = True,
) -> Array:
    """The gradient of a loss with respect to A, from its gradients with respect to `eigh`'s result.

    The result is symmetric, and finite at repeated values. The status is DROPPED_TERM if it may
    lack a term there. The types and the keywords are as for `svd_backward`.

    Args:
        w: The eigenvalues, as `eigh` gave them.
        v: The eigenvectors, likewise.
        grad_w: The loss's gradient with respect to `w`, of the same shape. None stands for zeros.
            For a right status give it, even as zeros, if the loss reads the eigenvalues.
        grad_v: The same for `v`.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        tie_rtol: As in `svd_backward`, relative to the eigenvalue of largest magnitude.
        noise_rule: As in `svd_backward`.

    Returns:
        The gradient, of shape (..., n, n).

    Example:
        The gradient of the smallest eigenvalue:

        >>> import bsvd
        >>> w, v = bsvd.eigh([[0, 1], [1, 0]])
        >>> bsvd.eigh_backward(w, v, grad_w=[1, 0]).round(12)
        array([[ 0.5, -0.5],
               [-0.5,  0.5]])
    """
    settings = Settings(
        bool(return_info), checked_rtol("tie_rtol", tie_rtol), noise_rule=bool(noise_rule)
    )
    adapter, inputs = convert_all(
        {"w": w, "v": v}, {"grad_w": grad_w, "grad_v": grad_v}, mixed_precision=True
    )
    grad_a, info = adapter.run(EIGH_BACKWARD, settings, inputs)
    return WithInfo(grad_a, info) if return_info else grad_a


def eigenpair_tangents(
    kit: Toolkit, settings: Settings, factors: Arrays, da: Array, vectors: bool
) -> Arrays:
    """The tangents of w and V, from the symmetric part of A's. Without `vectors`, only w's."""
    w, v = factors
    b = sym(kit.product(v.mT, da, v))
    dw = kit.xp.diagonal(b, 0, -2, -1)
    if not vectors:
        return dw, None

    # The gradient of a broadcast would be the framework's sum, whose order depends on the strides.
    halves = kit.product(kit.xp.ones_like(v[..., :1]), w[..., None, :] / 2) if w.shape[-1] else v
    half_gap = halves - halves.mT  # the gap could overflow
    tau = eigenvalue_thresholds(kit, settings, w, v)[..., None, :]
    apart = abs(half_gap) > kit.xp.maximum(tau.mT, tau) / 2
    return dw, kit.product(v, kit.quotient(b / 2, half_gap, apart))
