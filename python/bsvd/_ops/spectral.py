"""U f(S) Vh, with derivatives to the second order in A and in the parameters of f.

For those, the factors are constants, and f is known by its values, its slopes (the Jacobian) and
its curvatures (the second derivatives) at the constant S. These depend on f's parameters alone.
`MAP` is the Taylor polynomial in A that they define. Its value and backward are the library's, and
no derivative passes through the SVD. With `Settings.hermitian` the factors are V, w and V'.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._arguments import convert_all
from .._derivatives.curvature import Parts, from_parts, parts_of, second_derivative
from .._derivatives.differences import Differences
from .._derivatives.rules import Formulas
from .._derivatives.ties import eigenvalue_thresholds, thresholds
from .._derivatives.toolkit import Arrays, Run, Toolkit, total
from .._dispatch import adapter_of
from .._operations import (
    A,
    Argument,
    Operation,
    Shape,
    Shapes,
    check_gradients,
    gradients_of,
)
from .._results import Array, WithInfo
from .._settings import Settings, checked_settings, replaced
from .eigh_backward import EIGENPAIRS, check_eigenpairs
from .spectral_factors import NO_THIRD_DERIVATIVE, factors_of, merged_info
from .svd_backward import FACTORS, product_shape


def _shapes(_: Settings, u: Shape, vh: Shape, values: Shape) -> Shapes:
    y = product_shape(u, values, vh)
    return y[:-2], (y,)


def check_slopes(s: Shape, values: Shape, slopes: Shape) -> None:
    """Checks that these are the shapes of f(S) and of its Jacobian."""
    if values != s or slopes != (*s, s[-1]):
        raise ValueError(
            f"values and slopes do not fit s of shape {s}: they have {values}, {slopes}"
        )


def _backward_shapes(
    _: Settings, u: Shape, s: Shape, vh: Shape, values: Shape, slopes: Shape, grad_y: Shape | None
) -> Shapes:
    a = product_shape(u, s, vh)
    check_slopes(s, values, slopes)
    check_gradients(("y",), (a,), (grad_y,))
    return a[:-2], (a, s)


def _hermitian_shapes(_: Settings, v: Shape, values: Shape) -> Shapes:
    check_eigenpairs(values, v)
    return v[:-2], (v,)


def _hermitian_backward_shapes(settings: Settings, w: Shape, v: Shape, *others: Any) -> Shapes:
    check_eigenpairs(w, v)
    return _backward_shapes(settings, v, w, v, *others)


_VALUES, _Y = Argument("values", 1), Argument("y")
OF_F = _VALUES, Argument("slopes")
SPECTRAL = Operation("spectral", (Argument("u"), Argument("vh"), _VALUES), (_Y,), _shapes)
SPECTRAL_BACKWARD = Operation(
    "spectral_backward",
    (*FACTORS, *OF_F, *gradients_of(_Y)),
    gradients_of(A, _VALUES),
    _backward_shapes,
)
HERMITIAN = Operation("spectral_hermitian", (Argument("v"), _VALUES), (_Y,), _hermitian_shapes)
HERMITIAN_BACKWARD = Operation(
    "spectral_hermitian_backward",
    (*EIGENPAIRS, *OF_F, *gradients_of(_Y)),
    gradients_of(A, _VALUES),
    _hermitian_backward_shapes,
)


def called_on(name: str, f: Callable[[Array], Array], s: Array) -> Array:
    """`f(s)`, with the type of S. `name` is the caller's for f."""
    result, call = f(s), name + "(S)"
    if result is None:
        raise TypeError(f"{call} must be an array, but is None")
    own, other = adapter_of(s), adapter_of(result)
    if other is not own and not own.takes(other):  # a detour through NumPy would hide the slopes
        raise TypeError(
            f"S and {call} must be arrays of one framework, but are {type(s).__name__} and "
            f"{type(result).__name__}: give a in the framework that {name} uses"
        )
    return convert_all({"S": s}, {call: result})[1][1]


def checked_values(f: Callable[[Array], Array], s: Array) -> Array:
    """f(S), with the type and the shape of S."""
    values = called_on("f", f, s)
    if values.shape != s.shape:
        raise ValueError(
            f"f(S) must have the shape of S, {tuple(s.shape)}, but has shape {tuple(values.shape)}"
        )
    return values


