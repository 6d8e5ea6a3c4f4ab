"""The types that the public functions return."""

import warnings
from enum import IntFlag
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

# An array of any supported framework. Naming their types would make them requirements.
Array: TypeAlias = Any

_Class = TypeVar("_Class", bound=type)
RESULT_TYPES: list[type] = []


def result_type(named_tuple: _Class) -> _Class:
    """Lists a public named tuple in `RESULT_TYPES`, so that torch.export can save it."""
    RESULT_TYPES.append(named_tuple)
    return named_tuple


class Status(IntFlag):
    """What became of one matrix. An entry of `info` is 0 or a sum of these flags.

    With NOT_FINITE or INVALID, which `NO_RESULT_MASK` holds, the matrix's outputs are all NaN. With
    the others they are the best that there is. No flag says anything of the other matrices.

    >>> import bsvd
    >>> _, info = bsvd.svdvals([[[1.0]], [[float("nan")]]], return_info=True)
    >>> (info & bsvd.Status.NOT_FINITE) != 0
    array([False,  True])
    """

    NOT_FINITE = 1
    """An input holds NaN or an infinity."""
    INVALID = 2
    """An input is outside the operation's domain."""
    NOT_CONVERGED = 4
    """The sweep limit was reached."""
    NOT_UNIQUE = 8
    """Other results are as good. The SVD does not report this."""
    OVERFLOW = 16
    """An output is too large for the element type."""
    DROPPED_TERM = 32
    """A gradient may lack a term, because values are equal or singular values zero."""


# The flags with which a matrix's outputs are all NaN, with room for those of later releases.
NO_RESULT_MASK: Final = 0x7F000003


class DroppedTermWarning(RuntimeWarning):
    """A derivative that PyTorch or JAX took has the status DROPPED_TERM for some matrix.

    The result is finite, but may lack a term. For U f(S) Vh, `spectral` is exact. The warning comes
    late on a GPU in PyTorch, and not at all from a CUDA graph or under `jax.jit`.
    """


def warn_if(dropped: object) -> None:
    """Gives the DroppedTermWarning."""
    if dropped:
        warnings.warn(
            "a derivative through bsvd may lack a term: singular values are equal or zero, or "
            "eigenvalues equal, and the loss depends on the choice of their vectors. For a "
            "function of the form U f(S) Vh or V f(w) V', or a second derivative of a function of "
            "the values, bsvd.spectral is exact. bsvd.svd_backward(..., return_info=True) and "
            "bsvd.eigh_backward tell for which matrices.",
            DroppedTermWarning,
            stacklevel=1,
        )


@result_type
class WithInfo(NamedTuple):
    """A function's usual result, and an int32 array with the `Status` of each matrix."""

    result: Any
    info: Array
