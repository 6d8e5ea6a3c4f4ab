"""The pseudo-inverse: the transpose of U f(S) Vh for f = 1/s or 0, to the second order.

The library takes one relative cutoff. An absolute one, or an array, goes through `spectral`.
"""

import math
from functools import partial
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._arguments import convert_each, in_type, matrices
from .._derivatives.curvature import along, from_parts, parts_of, second_derivative
from .._derivatives.rules import Formulas
from .._derivatives.ties import lengths, rounding_levels, tall_factors, thresholds
from .._derivatives.toolkit import Arrays, Toolkit
from .._dispatch import adapter_of, common_adapter
from .._operations import A, Argument, Operation, Shape, Shapes, matrix_sizes
from .._results import Array, WithInfo
from .._settings import Settings, checked_rtol, checked_settings, refuse_bool, replaced
from .._types import type_name, working_type
from .spectral import spectral_steps
from .spectral_factors import merged_info
from .svd import factors_for_hessian

# A float, or an array with a number for each matrix.
_Cutoff: TypeAlias = Any

# The rtol of a call that gave none: the library's where atol is 0, and 0 elsewhere.
_DEFAULT_RTOL = -1.0

_SCALARS = (int, float, Number, np.generic, str)


def _shapes(_: Settings, a: Shape) -> Shapes:
    batch, m, n = matrix_sizes(a)
    return batch, ((*batch, n, m),)


PINV = Operation("pinv", (A,), (Argument("inverse"),), _shapes)
PINV_BACKWARD = PINV.make_backward()


def _default_in_eps(m: int, n: int) -> int:
    """The library's rtol for m x n matrices, as in src/ops/pinv.h."""
    return max(min(m, n), 4 if max(m, n) > 32 else 0)


def _checked_cutoff(name: str, value: Any) -> _Cutoff | None:
    """None, a float, or an array that is yet to be converted."""
    is_scalar = isinstance(value, _SCALARS) or (type(value) is np.ndarray and not value.ndim)
    if value is None or is_scalar:
        return checked_rtol(name, value)
    refuse_bool(name, value)
    return value


def _check_shape(name: str, cutoff: Array, a: Array) -> None:
    """Raises ValueError unless the array broadcasts to the batch of `a`."""
    shape, batch = tuple(cutoff.shape), tuple(a.shape[:-2])
    sizes = zip(shape[::-1], batch[::-1], strict=False)
    # A size that Dask does not know is NaN, which is neither less nor greater.
    if len(shape) > len(batch) or any(x != 1 and (x < y or x > y) for x, y in sizes):
        raise ValueError(f"{name} must broadcast to the batch's shape {batch}, but has {shape}")


def _reciprocals(xp: Any, atol: _Cutoff, rtol: _Cutoff, s: Array) -> Array:
    """1/s above both cutoffs, and 0 elsewhere, where no derivative sees the divisor.

    An array may be on a GPU or traced, so an entry that is negative or NaN cannot raise: it gives
    NaN.
    """
    ones, cut = xp.ones_like(s), xp.zeros_like(s)
    cutoffs = []
    for cutoff in (atol, rtol):
        if isinstance(cutoff, float):
            cutoffs.append(min(cutoff, float(xp.finfo(s.dtype).max)))
        else:
            each = xp.broadcast_to(cutoff[..., None], s.shape)
            ones, cut = (xp.where(each >= 0, x, xp.full_like(s, math.nan)) for x in (ones, cut))
            cutoffs.append(each)
    kept = (s > cutoffs[0]) & (s > cutoffs[1] * s[..., :1])
    return xp.where(kept, ones / xp.where(kept, s, ones), cut)


def _cutoff_steps(settings: Settings, a_t: Array, atol: _Cutoff, rtol: _Cutoff) -> list[Array]:
    """The pseudo-inverse and `info` from A's transpose `a_t`, for `Adapter.map_matrices`."""
    adapter = adapter_of(a_t)
    xp = adapter.namespace(a_t)
    is_default = isinstance(rtol, float) and rtol == _DEFAULT_RTOL
    f = partial(_reciprocals, xp, atol, 0.0 if is_default else rtol)
    # Only NumPy's entries can be read here without a wait or a break in a trace.
    has_no_zero = isinstance(atol, float) or (isinstance(atol, np.ndarray) and atol.all())
    if not is_default or has_no_zero:
        return spectral_steps(settings, a_t, f)
    # Matrices whose atol is 0 go to PINV, and the rest to spectral. Each call gets zeros for the
    # other's matrices, whose inverse could overflow there.
    usual, zeros = atol[..., None, None] == 0, xp.zeros_like(a_t)
    plain_input = adapter.convert("a", adapter.transposed(xp.where(usual, a_t, zeros)))
    plain, plain_info = adapter.run(PINV, settings, (plain_input,))
    cut, info = spectral_steps(settings, xp.where(usual, zeros, a_t), f)
    return [xp.where(usual, plain, cut), merged_info(plain_info, info)]


