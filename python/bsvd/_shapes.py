"""The shapes of each operation's outputs, from its settings and the shapes of its inputs.

A rule raises ValueError if those do not fit. None is an absent input, or an output that is not
wanted. Sizes are only compared and copied, so they may be a compiler's symbols.
"""

from collections.abc import Sequence
from typing import TypeAlias

from ._settings import Settings

Shape: TypeAlias = tuple[int, ...]

# The batch shape, and each output's shape.
Outcome: TypeAlias = tuple[Shape, tuple[Shape | None, ...]]


def _broadcast(*shapes: Shape) -> Shape | None:
    sizes = [1] * max(len(shape) for shape in shapes)
    for shape in shapes:
        for axis in range(-len(shape), 0):
            if sizes[axis] == 1:
                sizes[axis] = shape[axis]
            elif shape[axis] != 1 and shape[axis] != sizes[axis]:
                return None
    return tuple(sizes)


def _matrices(a: Shape) -> tuple[Shape, int, int]:
    if len(a) < 2:
        raise ValueError(f"a must have shape (..., m, n), but has shape {a}")
    return a[:-2], a[-2], a[-1]


def check_gradients(
    names: Sequence[str], shapes: Sequence[Shape | None], given: Sequence[Shape | None]
) -> None:
    """Checks that each gradient that is given has the shape of the array that it belongs to."""
    for name, shape, gradient in zip(names, shapes, given, strict=True):
        if gradient is not None and gradient != shape:
            raise ValueError(
                f"grad_{name} must have the shape of {name}, {shape}, but has shape {gradient}"
            )


def svd(settings: Settings, a: Shape) -> Outcome:
    batch, m, n = _matrices(a)
    if settings.signed and m != n:
        raise ValueError(f"signed=True needs square matrices, but a has shape {a}")
    k = min(m, n)
    if not settings.vectors:
        return batch, (None, (*batch, k), None)
    u_cols, vh_rows = (m, n) if settings.full else (k, k)
    return batch, ((*batch, m, u_cols), (*batch, k), (*batch, vh_rows, n))


def _product_of_factors(u: Shape, s: Shape, vh: Shape) -> Shape:
    if len(u) >= 2 and len(vh) >= 2:
        batch, m, n = u[:-2], u[-2], vh[-1]
        k = min(m, n)
        if u[-1] in (k, m) and s == (*batch, k) and vh[:-1] in ((*batch, k), (*batch, n)):
            return (*batch, m, n)
    raise ValueError(
        "u, s and vh must have shapes (..., m, k or m), (..., k) and (..., k or n, n) with "
        f"k = min(m, n), but have shapes {u}, {s} and {vh}"
    )


def svd_backward(_: Settings, u: Shape, s: Shape, vh: Shape, *gradients: Shape | None) -> Outcome:
    a = _product_of_factors(u, s, vh)
    check_gradients(("u", "s", "vh"), (u, s, vh), gradients)
    return a[:-2], (a,)


def matmul_batch(a: Shape, b: Shape) -> Shape:
    """The batch shape of a product, of which either operand may be a vector."""
    if not a or not b:
        raise ValueError(f"a and b must be vectors or matrices, but have shapes {a} and {b}")
    if a[-1] != (b[-2] if len(b) > 1 else b[0]):
        raise ValueError(f"the inner lengths of a and b differ: their shapes are {a} and {b}")
    batch = _broadcast(a[:-2], b[:-2])
    if batch is None:
        raise ValueError(
            f"the batch dimensions of a and b do not broadcast: their shapes are {a} and {b}"
        )
    return batch


def matmul(_: Settings, a: Shape, b: Shape) -> Outcome:
    batch = matmul_batch(a, b)
    return batch, ((*batch, a[-2], b[-1]),)


def nearest_rotation(_: Settings, a: Shape) -> Outcome:
    batch, m, n = _matrices(a)
    if m != n:
        raise ValueError(f"nearest_rotation needs square matrices, but a has shape {a}")
    return batch, (a,)


def polar(_: Settings, a: Shape) -> Outcome:
    batch, n = _matrices(a)[0], a[-1]
    return batch, (a, (*batch, n, n))


def null_vector(_: Settings, a: Shape) -> Outcome:
    batch, n = _matrices(a)[0], a[-1]
    if n == 0:
        raise ValueError(f"null_vector needs at least one column, but a has shape {a}")
    return batch, ((*batch, n),)


def pinv(_: Settings, a: Shape) -> Outcome:
    batch, m, n = _matrices(a)
    return batch, ((*batch, n, m),)


def spectral(_: Settings, u: Shape, vh: Shape, values: Shape) -> Outcome:
    y = _product_of_factors(u, values, vh)
    return y[:-2], (y,)


def spectral_backward(
    _: Settings, u: Shape, s: Shape, vh: Shape, values: Shape, slopes: Shape, grad_y: Shape | None
) -> Outcome:
    a = _product_of_factors(u, s, vh)
    if values != s or slopes != (*s, s[-1]):
        raise ValueError(
            f"values and slopes do not fit s of shape {s}: they have {values}, {slopes}"
        )
    check_gradients(("y",), (a,), (grad_y,))
    return a[:-2], (a, s)


def procrustes(_: Settings, x: Shape, y: Shape, weights: Shape | None) -> Outcome:
    if len(x) < 2 or x[-2:] != y[-2:]:
        raise ValueError(f"x and y must both have shape (..., n, d), but have shapes {x} and {y}")
    if weights is not None and weights[-1:] != x[-2:-1]:
        raise ValueError(
            f"weights must have shape (..., n) for x of shape {x}, but has shape {weights}"
        )
    batch = _broadcast(x[:-2], y[:-2], () if weights is None else weights[:-1])
    if batch is None:
        raise ValueError(
            "the batch dimensions of x, y and weights do not broadcast: their shapes are "
            f"{x}, {y} and {weights}"
        )
    d = x[-1]
    return batch, ((*batch, d, d), (*batch, d), batch)
