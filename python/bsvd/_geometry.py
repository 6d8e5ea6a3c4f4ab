"""The public geometry operations."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ._adapter import Adapter
from ._arguments import matrices
from ._cutoffs import DEFAULT_RTOL, Cutoff, check_shape, checked_cutoff, default_in_eps
from ._dispatch import adapter_of, common_adapter, convert_all, convert_each, in_type
from ._fit import fit
from ._operations import NEAREST_ROTATION, NULL_VECTOR, PINV, POLAR, Operation
from ._results import Array, PolarResult, ProcrustesResult, WithInfo
from ._settings import Settings, checked_settings, replaced
from ._types import type_name, working_type


def _single_result(operation: Operation, settings: Settings, a: Array) -> Any:
    adapter = adapter_of(a)
    result, info = adapter.run(operation, settings, (adapter.convert("a", a),))
    return WithInfo(result, info) if settings.info else result


def nearest_rotation(
    a: Array,
    *,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """The rotation (orthogonal, det +1) nearest to each matrix, in the Frobenius norm.

    Its derivatives are exact at equal singular values, as at the identity. The status is NOT_UNIQUE
    if the rank is below n - 1, or if det A < 0 and the two smallest values are equal.

    Args:
        a: Matrices of shape (..., n, n).
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        tie_rtol: Values closer than this times the largest count as equal, for the status and the
            derivatives. 0 is allowed. With None, each value is judged by its own rounding error.
        max_sweeps: As in `svd`.

    Returns:
        The rotations, of shape (..., n, n).

    Example:
        >>> import bsvd
        >>> bsvd.nearest_rotation([[0, -3], [2, 0]])
        array([[ 0., -1.],
               [ 1.,  0.]])
    """
    return _single_result(NEAREST_ROTATION, checked_settings(return_info, tie_rtol, max_sweeps), a)


def _left_polar(adapter: Adapter, settings: Settings, a: Array) -> list[Array]:
    q, p, info = adapter.run(POLAR, settings, (adapter.transposed(adapter.check_matrices(a)),))
    return [adapter.row_major(adapter.transposed(q)), p, info]


def polar(
    a: Array,
    side: str = "right",
    *,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """Decomposes each matrix as A = Q P or A = P Q, as `scipy.linalg.polar` does.

    The status is NOT_UNIQUE, which speaks of Q, if the matrix does not have full rank.

    Args:
        a: Matrices of shape (..., m, n).
        side: Where P stands: "right" or "left".
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        tie_rtol: As in `nearest_rotation`.
        max_sweeps: As in `svd`.

    Returns:
        The named tuple (Q, P). Q is (..., m, n), with orthonormal columns or rows. P is
        symmetric and positive semidefinite: (..., n, n) on the right, and (..., m, m) on the left.

    Example:
        >>> import bsvd
        >>> Q, P = bsvd.polar([[0, 3], [2, 0]])
        >>> Q
        array([[0., 1.],
               [1., 0.]])
        >>> P
        array([[2., 0.],
               [0., 3.]])
    """
    settings, adapter = checked_settings(return_info, tie_rtol, max_sweeps), adapter_of(a)
    a = adapter.convert("a", a)
    if side == "right":
        q, p, info = adapter.run(POLAR, settings, (a,))
    elif side == "left":
        adapter = adapter_of(a)
        q, p, info = adapter.as_one_call([a], partial(_left_polar, adapter, settings, a))
    else:
        raise ValueError(f'side must be "right" or "left", but is {side!r}')
    return WithInfo(PolarResult(q, p), info) if return_info else PolarResult(q, p)


def procrustes(
    x: Array,
    y: Array,
    weights: Array | None = None,
    scale: bool = False,
    *,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """The least-squares fit y ~ scale * x @ rotation.T + translation (Kabsch, Umeyama).

    The batch dimensions of `x`, `y` and `weights` broadcast. The status is INVALID if a weight is
    negative or none is positive, and NOT_UNIQUE if other rotations fit as well, as with collinear
    points in three dimensions.

    Args:
        x: Points as rows, of shape (..., n, d).
        y: Where each point should go, of shape (..., n, d).
        weights: Of shape (..., n). None means all ones. A point of weight zero is ignored, even if
            it is NaN. With a wider type than the points', the fit is computed in that and rounded.
        scale: Whether to fit a scale. Otherwise it is 1.
        return_info: Whether to return `(result, info)`, with the `Status` of each fit.
        tie_rtol: As in `nearest_rotation`, for the covariance of the points.
        max_sweeps: As in `svd`.

    Returns:
        The named tuple (rotation, translation, scale), of shapes (..., d, d), (..., d) and (...).
        The rotation has det +1.

    Example:
        >>> import bsvd
        >>> x = [[1, 0], [-1, 0], [0, 1], [0, -1]]
        >>> y = [[5, 9], [5, 5], [3, 7], [7, 7]]
        >>> fit = bsvd.procrustes(x, y, scale=True)
        >>> fit.rotation.round(12)
        array([[ 0., -1.],
               [ 1.,  0.]])
        >>> fit.translation.round(12), float(fit.scale.round(12))
        (array([5., 7.]), 2.0)
    """
    if not isinstance(scale, (bool, np.bool_)):  # a number would look like a known scale
        raise TypeError(f"scale says whether to fit one, so must be a bool, but is {scale!r}")
    settings = checked_settings(return_info, tie_rtol, max_sweeps)
    if scale:
        settings = replaced(settings, fit_scale=True)
    rotation, translation, factor, info = fit(settings, x, y, weights)
    result = ProcrustesResult(rotation, translation, factor)
    return WithInfo(result, info) if return_info else result


def null_vector(
    a: Array,
    *,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """The unit vector v that makes |A v| least: the last row of the full Vh, bit for bit.

    Its derivatives are exact whatever the ties among the other singular values. With S padded by
    zeros to length n, the status is NOT_UNIQUE if the last two values are equal.

    Args:
        a: Matrices of shape (..., m, n), with n at least 1.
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
    return _single_result(NULL_VECTOR, checked_settings(return_info, tie_rtol, max_sweeps), a)


