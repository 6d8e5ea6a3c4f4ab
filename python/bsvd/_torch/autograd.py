"""Records operations for autograd and torch.func, with the framework-neutral rules."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from .._derivatives.rules import RULES, gradients, tangents
from .._derivatives.toolkit import Arrays, Call, ShapeDtype
from .._operations import OPERATIONS, Operation
from .._results import Array
from .._settings import Settings
from . import operators, private, state, zero_gradients
from .toolkit import TorchToolkit

# The one operation whose inputs hold derivatives of the caller's function.
_MAP = OPERATIONS["spectral_map"]
_VALUES, _SLOPES, _CURVATURES = map(
    [x.name for x in _MAP.inputs].index, ("values", "slopes", "curvatures")
)


def run(operation: Operation, settings: Settings, inputs: Arrays) -> list[Array]:
    """As `Adapter.run`."""
    if is_dynamo_compiling():
        from . import dynamo  # noqa: F401

        return run_in_graph(operation.name, list(inputs), *settings)
    if state.in_jit_trace():
        raise NotImplementedError("bsvd does not support torch.jit.trace: use torch.compile")
    in_graph = state.in_graph(inputs) and not torch.is_inference_mode_enabled()
    if in_graph and not settings.vectors and inputs[0].dtype.itemsize != 2:
        # The backward needs the vectors. Asking for them changes no bit of the values.
        results = run(operation, settings._replace(vectors=True, full=False), inputs)
        for index, argument in enumerate(operation.outputs):
            if argument.core_dims == 2:
                results[index] = None
        return results
    if private.in_func_transform():  # which cannot reach an operator's own autograd kernel
        return record(operation, settings, inputs)
    if not state.are_plain(inputs):
        return operators.dispatch(operation, settings, inputs)
    if in_graph or private.in_forward_mode():
        return record(operation, settings, inputs)
    return operators.in_memory(operation, settings, inputs)


@state.opaque
def run_in_graph(name: str, inputs: list[Array], *settings: Any) -> list[Array]:
    """`run`, with only such arguments as Dynamo's graph can hold."""
    runner = record if private.in_dual_level() else run
    return runner(OPERATIONS[name], Settings(*settings), inputs)


def record(operation: Operation, settings: Settings, inputs: Arrays) -> list[Array]:
    """As `Adapter.run`, in such a way that either mode can differentiate the call."""
    return list(_apply_operation(operation, settings, *inputs))


def _call(ctx: Any, arrays: Arrays) -> Call:
    count = len(ctx.operation.inputs)
    return Call(ctx.operation, ctx.settings, arrays[:count], arrays[count:])


def _primal(tensor: Tensor | None) -> Tensor | None:
    # There is only one level. A compiled graph enters it without telling `forward_ad`.
    return None if tensor is None else forward_ad.unpack_dual(tensor, level=0).primal


def _expanded(tensor: Tensor, size: int, ndim: int) -> Tensor:
    """With a first dimension of `size`, followed by `ndim` others that broadcast as before."""
    padding = (None,) * (1 + ndim - tensor.ndim)
    return tensor[(slice(None), *padding)].expand(size, *[-1] * ndim)


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(operation: Operation, settings: Settings, *inputs: Array) -> tuple[Array, ...]:
        return tuple(operators.below_autograd(operation, settings, inputs))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Array, ...]) -> None:
        ctx.operation, ctx.settings = inputs[:2]
        arrays = inputs[2:] + output[:-1]
        ctx.needed = RULES[ctx.operation].needs(_call(ctx, arrays), ctx.needs_input_grad[2:])
        ctx.shape_dtypes = [None if x is None else ShapeDtype(x.shape, x.dtype) for x in arrays]
        ctx.save_for_backward(*(x for x, keep in zip(arrays, ctx.needed, strict=True) if keep))
        ctx.save_for_forward(*arrays)
        ctx.set_materialize_grads(False)
        slopes = arrays[_SLOPES] if ctx.operation is _MAP else None
        ctx.find_curvatures = getattr(slopes, "find_curvatures", None)

    @staticmethod
    def backward(ctx: Any, *grads: Array) -> tuple[Array, ...]:
        # Inside torch.func.vjp, a batch of gradients would lose its graph.
        if RULES[ctx.operation].gradients_use_vjp and state.records_batched_grads(grads):
            raise NotImplementedError(
                f"bsvd cannot differentiate {ctx.operation.name} with both create_graph and "
                "vectorize or is_grads_batched: use torch.func"
            )
        saved = (x if x is None else private.unwrap_if_dead(x) for x in ctx.saved_tensors)
        pairs = zip(ctx.shape_dtypes, ctx.needed, strict=True)
        arrays = [next(saved) if needed else shape_dtype for shape_dtype, needed in pairs]
        if ctx.find_curvatures and torch.is_grad_enabled():
            arrays[_CURVATURES] = ctx.find_curvatures()
        found = gradients(KIT, _call(ctx, arrays), grads[:-1], ctx.needs_input_grad[2:])
        if ctx.operation is _MAP and found[_SLOPES] is not None:
            of_slopes, of_values = (ctx.next_functions[x][0] for x in (_SLOPES, _VALUES))
            zero_gradients.add_hooks(of_slopes, of_values, arrays[_VALUES])
        return None, None, *found

    @staticmethod
    def jvp(ctx: Any, *directions: Array) -> tuple[Array, ...]:
        # PyTorch turns forward mode off in here, which would hide the rule from an enclosing
        # forward transform and give it zeros. So it goes back on, less this level's tangents.
        with private.set_forward_mode(True):
            call = _call(ctx, [_primal(x) for x in ctx.saved_tensors])
            found = tangents(KIT, call, directions[2:])
            # It would copy a tangent to its output's strides, but cannot if those are symbolic.
            found = [None if x is None else x.contiguous() for x in found]
        # It does not take None for an output that exists.
        for index, output in enumerate(call.outputs):
            if output is not None and found[index] is None:
                found[index] = torch.zeros_like(output)
        return *found, None

    @staticmethod
    def vmap(
        info: Any, in_dims: Any, operation: Operation, settings: Settings, *inputs: Array
    ) -> Any:
        """The mapped dimension becomes the first batch dimension."""
        moved = [
            None if x is None else x[None] if dim is None else x.movedim(dim, 0)
            for x, dim in zip(inputs, in_dims[2:], strict=True)
        ]
        # This also refuses a vector, which the mapped dimension would make into a matrix.
        shapes = [None if x is None else tuple(x.shape[1:]) for x in moved]
        batch_dims = len(operation.table_batch(shapes, operation.shapes(settings, *shapes)[0]))
        aligned = [
            None if x is None else _expanded(x, info.batch_size, batch_dims + core_dims)
            for x, core_dims in zip(moved, operation.core_dims(shapes), strict=False)
        ]
        results = run(operation, settings, aligned)
        return tuple(results), tuple(None if x is None else 0 for x in results)


# `apply` inspects the signature of `forward` at each call, at a quarter of the call's cost.
_Operation.forward.__signature__ = inspect.signature(_Operation.forward)  # type: ignore[attr-defined]


_apply_operation: Callable[..., tuple[Array, ...]] = _Operation.apply
KIT = TorchToolkit(run)
operators.register(record)
