"""The JAX primitives that run an operation: their types, and how vmap and shard_map treat them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir, xla
from jax.sharding import PartitionSpec

from .. import _library
from .._operations import Operation
from .._results import Array, Status, warn_if
from .._settings import Settings
from .lowering import Call, drop_none, insert_none, lower, register_handlers


def _run_now(primitive: Primitive, *operands: Array, call: Call) -> Sequence[Array]:
    """Outside jit a call is compiled on its own, and its status can be read."""
    results: Sequence[Array]
    if not (call.settings.warns and call.operation.takes_gradients):
        results = xla.apply_primitive(primitive, *operands, call=call)
        return results
    with_info = replace(call, settings=call.settings._replace(info=True))
    *results, info = xla.apply_primitive(primitive, *operands, call=with_info)
    warn_if((info & int(Status.DROPPED_TERM)).any())
    return results


CALL = Primitive("bsvd")
COMPOSITE_CALL = Primitive("bsvd_composite")


def _varying_axes(x: Array) -> set[Any]:
    # Here and below, the second spelling is that of older releases.
    kind: Any = jax.typeof(x)
    return set(kind.manual_axis_type.varying if hasattr(kind, "manual_axis_type") else kind.vma)


def varying_alike(arrays: Sequence[Array]) -> list[Array]:
    """Inside shard_map, marks each array as varying over every mesh axis that any of them does.

    The transpose of that mark is what sums a shared operand's gradient over the devices.
    """
    lax: Any = jax.lax
    vary = partial(lax.pcast, to="varying") if hasattr(lax, "pcast") else lax.pvary
    own = [_varying_axes(x) for x in arrays]
    missing = [set().union(*own) - axes for axes in own]
    return [vary(x, tuple(axes)) if axes else x for x, axes in zip(arrays, missing, strict=True)]


def bind(call: Call, operands: Sequence[Array]) -> Sequence[Array]:
    """The results of a call: its outputs and then `info`, as far as they are wanted."""
    primitive = COMPOSITE_CALL if call.operation.evaluate else CALL
    results: Sequence[Array] = primitive.bind(*varying_alike(operands), call=call)
    return results


def outputs_present(call: Call, operands: Sequence[Array]) -> list[bool]:
    """Which of the operation's outputs, and then `info`, are among the primitive's results."""
    shapes = insert_none([x.shape for x in operands], call.present)
    _, outputs = call.operation.shapes(call.settings, *shapes)
    return [*(shape is not None for shape in outputs), call.settings.info]


def run(operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
    """The operation's outputs and then `info`, with None for each that is not wanted."""
    call = Call(operation, settings, tuple(x is not None for x in inputs))
    present = outputs_present(call, drop_none(inputs))
    return insert_none(bind(call, drop_none(inputs)), present)


def _batch_sharding(call: Call, operands: Sequence[Any], batch_dims: int) -> list[Any]:
    """The explicit mesh axes of each batch dimension, or None."""
    names = [x.name for x in compress(call.operation.inputs, call.present)]
    merged = [None] * batch_dims
    for x, core_dims, name in zip(operands, call.core_dims, names, strict=True):
        spec = tuple(x.sharding.spec)
        for axis, mesh_axes in enumerate(spec, start=batch_dims + core_dims - x.ndim):
            if mesh_axes is None:
                continue
            if axis >= batch_dims or merged[axis] not in (None, mesh_axes):
                advice = ". To split the sets of a table, use shard_map" * ("indices" in names)
                raise ValueError(
                    f"{name} must be sharded along batch dimensions only, and like the other "
                    f"arguments, but the types are {', '.join(map(str, operands))}{advice}"
                )
            merged[axis] = mesh_axes
    return merged


def _result_types(call: Call, operands: Sequence[Any], default_type: Any) -> list[ShapedArray]:
    shapes = insert_none([x.shape for x in operands], call.present)
    batch, outputs = call.operation.shapes(call.settings, *shapes)
    dtype = jnp.dtype(call.settings.output_type or default_type)
    results = [(shape, dtype) for shape in drop_none(outputs)]
    results += [(batch, np.dtype(np.int32))] * call.settings.info
    tables = call.operation.table_batch(shapes, batch)
    spec = PartitionSpec(*_batch_sharding(call, operands, len(tables)))
    like = next((x for x in operands if not x.sharding.mesh.empty), operands[0])
    sharding = like.sharding.update(spec=spec)
    return [like.update(*result, weak_type=False, sharding=sharding) for result in results]


def _call_types(*operands: Any, call: Call) -> list[ShapedArray]:
    dtype_input = call.plan(_library.CPU, operands).dtype_input
    return _result_types(call, operands, operands[sum(call.present[:dtype_input])].dtype)


def _composite_types(*operands: Any, call: Call) -> list[ShapedArray]:
    """By default the results have the type of a second operand, the one they are computed in."""
    return _result_types(call, operands, operands[:2][-1].dtype)


def _batch(
    axis: Any, operands: Sequence[Array], dims: Sequence[int | None], *, call: Call
) -> tuple[Sequence[Array], list[int | None]]:
    """Puts vmap's axis in front of the batch dimensions, which line up from the right."""
    if all(dim is None for dim in dims):
        results = bind(call, operands)
        return results, [None] * len(results)
    batch_dims = max(
        x.ndim - core_dims - (dim is not None)
        for x, dim, core_dims in zip(operands, dims, call.core_dims, strict=True)
    )

    def batched(x: Array, dim: int | None, core_dims: int) -> Array:
        if dim is None and call.operation.broadcasts and not call.operation.takes_gradients:
            return x  # the library reads a shared operand in place
        x = batching.bdim_at_front(x, dim, axis.size, axis.explicit_mesh_axis)
        return jnp.expand_dims(x, tuple(range(1, batch_dims + core_dims + 2 - x.ndim)))

    results = bind(call, list(map(batched, operands, dims, call.core_dims)))
    return results, [0] * len(results)


register_handlers()
CALL.def_abstract_eval(_call_types)
COMPOSITE_CALL.def_abstract_eval(_composite_types)
for _primitive in (CALL, COMPOSITE_CALL):
    _primitive.multiple_results = True
    _primitive.def_impl(partial(_run_now, _primitive))
    batching.fancy_primitive_batchers[_primitive] = _batch
mlir.register_lowering(CALL, partial(lower, _library.CPU), platform="cpu")
mlir.register_lowering(CALL, partial(lower, _library.CUDA), platform="cuda")
