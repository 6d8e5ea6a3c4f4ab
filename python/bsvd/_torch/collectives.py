"""Whether a backward pass sends its gradient to other processes."""

from contextlib import suppress
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from . import graph, private


def _storages(value: Any) -> dict[int, object]:
    """By id, the storage of each tensor in nested lists, or the tensor itself if it has none."""
    if isinstance(value, (list, tuple)):
        return {key: x for item in value for key, x in _storages(item).items()}
    if not isinstance(value, Tensor):
        return {}
    with suppress(RuntimeError):
        value = value.untyped_storage()
    return {id(value): value}


def _in_compiled_backward() -> bool:
    """Its kernels go round the dispatcher, so any tensor there may come from the gradient."""
    node = private.current_node()
    return node is not None and node.name() == "CompiledFunctionBackward"


class _CollectiveFinder(private.TorchDispatchMode):
    """Follows the first tensor that is made, and all that is made from it, to a collective."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.followed: dict[int, object] = {}  # kept alive, so that no other gets their keys
        self.is_sent = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(hasattr(x, "__tensor_flatten__") for x in types):
            return NotImplemented  # a wrapper such as DTensor comes back with its parts
        result = func(*args, **kwargs or {})
        inputs = _storages([args, *(kwargs or {}).values()])
        if not self.followed or inputs.keys() & self.followed.keys() or _in_compiled_backward():
            self.followed |= _storages(result)
            self.is_sent |= "c10d" in func.namespace or func.namespace == "_dtensor"
        return result


def sends_gradient(y: Tensor, x: Tensor) -> bool:
    """Takes one pass on every rank, whatever its batch, and reads no value."""
    if not (dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1):
        return False
    with torch.autograd.set_detect_anomaly(False), _CollectiveFinder() as finder:
        graph.gradient(y, x, False, torch.zeros_like(y))
    return bool(finder.is_sent)
