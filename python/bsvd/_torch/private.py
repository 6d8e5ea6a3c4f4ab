"""Every private name of PyTorch that bsvd uses, each with why no public one will do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.utils._python_dispatch
import torch.utils._pytree
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils.hooks import RemovableHandle

_functorch: Any = torch._C._functorch
_autograd = torch._C._autograd

# PyTorch's manual describes this class, but no public module exports it.
TorchDispatchMode = torch.utils._python_dispatch.TorchDispatchMode
# torch.export.save needs a name for each named tuple. The public call takes only dataclasses.
register_namedtuple = torch.utils._pytree._register_namedtuple
# torch.library.register_autograd would do this for us, but it takes no forward-mode rule.
below_autograd = torch._C._AutoDispatchBelowAutograd
# PyTorch turns forward mode off inside a jvp rule, and has no public switch for it.
set_forward_mode = forward_ad._set_fwd_grad_enabled
# A hook is not given its node, and one that held its node would never be freed.
current_node: Callable[[], Any] = torch._C._current_autograd_node
# Nothing public tells whether a transform of torch.func is running.
in_func_transform = torch._C._are_functorch_transforms_active
# Nor how many dispatch modes, such as a tracer's, are active below and above autograd.
dispatch_mode_count = torch._C._len_torch_dispatch_stack
pre_dispatch_mode_count: Callable[[], int] = torch._ops._len_torch_dispatch_stack_pre_dispatch
# Nor whether a tensor is a batch of gradients from is_grads_batched.
is_batched_gradient: Callable[[Tensor], bool] = _functorch.is_legacy_batchedtensor
# Nothing public removes the wrapper of a transform that has ended, on which a new one would fail.
unwrap_if_dead: Callable[[Tensor], Tensor] = _functorch.unwrap_if_dead

# These two are for speed alone, and their callers use public calls where they are missing.
# torch.cuda.current_stream builds a Stream object, and Tensor.new_empty takes over twice as long.
raw_cuda_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
empty_strided_cuda = getattr(torch._C._dynamo.guards, "_empty_strided_cuda", None)


def in_forward_mode() -> bool:
    """Whether tensors may carry tangents. The public `unpack_dual` speaks of one tensor only."""
    return forward_ad._current_level >= 0 and (
        torch.compiler.is_dynamo_compiling() or torch._C._is_fwd_grad_enabled()
    )


def in_dual_level() -> bool:
    """Whether forward mode is on, even if a compiled graph turned it on unseen by `forward_ad`.

    torch.export would record the public `enter_dual_level` in its program.
    """
    try:
        level = torch._C._enter_dual_level()
    except RuntimeError:  # levels do not nest
        return True
    torch._C._exit_dual_level(level=level)
    return False


def in_export() -> bool:
    """Whether torch.export is tracing. In some releases `is_exporting` holds in any compilation."""
    return getattr(torch.compiler, "_is_exporting_flag", False)


def may_differentiate(tensor: Tensor, times: int) -> bool:
    """Whether so many transforms differentiate, or plain autograd does. Their stack is private."""
    kinds = [level.key() for level in _functorch.get_interpreter_stack() or ()]
    forward = max(kinds.count(_functorch.TransformType.Jvp), in_forward_mode())
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return forward + kinds.count(_functorch.TransformType.Grad) >= times or tensor.requires_grad


def unbatched(tensor: Tensor) -> Tensor:
    """The tensor inside a batch of gradients, whose public `grad_fn` does not show its node."""
    level = 0
    while is_batched_gradient(tensor):
        inner = torch._remove_batch_dim(tensor, level, 0, 0)  # empty if it lacks that level
        tensor, level = inner if len(inner) else tensor, level + 1
    return tensor


def saved_axes(node: Any) -> tuple[Any, bool]:
    """The `dim` and `keepdim` of a node's operation. `Node` has no public view of arguments."""
    axes = getattr(node, "_saved_dim", getattr(node, "_saved_dims", None))
    return axes, getattr(node, "_saved_keepdim", True)


def hook_count() -> int:
    """How many hooks the process has ever registered. A graph does not show its hooks."""
    return RemovableHandle.next_id


# Up to PyTorch 2.7 saved-tensor hooks cannot be read, and so cannot be taken off and put back.
_top_hooks = getattr(_autograd, "_top_saved_tensors_default_hooks", None)


@contextmanager
def without_saved_tensor_hooks() -> Iterator[None]:
    """Sets aside the hooks of checkpointing or offloading, under which torch.func will not run.

    The public `disable_saved_tensors_hooks` only raises an error if there are any.
    """
    stack = []
    while _top_hooks and (hooks := _top_hooks(True)):
        stack.append(hooks)
        _autograd._pop_saved_tensors_default_hooks()
    was_muted = not _top_hooks and _autograd._saved_tensors_hooks_set_tracing(True)
    try:
        yield
    finally:
        if not _top_hooks:
            _autograd._saved_tensors_hooks_set_tracing(was_muted)
        for hooks in reversed(stack):
            _autograd._push_saved_tensors_default_hooks(*hooks)


def vjp(function: Callable[..., Any], *point: Tensor, has_aux: bool = False) -> Any:
    """`torch.func.vjp`, for use inside `without_saved_tensor_hooks`."""
    if _top_hooks or torch.compiler.is_compiling():
        return torch.func.vjp(function, *point, has_aux=has_aux)
    # Up to PyTorch 2.7 the hooks are only muted, and the public call would refuse to run.
    transforms: Any = torch._functorch.eager_transforms
    return transforms._vjp_with_argnums.__wrapped__(function, *point, has_aux=has_aux)


def run_uncompiled(function: Callable[..., Any]) -> None:
    """Where Dynamo cannot trace the function as part of its caller, it compiles nothing inside it.

    The public `disable` would break every graph. Older releases have no such switch.
    """
    frames: Any = torch._C._dynamo.eval_frame
    if hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
