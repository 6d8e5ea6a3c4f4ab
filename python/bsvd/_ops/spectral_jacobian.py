"""The Jacobian of U f(S) Vh, and its projection onto the semidefinite matrices.

`JACOBIAN_MAP` takes the inputs of spectral's `MAP`. Its columns are that map's tangents along the
unit matrices, so its own derivatives are that map's Hessian along them. The projection is the map
again, of a symmetric matrix with its eigenvalues clamped.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._derivatives.rules import RULES, Rules, Wanted, skipping_all_but
from .._derivatives.sums import summed_to
from .._derivatives.toolkit import NO_CURVATURES, Arrays, Call, Function, Toolkit, sym
from .._dispatch import adapter_of
from .._operations import Argument, Operation, Shape, Shapes
from .._results import Array, WithInfo
from .._settings import Settings, checked_settings, replaced
from .spectral import (
    MAP,
    MAP_TANGENT,
    OF_F,
    back_to,
    called_on,
    check_slopes,
    checked_values,
    map_hessian,
)
from .spectral_factors import NO_THIRD_DERIVATIVE, factors_of, merged_info
from .svd_backward import FACTORS, product_shape


def _shapes_for(a: Shape) -> Shapes:
    size = a[-2] * a[-1]
    return a[:-2], ((*a[:-2], size, size),)


def _shapes(_: Settings, u: Shape, s: Shape, vh: Shape, values: Shape, slopes: Shape) -> Shapes:
    a = product_shape(u, s, vh)
    check_slopes(s, values, slopes)
    return _shapes_for(a)


def _evaluate(kit: Toolkit, settings: Settings, inputs: Arrays) -> list[Array]:
    _, values, slopes, _, *factors = inputs
    return kit.run(JACOBIAN, settings, (*factors, values, slopes))


JACOBIAN = Operation("spectral_jacobian", (*FACTORS, *OF_F), (Argument("jacobian"),), _shapes)
JACOBIAN_MAP = Operation(
    "spectral_jacobian_map",
    MAP.inputs,
    JACOBIAN.outputs,
    lambda _, a, *others: _shapes_for(a),
    evaluate=_evaluate,
)


def _checked_slopes(jac: Function, s: Array) -> Array:
    slopes, shape = called_on("jac", jac, s), (*s.shape, s.shape[-1])
    if tuple(slopes.shape) != shape:
        raise ValueError(f"jac(S) must have shape {shape}, but has shape {tuple(slopes.shape)}")
    return slopes


def jacobian_steps(settings: Settings, a: Array, f: Function, jac: Any) -> list[Array]:
    """The Jacobian and `info`, for `Adapter.map_matrices`. `f` checks its own result.

    `f` and `jac` get copies of S, which they may write to.
    """
    adapter = adapter_of(a)
    kit, last = adapter.toolkit, back_to(a.dtype, settings)
    xp, constant = adapter.namespace(a), a if kit is None else kit.constant(a)
    u, s, vh, first_info = factors_of(xp, adapter.run, settings, constant)
    if kit is None:
        of_f = f(s * 1), _checked_slopes(jac, s * 1)
        jacobian, info = adapter.run(JACOBIAN, last, (u, s, vh, *of_f))
    else:
        if jac is not None and kit.is_constant(a):
            values, slopes, curvatures = f(s * 1), None, None
        else:
            values, slopes, curvatures = kit.jacobian_terms(f, a, s)
        if jac is not None:
            if curvatures is not None:  # they are unsound wherever the slopes were refused
                curvatures = xp.where(xp.isnan(slopes)[..., None], xp.nan, curvatures)
            slopes = _checked_slopes(jac, s * 1)
        elif slopes is None:
            raise NotImplementedError("f has no derivative, or is being exported: give jac")
        jacobian, info = adapter.run(JACOBIAN_MAP, last, (a, values, slopes, curvatures, u, s, vh))
    # On explicit mesh axes, JAX splits one dimension at a time.
    jacobian = xp.reshape(jacobian, (*jacobian.shape[:-1], *a.shape[-2:]))
    return [xp.reshape(jacobian, (*a.shape, *a.shape[-2:])), merged_info(first_info, info)]


def spectral_jacobian(
    a: Array,
    f: Callable[[Array], Array],
    *,
    signed: bool = False,
    project: bool = False,
    jac: Callable[[Array], Array] | None = None,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """The Jacobian of `spectral(a, f)` for each matrix, in closed form.

    If f is the gradient of an energy of the singular values, this is that energy's Hessian with
    respect to A. It is exact at equal values as the derivatives of `spectral` are. It has first
    derivatives of its own, in `a` and in the parameters that f uses.

    Args:
        a: Matrices of shape (..., m, n), where m n may be up to 256.
        f: As in `spectral`.
        signed: As in `spectral`.
        project: Whether to give the nearest positive semidefinite matrix instead, as Newton's
            method needs: the symmetric part, with its negative eigenvalues set to zero.
        jac: Called with S, it gives f's Jacobian, of shape (..., k, k), with df_i / ds_j in row i
            and column j. None asks PyTorch or JAX for it. Other arrays need it.
        return_info: Whether to return `(result, info)`, with the `Status` of each matrix. It is
            DROPPED_TERM where f jumps at equal values, so that the true Jacobian is not finite.
        tie_rtol: As in `nearest_rotation`.
        max_sweeps: As in `svd`.

    Returns:
        An array of shape (..., m, n, m, n), with dY_ij / dA_kl at [..., i, j, k, l].

    Example:
        The Hessian of |A - R|^2 / 2, where R is the nearest rotation, at half the identity:

        >>> import numpy as np, bsvd
        >>> f, jac = lambda s: s - 1, lambda s: np.eye(2)
        >>> for project in (False, True):
        ...     H = bsvd.spectral_jacobian(np.eye(2) / 2, f, jac=jac, signed=True, project=project)
        ...     print(bsvd.eigvalsh(H.reshape(4, 4)).round(12) + 0)
        [-1.  1.  1.  1.]
        [0. 1. 1. 1.]
    """
    if not callable(f):
        raise TypeError(f"f must be a function, but is {f!r}")
    if jac is not None and not callable(jac):
        raise TypeError(f"jac must be None or a function, but is {jac!r}")
    settings = checked_settings(return_info, tie_rtol, max_sweeps, signed=signed)
    settings = replaced(settings, project=True) if project else settings
    a = adapter_of(a).convert("a", a)
    adapter = adapter_of(a)
    if jac is None and adapter.toolkit is None:
        raise TypeError(
            "spectral_jacobian needs the Jacobian of f: give it as jac, or give a as a PyTorch or "
            "JAX array, for which it is found automatically"
        )
    f = partial(checked_values, f)
    jacobian, info = adapter.map_matrices(jacobian_steps, settings, a, 2, f=f, jac=jac)
    return WithInfo(jacobian, info) if return_info else jacobian


def _projected(kit: Toolkit, call: Call, x: Array) -> Array:
    """The projection's derivative along x, which is its own transpose."""
    plain = call.settings._replace(project=False)
    jacobian = sym(kit.run_upcast(JACOBIAN_MAP, plain, *call.inputs)[0])
    settings = Settings(hermitian=True)
    v, w, vh, _ = factors_of(kit.xp, kit.run, settings, kit.constant(jacobian))
    zeros = kit.xp.zeros_like(v)
    slopes = kit.xp.where(w[..., None] > 0, kit.identity_beside(w), zeros)
    curvatures = kit.xp.broadcast_to(zeros[..., None], (*v.shape, v.shape[-1]))
    clamp = kit.xp.where(w > 0, w, 0), slopes, curvatures
    return kit.run(MAP_TANGENT, settings, (jacobian, *clamp, v, w, vh, x))[0]


