"""Who may be watching a call. PyTorch answers most of this only through private functions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

_ORDINARY = (Tensor, torch.nn.Parameter)
_has_storage = torch._C._has_storage
_dispatch_modes = torch._C._len_torch_dispatch_stack
_function_modes = torch._C._len_torch_function_stack
in_func_transform = torch._C._are_functorch_transforms_active

# Recent releases of PyTorch have no torch.jit.trace.
in_jit_trace: Callable[[], bool] = getattr(torch._C, "_is_tracing", lambda: False)

# Up to PyTorch 2.7 saved-tensor hooks cannot be read, and so cannot be taken off and put back.
_top_hooks = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", None)

_Function = TypeVar("_Function", bound=Callable[..., Any])
OPAQUE_FUNCTIONS: list[Callable[..., Any]] = []


def opaque(function: _Function) -> _Function:
    """Marks a function that Dynamo must not look into, once dynamo.py has been imported."""
    OPAQUE_FUNCTIONS.append(function)
    return function


def in_forward_mode() -> bool:
    """Whether tensors may carry tangents."""
    return forward_ad._current_level >= 0 and (
        torch.compiler.is_dynamo_compiling() or torch._C._is_fwd_grad_enabled()
    )


def in_export() -> bool:
    """Whether torch.export is tracing. In some releases `is_exporting` holds in any compilation."""
    return getattr(torch.compiler, "_is_exporting_flag", False)


def in_dual_level() -> bool:
    """Whether forward mode is on, even if a compiled graph turned it on unseen by `forward_ad`."""
    try:
        level = torch._C._enter_dual_level()
    except RuntimeError:  # levels do not nest
        return True
    torch._C._exit_dual_level(level=level)
    return False


def in_transform() -> bool:
    """Whether torch.func or forward mode is at work, which a tensor's attributes do not show."""
    return in_func_transform() or in_forward_mode()


def may_differentiate_twice(tensor: Tensor) -> bool:
    """Inside a transform: whether there are two, or plain autograd records beneath them."""
    functorch: Any = torch._C._functorch
    kinds = [level.key() for level in functorch.get_interpreter_stack() or ()]
    forward = max(kinds.count(functorch.TransformType.Jvp), in_forward_mode())
    while functorch.is_functorch_wrapped_tensor(tensor):
        tensor = functorch.get_unwrapped(tensor)
    return forward + kinds.count(functorch.TransformType.Grad) > 1 or tensor.requires_grad


def unwrapped(tensor: Tensor | None) -> Tensor | None:
    """Less the wrapper of a torch.func transform that has ended, which a new one would trip on."""
    return None if tensor is None else torch._C._functorch.unwrap_if_dead(tensor)


def in_graph(tensors: Sequence[Tensor | None]) -> bool:
    """Whether autograd wants a call on these tensors recorded."""
    for tensor in tensors:
        if tensor is not None and tensor.requires_grad:
            return torch.is_grad_enabled()
    return False


def records_batched_grads(gradients: Sequence[Tensor | None]) -> bool:
    """Whether this backward pass has both create_graph and is_grads_batched."""
    is_batched = torch._C._functorch.is_legacy_batchedtensor
    return torch.is_grad_enabled() and any(x is not None and is_batched(x) for x in gradients)


def unbatched(tensor: Tensor) -> Tensor:
    """Less the wrapper of is_grads_batched, which hides the tensor's node."""
    level = 0
    while torch._C._functorch.is_legacy_batchedtensor(tensor):
        inner = torch._remove_batch_dim(tensor, level, 0, 0)  # empty if it lacks that level
        tensor, level = inner if len(inner) else tensor, level + 1
    return tensor


def are_plain(tensors: Sequence[Tensor | None]) -> bool:
    """Whether the tensors hold values in memory, and no tracer waits for their operators."""
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _ORDINARY or not _has_storage(tensor) or tensor.is_meta
        ):
            return False
    # A tracer above the dispatcher has a function mode too, which is quicker to ask about.
    return not (
        _dispatch_modes()
        or (_function_modes() and torch._ops._len_torch_dispatch_stack_pre_dispatch())
    )


@contextmanager
def without_saved_tensor_hooks() -> Iterator[None]:
    """Sets aside the hooks of checkpointing or offloading, under which torch.func will not run."""
    autograd, stack = torch._C._autograd, []
    while _top_hooks and (hooks := _top_hooks(True)):
        stack.append(hooks)
        autograd._pop_saved_tensors_default_hooks()
    was_muted = not _top_hooks and autograd._saved_tensors_hooks_set_tracing(True)
    try:
        yield
    finally:
        if not _top_hooks:
            autograd._saved_tensors_hooks_set_tracing(was_muted)
        for hooks in reversed(stack):
            autograd._push_saved_tensors_default_hooks(*hooks)


def vjp(function: Callable[..., Any], *point: Tensor, has_aux: bool = False) -> Any:
    """`torch.func.vjp`, for use inside `without_saved_tensor_hooks`."""
    if _top_hooks or torch.compiler.is_compiling():
        return torch.func.vjp(function, *point, has_aux=has_aux)
    # The hooks are only muted, so this goes round the check that there are none.
    transforms: Any = torch._functorch.eager_transforms
    return transforms._vjp_with_argnums.__wrapped__(function, *point, has_aux=has_aux)
