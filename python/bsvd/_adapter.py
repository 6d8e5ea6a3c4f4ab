"""What the public functions need from a framework."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from ._operations import SPECTRAL, SVD, Operation
from ._results import Array
from ._settings import Settings
from ._shapes import Shape


def wrong_type(name: str, dtype: object) -> TypeError:
    """The error for an argument whose element type is not supported."""
    return TypeError(
        f"{name} has element type {dtype}, but must be float16, bfloat16, float32 or float64 "
        "(or integer or bool)"
    )


def spectral_settings(settings: Settings, dtype: object) -> tuple[Settings, Settings]:
    """The settings of the SVD and of the product, between which 16 bits are float32."""
    if "float16" not in str(dtype):
        return settings, settings
    half = "bfloat16" if "bfloat16" in str(dtype) else "float16"
    return settings._replace(output_type="float32"), settings._replace(output_type=half)


def merged_info(first: Array | None, second: Array | None) -> Array | None:
    """The status of two steps: the flags of both."""
    if first is None or second is None:
        return None
    return (first | second)[...]  # NumPy's | makes a scalar of 0-d arrays


class Adapter(ABC):
    """One framework's arrays. Each has `shape`, `ndim`, `dtype.itemsize` and basic indexing."""

    @abstractmethod
    def convert(self, name: str, value: object, dtype: str | None = None) -> Array:
        """The argument `name` as an array of a supported floating-point type and device.

        Integers and bools get the type named `dtype`, by default float64.
        """

    @abstractmethod
    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        """The operation's outputs and then `info`, with None for each that is not wanted."""

    def takes(self, other: "Adapter") -> bool:
        """Whether `convert` takes the arrays of `other` too, in a call that has one of its own."""
        return False

    def zeros(self, like: Array, shape: Shape) -> Array:
        """Zeros of the kind, type and device of `like`."""
        return np.zeros_like(like, shape=shape)  # CuPy and Dask take this call over

    def hermitian(self, a: Array) -> Array:
        """What to decompose if the caller says that the matrices are symmetric."""
        if a.ndim < 2 or a.shape[-2] != a.shape[-1]:
            raise ValueError(
                f"hermitian=True needs square matrices, but a has shape {tuple(a.shape)}"
            )
        return a

    def written(self, results: Sequence[Array], out: object) -> Sequence[Array]:
        """The arrays of `out`, holding the results."""
        raise TypeError(f"out is for PyTorch alone, but the result is {type(results[0]).__name__}")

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

    def spectral(
        self, settings: Settings, a: Array, f: Callable[[Array], Array]
    ) -> tuple[Array, Array | None]:
        """U f(S) Vh and `info`. `f` checks its own result.

        A framework with derivatives overrides this, to get the slopes of f.
        """
        for_svd, for_product = spectral_settings(settings, a.dtype)
        u, s, vh, svd_info = self.run(SVD, for_svd, (a,))
        y, info = self.run(SPECTRAL, for_product, (u, vh, f(s)))
        return y, merged_info(svd_info, info)
