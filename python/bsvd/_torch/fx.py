"""The proxies of torch.fx.symbolic_trace, whose types and shapes are not known until they run."""

from collections.abc import Callable, Sequence
from typing import Any

from .._adapter import Adapter
from .._derivatives.toolkit import Steps
from .._operations import OPERATIONS, Operation
from .._results import Array
from .._settings import Settings
from . import ADAPTER as TENSORS


def method_later(name: str, *arguments: object) -> Array:
    """A method of `Adapter`, as a node of a graph."""
    return getattr(TENSORS, name)(*arguments)


def run_later(name: str, inputs: list[Array], *settings: Any) -> list[Array]:
    """`Adapter.run`, as a node of a graph."""
    return TENSORS.run(OPERATIONS[name], Settings(*settings), inputs)


def _node(proxy: Array, function: Callable[..., Array], *arguments: Any, **keywords: Any) -> Array:
    result = proxy.tracer.create_proxy("call_function", function, arguments, keywords)
    result.node.meta["is_wrapped"] = True  # as by torch.fx.wrap, since unpickling traces again
    return result


class Proxies(Adapter):
    """Each method adds a node to the graph, which calls the same method on tensors."""

    def convert(self, name: str, value: object, dtype: str | None = None) -> Array:
        return _node(value, method_later, "convert", name, value, dtype)

    def check_matrices(self, a: Array, hermitian: bool = False, who: str = "") -> Array:
        return _node(a, method_later, "check_matrices", a, hermitian, who)

    def mirrored(self, a: Array) -> Array:
        return _node(a, method_later, "mirrored", a)

    def symmetrized(self, a: Array) -> Array:
        return _node(a, method_later, "symmetrized", a)

    def row_major(self, array: Array) -> Array:
        return array.contiguous()

    def map_matrices(
        self, steps: Steps, settings: Settings, a: Array, sides: int = 1, **others: Any
    ) -> list[Array]:
        results = _node(a, steps, settings, a, **others)
        return [results[0], results[1]]

    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        results = _node(inputs[0], run_later, operation.name, list(inputs), *settings)
        return [results[index] for index in range(len(operation.outputs) + 1)]
