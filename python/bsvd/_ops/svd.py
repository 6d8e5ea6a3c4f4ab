"""The singular value decomposition."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, overload

from .._arguments import matrices
from .._derivatives.factorisation import Factorisation
from .._derivatives.toolkit import Arrays, Toolkit
from .._dispatch import adapter_of
from .._operations import A, Operation, Shape, Shapes, matrix_sizes
from .._results import Array, WithInfo, result_type
from .._settings import FULL, THIN, Settings, checked_settings
from .svd_backward import FACTORS, SVD_BACKWARD, factor_tangents

_DRIVERS = ("gesvd", "gesvdj", "gesvda")
_LAPACK_DRIVERS = ("gesdd", "gesvd")


@result_type
class SVDResult(NamedTuple):
    """The factors of A = U diag(S) Vh."""

    U: Array
    S: Array
    Vh: Array


def _shapes(settings: Settings, a: Shape) -> Shapes:
    batch, m, n = matrix_sizes(a)
    if settings.signed and m != n:
        raise ValueError(f"signed=True needs square matrices, but a has shape {a}")
    k = min(m, n)
    if not settings.vectors:
        return batch, (None, (*batch, k), None)
    u_cols, vh_rows = (m, n) if settings.full else (k, k)
    return batch, ((*batch, m, u_cols), (*batch, k), (*batch, vh_rows, n))


SVD = Operation("svd", (A,), FACTORS, _shapes)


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
            u, s, vh = adapter.copy_to_out((u, s, vh), out)
        else:
            (s,) = adapter.copy_to_out((s,), out)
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

    For `a` of shape (..., m, n), the result has shape (..., min(m, n)). The other arguments are
    those of `svd`, and `out` is one array.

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


def factors_for_hessian(
    kit: Toolkit, name: str, settings: Settings, a: Array, full: bool = False
) -> Arrays:
    """The SVD for a second derivative of `name`. A third would lose terms at ties, so it raises."""
    a = kit.forbid_derivative(a, f"bsvd has no third derivative of {name}")
    return kit.run_upcast(SVD, settings._replace(vectors=True, full=full), a)


def _tie_probe(kit: Toolkit, factors: Arrays, da: Array) -> Arrays:
    u, s, vh = factors
    u, vh = u[..., : s.shape[-1]], vh[..., : s.shape[-1], :]
    return u, s, vh, kit.product(da, vh.mT), kit.xp.zeros_like(s), kit.product(u.mT, da)


Factorisation(SVD, SVD_BACKWARD, factor_tangents, _tie_probe).register()
