"""Outputs that show it if a back end leaves them unwritten."""

from .._memory import MemoryAdapter
from .._numpy import HostArrays
from .._operations import Shape
from .._results import Array


class FilledArrays(HostArrays):
    """Fills each new array, since used memory could hold the right result of another back end."""

    outputs = MemoryAdapter.outputs  # which goes through `empty`

    def empty(self, like: Array, shape: Shape, dtype: str | None = None) -> Array:
        array = super().empty(like, shape, dtype)
        array.fill(85)
        return array
