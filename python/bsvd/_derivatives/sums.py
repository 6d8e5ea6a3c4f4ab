"""Sums over broadcast dimensions, made as matrix products.

A framework's own sum adds in another order on each device.
"""

import math
from collections.abc import Sequence

from .._operations import Shape
from .._results import Array
from .toolkit import Toolkit


def _merge_axes(kit: Toolkit, array: Array, *axis_lists: Sequence[int]) -> Array:
    """The array with one dimension for each list of its axes."""
    order = [axis for axes in axis_lists for axis in axes]
    shape = tuple(math.prod(array.shape[axis] for axis in axes) for axes in axis_lists)
    return kit.xp.moveaxis(array, tuple(order), tuple(range(len(order)))).reshape(shape)


def _split_axes(batch: Shape, target: Shape) -> tuple[list[list[int]], list[int]]:
    """The axes of a batch that are kept, each alone, and those along which `target` broadcasts."""
    padded = (1,) * (len(batch) - len(target)) + tuple(target)
    summed = [axis for axis, size in enumerate(batch) if padded[axis] == 1 and size != 1]
    return [[axis] for axis in range(len(batch)) if axis not in summed], summed


def summed_product(kit: Toolkit, left: Array, right: Array, shape: Shape) -> Array:
    """`left @ right`, summed to `shape`: the axes to sum over join the inner one."""
    ndim = max(left.ndim, right.ndim)
    left, right = (x.reshape((1,) * (ndim - x.ndim) + tuple(x.shape)) for x in (left, right))
    kept, summed = _split_axes(left.shape[:-2], shape[:-2])
    if summed:
        left = _merge_axes(kit, left, *kept, [ndim - 2], [*summed, ndim - 1])
        right = _merge_axes(kit, right, *kept, [*summed, ndim - 2], [ndim - 1])
    return kit.product(left, right).reshape(shape)


def summed_to(kit: Toolkit, gradient: Array, shape: Shape) -> Array:
    """The gradient of an array of `shape`, from that of a broadcast copy."""
    kept, summed = _split_axes(gradient.shape, shape)
    if not summed:
        return gradient.reshape(shape)
    terms = _merge_axes(kit, gradient, [axis for (axis,) in kept], summed)
    ones = kit.xp.broadcast_to(kit.identity(1, terms), (terms.shape[1], 1))
    return kit.product(terms, ones).reshape(shape)