def back_to(dtype: object, settings: Settings) -> Settings:
    """The settings of the step from the factors, which are float32 if `dtype` has 16 bits."""
    if "float16" not in str(dtype):
        return settings
    return replaced(settings, output_type="bfloat16" if "bfloat16" in str(dtype) else "float16")


def _product(run: Run, settings: Settings, u: Array, vh: Array, values: Array) -> Any:
    if settings.hermitian:
        return run(HERMITIAN, settings, (u, values))
    return run(SPECTRAL, settings, (u, vh, values))


def spectral_steps(settings: Settings, a: Array, f: Callable[[Array], Array]) -> list[Array]:
    """U f(S) Vh and `info`, for `Adapter.map_matrices`. `f` checks its own result."""
    adapter = adapter_of(a)
    kit, for_product = adapter.toolkit, back_to(a.dtype, settings)
    constant = a if kit is None else kit.constant(a)
    u, s, vh, first_info = factors_of(adapter.namespace(a), adapter.run, settings, constant)

    def run_map(a: Array, s: Array, *of_f: Array) -> Any:  # PyTorch 2.5 cannot compile a list[...]
        return adapter.run(MAP, for_product, (a, *of_f, u, s, vh))

    if kit is None:
        y, info = _product(adapter.run, for_product, u, vh, f(s))
    else:
        y, info = kit.with_slopes(f, a, s, run_map)
    return [y, merged_info(first_info, info)]


