"""The part of a call that does not depend on its data, worked out once and kept."""

import ctypes
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from . import _layout, _library
from ._operations import Operation, Shape
from ._settings import Settings

# An input's bsvd_dtype, shape and strides, and how many units of stride make one element.
Layout: TypeAlias = tuple[int, Shape, Shape, int]


class Plan(NamedTuple):
    """How to call an operation on inputs of certain layouts. None is an absent argument."""

    function: _library.Function
    batch: Shape
    output_shapes: tuple[Shape | None, ...]
    dtype_input: int
    """Which input has the outputs' default type: the first with 16 bits, or 0."""
    structs: tuple[bytes | None, ...]
    """Each input's and output's bsvd_batch less its pointer. Empty if the inputs need copying."""
    options: bytes
    workspace_bytes: int


@lru_cache(maxsize=1024)
def make_plan(
    operation: Operation, settings: Settings, backend: int, first: Layout, *others: Layout | None
) -> Plan:
    """Checks the shapes, and plans a call that writes new C-contiguous outputs."""
    layouts, core_dims = (first, *others), operation.core_dims
    shapes = [layout and tuple(layout[1]) for layout in layouts]
    batch, output_shapes = operation.shapes(settings, *shapes)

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

    function, options = _library.function(f"bsvd_{operation.name}"), settings.options()
    described = _layout.describe(batch, list(operands.values()))
    if described is None:
        return Plan(function, batch, output_shapes, dtype_input, (), options, 0)
    by_index = dict(zip(operands, described, strict=True))
    structs = tuple(by_index.get(index) for index in range(len(core_dims)))

    # The query also refuses a size above the library's limit, before any output is allocated.
    query, size = _library.function(f"bsvd_{operation.name}_workspace"), ctypes.c_size_t()
    arguments = [rest and _library.POINTER.pack(0) + rest for rest in structs]
    if operation.takes_status_and_options:
        arguments.append(options)
    if code := query(_library.context(backend), *arguments, ctypes.byref(size)):
        raise _library.error(code)
    return Plan(function, batch, output_shapes, dtype_input, structs, options, size.value)
