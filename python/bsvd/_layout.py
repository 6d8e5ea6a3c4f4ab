"""Turns the shapes and strides of a call's arrays into bsvd_batch structs."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ._library import BATCH_REST, MAX_BATCH_DIMS
from ._operations import Shape


class Operand(NamedTuple):
    """One array of a call. Its last `core_dims` dimensions are a matrix, a vector or a number."""

    dtype: int
    """A bsvd_dtype."""
    shape: Shape
    strides: Shape
    """In elements."""
    core_dims: int

    def batch_stride(self, axis: int) -> int:
        """The stride along a batch axis counted from the last, -1. It is 0 where it broadcasts."""
        axis += len(self.shape) - self.core_dims
        return self.strides[axis] if axis >= 0 and self.shape[axis] != 1 else 0

    def matrix(self) -> Shape:
        """Rows, columns and their strides. A vector is one column."""
        if self.core_dims == 0:
            return (1, 1, 1, 1)
        if self.core_dims == 1:
            return (self.shape[-1], 1, self.strides[-1], 1)
        return (*self.shape[-2:], *self.strides[-2:])


def contiguous_strides(shape: Shape) -> Shape:
    """The strides of a C-contiguous array, in elements."""
    strides = [1] if shape else []
    for size in shape[:0:-1]:
        strides.insert(0, strides[0] * max(size, 1))
    return tuple(strides)


def contiguous(dtype: int, shape: Shape, core_dims: int) -> Operand:
    """A C-contiguous array."""
    if prod(size or 1 for size in shape) >= 2**63:
        raise ValueError(f"a result would have shape {shape}; expected fewer than 2^63 elements")
    return Operand(dtype, shape, contiguous_strides(shape), core_dims)


def _merge(batch: Shape, operands: Sequence[Operand]) -> list[tuple[int, list[int]]]:
    """The fewest dimensions that visit the matrices in the same order.

    Each is a size and every operand's stride.
    """
    if 0 in batch:
        return [(0, [0] * len(operands))]
    merged: list[tuple[int, list[int]]] = []
    for axis, size in enumerate(batch, start=-len(batch)):
        if size == 1:
            continue
        strides = [operand.batch_stride(axis) for operand in operands]
        joins = merged and merged[-1][1] == [stride * size for stride in strides]
        merged.append((merged.pop()[0] * size if joins else size, strides))
    return merged


def describe(batch: Shape, operands: Sequence[Operand]) -> list[bytes] | None:
    """Each operand's bsvd_batch less its pointer, or None if too many batch dimensions remain."""
    merged = _merge(batch, operands)
    if len(merged) > MAX_BATCH_DIMS:
        return None
    slots = merged + [(0, [0] * len(operands))] * (MAX_BATCH_DIMS - len(merged))
    return [
        BATCH_REST.pack(
            operand.dtype,
            len(merged),
            *operand.matrix(),
            *[size for size, _ in slots],
            *[strides[index] for _, strides in slots],
        )
        for index, operand in enumerate(operands)
    ]