def _along_units(kit: Toolkit, call: Call, in_a: bool) -> tuple[Array, Callable[..., Arrays]]:
    """A stack of the unit matrices, and `map_hessian` at as many copies of the call's inputs."""
    a, *of_f = call.inputs[:4]
    if in_a and of_f[2] is None:
        raise NotImplementedError(NO_CURVATURES)
    if in_a:  # `map_hessian` refuses a further derivative in A, but not one in f's parameters
        of_f = [kit.forbid_derivative(x, NO_THIRD_DERIVATIVE) for x in of_f]
    m, n = a.shape[-2:]
    units = kit.identity(m * n, of_f[0]).reshape((m * n, *[1] * (a.ndim - 2), m, n))

    def stacked(x: Array) -> Array:
        return None if x is None else kit.xp.broadcast_to(x[None], (m * n, *x.shape))

    def hessian(wanted: Wanted, gradient: Array, of_a: Array, *others: Array) -> Arrays:
        settings = skipping_all_but(wanted, call.settings, project=False)
        point = [stacked(x) for x in (a, *of_f, *call.inputs[4:])]
        return map_hessian(kit, settings, point, [gradient], [of_a, *map(stacked, others)])

    return kit.xp.broadcast_to(units, (m * n, *a.shape)), hessian


def _tangents(kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
    """Each row is the backward of a unit matrix."""
    da, (jacobian,) = directions[0], call.outputs
    if not jacobian.shape[-1]:
        return [None]
    units, hessian = _along_units(kit, call, da is not None)
    da = None if da is None else kit.xp.broadcast_to(da[None], units.shape)
    rows = hessian([True, False, False], units, da, *directions[1:3])[0]
    tangent = kit.xp.moveaxis(rows, 0, -3).reshape(jacobian.shape)
    return [_projected(kit, call, tangent) if call.settings.project else tangent]


def _gradients(kit: Toolkit, call: Call, grads: Arrays, wanted: Wanted) -> Arrays:
    """Each column is the tangent along a unit matrix."""
    gradient = kit.upcast(grads[0])
    if not gradient.shape[-1]:
        return [kit.xp.zeros_like(x) for x in call.inputs[:3]] + [None] * 4
    if call.settings.project:
        gradient = _projected(kit, call, gradient)
    units, hessian = _along_units(kit, call, wanted[0])
    columns = kit.xp.moveaxis(gradient, -1, 0).reshape(units.shape)
    found = hessian(wanted[:3], columns, units, None, None)
    return [x if x is None else summed_to(kit, x, tuple(x.shape[1:])) for x in found]


RULES[JACOBIAN_MAP] = Rules(_tangents, _gradients)
