"""The public SVD, its backward and the matrix product."""

from collections.abc import Sequence
from typing import Any, Literal, overload

from ._adapter import Adapter
from ._arguments import matrices
from ._dispatch import adapter_of, convert_all
from ._operations import MATMUL, SVD, SVD_BACKWARD
from ._results import Array, SVDResult, WithInfo
from ._settings import FULL, THIN, Settings, checked_rtol, checked_settings
from ._shapes import matmul_batch

_DRIVERS = ("gesvd", "gesvdj", "gesvda")
_LAPACK_DRIVERS = ("gesdd", "gesvd")


@overload
def svd(
    a: Array = ...,
    full_matrices: bool = ...,
    compute_uv: Literal[True] = ...,
    hermitian: bool = ...,
    subset_by_index: tuple[int, int] | None = ...,
    *,
    signed: bool = ...,
    return_info: Literal[False] = ...,
    tie_rtol: float | None = ...,
    max_sweeps: int | None = ...,
    A: Array = ...,
    driver: str | None = ...,
    out: Sequence[Array] | None = ...,
    overwrite_a: bool = ...,
    check_finite: bool = ...,
    lapack_driver: str | None = ...,
) -> SVDResult: ...
@overload
def svd(
    a: Array = ...,
    full_matrices: bool = ...,
    compute_uv: bool = ...,
    hermitian: bool = ...,
    subset_by_index: tuple[int, int] | None = ...,
    *,
    signed: bool = ...,
    return_info: bool = ...,
    tie_rtol: float | None = ...,
    max_sweeps: int | None = ...,
    A: Array = ...,
    driver: str | None = ...,
    out: Sequence[Array] | None = ...,
    overwrite_a: bool = ...,
    check_finite: bool = ...,
    lapack_driver: str | None = ...,
) -> Any: ...
def svd(
    a: Array = None,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    subset_by_index: tuple[int, int] | None = None,
    *,
    signed: bool = False,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
    A: Array = None,
    driver: str | None = None,
    out: Sequence[Array] | None = None,
    overwrite_a: bool = False,
    check_finite: bool = False,
    lapack_driver: str | None = None,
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
        hermitian: Whether to read the lower triangle alone, as that of a symmetric matrix. The
            gradient is then symmetric, and a tangent counts by its symmetric part.
        subset_by_index: Taken for JAX's sake: None, or (0, k) for all the values.
        signed: For square matrices: det U = det Vh = +1, and the last value has the sign of det A.
            The last row of Vh then has whichever sign that takes.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        tie_rtol: For the derivatives, as in `svd_backward`.
        max_sweeps: The most Jacobi sweeps for a matrix. One that needs more gets the status
            NOT_CONVERGED. None means a limit that finite input does not reach.
        A: PyTorch's name for `a`.
        driver: None or PyTorch's "gesvd", "gesvdj" or "gesvda", all alike: there is one algorithm.
        out: NumPy, PyTorch or CuPy arrays that the results are copied to. Tensors are resized.
        overwrite_a: SciPy's permission, which is never used.
        check_finite: Whether NaN or an infinity is a ValueError, as in SciPy. It waits for a GPU.
        lapack_driver: None or SciPy's "gesdd" or "gesvd", all alike.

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
    # `checked_settings` would choose the same, but the call to it shows in a small SVD's time.
    settings = FULL if full_matrices else THIN
    if return_info or signed or not compute_uv or tie_rtol is not None or max_sweeps is not None:
        settings = checked_settings(
            return_info, tie_rtol, max_sweeps, compute_uv, full_matrices, signed
        )
    if driver is not None and driver not in _DRIVERS:
        raise ValueError(f"driver must be None or one of {_DRIVERS}, but is {driver!r}")
    if lapack_driver is not None and lapack_driver not in _LAPACK_DRIVERS:
        raise ValueError(
            f"lapack_driver must be None or one of {_LAPACK_DRIVERS}, but is {lapack_driver!r}"
        )
    if A is not None or hermitian or check_finite:
        a = matrices(a, A, hermitian, check_finite)
    adapter = adapter_of(a)
    a = adapter.convert("a", a)
    u, s, vh, info = adapter.run(SVD, settings, (a,))
    if subset_by_index is not None and tuple(subset_by_index) != (0, s.shape[-1]):
        raise ValueError(
            f"subset_by_index must be None or {(0, s.shape[-1])} for a of shape {tuple(a.shape)}, "
            f"but is {subset_by_index}"
        )
    if out is not None:
        if compute_uv:
            u, s, vh = adapter.written((u, s, vh), out)
        else:
            (s,) = adapter.written((s,), out)
    result = SVDResult(u, s, vh) if compute_uv else s
    return WithInfo(result, info) if return_info else result


def svdvals(
    a: Array = None,
    *,
    signed: bool = False,
    return_info: bool = False,
    max_sweeps: int | None = None,
    A: Array = None,
    driver: str | None = None,
    out: Array | None = None,
    overwrite_a: bool = False,
    check_finite: bool = False,
) -> Array:
    """The singular values of each matrix, descending, with the bits that `svd` gives.

    Args:
        a: Matrices of shape (..., m, n).
        signed: As in `svd`: the last value has the sign of det A.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        max_sweeps: As in `svd`.
        A: As in `svd`.
        driver: As in `svd`.
        out: As in `svd`: one array.
        overwrite_a: As in `svd`.
        check_finite: As in `svd`.

    Returns:
        S, of shape (..., min(m, n)).

    Example:
        >>> import bsvd
        >>> bsvd.svdvals([[[3, 0], [0, 4]], [[1, 0], [0, 0]]])
        array([[4., 3.],
               [1., 0.]])
    """
    return svd(
        a,
        compute_uv=False,
        signed=signed,
        return_info=return_info,
        max_sweeps=max_sweeps,
        A=A,
        driver=driver,
        out=out,
        check_finite=check_finite,
    )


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


def _product(adapter: Adapter, a: Array, b: Array) -> Array:
    if a.ndim > 1 and b.ndim > 1:
        return adapter.run(MATMUL, Settings(), (a, b))[0]

    matmul_batch(tuple(a.shape), tuple(b.shape))  # so that an error names the caller's shapes
    if b.ndim > 1:
        return matmul(a[None, :], b)[..., 0, :]
    if a.ndim > 1:
        return matmul(a, b[:, None])[..., 0]
    return matmul(a[None, :], b[:, None])[0, 0]


def matmul(a: Array, b: Array, *, out: Array | None = None, precision: object = None) -> Array:
    """The matrix product, broadcast as by `numpy.matmul`, and never in TF32.

    Each entry is summed by fused multiply-adds in an order that depends on the inner length alone.
    A 16-bit type is summed in float32, and rounded once.

    Args:
        a: Matrices of shape (..., m, k), or a vector of length k.
        b: Matrices of shape (..., k, n), or a vector of length k.
        out: As in `svd`: one array.
        precision: Taken for JAX's sake. The product always has the full precision.

    Returns:
        The products, of shape (..., m, n), less m if `a` is a vector and less n if `b` is one.

    Example:
        >>> import bsvd
        >>> bsvd.matmul([[1, 2], [3, 4]], [1, 1])
        array([3., 7.])
    """
    adapter, (a, b) = convert_all({"a": a, "b": b}, {})
    c = _product(adapter, a, b)
    return c if out is None else adapter.written((c,), out)[0]