def _checked_values(f: Callable[[Array], Array], s: Array) -> Array:
    values = f(s)
    if values is None:
        raise TypeError("f(S) must be an array, but is None")
    own, other = adapter_of(s), adapter_of(values)
    if other is not own and not own.takes(other):  # a detour through NumPy would hide the slopes
        raise TypeError(
            f"S and f(S) must be arrays of one framework, but are {type(s).__name__} and "
            f"{type(values).__name__}: give a in the framework that f uses"
        )
    _, (_, values) = convert_all({"S": s}, {"f(S)": values})
    if values.shape != s.shape:
        raise ValueError(
            f"f(S) must have the shape of S, {tuple(s.shape)}, but has shape {tuple(values.shape)}"
        )
    return values


def spectral(
    a: Array,
    f: Callable[[Array], Array],
    *,
    signed: bool = False,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """U diag(f(S)) Vh: each matrix with a function applied to its singular values.

    Its derivatives are exact at equal values if f treats them alike, and at zero ones if f is zero
    there. They take f's Jacobian from the framework, and reach the parameters that f uses.

    Args:
        a: Matrices of shape (..., m, n).
        f: Called once with S, of shape (..., min(m, n)), which is float32 if `a` has 16 bits. It
            returns an array of that shape. It may couple the values of a matrix, and differ between
            matrices, but one matrix's result must not depend on another's values.
        signed: As in `svd`: the last value has the sign of det A.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix. It is
            NOT_FINITE also where f(S) is not finite, and OVERFLOW also where S is too large.
        tie_rtol: As in `nearest_rotation`.
        max_sweeps: As in `svd`.

    Returns:
        The matrices, of shape (..., m, n).

    Example:
        >>> import bsvd
        >>> bsvd.spectral([[0, 9], [4, 0]], lambda s: s**0.5)
        array([[0., 3.],
               [2., 0.]])
    """
    if not callable(f):
        raise TypeError(f"f must be a function, but is {f!r}")
    settings = checked_settings(return_info, tie_rtol, max_sweeps, signed=signed)
    adapter = adapter_of(a)
    y, info = adapter.spectral(settings, adapter.convert("a", a), partial(_checked_values, f))
    return WithInfo(y, info) if return_info else y


def _truncated_inverse(settings: Settings, a: Array, cutoffs: dict[str, Cutoff]) -> list[Array]:
    """`cutoffs` has the absolute one and then the relative one, under the caller's names."""
    given = {name: x for name, x in cutoffs.items() if not isinstance(x, float)}
    adapter, arrays = convert_each(common_adapter({"a": a}, given), {"a": a}, given)
    a = adapter.check_matrices(arrays["a"])
    dtype, held = working_type(type_name(a)), dict(cutoffs)
    for name in given:
        check_shape(name, arrays[name], a)
        held[name] = in_type(adapter, name, arrays[name], dtype)
    atol, rtol = held.values()
    # For 16 bits the default is no multiple of the largest value.
    if (
        "atol" in given
        and isinstance(rtol, float)
        and rtol == DEFAULT_RTOL
        and a.dtype.itemsize > 2
    ):
        usual = default_in_eps(*a.shape[-2:]) * 2.0 ** (-52 if dtype == "float64" else -23)
        rtol = adapter.cast(arrays["atol"][...] == 0, dtype) * usual
    steps = partial(adapter.truncated_inverse, settings, a, atol, rtol)
    return adapter.as_one_call(list(arrays.values()), steps)


def pinv(
    a: Array = None,
    rtol: float | Array | None = None,
    hermitian: bool = False,
    *,
    atol: float | Array | None = None,
    rcond: float | Array | None = None,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
    A: Array = None,
    out: Array | None = None,
    check_finite: bool = False,
) -> Any:
    """The pseudo-inverse of each matrix. Its derivatives are those of the truncated inverse.

    Either cutoff may be an array that broadcasts to the batch's shape. An entry that is negative or
    NaN gives that matrix the status NOT_FINITE.

    Args:
        a: Matrices of shape (..., m, n).
        rtol: Singular values up to this times the largest count as zero. None means min(m, n) eps
            (at least 4 eps if a side is above 32), and also cuts values that are only the rounding
            of a 16-bit `a`.
        hermitian: As in `svd`.
        atol: Singular values up to this count as zero too. Where it is above 0, the default of
            `rtol` is 0, as in PyTorch.
        rcond: NumPy's older name for `rtol`.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix.
        tie_rtol: A derivative drops a term if a value that is kept and one that is cut differ by at
            most this times the former. None means by their own rounding error.
        max_sweeps: As in `svd`.
        A: As in `svd`.
        out: As in `svd`: one array.
        check_finite: As in `svd`.

    Returns:
        The pseudo-inverses, of shape (..., n, m).

    Example:
        >>> import bsvd
        >>> bsvd.pinv([[2, 0], [0, 0], [0, 0]])
        array([[0.5, 0. , 0. ],
               [0. , 0. , 0. ]])
    """
    settings = checked_settings(return_info, tie_rtol, max_sweeps)
    if rtol is not None and rcond is not None:
        raise ValueError(f"give rtol or rcond, not both: they are {rtol} and {rcond}")
    name, rtol = ("rtol", rtol) if rcond is None else ("rcond", rcond)
    atol, rtol = 0.0 if atol is None else checked_cutoff("atol", atol), checked_cutoff(name, rtol)
    if A is not None or hermitian or check_finite:
        a = matrices(a, A, hermitian, check_finite)
    if isinstance(atol, float) and atol == 0 and (rtol is None or isinstance(rtol, float)):
        adapter = adapter_of(a)
        settings = settings if rtol is None else replaced(settings, pinv_rtol=rtol)
        inverse, info = adapter.run(PINV, settings, (adapter.convert("a", a),))
    else:
        cutoffs = {"atol": atol, name: DEFAULT_RTOL if rtol is None else rtol}
        inverse, info = _truncated_inverse(settings, a, cutoffs)
    if out is not None:
        (inverse,) = adapter_of(inverse).written((inverse,), out)
    return WithInfo(inverse, info) if return_info else inverse
