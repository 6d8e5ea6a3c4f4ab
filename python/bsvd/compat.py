"""A stand-in for `torch.svd` and `torch_batch_svd.svd`."""

from collections.abc import Sequence
from typing import NamedTuple

from ._dispatch import adapter_of
from ._ops import svd as _svd
from ._results import Array, result_type

__all__ = ["SVDResult", "svd"]


@result_type
class SVDResult(NamedTuple):
    """The factors of A = U diag(S) V'."""

    U: Array
    S: Array
    V: Array


def svd(
    input: Array, some: bool = True, compute_uv: bool = True, out: Sequence[Array] | None = None
) -> SVDResult:
    """Decomposes each matrix as `torch.svd` does: thin by default, and giving V, not Vh.

    Args:
        input: Matrices of shape (..., m, n), of any framework. Let k = min(m, n).
        some: Whether U is (..., m, k) and V (..., n, k), or they are (..., m, m) and (..., n, n).
        compute_uv: If false, U and V are zeros of the full shapes, whatever `some` is.
        out: Three arrays, as in `bsvd.svd`.

    Returns:
        The named tuple (U, S, V), with the element type of `input`.

    Example:
        >>> import bsvd
        >>> U, S, V = bsvd.compat.svd([[0, 3, 0], [2, 0, 0]])
        >>> S, V.shape
        (array([3., 2.]), (3, 2))
    """
    if out is not None:
        return SVDResult(*adapter_of(input).copy_to_out(svd(input, some, compute_uv), out))
    if compute_uv:
        u, s, vh = _svd.svd(input, full_matrices=not some)
        return SVDResult(u, s, vh.mT if hasattr(vh, "mT") else vh.swapaxes(-1, -2))
    a = adapter_of(input).convert("input", input)
    adapter, s = adapter_of(a), _svd.svdvals(a)
    *batch, m, n = a.shape
    return SVDResult(adapter.zeros(a, (*batch, m, m)), s, adapter.zeros(a, (*batch, n, n)))
