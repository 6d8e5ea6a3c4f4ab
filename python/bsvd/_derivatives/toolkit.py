"""What the rules need from a framework, and the small steps that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import compress
from operator import add
from typing import Any, NamedTuple, TypeAlias

from .._operations import OPERATIONS, Operation, Shape
from .._results import Array
from .._settings import Settings

Arrays: TypeAlias = Sequence[Array]
Function: TypeAlias = Callable[[Array], Array]
Steps: TypeAlias = Callable[..., list[Array]]
# As `Adapter.run`.
Run: TypeAlias = Callable[[Operation, Settings, Arrays], list[Array]]

NO_CURVATURES = "a derivative of spectral_jacobian needs a second one of f"


class ShapeDtype(NamedTuple):
    """Stands for an array whose values a rule does not need."""

    shape: Shape
    dtype: Any


class Call(NamedTuple):
    """An operation that has run. `outputs` does not hold `info`."""

    operation: Operation
    settings: Settings
    inputs: Arrays
    outputs: Arrays


class Toolkit(ABC):
    """A framework with derivatives."""

    xp: Any
    """Its counterpart of the module numpy."""

    def __init__(self, run: Run) -> None:
        self.run = run

    @abstractmethod
    def cast(self, array: Array, dtype: Any) -> Array:
        """The array with another element type."""

    @abstractmethod
    def identity(self, size: int, like: Array) -> Array:
        """An identity matrix with the type and device of `like`."""

    @abstractmethod
    def positions(self, count: int, like: Array) -> Array:
        """The integers from 0 up to `count`, on the device of `like`."""

    @abstractmethod
    def take(self, rows: Array, places: Array) -> Array:
        """From rows (..., n, d), those at `places` (..., k), which must all be in range."""

    @abstractmethod
    def add_up(self, rows: Array, places: Array, count: int) -> Array:
        """The transpose of `take`: `count` rows, each the sum of those that have its place."""

    @abstractmethod
    def constant(self, array: Array) -> Array:
        """The array, with derivatives of zero."""

    @abstractmethod
    def forbid_derivative(self, array: Array, message: str) -> Array:
        """The array, but a derivative through it raises NotImplementedError(message)."""

    @abstractmethod
    def framework_vjp(self, function: Steps, point: Arrays, gradients: list[Array]) -> Arrays:
        """As `vjp`, where nothing is None."""

    @abstractmethod
    def with_slopes(self, f: Function, a: Array, s: Array, then: Steps) -> list[Array]:
        """Calls `then(a, s, values, slopes, curvatures)`: f(s) and its first two derivatives.

        `s` holds the singular values of `a`. A derivative that cannot be needed may be None.
        """

    @abstractmethod
    def jacobian_terms(self, f: Function, a: Array, s: Array) -> Arrays:
        """As `with_slopes` finds them, for a result that is itself a first derivative.

        The values and the slopes are functions of f's parameters. The curvatures are None if `a`
        `is_constant`. Either derivative is None if the framework cannot find it.
        """

    @abstractmethod
    def is_constant(self, array: Array) -> bool:
        """Whether it is certain that no derivative will be taken with respect to the array."""

    def is_last_derivative(self) -> bool:
        """Whether it is certain that the gradients now being made will not be differentiated."""
        return False

    def vjp(self, function: Callable[..., Arrays], point: Arrays, gradients: Arrays) -> Arrays:
        """The gradients of a function's arguments at `point`, from those of its results."""
        used = [x is not None for x in gradients]
        return self.framework_vjp(
            lambda *x: list(compress(function(*x), used)), point, list(compress(gradients, used))
        )

    def upcast(self, array: Array | None) -> Array:
        """The array as float32 if it has 16 bits, and otherwise as it is."""
        if array is not None and array.dtype.itemsize == 2:
            return self.cast(array, self.xp.float32)
        return array

    def identity_beside(self, vectors: Array) -> Array:
        """An identity matrix as wide as the vectors, with a 1 for each of their batch's sizes."""
        return self.identity(vectors.shape[-1], vectors)[(None,) * (vectors.ndim - 1)]

    def or_zeros(self, arrays: Arrays, likes: Arrays) -> list[Array]:
        """The arrays, with zeros like its entry of `likes` in place of each None."""
        pairs = zip(arrays, likes, strict=True)
        return [self.xp.zeros_like(like) if array is None else array for array, like in pairs]

    def run_upcast(
        self, operation: Operation, settings: Settings, *inputs: Array, skipped: int = 0
    ) -> list[Array]:
        """The outputs of an operation, as float32 if its first input has 16 bits."""
        output_type = "float32" if inputs[0].dtype.itemsize == 2 else None
        settings = settings._replace(info=False, skipped=skipped, output_type=output_type)
        return self.run(operation, settings, inputs)[:-1]

    def product(self, *matrices: Array) -> Array:
        """The matrix product, from left to right."""
        matmul = OPERATIONS["matmul"]
        return reduce(lambda a, b: self.run(matmul, Settings(), (a, b))[0], matrices)

    def inner(self, a: Array, b: Array) -> Array:
        """The sum of the entries of a * b for each pair of matrices, with shape (..., 1, 1)."""
        size = a.shape[-2] * a.shape[-1]
        return self.product(
            a.reshape((*a.shape[:-2], 1, size)), b.reshape((*b.shape[:-2], size, 1))
        )

    def quotient(self, numerator: Array, divisor: Array, kept: Array) -> Array:
        """The quotient where `kept` and 0 elsewhere, where no derivative sees the divisor."""
        return self.xp.where(kept, numerator / self.xp.where(kept, divisor, 1), 0)

    def eps(self, array: Array) -> float:
        """The spacing of the array's numbers at 1."""
        return float(self.xp.finfo(array.dtype).eps)


def any_present(arrays: Arrays) -> bool:
    """Whether some array is not None."""
    return any(array is not None for array in arrays)


def total(*terms: Array | None) -> Array:
    """The sum of the terms that are not None, or None."""
    present = [term for term in terms if term is not None]
    return reduce(add, present) if present else None


def sym(x: Array) -> Array:
    """The symmetric part."""
    return (x + x.mT) / 2


def skew(x: Array) -> Array:
    """The antisymmetric part."""
    return (x - x.mT) / 2
