"""Writes an operation as a custom call of XLA, for the handlers in src/xla/handler.c."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import numpy as np
from jax.core import ShapedArray
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from .. import _layout, _library
from .._operations import Operation, Shape
from .._plan import Plan, make_plan
from .._settings import Settings

T = TypeVar("T")

_TARGET = "bsvd"


def drop_none(items: Iterable[T | None]) -> list[T]:
    """The items that are not None."""
    return [x for x in items if x is not None]


def insert_none(items: Iterable[T], present: Iterable[bool]) -> list[T | None]:
    """Undoes `drop_none`: the items in the places that are true, and None in the others."""
    rest = iter(items)
    return [next(rest) if is_there else None for is_there in present]


@dataclass(frozen=True)
class Call:
    """All of a call but its arrays. JAX has no absent array, so operands are those `present`."""

    operation: Operation
    settings: Settings
    present: tuple[bool, ...]

    def __str__(self) -> str:
        return self.operation.name

    @property
    def core_dims(self) -> list[int]:
        """Those of each operand."""
        core_dims = self.operation.core_dims([x or None for x in self.present])
        return list(itertools.compress(core_dims, self.present))

    def plan(self, backend: int, operands: Sequence[ShapedArray]) -> Plan:
        """Checks the operands, which XLA keeps dense."""
        layouts = []
        for x in operands:
            if not all(isinstance(size, int) for size in x.shape):
                raise ValueError(f"{self} needs sizes that are known, but got shape {x.shape}")
            dtype = _library.ALL_DTYPES[x.dtype.name]
            layouts.append((dtype, x.shape, _layout.contiguous_strides(x.shape), 1))
        inputs = insert_none(layouts, self.present)
        return make_plan(self.operation, self.settings, backend, *inputs)

    def with_batch(self, operands: Sequence[ShapedArray], batch: Shape) -> list[ShapedArray]:
        """The operands with another batch shape."""
        return [
            ShapedArray((*batch, *x.shape[x.ndim - core_dims :]), x.dtype)
            for x, core_dims in zip(operands, self.core_dims, strict=True)
        ]


def register_handlers() -> None:
    """JAX keeps the CUDA handler until its plugin starts, which may be earlier, later or never."""
    if jax.__version_info__ < (0, 6, 2):
        raise ImportError(f"bsvd needs JAX 0.6.2 or later, but this is {jax.__version__}")
    for platform, name in (("cpu", "bsvd_xla_cpu"), ("CUDA", "bsvd_xla_cuda")):
        handler = jax.ffi.pycapsule(_library.function(name))
        jax.ffi.register_ffi_target(_TARGET, handler, platform=platform)
    jax.ffi.register_ffi_target_as_batch_partitionable(_TARGET)


def _most_shards(context: mlir.LoweringRuleContext) -> int:
    """Over how many devices XLA may yet split the batch. Inside shard_map that has been done."""
    axes: Any = context.module_context.axis_context
    if isinstance(axes, mlir.SPMDAxisContext):
        return math.prod(n for name, n in axes.mesh.shape.items() if name not in axes.manual_axes)
    return int(getattr(axes, "num_devices", 1))


def _partitioning(
    batch: Shape, operands: Sequence[ShapedArray], results: Sequence[ShapedArray]
) -> dict[str, Any]:
    """The attributes that let XLA split all the arrays alike along the batch, and nowhere else."""
    sizes = list(batch)

    def name(factor: int) -> str:
        # Shardy counts from i to z, and then on from z_1.
        return chr(ord("i") + factor) if factor <= 17 else f"z_{factor - 17}"

    def factors(x: ShapedArray) -> str:
        own = range(len(sizes), len(sizes) + x.ndim - len(batch))
        sizes.extend(x.shape[len(batch) :])
        return f"[{', '.join(map(name, [*range(len(batch)), *own]))}]"

    sides = "->".join(f"({', '.join(map(factors, side))})" for side in (operands, results))
    listed = ", ".join(f"{name(factor)}={size}" for factor, size in enumerate(sizes))
    rule = f"#sdy.op_sharding_rule<{sides} {{{listed}}}, custom>"
    count = ir.StringAttr.get(str(len(batch)))
    return {
        "mhlo.frontend_attributes": ir.DictAttr.get({"num_batch_dims": count}),
        "sdy.sharding_rule": ir.Attribute.parse(rule),
    }


def _broadcast(value: Any, x: ShapedArray, shape: Shape) -> Any:
    if x.shape == shape:
        return value
    kind = ir.RankedTensorType.get(shape, mlir.dtype_to_ir_type(x.dtype))
    axes = mlir.dense_int_array(list(range(len(shape) - x.ndim, len(shape))))
    return stablehlo.broadcast_in_dim(kind, value, axes)


def _workspace(
    backend: int, call: Call, operands: Sequence[ShapedArray], shards: int
) -> list[ShapedArray]:
    """The workspace, if one is needed. With the batch's dimensions, it is split as they are."""
    plan = call.plan(backend, operands)
    size, batch = plan.workspace_bytes, plan.batch
    if shards == 1:
        return [ShapedArray((size,), np.dtype(np.uint8))] if size else []
    # A small batch can need more for each matrix, so this is for a device's least share.
    share = math.prod(batch) // shards
    of_share = call.plan(backend, call.with_batch(operands, (share,))).workspace_bytes
    each = max(math.ceil(of_share / share), math.ceil(size / math.prod(batch)))
    return [ShapedArray((*batch, each), np.dtype(np.uint8))] if each else []


def _attributes(call: Call, plan: Plan) -> dict[str, Any]:
    present = [*call.present, *(shape is not None for shape in plan.output_shapes)]
    return {
        "operation": f"bsvd_{call.operation.name}",
        "present": np.int64(sum(is_there << index for index, is_there in enumerate(present))),
        "batch_dims": np.int64(len(plan.batch)),
        "flags": np.int64(call.settings.flags()),
        "max_sweeps": np.int64(call.settings.max_sweeps),
        "tie_rtol": np.float64(call.settings.tie_rtol or 0),
        "pinv_rtol": np.float64(call.settings.pinv_rtol or 0),
    }


def lower(backend: int, context: mlir.LoweringRuleContext, *values: Any, call: Call) -> Any:
    """The lowering rule for a bsvd_backend."""
    inputs: Any = context.avals_in
    outputs: Any = context.avals_out
    # Some releases of XLA fail to capture a call that launches nothing.
    if not any(x.size for x in outputs):
        return [mlir.ir_constant(np.zeros(x.shape, x.dtype)) for x in outputs]

    plan = call.plan(backend, inputs)
    shards = min(math.prod(plan.batch), _most_shards(context))
    partitioned = shards > 1
    # The handler broadcasts a batch dimension of size 1 in place, but XLA could not split one.
    if partitioned or not plan.structs:
        operands = call.with_batch(inputs, plan.batch)
    else:
        operands = [
            ShapedArray((1,) * (len(plan.batch) + core_dims - x.ndim) + x.shape, x.dtype)
            for x, core_dims in zip(inputs, call.core_dims, strict=True)
        ]
    results = [*outputs, *_workspace(backend, call, operands, shards)]
    extra = _partitioning(plan.batch, operands, results) if partitioned else None
    rule = jax.ffi.ffi_lowering(_TARGET, extra_attributes=extra)
    lowered = rule(
        context.replace(avals_in=operands, avals_out=results),
        *(_broadcast(v, x, y.shape) for v, x, y in zip(values, inputs, operands, strict=True)),
        **_attributes(call, plan),
    )
    return list(lowered)[: len(outputs)]