def _truncated_inverse(settings: Settings, a: Array, cutoffs: dict[str, _Cutoff]) -> list[Array]:
    """`cutoffs` has the absolute one and then the relative one, under the caller's names."""
    given = {name: x for name, x in cutoffs.items() if not isinstance(x, float)}
    adapter, arrays = convert_each(common_adapter({"a": a}, given), {"a": a}, given)
    a = adapter.check_matrices(arrays["a"])
    dtype, converted = working_type(type_name(a)), dict(cutoffs)
    for name in given:
        _check_shape(name, arrays[name], a)
        converted[name] = in_type(adapter, name, arrays[name], dtype)
    atol, rtol = converted.values()
    is_default = isinstance(rtol, float) and rtol == _DEFAULT_RTOL
    # For 16 bits the default cutoff is no multiple of the largest value, so cannot be an array.
    if is_default and "atol" in given and a.dtype.itemsize > 2:
        usual = _default_in_eps(*a.shape[-2:]) * 2.0 ** (-52 if dtype == "float64" else -23)
        rtol = adapter.cast(arrays["atol"][...] == 0, dtype) * usual
    a = adapter.transposed(a)
    steps = partial(adapter.map_matrices, _cutoff_steps, settings, a, atol=atol, rtol=rtol)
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
    atol, rtol = 0.0 if atol is None else _checked_cutoff("atol", atol), _checked_cutoff(name, rtol)
    if A is not None or hermitian or check_finite:
        a = matrices(a, A, hermitian, check_finite)
    if isinstance(atol, float) and atol == 0 and (rtol is None or isinstance(rtol, float)):
        adapter = adapter_of(a)
        settings = settings if rtol is None else replaced(settings, pinv_rtol=rtol)
        inverse, info = adapter.run(PINV, settings, (adapter.convert("a", a),))
    else:
        cutoffs = {"atol": atol, name: _DEFAULT_RTOL if rtol is None else rtol}
        inverse, info = _truncated_inverse(settings, a, cutoffs)
    if out is not None:
        (inverse,) = adapter_of(inverse).copy_to_out((inverse,), out)
    return WithInfo(inverse, info) if return_info else inverse


class _Nodes(NamedTuple):
    x: Array
    value: Array
    tau: Array


def _tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    return [kit.run_upcast(PINV_BACKWARD, settings, *inputs, directions[0].mT)[0].mT]


def _cutoffs(kit: Toolkit, settings: Settings, a: Array, factors: Arrays) -> Array:
    """As in src/ops/pinv.h."""
    u, s, v = tall_factors(kit, factors)
    if settings.pinv_rtol is not None:
        return settings.pinv_rtol * s[..., :1]
    m, n = u.shape[-2:]
    cutoff = _default_in_eps(m, n) * kit.eps(s) * s[..., :1]
    if a.dtype.itemsize != 2:
        return cutoff
    of_rows, of_columns = (
        lengths(kit, x.mT * rounding_levels(kit, x, s)[..., None, :]) for x in (u, v)
    )
    of_input = kit.xp.minimum(of_rows * (m / n) ** 0.5, of_columns) * (kit.eps(a) / kit.eps(s))
    return kit.xp.maximum(cutoff, of_input)


def _hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    xp, (a,) = kit.xp, inputs
    factors = factors_for_hessian(kit, "pinv", settings, a)
    s = factors[1]
    kept, tau = s > _cutoffs(kit, settings, a, factors), thresholds(kit, settings, factors, s)
    unit = xp.where(s[..., :1] > 0, s[..., :1], 1)  # so that cubes stay in range
    s, tau = s / unit, tau / unit
    inverse = kit.quotient(1, s, kept)

    def nodes(axis: int, sign: int) -> _Nodes:
        signed = sign * s, sign * inverse, abs(sign) * tau
        return _Nodes(*(along(axis, x if sign else x[..., :1]) for x in signed))

    def over_gap(one: _Nodes, other: _Nodes) -> Array:
        gap = one.x - other.x
        return kit.quotient(1, gap, abs(gap) > xp.maximum(one.tau, other.tau))

    def odd_one_out(p: _Nodes, q: _Nodes, r: _Nodes) -> Array:
        """The difference if p alone is kept, or p alone is cut. Otherwise 0."""
        alone_kept = xp.where((q.value == 0) & (r.value == 0), p.value, 0)
        alone_cut = xp.where(p.value == 0, (p.x - q.x - r.x) * q.value * r.value, 0)
        return (alone_kept + alone_cut) * over_gap(p, q) * over_gap(p, r)

    def differences(middle: int, last: int) -> Array:
        p, q, r = nodes(0, 1), nodes(1, middle), nodes(2, last)
        all_kept = p.value * q.value * r.value
        return all_kept + odd_one_out(p, q, r) + odd_one_out(q, r, p) + odd_one_out(r, p, q)

    unit = unit[..., None]
    x, z = (parts_of(kit, factors, x / unit) for x in (gradients[0].mT, directions[0]))
    return [from_parts(kit, factors, second_derivative(kit, differences, x, z)) / unit]


Formulas(PINV, PINV_BACKWARD, _tangent, _hessian).register()
