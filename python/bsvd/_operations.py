"""How an operation is described to the adapters, and the table of those that `_ops` defines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from . import _library
from ._results import Array
from ._settings import Settings

Shape: TypeAlias = tuple[int, ...]
# The batch shape, which is that of `info`, and each output's shape or None.
Shapes: TypeAlias = tuple[Shape, tuple[Shape | None, ...]]
OPERATIONS: dict[str, "Operation"] = {}


class Argument(NamedTuple):
    """An array that an operation takes or gives."""

    name: str
    core_dims: int = 2
    """The dimensions after the batch's: 2 for matrices, 1 for vectors, 0 for numbers."""
    optional: bool = False
    """Whether this input may be None."""
    per: Literal["table", "set", "pick"] = "table"
    """What it has an entry for, in a call with a selection.

    Such a call has a batch of tables, with B sets in each. An array for each set has a dimension of
    size B after the tables'. So has one for each pick, unless there are offsets.
    """


A = Argument("a")
WEIGHTS = Argument("weights", 1, optional=True, per="pick")
# These hold integers. They are the last inputs of a forward, and have no gradients.
SELECTION = Argument("offsets", 1, optional=True), Argument("indices", 1, optional=True, per="pick")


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
    selection_index: int | None = field(init=False)
    """The place of `offsets` among the inputs, if it is one."""

    def __post_init__(self) -> None:
        place = self.inputs.index(SELECTION[0]) if SELECTION[0] in self.inputs else None
        object.__setattr__(self, "selection_index", place)
        OPERATIONS[self.name] = self
        if self.evaluate is None:  # a library that lacks it is refused now, and not in mid-program
            _library.function(f"bsvd_{self.name}")
            _library.function(f"bsvd_{self.name}_workspace")

    def set_axes(self, inputs: Sequence[object]) -> tuple[str, ...]:
        """Each `Argument.per` that has a dimension for the sets. An absent input is None."""
        if (index := self.selection_index) is None:
            return ()
        if inputs[index] is not None:
            return ("set",)
        return () if inputs[index + 1] is None else ("set", "pick")

    def table_batch(self, inputs: Sequence[object], batch: Shape) -> Shape:
        """The batch shape less the sets' dimension: what the inputs broadcast to."""
        return batch[:-1] if self.set_axes(inputs) else batch

    def core_dims(self, inputs: Sequence[object]) -> tuple[int, ...]:
        """The dimensions after `table_batch`, for each input and then each output."""
        axes = self.set_axes(inputs)
        return tuple(x.core_dims + (x.per in axes) for x in self.inputs + self.outputs)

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
        count, reals = len(self.inputs), self.inputs[: self.selection_index]

        def shape_rule(settings: Settings, *shapes: Shape | None) -> Shapes:
            batch, outputs = self.shape_rule(settings, *shapes[:count])
            check_gradients([x.name for x in self.outputs], outputs, shapes[count:])
            tables = self.table_batch(shapes, batch)
            return batch, tuple(
                None if shape is None else (*tables, *shape[len(shape) - dims :])
                for shape, dims in zip(shapes[: len(reals)], self.core_dims(shapes), strict=False)
            )

        inputs = self.inputs + gradients_of(*self.outputs)
        name = f"{self.name}_backward"
        return Operation(name, inputs, gradients_of(*reals), shape_rule, self.broadcasts)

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
    return tuple(x._replace(name=f"grad_{x.name}", optional=True) for x in arguments)
