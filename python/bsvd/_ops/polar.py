"""The polar decomposition, with derivatives of any order.

For Q = U Vh, the backward L is self-adjoint, so it is the tangent too. The second derivative is
made of Q, L and products, and never of U or Vh, which are not smooth at equal values.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from .._adapter import Adapter
from .._derivatives.rules import Formulas
from .._derivatives.toolkit import Arrays, Toolkit, sym, total
from .._dispatch import adapter_of
from .._operations import A, Argument, Operation, Shape, Shapes, matrix_sizes
from .._results import Array, WithInfo, result_type
from .._settings import Settings, checked_settings


@result_type
class PolarResult(NamedTuple):
    """The factors of A = Q P."""

    Q: Array
    P: Array


def _shapes(_: Settings, a: Shape) -> Shapes:
    batch, n = matrix_sizes(a)[0], a[-1]
    return batch, (a, (*batch, n, n))


POLAR = Operation("polar", (A,), (Argument("q"), Argument("p")), _shapes)
POLAR_BACKWARD = POLAR.make_backward()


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


def _stretch_tangent(kit: Toolkit, a: Array, q: Array, da: Array, dq: Array) -> Array:
    """The tangent of P = Q' A."""
    return sym(kit.product(dq.mT, a) + kit.product(q.mT, da))


def second_derivative_of_q(
    kit: Toolkit, a: Array, q: Array, tangent: Callable[[Array], Array], x: Array, z: Array
) -> Array:
    """The second derivative of Q along x and z.

    Differentiating Q' Q = I twice gives its part Q N, with N symmetric. The rest is a tangent T,
    which L recovers from A = Q P, since L(T P + Q M) = T for any symmetric M.
    """
    if a.shape[-2] < a.shape[-1]:
        return second_derivative_of_q(kit, a.mT, q.mT, lambda y: tangent(y.mT).mT, x.mT, z.mT).mT
    q_x, q_z = tangent(x), tangent(z)
    p_x, p_z = _stretch_tangent(kit, a, q, x, q_x), _stretch_tangent(kit, a, q, z, q_z)
    normal = -kit.product(q, sym(kit.product(q_x.mT, q_z)))
    known = (
        kit.product(q_x, p_z) + kit.product(q_z, p_x) + kit.product(normal, kit.product(q.mT, a))
    )
    return normal - tangent(known)


def _q_and_tangent(
    kit: Toolkit, settings: Settings, a: Array
) -> tuple[Array, Callable[[Array], Array]]:
    q, _ = kit.run_upcast(POLAR, settings, a)
    return q, lambda x: kit.run_upcast(POLAR_BACKWARD, settings, a, x, None)[0]


def _tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    a, (da,) = kit.upcast(inputs[0]), directions
    q, tangent = _q_and_tangent(kit, settings, a)
    dq = tangent(da)
    return [dq, _stretch_tangent(kit, a, q, da, dq)]


def _hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    """With G the symmetric part of P's gradient, the backward is Q G + L(grad_q + A G)."""
    a, (grad_q, grad_p), (da,) = kit.upcast(inputs[0]), gradients, directions
    q, tangent = _q_and_tangent(kit, settings, a)
    if grad_p is None:
        return [second_derivative_of_q(kit, a, q, tangent, grad_q, da)]
    g = sym(grad_p)
    second = second_derivative_of_q(kit, a, q, tangent, total(grad_q, kit.product(a, g)), da)
    return [second + kit.product(tangent(da), g) + tangent(kit.product(da, g))]


Formulas(POLAR, POLAR_BACKWARD, _tangent, _hessian).register()
