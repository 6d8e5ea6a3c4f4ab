"""Whether a backward pass sends its gradient to other processes."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from . import graph


def _by_storage(tree: Any) -> dict[int, Tensor]:
    tensors = [x for x in tree_leaves(tree) if isinstance(x, Tensor)]
    return {x.untyped_storage()._cdata if torch._C._has_storage(x) else id(x): x for x in tensors}


def _in_compiled_backward() -> bool:
    """Its kernels go round the dispatcher, so any tensor there may come from the gradient."""
    node = torch._C._current_autograd_node()
    return node is not None and node.name() == "CompiledFunctionBackward"


class _Watch(TorchDispatchMode):
    """Follows the first tensor that is made, and all that is made from it, to a collective."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.followed: dict[int, Tensor] = {}  # kept alive, so that no other gets their keys
        self.is_sent = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(hasattr(x, "__tensor_flatten__") for x in types):
            return NotImplemented  # a wrapper such as DTensor comes back with its parts
        result = func(*args, **kwargs or {})
        is_followed = not self.followed or _by_storage((args, kwargs)).keys() & self.followed.keys()
        if is_followed or _in_compiled_backward():
            self.followed |= _by_storage(result)
            self.is_sent |= "c10d" in func.namespace or func.namespace == "_dtensor"
        return result


def share_gradient(y: Tensor, x: Tensor) -> bool:
    """Takes one pass on every rank, whatever its batch, and reads no value."""
    if not (dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1):
        return False
    with torch.autograd.set_detect_anomaly(False), _Watch() as watch:
        graph.gradient(y, x, False, torch.zeros_like(y))
    return bool(watch.is_sent)
