"""The table of the library's operations: their arguments, shapes and backward operations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from . import _shapes
from ._settings import Settings
from ._shapes import Outcome, Shape


class Argument(NamedTuple):
    """An array that an operation takes or gives."""

    name: str
    rank: int = 2
    """The dimensions after the batch's: 2 for matrices, 1 for vectors, 0 for numbers."""
    optional: bool = False
    """Whether this input may be None."""


@dataclass(frozen=True, eq=False)
class Operation:
    """The C function bsvd_<name>: of a context, inputs, outputs and perhaps status and options."""

    name: str
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    shape_rule: Callable[..., Outcome]
    broadcasts: bool = False
    """Whether the inputs' batch shapes may differ. The outputs have the one they broadcast to."""
    takes_status_and_options: bool = True

    @property
    def ranks(self) -> tuple[int, ...]:
        """The rank of each input and then of each output."""
        return tuple(argument.rank for argument in self.inputs + self.outputs)

    @property
    def takes_gradients(self) -> bool:
        """Whether it is a backward, or the transpose of one."""
        return self.inputs[-1].name.startswith("grad_")

    def outcome(self, settings: Settings, *shapes: Shape | None) -> Outcome:
        """The batch shape and each output's shape, or None. Raises ValueError for a misfit."""
        batch, outputs = self.shape_rule(settings, *shapes)
        return batch, tuple(
            None if settings.skipped >> index & 1 else shape for index, shape in enumerate(outputs)
        )

    def __reduce__(self) -> tuple[Callable[[str], "Operation"], tuple[str]]:
        # Operations compare by identity, which a copy in another process must keep.
        return _named, (self.name,)


def _named(name: str) -> Operation:
    return OPERATIONS[name]


def _gradients(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
    return tuple(Argument(f"grad_{x.name}", x.rank, optional=True) for x in arguments)


def backward_of(forward: Operation) -> Operation:
    """The operation from the forward's inputs and its outputs' gradients to its inputs'."""
    count = len(forward.inputs)

    def shape_rule(settings: Settings, *shapes: Shape | None) -> Outcome:
        batch, outputs = forward.shape_rule(settings, *shapes[:count])
        _shapes.check_gradients([x.name for x in forward.outputs], outputs, shapes[count:])
        return batch, tuple(
            None if shape is None else (*batch, *shape[len(shape) - argument.rank :])
            for argument, shape in zip(forward.inputs, shapes, strict=False)
        )

    inputs = forward.inputs + _gradients(forward.outputs)
    name = f"{forward.name}_backward"
    return Operation(name, inputs, _gradients(forward.inputs), shape_rule, forward.broadcasts)


def tangent_of(forward: Operation) -> Operation:
    """The transpose of the backward in the first input: from its direction to the outputs'."""

    def shape_rule(settings: Settings, *shapes: Shape | None) -> Outcome:
        return forward.shape_rule(settings, *shapes[:-1])

    inputs = forward.inputs + _gradients(forward.inputs[:1])
    return Operation(f"{forward.name}_tangent", inputs, forward.outputs, shape_rule)


_A = (Argument("a"),)
_U, _S, _VH = _FACTORS = Argument("u"), Argument("s", 1), Argument("vh")
_VALUES, _Y = Argument("values", 1), Argument("y")

SVD = Operation("svd", _A, _FACTORS, _shapes.svd)
SVD_BACKWARD = Operation(
    "svd_backward", _FACTORS + _gradients(_FACTORS), _gradients(_A), _shapes.svd_backward
)
MATMUL = Operation(
    "matmul",
    (Argument("a"), Argument("b")),
    (Argument("c"),),
    _shapes.matmul,
    broadcasts=True,
    takes_status_and_options=False,
)
NEAREST_ROTATION = Operation(
    "nearest_rotation", _A, (Argument("rotation"),), _shapes.nearest_rotation
)
NEAREST_ROTATION_BACKWARD = backward_of(NEAREST_ROTATION)
POLAR = Operation("polar", _A, (Argument("q"), Argument("p")), _shapes.polar)
POLAR_BACKWARD = backward_of(POLAR)
NULL_VECTOR = Operation("null_vector", _A, (Argument("v", 1),), _shapes.null_vector)
NULL_VECTOR_BACKWARD = backward_of(NULL_VECTOR)
PINV = Operation("pinv", _A, (Argument("inverse"),), _shapes.pinv)
PINV_BACKWARD = backward_of(PINV)
SPECTRAL = Operation("spectral", (_U, _VH, _VALUES), (_Y,), _shapes.spectral)
SPECTRAL_BACKWARD = Operation(
    "spectral_backward",
    (*_FACTORS, _VALUES, Argument("slopes"), *_gradients([_Y])),
    _gradients([*_A, _VALUES]),
    _shapes.spectral_backward,
)
PROCRUSTES = Operation(
    "procrustes",
    (Argument("x"), _Y, Argument("weights", 1, optional=True)),
    (Argument("rotation"), Argument("translation", 1), Argument("scale", 0)),
    _shapes.procrustes,
    broadcasts=True,
)
PROCRUSTES_BACKWARD = backward_of(PROCRUSTES)

# A backward's inputs are named after what they are: an input of the forward, an output (the SVD's
# factors), or an output's gradient. Spectral's also takes S and the Jacobian of f. The backward of
# matmul is matmul.
BACKWARD = {
    SVD: SVD_BACKWARD,
    NEAREST_ROTATION: NEAREST_ROTATION_BACKWARD,
    POLAR: POLAR_BACKWARD,
    NULL_VECTOR: NULL_VECTOR_BACKWARD,
    PINV: PINV_BACKWARD,
    SPECTRAL: SPECTRAL_BACKWARD,
    PROCRUSTES: PROCRUSTES_BACKWARD,
}
OPERATIONS = {operation.name: operation for operation in (MATMUL, *BACKWARD, *BACKWARD.values())}
