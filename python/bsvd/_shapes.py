"""What the operations' shape rules share.

A rule gives the outputs' shapes, from the settings and the inputs' shapes, and raises ValueError if
those do not fit. None is an absent input, or an output that is not wanted. Sizes are only compared
and copied, so they may be a compiler's symbols.
"""

from collections.abc import Sequence
from typing import TypeAlias

Shape: TypeAlias = tuple[int, ...]

# The batch shape, and each output's shape.
Outcome: TypeAlias = tuple[Shape, tuple[Shape | None, ...]]


def broadcast(*shapes: Shape) -> Shape | None:
    """The shape that these broadcast to, or None."""
    sizes = [1] * max(len(shape) for shape in shapes)
    for shape in shapes:
        for axis in range(-len(shape), 0):
            if sizes[axis] == 1:
                sizes[axis] = shape[axis]
            elif shape[axis] != 1 and shape[axis] != sizes[axis]:
                return None
    return tuple(sizes)


def matrix_sizes(a: Shape) -> tuple[Shape, int, int]:
    """The batch shape, the rows and the columns of the argument `a`."""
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
