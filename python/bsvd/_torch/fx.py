"""The proxies of torch.fx.symbolic_trace, whose types and shapes are not known until they run."""

from collections.abc import Callable, Sequence
from typing import Any

from .._adapter import Adapter
from .._operations import OPERATIONS, Operation
from .._results import Array
from .._settings import Settings
from . import ADAPTER as TENSORS


def convert_later(name: str, value: object, dtype: str | None) -> Array:
    """`Adapter.convert`, as a node of a graph."""
    return TENSORS.convert(name, value, dtype)


def hermitian_later(a: Array) -> Array:
    """`Adapter.hermitian`, as a node of a graph."""
    return TENSORS.hermitian(a)


def run_later(name: str, inputs: list[Array], *settings: Any) -> list[Array]:
    """`Adapter.run`, as a node of a graph."""
    return TENSORS.run(OPERATIONS[name], Settings(*settings), inputs)


def _node(proxy: Array, function: Callable[..., Array], *arguments: object) -> Array:
    return proxy.tracer.create_proxy("call_function", function, arguments, {})


class _Proxies(Adapter):
    def convert(self, name: str, value: object, dtype: str | None = None) -> Array:
        return _node(value, convert_later, name, value, dtype)

    def hermitian(self, a: Array) -> Array:
        return _node(a, hermitian_later, a)

    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        results = _node(inputs[0], run_later, operation.name, list(inputs), *settings)
        return [results[index] for index in range(len(operation.outputs) + 1)]


ADAPTER = _Proxies()
