"""What the public functions need from a framework."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._derivatives.toolkit import Steps, Toolkit
from ._operations import SELECTION, Operation, Shape, matrix_sizes
from ._results import Array
from ._settings import Settings
from ._types import INTEGERS, OUT_OF_RANGE, not_integers, type_name


def symmetric_part(x: Array) -> Array:
    """The derivative of `Adapter.mirrored`, in either mode."""
    return x / 2 + x.mT / 2


class Adapter(ABC):
    """One framework's arrays. Each has `shape`, `ndim`, `dtype.itemsize` and basic indexing."""

    writable: tuple[type, ...] = ()
    """The classes that `out` may have."""
    toolkit: Toolkit | None = None
    """None if the framework has no derivatives."""

    @abstractmethod
    def convert(self, name: str, value: object, dtype: str | None = None) -> Array:
        """The argument `name` as an array of a supported floating-point type and device.

        Integers and bools get the type named `dtype`, by default float64.
        """

    @abstractmethod
    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        """The operation's outputs and then `info`, with None for each that is not wanted."""

    def integers(self, name: str, value: Array) -> Array:
        """The argument `name` as an array of int32 or int64. No value wraps round."""
        own = type_name(value)
        if own in ("int32", "int64"):
            return value
        if own not in INTEGERS:
            raise not_integers(name, own)
        wide = self.cast(value, "int64")
        if own != "uint64":
            return wide
        xp = self.namespace(value)
        return self.as_one_call(
            [value], lambda: [xp.where(wide < 0, xp.full_like(wide, OUT_OF_RANGE), wide)]
        )[0]

    def convert_input(self, name: str, value: object, dtype: str | None = None) -> Array:
        """`integers` for the members of a selection, and `convert` for any other input."""
        if any(name == x.name for x in SELECTION):
            return self.integers(name, value)
        return self.convert(name, value, dtype)

    def unpacked(self, name: str, value: Array) -> tuple[Array, Array]:
        """The rows or indices of an array that has offsets of its own, and those.

        For any other array, itself and None.
        """
        return value, None

    def takes(self, other: "Adapter") -> bool:
        """Whether `convert` takes the arrays of `other` too, in a call that has one of its own."""
        return False

    def zeros(self, like: Array, shape: Shape) -> Array:
        """Zeros of the kind, type and device of `like`."""
        return self.namespace(like).zeros_like(like, shape=shape)

    def namespace(self, array: Array) -> Any:
        """The counterpart of the module numpy, for entrywise functions."""
        return np  # Dask takes its calls over

    def from_host(self, name: str, value: object, like: Array, dtype: str) -> Array:
        """As `convert` for a list or a NumPy array, with the kind and device of `like`."""
        return self.convert(name, value, dtype)

    def integers_from_host(self, name: str, value: object, like: Array) -> Array:
        """As `integers` for a list or a NumPy array, with the kind and device of `like`."""
        return self.integers(name, value)

    def weights_in_range(self, weights: object, may_change: bool) -> object:
        """Weights that `from_host` keeps in range.

        If they `may_change`, they need only give the same Procrustes fit.
        """
        return weights

    def cast(self, array: Array, dtype: str) -> Array:
        """The array with the element type of this name."""
        return array.astype(dtype)

    def reshaped(self, array: Array, shape: Shape) -> Array:
        """The array with another shape: a view, if its strides allow one."""
        return array.reshape(shape)

    def transposed(self, a: Array) -> Array:
        """A view of the matrices' transposes."""
        return a.swapaxes(-1, -2)

    def row_major(self, array: Array) -> Array:
        """The array with the layout of a result, if the framework shows layouts."""
        return array

    def mirrored(self, a: Array) -> Array:
        """The symmetric matrices that have these lower triangles, bit for bit."""
        xp = self.namespace(a)
        return xp.where(xp.tri(a.shape[-1], dtype=bool), a, self.transposed(a))

    def symmetrized(self, a: Array) -> Array:
        """(A + A') / 2. Entries that agree are kept, since halving a tiny one loses digits."""

        def mean() -> list[Array]:
            own, other = a[...], self.transposed(a)
            return [self.namespace(a).where(own == other, own, own / 2 + other / 2)]

        return self.as_one_call([a], mean)[0]

    def as_one_call(self, inputs: Sequence[Array], steps: Callable[[], list[Array]]) -> list[Array]:
        """Runs several steps with the device and the memory that one `run` on `inputs` gets."""
        return steps()

    def map_matrices(
        self, steps: Steps, settings: Settings, a: Array, sides: int = 1, **others: Any
    ) -> list[Array]:
        """Calls `steps(settings, a, **others)`, which gives matrices like those of `a`, and `info`.

        With two `sides`, the result has their rows and columns twice, as a Jacobian does. An array
        among `others` has a number for each matrix. Dask calls `steps` on each chunk.
        """
        return steps(settings, a, **others)

    def check_matrices(self, a: Array, hermitian: bool = False, who: str = "") -> Array:
        """The array, or ValueError if it holds no matrices, or with `hermitian` no square ones.

        `who` is the function that needs those, unless it is that keyword.
        """
        if hermitian and (a.ndim < 2 or a.shape[-2] != a.shape[-1]):
            raise ValueError(
                f"{who or 'hermitian=True'} needs square matrices, but a has shape {tuple(a.shape)}"
            )
        matrix_sizes(tuple(a.shape))
        return a

    def copy_to_out(self, results: Sequence[Array], out: object) -> Sequence[Array]:
        """The arrays of `out`, holding the results."""
        kind = type(results[0]).__name__
        if not self.writable:
            raise TypeError(f"out is for NumPy, PyTorch and CuPy, but the result is {kind}")
        targets: Sequence[Array] = out if isinstance(out, (tuple, list)) else [out]
        if len(targets) != len(results) or not all(isinstance(x, self.writable) for x in targets):
            found = ", ".join(type(x).__name__ for x in targets)
            raise TypeError(f"out must hold {len(results)} of class {kind}, but holds {found}")
        pairs = list(zip(targets, results, strict=True))
        for target, result in pairs:
            self.check_target(target, result)
            self.check_devices("the result", result, "out", target)
            if target.dtype != result.dtype:
                raise TypeError(f"out must have type {result.dtype}, but has {target.dtype}")
        for target, result in pairs:
            self.overwrite(target, result)
        return targets

    def check_target(self, target: Array, result: Array) -> None:
        """Raises ValueError if `overwrite` cannot take these."""
        if target.shape != result.shape:
            raise ValueError(f"out must have shape {result.shape}, but has {target.shape}")

    def overwrite(self, target: Array, result: Array) -> None:
        """Copies the result to an array of `out`."""
        target[...] = result

    def device(self, array: Array) -> object:
        """Where the array is, or None if that is not yet known or is the framework's to check."""
        return None

    def check_devices(self, name: str, array: Array, other_name: str, other: Array) -> None:
        """Raises ValueError if two arguments are known to be on different devices."""
        here, there = self.device(array), self.device(other)
        if here is not None and there is not None and here != there:
            raise ValueError(
                f"{name} and {other_name} must be on one device, but are on {here} and {there}"
            )


class DelegatingAdapter(Adapter):
    """Hands arrays on to other adapters. The dispatcher imports it, so passes in `adapter_of`."""

    def __init__(self, adapter_of: Callable[[object], Adapter]) -> None:
        self._adapter_of = adapter_of

    def takes(self, other: Adapter) -> bool:
        return other.__module__ in ("bsvd._numpy", "bsvd._cupy")
