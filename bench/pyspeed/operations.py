"""Each operation twice: by bsvd, and as a user builds it from a framework's own functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import bsvd

Array: TypeAlias = Any
Arrays: TypeAlias = Sequence[Array]
Function: TypeAlias = Callable[..., Arrays]

FORWARD, BACKWARD, BOTH = "", "-backward", "-both"


@dataclass(frozen=True)
class Operation:
    """Both functions take the array namespace and then the inputs, and give a tuple."""

    ours: Function
    composed: Function
    # The rows and columns of each input, from A's m and n.
    inputs: tuple[str, ...] = ("mn",)
    # Whether the outputs are U, S and Vh; or, if A is symmetric, w and V.
    factors: bool = False
    symmetric: bool = False
    differentiable: bool = True
    # The rows and columns of the decomposition in the framework's version, if it has one.
    decomposed: str | None = "mn"
    # Whether an SVD there needs more than thin factors, for an m x n matrix.
    needs_full: Callable[[int, int], bool] = lambda m, n: False


def _svd(xp: Any, a: Array, full: bool = False) -> Arrays:
    return tuple(xp.linalg.svd(a, full_matrices=full))


def _transposed(a: Array) -> Array:
    return a.swapaxes(-1, -2)


def _rotation(xp: Any, a: Array) -> Arrays:
    u, _, vh = _svd(xp, a)
    sign = xp.linalg.det(u @ vh)[..., None, None]
    return (xp.concatenate([u[..., :-1], u[..., -1:] * sign], -1) @ vh,)


def _polar(xp: Any, a: Array) -> Arrays:
    u, s, vh = _svd(xp, a)
    return u @ vh, _transposed(vh) * s[..., None, :] @ vh


def _null_vector(xp: Any, a: Array) -> Arrays:
    return (_svd(xp, a, full=a.shape[-2] < a.shape[-1])[2][..., -1, :],)


def _spectral(xp: Any, a: Array) -> Arrays:
    u, s, vh = _svd(xp, a)
    return (u * xp.log1p(s)[..., None, :] @ vh,)


def _procrustes(xp: Any, x: Array, y: Array) -> Arrays:
    of_x, of_y = x.mean(-2), y.mean(-2)
    (r,) = _rotation(xp, _transposed(y - of_y[..., None, :]) @ (x - of_x[..., None, :]))
    return r, of_y - (r @ of_x[..., None])[..., 0]


OPERATIONS = {
    "svd": Operation(lambda xp, a: tuple(bsvd.svd(a, False)), _svd, factors=True),
    "svd-full": Operation(
        lambda xp, a: tuple(bsvd.svd(a)),
        partial(_svd, full=True),
        factors=True,
        differentiable=False,
        needs_full=lambda m, n: m != n,
    ),
    "eigh": Operation(
        lambda xp, a: tuple(bsvd.eigh(a)),
        lambda xp, a: tuple(xp.linalg.eigh(a)),
        factors=True,
        symmetric=True,
    ),
    "matmul": Operation(
        lambda xp, a, b: (bsvd.matmul(a, b),),
        lambda xp, a, b: (a @ b,),
        ("mn", "nn"),
        decomposed=None,
    ),
    "nearest-rotation": Operation(lambda xp, a: (bsvd.nearest_rotation(a),), _rotation),
    "polar": Operation(lambda xp, a: tuple(bsvd.polar(a)), _polar),
    "null-vector": Operation(
        lambda xp, a: (bsvd.null_vector(a),), _null_vector, needs_full=lambda m, n: m < n
    ),
    "pinv": Operation(lambda xp, a: (bsvd.pinv(a),), lambda xp, a: (xp.linalg.pinv(a),)),
    "spectral": Operation(lambda xp, a: (bsvd.spectral(a, xp.log1p),), _spectral),
    "procrustes": Operation(
        lambda xp, x, y: tuple(bsvd.procrustes(x, y))[:2],
        _procrustes,
        ("mn", "mn"),
        decomposed="nn",
    ),
}

# What --operation takes, and the operation and passes of each.
NAMES = {
    name + passes: (name, passes)
    for name, operation in OPERATIONS.items()
    for passes in ((FORWARD, BACKWARD, BOTH) if operation.differentiable else (FORWARD,))
}
