"""The part of a call that does not depend on its data, worked out once and kept."""

import ctypes
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

from . import _layout, _library
from ._operations import Operation, Shape
from ._settings import Settings

# An input's bsvd_dtype, shape and strides, and how many units of stride make one element.
Layout: TypeAlias = tuple[int, Shape, Shape, int]


class Plan(NamedTuple):
    """How to call an operation on inputs of certain layouts. None is an absent argument."""

    function: _library.Function
    batch: Shape
    """What the inputs broadcast to."""
    info_shape: Shape
    output_shapes: tuple[Shape | None, ...]
    dtype_input: int
    """Which input has the outputs' default type: the first with 16 bits, or 0."""
    structs: tuple[bytes | None, ...]
    """Each input's and output's bsvd_batch less its pointer. Empty if the inputs need copying."""
    options: bytes
    workspace_bytes: int


_NO_BATCH = bytes(_library.POINTER.size + _library.BATCH_REST.size)


def _with_selection(function: _library.Function, place: int, *arguments: Any) -> int:
    """Calls with the two batches from `place` on as one bsvd_selection."""
    selection = b"".join(x or _NO_BATCH for x in arguments[place : place + 2])
    return function(*arguments[:place], selection, *arguments[place + 2 :])


def _function(operation: Operation, suffix: str = "") -> _library.Function:
    """The C function, as one that takes a batch for each argument."""
    function, index = _library.function(f"bsvd_{operation.name}{suffix}"), operation.selection_index
    return function if index is None else partial(_with_selection, function, 1 + index)


def _described(batch: Shape, operands: dict[int, _layout.Operand]) -> dict[int, bytes] | None:
    described = _layout.describe(batch, list(operands.values()))
    return None if described is None else dict(zip(operands, described, strict=True))


@lru_cache(maxsize=1024)
def make_plan(
    operation: Operation, settings: Settings, backend: int, first: Layout, *others: Layout | None
) -> Plan:
    """Checks the shapes, and plans a call that writes new C-contiguous outputs."""
    layouts = first, *others
    shapes = [layout and tuple(layout[1]) for layout in layouts]
    info_shape, output_shapes = operation.shapes(settings, *shapes)
    batch, core_dims = operation.table_batch(layouts, info_shape), operation.core_dims(layouts)

    operands = {}
    for index, layout in enumerate(layouts):
        if layout is not None:
            dtype, shape, strides, unit = layout
            elements = tuple(stride // unit for stride in strides)
            operands[index] = _layout.Operand(dtype, shape, elements, core_dims[index])
    halves = (_library.FLOAT16, _library.BFLOAT16)
    dtype_input = next((index for index, operand in operands.items() if operand.dtype in halves), 0)
    named = settings.output_type
    output_type = _library.DTYPES[named] if named else operands[dtype_input].dtype
    for index, output_shape in enumerate(output_shapes, start=len(layouts)):
        if output_shape is not None:
            operands[index] = _layout.contiguous(output_type, output_shape, core_dims[index])

    # To the library, the sets' dimension is part of a second batch shape.
    per_set = {
        index: operands.pop(index)._replace(core_dims=x.core_dims)
        for index, x in enumerate(operation.inputs + operation.outputs)
        if x.per == "set" and operation.set_axes(layouts) and index in operands
    }
    options = settings.options()
    plan = Plan(_function(operation), batch, info_shape, output_shapes, dtype_input, (), options, 0)
    of_tables = _described(batch, operands)
    of_sets = _described(info_shape, per_set) if per_set else {}
    if of_tables is None or of_sets is None:
        return plan
    structs = tuple(map((of_tables | of_sets).get, range(len(core_dims))))

    # The query also refuses a size above the library's limit, before any output is allocated.
    query, size = _function(operation, "_workspace"), ctypes.c_size_t()
    arguments = [rest and _library.POINTER.pack(0) + rest for rest in structs]
    if operation.takes_status_and_options:
        arguments.append(options)
    if code := query(_library.context(backend), *arguments, ctypes.byref(size)):
        raise _library.error(code)
    return plan._replace(structs=structs, workspace_bytes=size.value)
