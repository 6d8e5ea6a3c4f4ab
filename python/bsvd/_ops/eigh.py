"""The eigendecomposition of symmetric matrices."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, overload

from .._derivatives.factorisation import Factorisation
from .._derivatives.toolkit import Arrays, Toolkit, sym
from .._dispatch import adapter_of
from .._operations import A, Operation, Shape, Shapes, matrix_sizes
from .._results import Array, WithInfo, result_type
from .._settings import Settings, checked_settings
from .eigh_backward import EIGENPAIRS, EIGH_BACKWARD, eigenpair_tangents


@result_type
class EighResult(NamedTuple):
    """The factors of A = V diag(w) V'."""

    eigenvalues: Array
    eigenvectors: Array


def _shapes(settings: Settings, a: Shape) -> Shapes:
    batch, m, n = matrix_sizes(a)
    if m != n:
        raise ValueError(f"eigh needs square matrices, but a has shape {a}")
    return batch, ((*batch, n), a if settings.vectors else None)


EIGH = Operation("eigh", (A,), EIGENPAIRS, _shapes)


def _decompose(
    settings: Settings, a: Array, alias: Array, uplo: str | None, symmetrize: bool
) -> list[Array]:
    """w, V and `info`. `alias` is `input`."""
    if uplo is not None and (not isinstance(uplo, str) or uplo not in ("L", "U", "l", "u")):
        raise ValueError(f"UPLO must be 'L' or 'U', but is {uplo!r}")
    if alias is not None:
        if a is not None:
            raise TypeError("give a or input, not both")
        a = alias
    adapter = adapter_of(a)
    a = adapter.convert("a", a)
    if symmetrize or uplo in ("U", "u"):
        adapter = adapter_of(a)
        a = adapter.check_matrices(a, True, "eigh")
        a = adapter.convert("a", adapter.symmetrized(a) if symmetrize else adapter.transposed(a))
    return adapter.run(EIGH, settings, (a,))


@overload
def eigh(
    a: Array = ...,
    UPLO: str | None = ...,
    symmetrize_input: bool = ...,
    *,
    return_info: Literal[False] = ...,
    tie_rtol: float | None = ...,
    max_sweeps: int | None = ...,
    input: Array = ...,
    out: Sequence[Array] | None = ...,
) -> EighResult: ...
@overload
def eigh(
    a: Array = ...,
    UPLO: str | None = ...,
    symmetrize_input: bool = ...,
    *,
    return_info: bool = ...,
    tie_rtol: float | None = ...,
    max_sweeps: int | None = ...,
    input: Array = ...,
    out: Sequence[Array] | None = ...,
) -> Any: ...
def eigh(
    a: Array = None,
    UPLO: str | None = "L",
    symmetrize_input: bool = False,
    *,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
    input: Array = None,
    out: Sequence[Array] | None = None,
) -> Any:
    """Decomposes each symmetric matrix as A = V diag(w) V', as `numpy.linalg.eigh` does.

    The eigenvalues w ascend, and in each column of V the entry of largest magnitude is positive.
    One triangle is read, but the gradient is symmetric, and a tangent counts by its symmetric part.
    NaN, infinities and 16-bit types are treated as by `svd`.

    Args:
        a: Matrices of shape (..., n, n), where n may be up to 512.
        UPLO: The triangle that is read: "L" or None for the lower one, "U" for the upper one.
        symmetrize_input: Whether to read both triangles instead, and decompose (A + A') / 2. That
            is JAX's default.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        tie_rtol: For the derivatives, as in `eigh_backward`.
        max_sweeps: As in `svd`.
        input: PyTorch's name for `a`.
        out: As in `svd`: two arrays.

    Returns:
        The named tuple (eigenvalues, eigenvectors), of shapes (..., n) and (..., n, n).

    Example:
        >>> import bsvd
        >>> w, V = bsvd.eigh([[1, 2], [2, -2]])
        >>> w.round(12)
        array([-3.,  2.])
        >>> bsvd.matmul(V * w[..., None, :], V.T).round(12)
        array([[ 1.,  2.],
               [ 2., -2.]])
    """
    settings = checked_settings(return_info, tie_rtol, max_sweeps)
    w, v, info = _decompose(settings, a, input, UPLO, symmetrize_input)
    if out is not None:
        w, v = adapter_of(w).copy_to_out((w, v), out)
    return WithInfo(EighResult(w, v), info) if return_info else EighResult(w, v)


def eigvalsh(
    a: Array = None,
    UPLO: str | None = "L",
    *,
    symmetrize_input: bool = False,
    return_info: bool = False,
    max_sweeps: int | None = None,
    input: Array = None,
    out: Array | None = None,
) -> Array:
    """The eigenvalues of each symmetric matrix, ascending, with the bits that `eigh` gives.

    For `a` of shape (..., n, n), the result has shape (..., n). The other arguments are those of
    `eigh`, and `out` is one array.

    Example:
        >>> import bsvd
        >>> bsvd.eigvalsh([[[3, 0], [0, -4]], [[1, 0], [0, 0]]])
        array([[-4.,  3.],
               [ 0.,  1.]])
    """
    settings = checked_settings(return_info, None, max_sweeps, vectors=False)
    w, _, info = _decompose(settings, a, input, UPLO, symmetrize_input)
    if out is not None:
        (w,) = adapter_of(w).copy_to_out((w,), out)
    return WithInfo(w, info) if return_info else w


def _tie_probe(kit: Toolkit, factors: Arrays, da: Array) -> Arrays:
    w, v = factors
    return w, v, kit.xp.zeros_like(w), kit.product(sym(da), v)


Factorisation(EIGH, EIGH_BACKWARD, eigenpair_tangents, _tie_probe).register()
