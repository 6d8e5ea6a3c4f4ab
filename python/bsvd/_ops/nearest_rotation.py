"""The nearest rotation. Its derivatives, of any order, are those of the polar factor Q."""

from typing import Any

from .._arguments import run_on_matrices
from .._derivatives.rules import Formulas
from .._derivatives.toolkit import Arrays, Toolkit
from .._operations import A, Argument, Operation, Shape, Shapes, matrix_sizes
from .._results import Array
from .._settings import Settings, checked_settings
from .polar import second_derivative_of_q


def _shapes(_: Settings, a: Shape) -> Shapes:
    batch, m, n = matrix_sizes(a)
    if m != n:
        raise ValueError(f"nearest_rotation needs square matrices, but a has shape {a}")
    return batch, (a,)


NEAREST_ROTATION = Operation("nearest_rotation", (A,), (Argument("rotation"),), _shapes)
NEAREST_ROTATION_BACKWARD = NEAREST_ROTATION.make_backward()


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
    return run_on_matrices(NEAREST_ROTATION, checked_settings(return_info, tie_rtol, max_sweeps), a)


def rotation_tangent(
    kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays
) -> Arrays:
    """The backward is self-adjoint, so it is the tangent too."""
    return kit.run_upcast(NEAREST_ROTATION_BACKWARD, settings, *inputs, *directions)


def _hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    def tangent(x: Array) -> Array:
        return rotation_tangent(kit, settings, [a], [x])[0]

    a = kit.upcast(inputs[0])
    (rotation,) = kit.run_upcast(NEAREST_ROTATION, settings, a)
    return [second_derivative_of_q(kit, a, rotation, tangent, gradients[0], directions[0])]


Formulas(NEAREST_ROTATION, NEAREST_ROTATION_BACKWARD, rotation_tangent, _hessian).register()
