"""How an operation is described to the adapters, and the table of those that `_ops` defines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from . import _library
from ._results import Array
from ._settings import Settings

Shape: TypeAlias = tuple[int, ...]
# The batch shape, and each output's shape or None.
Shapes: TypeAlias = tuple[Shape, tuple[Shape | None, ...]]
OPERATIONS: dict[str, "Operation"] = {}


class Argument(NamedTuple):
    """An array that an operation takes or gives."""

    name: str
    core_dims: int = 2
    """The dimensions after the batch's: 2 for matrices, 1 for vectors, 0 for numbers."""
    optional: bool = False
    """Whether this input may be None."""


A = Argument("a")


@dataclass(frozen=True, eq=False)
class Operation:
    """The C function bsvd_<name>: of a context, inputs, outputs and perhaps status and options.

    Making one enters it in `OPERATIONS`.
    """

    name: str
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    shape_rule: Callable[..., Shapes]
    """Takes the settings and each input's shape or None. Raises ValueError if they do not fit.

    Sizes may be a compiler's symbols, so it only compares and copies them.
    """
    broadcasts: bool = False
    """Whether the inputs' batch shapes may differ. The outputs have the one they broadcast to."""
    takes_status_and_options: bool = True
    evaluate: Callable[..., list[Array]] | None = None
    """For a composite operation, which has no C function: its outputs and then `info`.

    It takes a `Toolkit`, the settings and the inputs.
    """

    def __post_init__(self) -> None:
        OPERATIONS[self.name] = self
        if self.evaluate is None:  # a library that lacks it is refused now, and not in mid-program
            _library.function(f"bsvd_{self.name}")
            _library.function(f"bsvd_{self.name}_workspace")

    @property
    def core_dims(self) -> tuple[int, ...]:
        """Those of each input and then of each output."""
        return tuple(argument.core_dims for argument in self.inputs + self.outputs)

    @property
    def takes_gradients(self) -> bool:
        """Whether it is a backward, or the transpose of one."""
        return self.inputs[-1].name.startswith("grad_")

    def shapes(self, settings: Settings, *shapes: Shape | None) -> Shapes:
        """The batch shape and each output's shape, or None. Raises ValueError as the rule does."""
        batch, outputs = self.shape_rule(settings, *shapes)
        return batch, tuple(
            None if settings.skipped >> index & 1 else shape for index, shape in enumerate(outputs)
        )

    def make_backward(self) -> "Operation":
        """The operation from this one's inputs and its outputs' gradients to its inputs'."""
        count = len(self.inputs)

        def shape_rule(settings: Settings, *shapes: Shape | None) -> Shapes:
            batch, outputs = self.shape_rule(settings, *shapes[:count])
            check_gradients([x.name for x in self.outputs], outputs, shapes[count:])
            return batch, tuple(
                None if shape is None else (*batch, *shape[len(shape) - argument.core_dims :])
                for argument, shape in zip(self.inputs, shapes, strict=False)
            )

        inputs = self.inputs + gradients_of(*self.outputs)
        name = f"{self.name}_backward"
        return Operation(name, inputs, gradients_of(*self.inputs), shape_rule, self.broadcasts)

    def make_tangent(self, evaluate: Callable[..., list[Array]]) -> "Operation":
        """The transpose of the backward in the first input: from its direction to the outputs'."""

        def shape_rule(settings: Settings, *shapes: Shape | None) -> Shapes:
            return self.shape_rule(settings, *shapes[:-1])

        name, inputs = f"{self.name}_tangent", self.inputs + gradients_of(self.inputs[0])
        return Operation(name, inputs, self.outputs, shape_rule, evaluate=evaluate)

    def __reduce__(self) -> tuple[Callable[[str], "Operation"], tuple[str]]:
        # Operations compare by identity, which a copy in another process must keep.
        return _named, (self.name,)


def _named(name: str) -> Operation:
    return OPERATIONS[name]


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


def gradients_of(*arguments: Argument) -> tuple[Argument, ...]:
    """The argument for the gradient of each."""
    return tuple(Argument(f"grad_{x.name}", x.core_dims, optional=True) for x in arguments)
