"""The operations that have no C function, but are made of others and have rules of their own."""

from collections.abc import Callable

from .._operations import Operation
from .._results import Array
from .._settings import Settings
from . import null_vector, spectral
from .toolkit import Arrays, Toolkit

# Each gives the outputs and then `info`, from a toolkit that need not differentiate.
COMPOSITE: dict[Operation, Callable[[Toolkit, Settings, Arrays], list[Array]]] = {
    spectral.MAP: spectral.evaluate,
    spectral.MAP_BACKWARD: spectral.evaluate_backward,
    spectral.MAP_TANGENT: spectral.evaluate_tangent,
    null_vector.TANGENT: null_vector.evaluate_tangent,
}
