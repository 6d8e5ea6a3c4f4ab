"""Calls on a GPU, for a machine that has no framework to hold its arrays."""

from collections.abc import Sequence

from .. import _library
from .._operations import Operation
from .._results import Array
from .._settings import Settings
from .arrays import FilledArrays
from .driver import Driver


class GPU(FilledArrays):
    """C-contiguous NumPy arrays, each with a copy in the current context's memory during a call."""

    def __init__(self, driver: Driver, ordinal: int) -> None:
        self._driver, self._ordinal = driver, ordinal
        # By id. Holding the array keeps its id from being used again.
        self._copies: dict[int, tuple[Array, int]] = {}

    def context_fields(self, array: Array) -> tuple[int, ...]:
        return _library.CUDA, self._ordinal, 0

    def address(self, array: Array) -> int:
        if id(array) not in self._copies:
            self._copies[id(array)] = array, self._driver.upload(array)
        return self._copies[id(array)][1]

    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        results = super().run(operation, settings, inputs)
        for result in results:
            if result is not None:
                self._driver.download(self.address(result), result)
        while self._copies:
            _, (_, address) = self._copies.popitem()
            self._driver.free(address)
        return results
