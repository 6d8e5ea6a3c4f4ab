"""The public functions."""

import math
import operator
from typing import Any, Literal, overload

from ._dispatch import adapter_of, convert_all
from ._library import MAX_SWEEPS
from ._operations import MATMUL, SVD, SVD_BACKWARD, Settings, matmul_batch
from ._results import Array, SVDResult, WithInfo

_DEFAULTS = Settings()


def _checked_tie_rtol(tie_rtol: float | None) -> float | None:
    if tie_rtol is None:
        return None
    if not 0 <= tie_rtol < math.inf:
        raise ValueError(f"tie_rtol must be None, or finite and 0 or more, but is {tie_rtol}")
    return float(tie_rtol)


def _checked_max_sweeps(max_sweeps: int | None) -> int:
    if max_sweeps is None:
        return 0
    try:
        limit = operator.index(max_sweeps)
    except TypeError:
        raise TypeError(f"max_sweeps must be None or an integer, but is {max_sweeps!r}") from None
    if not 1 <= limit <= MAX_SWEEPS:
        raise ValueError(f"max_sweeps must be None, or from 1 to {MAX_SWEEPS}, but is {limit}")
    return limit


@overload
def svd(
    a: Array,
    full_matrices: bool = ...,
    compute_uv: Literal[True] = ...,
    *,
    signed: bool = ...,
    return_info: Literal[False] = ...,
    tie_rtol: float | None = ...,
    max_sweeps: int | None = ...,
) -> SVDResult: ...
@overload
def svd(
    a: Array,
    full_matrices: bool = ...,
    compute_uv: bool = ...,
    *,
    signed: bool = ...,
    return_info: bool = ...,
    tie_rtol: float | None = ...,
    max_sweeps: int | None = ...,
) -> Any: ...
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    *,
    signed: bool = False,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """Decomposes each matrix as A = U diag(S) Vh, as `numpy.linalg.svd` does.

    S is descending, and in each row of Vh the entry of largest magnitude is positive. A matrix
    that holds NaN or an infinity gets NaN factors, and the others are not affected. A 16-bit type
    is computed in float32, and the factors are rounded to it.

    Args:
        a: Matrices of shape (..., m, n). Let k = min(m, n), which may be up to 512.
        full_matrices: Whether U is (..., m, m) and Vh (..., n, n), or they are (..., m, k) and
            (..., k, n).
        compute_uv: If false, the result is S alone.
        signed: For square matrices: det U = det Vh = +1, and the last value has the sign of det A.
            The last row of Vh then has whichever sign that takes.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        tie_rtol: For the gradient of a tensor, as in `svd_backward`.
        max_sweeps: The most Jacobi sweeps for a matrix. One that needs more gets the status
            NOT_CONVERGED. None means a limit that finite input does not reach.

    Returns:
        The named tuple (U, S, Vh), where S has shape (..., k).

    Example:
        >>> import bsvd
        >>> U, S, Vh = bsvd.svd([[1, 3, 5], [2, 4, 6]], full_matrices=False)
        >>> S.round(4)
        array([9.5255, 0.5143])
        >>> bsvd.matmul(U * S[..., None, :], Vh).round(12)
        array([[1., 3., 5.],
               [2., 4., 6.]])
    """
    tie_rtol, limit = _checked_tie_rtol(tie_rtol), _checked_max_sweeps(max_sweeps)
    settings = Settings(return_info, tie_rtol, compute_uv, full_matrices, signed, max_sweeps=limit)
    adapter = adapter_of(a)
    u, s, vh, info = adapter.run(SVD, settings, (adapter.convert("a", a),))
    result = SVDResult(u, s, vh) if compute_uv else s
    return WithInfo(result, info) if return_info else result


def svdvals(a: Array, *, return_info: bool = False, max_sweeps: int | None = None) -> Array:
    """The singular values of each matrix, descending, with the bits that `svd` gives.

    Args:
        a: Matrices of shape (..., m, n).
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        max_sweeps: As in `svd`.

    Returns:
        S, of shape (..., min(m, n)).

    Example:
        >>> import bsvd
        >>> bsvd.svdvals([[[3, 0], [0, 4]], [[1, 0], [0, 0]]])
        array([[4., 3.],
               [1., 0.]])
    """
    return svd(a, compute_uv=False, return_info=return_info, max_sweeps=max_sweeps)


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

    The result is finite at repeated and zero values. It cannot be differentiated in turn.

    The arrays have one element type, or mix float32 with one 16-bit type. Prefer float32 factors:
    rounding to 16 bits spoils the gaps between close values, which the gradient divides by.

    Args:
        u: U as `svd` gave it: thin or full, signed or not.
        s: S, likewise.
        vh: Vh, likewise.
        grad_u: The loss's gradient with respect to `u`, of the same shape. None stands for zeros.
        grad_s: The same for `s`.
        grad_vh: The same for `vh`.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        tie_rtol: Values closer than this times the largest count as equal, and a term that would
            divide by their difference is dropped. None means 16 eps, and 0 is allowed.
        noise_rule: Whether to drop numerators that are only rounding error. Without it the result
            is linear in the three gradients, but less accurate at nearly equal values.

    Returns:
        The gradient, of shape (..., m, n). It has the 16-bit type if any argument has one, and
        otherwise the arguments' type.

    Example:
        The gradient of the largest singular value:

        >>> import bsvd
        >>> U, S, Vh = bsvd.svd([[1, 1], [1, 1]])
        >>> bsvd.svd_backward(U, S, Vh, grad_s=[1, 0]).round(12)
        array([[0.5, 0.5],
               [0.5, 0.5]])
    """
    settings = Settings(return_info, _checked_tie_rtol(tie_rtol), noise_rule=noise_rule)
    adapter, inputs = convert_all(
        {"u": u, "s": s, "vh": vh},
        {"grad_u": grad_u, "grad_s": grad_s, "grad_vh": grad_vh},
        mixed_precision=True,
    )
    grad_a, info = adapter.run(SVD_BACKWARD, settings, inputs)
    return WithInfo(grad_a, info) if return_info else grad_a


def matmul(a: Array, b: Array) -> Array:
    """The matrix product, broadcast as by `numpy.matmul`, and never in TF32.

    Each entry is summed by fused multiply-adds in an order that depends on the inner length alone.
    A 16-bit type is summed in float32, and rounded once.

    Args:
        a: Matrices of shape (..., m, k), or a vector of length k.
        b: Matrices of shape (..., k, n), or a vector of length k.

    Returns:
        The products, of shape (..., m, n), less m if `a` is a vector and less n if `b` is one.

    Example:
        >>> import bsvd
        >>> bsvd.matmul([[1, 2], [3, 4]], [1, 1])
        array([3., 7.])
    """
    adapter, (a, b) = convert_all({"a": a, "b": b}, {})
    if a.ndim > 1 and b.ndim > 1:
        return adapter.run(MATMUL, _DEFAULTS, (a, b))[0]

    matmul_batch(tuple(a.shape), tuple(b.shape))  # so that an error names the caller's shapes
    if b.ndim > 1:
        return matmul(a[None], b)[..., 0, :]
    if a.ndim > 1:
        return matmul(a, b[:, None])[..., 0]
    return matmul(a[None], b[:, None])[0, 0]