def spectral(
    a: Array,
    f: Callable[[Array], Array],
    *,
    signed: bool = False,
    hermitian: bool = False,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """U diag(f(S)) Vh: each matrix with a function applied to its singular values.

    Its derivatives are exact at equal values if f treats them alike, and at zero ones if f is zero
    there. They take f's Jacobian from the framework, and reach the parameters that f uses.
    For a symmetric matrix, `hermitian` applies f to the eigenvalues instead.

    Args:
        a: Matrices of shape (..., m, n).
        f: Called with S, of shape (..., min(m, n)), which is float32 if `a` has 16 bits. It
            returns an array of that shape. It may couple the values of a matrix, and differ between
            matrices, but one matrix's result must not depend on another's values.
        signed: As in `svd`: the last value has the sign of det A.
        hermitian: Whether to give V diag(f(w)) V', from the `eigh` of the lower triangle. Then f
            gets the eigenvalues, ascending. The result and the gradient are exactly symmetric, and
            a tangent counts by its symmetric part.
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
        >>> bsvd.spectral([[0, 2], [2, 0]], lambda w: w.clip(0), hermitian=True).round(12)
        array([[1., 1.],
               [1., 1.]])
    """
    if not callable(f):
        raise TypeError(f"f must be a function, but is {f!r}")
    settings = checked_settings(return_info, tie_rtol, max_sweeps, signed=signed)
    a = adapter_of(a).convert("a", a)
    if hermitian:
        if signed:
            raise ValueError("give signed or hermitian, not both: eigenvalues have their own signs")
        a, settings = adapter_of(a).check_matrices(a, True), replaced(settings, hermitian=True)
    y, info = adapter_of(a).map_matrices(spectral_steps, settings, a, f=partial(checked_values, f))
    return WithInfo(y, info) if return_info else y


# The outputs of `MAP_BACKWARD` as bits of `Settings.skipped`.
_OF_A, _OF_VALUES, _OF_SLOPES = 1, 2, 4
_OF_F = _OF_VALUES | _OF_SLOPES


def _evaluate(kit: Toolkit, settings: Settings, inputs: Arrays) -> list[Array]:
    _, values, _, _, u, _, vh = inputs
    return list(_product(kit.run, settings, u, vh, values))


def _evaluate_backward(kit: Toolkit, settings: Settings, inputs: Arrays) -> list[Array]:
    _, values, slopes, _, u, s, vh, grad_y = inputs
    if slopes is None and not settings.skipped & _OF_A:
        raise NotImplementedError(
            "spectral was exported, or traced with a constant a: f has no slopes"
        )
    zeros = kit.xp.zeros_like(
        values[..., :, None] * values[..., None, :] if slopes is None else slopes
    )

    def backward(slopes: Array, unwanted: int) -> list[Array]:
        only = settings._replace(skipped=settings.skipped | unwanted)
        if settings.hermitian:
            return kit.run(HERMITIAN_BACKWARD, only, (s, u, values, slopes, grad_y))
        return kit.run(SPECTRAL_BACKWARD, only, (u, s, vh, values, slopes, grad_y))

    # A slope that is not finite spoils all results of a call, but the values' gradient needs none.
    grad_a = grad_values = info = None
    if ~settings.skipped & _OF_VALUES or settings.skipped & _OF_A:
        _, grad_values, info = backward(zeros, _OF_A)
    if ~settings.skipped & _OF_A:
        grad_a, _, info = backward(slopes, _OF_VALUES)
    # The slopes' gradient is zero, but its derivative with respect to A is not.
    grad_slopes = None if slopes is None or settings.skipped & _OF_SLOPES else zeros
    return [grad_a, grad_values, grad_slopes, None, None, None, None, info]


def _evaluate_tangent(kit: Toolkit, settings: Settings, inputs: Arrays) -> list[Array]:
    """The transpose of the backward is the backward with the slopes transposed."""
    a, values, slopes, *others = inputs
    inputs = a, values, None if slopes is None else slopes.mT, *others
    results = _evaluate_backward(kit, settings._replace(skipped=_OF_F), inputs)
    return [results[0], results[-1]]


MAP = Operation(
    "spectral_map",
    (
        A,
        _VALUES,
        Argument("slopes", 2, optional=True),  # None if A is a constant
        Argument("curvatures", 3, optional=True),  # None if f has none, or none can be needed
        *FACTORS,
    ),
    (_Y,),
    lambda _, a, *others: (a[:-2], (a,)),
    evaluate=_evaluate,
)
MAP_BACKWARD = Operation(
    "spectral_map_backward",
    MAP.inputs + gradients_of(_Y),
    gradients_of(*MAP.inputs),
    lambda _, a, values, slopes, *others: (a[:-2], (a, values, slopes, None, None, None, None)),
    evaluate=_evaluate_backward,
)
MAP_TANGENT = MAP.make_tangent(_evaluate_tangent)


def _run_backward(kit: Toolkit, settings: Settings, inputs: Arrays) -> Arrays:
    """With a 16-bit A, its gradient and those of f differ in type, so each takes a call."""
    if kit.is_last_derivative():
        # The slopes' gradient is zero, so it need not pass through f.
        settings = settings._replace(skipped=settings.skipped | _OF_SLOPES)
    if inputs[0].dtype.itemsize != 2:
        return kit.run(MAP_BACKWARD, settings, inputs)[:-1]
    results: list[Array] = [None] * len(MAP.inputs)
    if ~settings.skipped & _OF_F:
        results = kit.run_upcast(MAP_BACKWARD, settings, *inputs, skipped=settings.skipped | _OF_A)
    if ~settings.skipped & _OF_A:
        results[0] = kit.run(MAP_BACKWARD, settings._replace(skipped=_OF_F), inputs)[0]
    return results


def _tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    a, values, _, _, *factors = inputs
    da, d_values, *others = directions[:4]
    from_a = from_f = None
    if da is not None:
        (from_a,) = kit.run_upcast(MAP_TANGENT, settings, *inputs, da)
    if d_values is not None or others[0] is not None:
        (d_values,) = kit.or_zeros([d_values], [values])
        if inputs[2] is not None:
            (others[0],) = kit.or_zeros(others[:1], [inputs[2]])
        (from_f,) = kit.run_upcast(MAP, settings, a, d_values, *others, *factors)
    return [total(from_a, from_f)]


def _split(kit: Toolkit, x: Parts) -> tuple[Array, Parts]:
    """The diagonal, which changes the singular values, and the rest, which rotates the vectors."""
    diagonal = kit.xp.diagonal(x.even, 0, -2, -1)
    off = 1 - kit.identity_beside(diagonal)
    # The odd part's diagonal is zero already, but in a transpose it would cancel only by rounding.
    return diagonal, x._replace(even=x.even * off, odd=None if x.odd is None else x.odd * off)


def _pair_weights(g: Parts, z: Parts) -> dict[int, Array]:
    """By sign: the weight of each first difference in <g, L(z)>, where L is the tangent."""
    weights = {1: g.even * z.even}
    if g.odd is not None:
        weights[-1] = g.odd * z.odd
    if g.outside is not None:
        weights[0] = (g.outside * z.outside).sum(-2)[..., None]
    return weights


def _second_in_a(kit: Toolkit, f: Differences, g: Parts, z: Parts) -> Parts:
    """The gradient of <g, L(z)> with respect to A.

    Terms with three different nodes are as for a scalar f. Those with a repeated node come from a
    change of a singular value, and need f's Jacobian.
    """
    (g_values, g), (z_values, z) = _split(kit, g), _split(kit, z)
    parts = list(_split(kit, second_derivative(kit, f.second, g, z))[1])
    of_values = (f.curvatures * g_values[..., :, None, None] * z_values[..., None, None, :]).sum(-1)
    of_values = of_values.sum(-2)
    for index, (sign, weight) in enumerate(_pair_weights(g, z).items()):
        moved = f.of_first(sign)
        of_values = of_values + (moved * weight[..., None]).sum(-2).sum(-2)
        by_z = (moved * z_values[..., None, None, :]).sum(-1)
        by_g = (f.of_first(sign, transposed=True) * g_values[..., None, None, :]).sum(-1)
        parts[index] = parts[index] + by_z.mT * g[index] + by_g.mT * z[index]
    return Parts(parts[0] + f.identity * of_values[..., None], *parts[1:])


def _second_in_f(kit: Toolkit, f: Differences, g: Parts, z: Parts) -> Arrays:
    """The gradients of <g, L(z)> with respect to the values and slopes, in which it is linear.

    A limit replaces a quotient only at a narrow gap, or where f has lost digits. Elsewhere the two
    may agree for f and yet differ for f's derivative in a parameter.
    """
    (g_values, g), (z_values, z) = _split(kit, g), _split(kit, z)
    of_values, of_slopes = 0, g_values[..., :, None] * z_values[..., None, :]
    for sign, weight in _pair_weights(g, z).items():
        pairs = f.pairs[sign]
        narrow = abs(pairs.gap) <= kit.eps(f.s) ** (1 / 3) * abs(f.s[..., None])
        is_limit = ~pairs.apart | ((narrow | (f.loss_of_pairs(sign) > 0)) & pairs.is_limit)
        of_values = of_values + (1 + abs(sign)) * kit.quotient(weight, pairs.gap, ~is_limit).sum(-1)
        weight = kit.xp.where(is_limit, weight, 0)
        of_slopes = of_slopes + f.identity * weight.sum(-1)[..., None] - sign * weight
    return of_values, of_slopes


def map_hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    """`Formulas.hessian` for `MAP`."""
    (a, values, slopes, curvatures), (grad_y,), (da, *df) = inputs[:4], gradients, directions[:3]
    results: list[Array] = [None] * len(inputs)
    if slopes is None:  # A is a constant, and the map is linear in the values
        return results
    # A third derivative would lose terms at ties.
    fixed = kit.forbid_derivative(a, NO_THIRD_DERIVATIVE)
    plain = settings._replace(info=False, skipped=0, output_type=None)
    factors, hermitian = factors_of(kit.xp, kit.run, plain, fixed)[:3], settings.hermitian
    in_a = ~settings.skipped & _OF_A
    if in_a and (df[0] is not None or df[1] is not None):
        moved = a, *kit.or_zeros(df, (values, slopes)), None, *factors, grad_y
        results[0] = kit.run_upcast(MAP_BACKWARD, settings, *moved, skipped=_OF_F)[0]
    if da is None:
        return results
    if in_a and curvatures is None:
        raise NotImplementedError(
            "a second derivative of spectral needs one of f; bsvd has no third"
        )
    if hermitian:
        tau = eigenvalue_thresholds(kit, settings, factors[1], factors[0])
    else:
        tau = thresholds(kit, settings, factors)
    f = Differences(kit, factors[1], tau, (values, slopes, curvatures if in_a else None), hermitian)
    g, z = parts_of(kit, factors, grad_y, hermitian), parts_of(kit, factors, da, hermitian)
    if in_a:
        results[0] = total(results[0], from_parts(kit, factors, _second_in_a(kit, f, g, z)))
    if ~settings.skipped & _OF_F:
        results[1:3] = _second_in_f(kit, f, g, z)
    return results


Formulas(MAP, MAP_BACKWARD, _tangent, map_hessian, MAP_TANGENT, _run_backward).register()
