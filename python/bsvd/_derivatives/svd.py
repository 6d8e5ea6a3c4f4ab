"""The SVD and its backward.

The tangent is the exact transpose of the library's backward without its noise rule, for any
factors, orthonormal or not. So the derivatives of that backward follow from the tangent's.
"""

from collections.abc import Callable

from .._operations import SVD, SVD_BACKWARD
from .._results import Array
from .._settings import Settings
from .ties import thresholds
from .toolkit import Arrays, Call, Toolkit, skew, sym, total


def has_factors(a: Array, outputs: Arrays) -> bool:
    """Whether the outputs can serve the derivatives.

    Rounding to 16 bits would spoil the gaps between the values, which those divide by.
    """
    return outputs[0] is not None and a.dtype.itemsize != 2


def _factors(kit: Toolkit, call: Call) -> Arrays:
    (a,), settings = call.inputs, call.settings
    if has_factors(a, call.outputs):
        return call.outputs
    full = settings.full and settings.vectors
    u, s, vh = kit.run_wide(SVD, settings._replace(vectors=True, full=full), a)
    if s.shape[-1] and not kit.is_last_derivative():
        # S gets a cotangent of zeros with U's, as a backward needs one to see a lost term.
        first = s[..., :1, None]
        u = kit.xp.where(kit.xp.ones_like(first) > 0, u, first)
    return u, s, vh


def _tangent(kit: Toolkit, settings: Settings, factors: Arrays, da: Array, vectors: bool) -> Arrays:
    u, s, vh = factors
    m, n = da.shape[-2:]
    if m < n:
        dv, ds, duh = _tangent(kit, settings, (vh.mT, s, u.mT), da.mT, vectors)
        return (duh.mT, ds, dv.mT) if vectors else (None, ds, None)

    u, extra = u[..., :n], u[..., n:]
    da_v = kit.product(da, vh.mT)
    b = kit.product(u.mT, da_v)
    ds = kit.xp.diagonal(b, 0, -2, -1)
    if not vectors:
        return None, ds, None

    # The gradient of a broadcast would be the framework's sum, whose order depends on the strides.
    rows = kit.product(kit.xp.ones_like(u[..., :1]), s[..., None, :]) if n else u
    s_i, s_j = rows[..., :n, :].mT, rows[..., :n, :]
    tau = thresholds(kit, settings, factors)[..., None, :]
    of_pairs = kit.xp.maximum(tau.mT, tau)
    even = kit.quotient(sym(b), s_j - s_i, abs(s_j - s_i) > of_pairs)
    mean = s_j / 2 + s_i / 2  # the sum could overflow
    odd = kit.quotient(skew(b) / 2, mean, abs(mean) > of_pairs / 2)
    du, dvh = kit.product(u, even + odd), kit.product((even - odd).mT, vh)
    if m > n:
        du = du + kit.quotient(da_v - kit.product(u, b), rows, abs(rows) > tau)
    if extra.shape[-1]:
        below = rows[..., n:, :]
        turn = kit.quotient(kit.product(extra.mT, da_v), below, abs(below) > tau)
        du = kit.xp.concatenate([du, -kit.product(u, turn.mT)], axis=-1)
    return du, ds, dvh


def _warn_of_ties(kit: Toolkit, settings: Settings, factors: Arrays, da: Array) -> None:
    """Runs a backward that drops a term just where the vectors' tangent does."""
    u, s, vh = map(kit.constant, factors)
    u, vh = u[..., : s.shape[-1]], vh[..., : s.shape[-1], :]
    gradients = kit.product(da, vh.mT), kit.xp.zeros_like(s), kit.product(u.mT, da)
    kit.run(SVD_BACKWARD, Settings(tie_rtol=settings.tie_rtol, warns=True), (u, s, vh, *gradients))


def tangent(kit: Toolkit, call: Call, da: Array) -> Arrays:
    factors = _factors(kit, call)
    if call.settings.vectors:
        _warn_of_ties(kit, call.settings, factors, da)
    return _tangent(kit, call.settings, factors, da, call.settings.vectors)


def gradient(kit: Toolkit, call: Call, gradients: Arrays) -> Array:
    of_vectors = gradients[0] is not None or gradients[2] is not None
    settings = Settings(tie_rtol=call.settings.tie_rtol, warns=of_vectors)
    return kit.run(SVD_BACKWARD, settings, (*_factors(kit, call), *gradients))[0]


def _pullback(
    kit: Toolkit, settings: Settings, factors: Arrays, gradients: Arrays
) -> Callable[[Array], Arrays]:
    """From the gradient of the backward's result to those of the factors."""
    given = [index for index, gradient in enumerate(gradients) if gradient is not None]

    def pullback(direction: Array) -> Arrays:
        def moved(*point: Array) -> Arrays:
            result = _tangent(kit, settings, point, direction, vectors=given != [1])
            return [result[index] for index in given]

        return kit.vjp(moved, factors, [gradients[index] for index in given])

    return pullback


def backward_gradients(kit: Toolkit, call: Call, direction: Array, wanted: Arrays) -> Arrays:
    inputs = [kit.wide(x) for x in call.inputs]
    factors, gradients = inputs[:3], inputs[3:]
    of_factors = of_gradients = [None] * 3
    if any(wanted[:3]) and any(x is not None for x in gradients):
        of_factors = list(_pullback(kit, call.settings, factors, gradients)(direction))
        if gradients[0] is None and gradients[2] is None:
            of_factors[1] = None  # zeros would count as a cotangent, and raise an alarm at ties
    if any(wanted[3:]):
        vectors = wanted[3] or wanted[5]
        of_gradients = list(_tangent(kit, call.settings, factors, direction, vectors))
    return of_factors + of_gradients


def backward_tangent(kit: Toolkit, call: Call, directions: Arrays) -> Array:
    inputs = [kit.wide(x) for x in call.inputs]
    factors, gradients = inputs[:3], inputs[3:]
    from_factors = from_gradients = None
    if any(x is not None for x in directions[:3]) and any(x is not None for x in gradients):
        # The pullback is linear, so its own pullback, at any point, is its transpose.
        pullback = _pullback(kit, call.settings, factors, gradients)
        anywhere = kit.xp.zeros_like(kit.wide(call.outputs[0]))
        (from_factors,) = kit.vjp(pullback, [anywhere], kit.or_zeros(directions[:3], factors))
    if any(x is not None for x in directions[3:]):
        linear = call.settings._replace(noise_rule=False)
        (from_gradients,) = kit.run_wide(SVD_BACKWARD, linear, *factors, *directions[3:])
    return total(from_factors, from_gradients)
