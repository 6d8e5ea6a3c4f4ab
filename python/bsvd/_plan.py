"""The part of a call that does not depend on its data, worked out once and kept."""

import ctypes
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from . import _layout, _library
from ._operations import Operation, Settings, Shape

# An input's bsvd_dtype, shape and strides, and how many units of stride make one element.
Layout: TypeAlias = tuple[int, Shape, Shape, int]


class Plan(NamedTuple):
    """How to call an operation on inputs of certain layouts. None is an absent argument."""

    batch: Shape
    output_shapes: tuple[Shape | None, ...]
    structs: tuple[bytes | None, ...]
    """Each input's and output's bsvd_batch less its pointer. Empty if the inputs need copying."""
    options: bytes
    workspace_bytes: int


def _workspace_bytes(
    query: _library.Function, backend: int, structs: tuple[bytes | None, ...], options: bytes
) -> int:
    size = ctypes.c_size_t()
    batches = [rest and _library.POINTER.pack(0) + rest for rest in structs]
    if code := query(_library.context(backend), *batches, options, ctypes.byref(size)):
        raise _library.error(code)
    return size.value


@lru_cache(maxsize=1024)
def make_plan(
    operation: Operation, settings: Settings, backend: int, first: Layout, *others: Layout | None
) -> Plan:
    """Checks the shapes, and plans a call that writes new C-contiguous outputs."""
    layouts = (first, *others)
    shapes = [layout and tuple(layout[1]) for layout in layouts]
    batch, output_shapes = operation.outcome(settings, *shapes)

    operands = {}
    for index, layout in enumerate(layouts):
        if layout is not None:
            _, shape, strides, unit = layout
            elements = tuple(stride // unit for stride in strides)
            operands[index] = _layout.Operand(shape, elements, operation.ranks[index])
    for index, output_shape in enumerate(output_shapes, start=len(layouts)):
        if output_shape is not None:
            operands[index] = _layout.dense(output_shape, operation.ranks[index])

    options = settings.options()
    described = _layout.describe(first[0], batch, list(operands.values()))
    if described is None:
        return Plan(batch, output_shapes, (), options, 0)
    by_index = dict(zip(operands, described, strict=True))
    structs = tuple(by_index.get(index) for index in range(len(operation.ranks)))

    # The query also refuses a size above the library's limit, before any output is allocated.
    workspace_bytes = 0
    longest = max(max(operand.matrix()[:2]) for operand in operands.values())
    if operation.workspace_query and longest > _library.MAX_SIDE_WITHOUT_WORKSPACE:
        workspace_bytes = _workspace_bytes(operation.workspace_query, backend, structs, options)
    return Plan(batch, output_shapes, structs, options, workspace_bytes)
