"""Dask arrays: one lazy task for each chunk of the batch."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import tokenize

from . import _library, _numpy
from ._adapter import Adapter, DelegatingAdapter
from ._derivatives.toolkit import Arrays, Function, Steps
from ._operations import OPERATIONS, A, Argument, Operation, Shape
from ._plan import make_plan
from ._results import Array
from ._settings import Settings

# Dask's NaN differs from itself. To the shape rules, this size equals itself and no other.
_UNKNOWN: Any = "unknown"
_ADVICE = "Call compute_chunk_sizes() on an array to make its sizes known"

# Steps that begin with an SVD have its limits, which are checked before any task runs.
_SVD = OPERATIONS["svd"]

# Takes an adapter and a chunk, or None, for each input. Gives one, or None, for each output.
_Call: TypeAlias = Callable[[Adapter, list[Array]], Arrays]


class _Type(NamedTuple):
    """An output's shape after the batch's, and its element type."""

    shape: Shape
    dtype: object


def _run(operation: Operation, settings: Settings, adapter: Adapter, chunks: list[Array]) -> Any:
    return adapter.run(operation, settings, chunks)


def _run_on_some_sets(
    operation: Operation, settings: Settings, adapter: Adapter, chunks: list[Array]
) -> Any:
    """Each table has a dimension of size 1 that stands for the sets."""
    pairs = zip(operation.inputs, chunks, strict=True)
    chunks = [
        x if x is None or argument.per == "pick" else x[..., 0, :, :] for argument, x in pairs
    ]
    return adapter.run(operation, settings, chunks)


def _map(steps: Steps, settings: Settings, others: Any, adapter: Adapter, chunks: Arrays) -> Any:
    """Each None in `others` stands for the next chunk."""
    a, *arrays = chunks
    others = {name: arrays.pop(0) if x is None else x for name, x in others.items()}
    return adapter.map_matrices(steps, settings, a, **others)


def _mixes(f: Function, s: Array, axis: int) -> bool:
    """Whether f's result for a matrix changes beside a far larger one, or a far smaller one."""

    def results(*pair: Array) -> list[Array]:
        return np.split(f(np.concatenate(pair, axis)), 2, axis)

    # An f need not take these made-up values, or this shape.
    with suppress(Exception), np.errstate(all="ignore"):
        small = np.nan_to_num(s[(slice(0, 1),) * (s.ndim - 1)])
        large = 1024 * (small + 1)
        alone = results(small, small)[0], results(large, large)[1]
        beside = results(small, large) + results(large, small)[::-1]
        return not np.allclose(np.stack(beside), np.stack(2 * alone), atol=0, equal_nan=True)
    return False


def _on_a_chunk(name: str, f: Function, split_axes: list[int], s: Array) -> Array:
    """`f(s)`, or ValueError if that would depend on the chunks."""
    if any(_mixes(f, s, axis) for axis in split_axes):
        raise ValueError(
            f"{name}(S) for one matrix depends on the values of another, but sees only one chunk. "
            "Reduce over the last axis alone, as in s / s.sum(-1, keepdims=True)."
        )
    return f(s)


def _mirrored(adapter: Adapter, chunks: list[Array]) -> Any:
    return [adapter.mirrored(chunks[0])]


def _zeros(matrix: Shape, adapter: Adapter, chunks: list[Array]) -> Any:
    return [adapter.zeros(chunks[0], (*chunks[0].shape[:-2], *matrix))]


def _with_whole_axes(x: Array, axes: list[int]) -> Array:
    merged = x.rechunk(dict.fromkeys(axes, -1))
    if x.size != 0:
        return merged
    # That has given an empty array NumPy's chunks, whatever it had.
    meta = x._meta
    return merged.map_blocks(lambda chunk: np.empty_like(meta, shape=chunk.shape), meta=meta)


def _output_types(operation: Operation, settings: Settings, inputs: Arrays) -> list[_Type | None]:
    """What each output and then `info` is like. Raises now what every task would raise later."""
    shapes = [
        None if x is None else tuple(_UNKNOWN if math.isnan(size) else size for size in x.shape)
        for x in inputs
    ]
    cores = [
        shape and shape[-argument.core_dims :]
        for shape, argument in zip(shapes, operation.inputs, strict=True)
    ]
    for argument, shape, core in zip(operation.inputs, shapes, cores, strict=True):
        if core and _UNKNOWN in core:
            raise ValueError(
                f"only batch sizes may be unknown, but {argument.name} has shape {shape}. {_ADVICE}"
            )
    try:
        operation.shapes(settings, *shapes)
    except ValueError as error:
        if any(shape and _UNKNOWN in shape for shape in shapes):
            raise ValueError(f"{error}. {_ADVICE}") from None
        raise

    # Without offsets the sets are a batch dimension like any other, and one set stands for all.
    skip = int("pick" in operation.set_axes(inputs))
    pairs = zip(cores, operation.inputs, strict=True)
    cores = [core and (1,) * (skip and x.per == "pick") + core for core, x in pairs]
    layouts: list[Any] = [
        core and _numpy.ADAPTER.layout(np.broadcast_to(np.zeros((), x.dtype), core))
        for x, core in zip(inputs, cores, strict=True)
    ]
    plan = make_plan(operation, settings, _library.CPU, *layouts)
    dtype = inputs[plan.dtype_input].dtype
    types = [None if x is None else _Type(x[skip:], dtype) for x in plan.output_shapes]
    return [*types, _Type(plan.info_shape[skip:], np.int32) if settings.info else None]


class DaskArrays(DelegatingAdapter):
    """Dask's arrays. A task hands its chunks to their own adapter."""

    def convert(self, name: str, value: Array, dtype: str | None = None) -> Array:
        if not isinstance(value, da.Array):
            return da.from_array(self._converted(name, value, dtype), chunks=-1, asarray=False)
        return value.astype(self._converted(name, value._meta, dtype).dtype)

    def from_host(self, name: str, value: object, like: Array, dtype: str) -> Array:
        array = self._adapter_of(like._meta).from_host(name, value, like._meta, dtype)
        return self.convert(name, array)

    def integers(self, name: str, value: Array) -> Array:
        if not isinstance(value, da.Array):
            return self.convert(name, value)
        meta = self._converted(name, value._meta)
        if meta.dtype == value.dtype:
            return value
        return value.map_blocks(partial(self._converted, name), meta=meta)

    def integers_from_host(self, name: str, value: object, like: Array) -> Array:
        array = self._adapter_of(like._meta).integers_from_host(name, value, like._meta)
        return self.integers(name, array)

    def check_matrices(self, a: Array, hermitian: bool = False, who: str = "") -> Array:
        _output_types(_SVD, Settings(), [a])  # which refuses unknown sizes
        return super().check_matrices(a, hermitian, who)

    def mirrored(self, a: Array) -> Array:
        kind = _Type(a.shape[-2:], a.dtype)
        return self._map_over_batch("mirrored", _mirrored, [A], [a], [kind])[0]

    def run(self, operation: Operation, settings: Settings, inputs: Arrays) -> list[Array]:
        types = _output_types(operation, settings, inputs)
        call = partial(_run, operation, settings)
        if "pick" in operation.set_axes(inputs):
            call = partial(_run_on_some_sets, operation, settings)
            inputs = [
                x if x is None or argument.per == "pick" else x[..., None, :, :]
                for argument, x in zip(operation.inputs, inputs, strict=True)
            ]
        return self._map_over_batch(operation.name, call, operation.inputs, inputs, types)

    def map_matrices(
        self, steps: Steps, settings: Settings, a: Array, sides: int = 1, **others: Any
    ) -> list[Array]:
        arrays = {name: x for name, x in others.items() if isinstance(x, da.Array)}
        arguments, inputs = [A, *(Argument(name, 0) for name in arrays)], [a, *arrays.values()]
        types = _Type(a.shape[-2:] * sides, a.dtype), _output_types(_SVD, settings, [a])[-1]
        split_axes = [axis for axis, chunks in enumerate(a.numblocks[:-2]) if chunks > 1]
        for name, x in others.items():
            others[name] = partial(_on_a_chunk, name, x, split_axes) if callable(x) else x
        call = partial(_map, steps, settings, others | dict.fromkeys(arrays))
        return self._map_over_batch(steps.__name__.strip("_"), call, arguments, inputs, types)

    def zeros(self, like: Array, shape: Shape) -> Array:
        # Only its own chunks know a batch of unknown size.
        kind = _Type(shape[-2:], like.dtype)
        return self._map_over_batch("zeros", partial(_zeros, kind.shape), [A], [like], [kind])[0]

    def _converted(self, name: str, chunk: Array, dtype: str | None = None) -> Array:
        return self._adapter_of(chunk).convert_input(name, chunk, dtype)

    def _task(self, call: _Call, names: Sequence[str | None], *given: Any) -> tuple[Array, ...]:
        """All outputs for one chunk of the batch. `names` has None for each absent input."""
        remaining, chunks = iter(given), []
        for name in names:
            chunk = None if name is None else next(remaining)
            while isinstance(chunk, list):  # Dask wraps a chunk once for each matrix dimension
                (chunk,) = chunk
            chunks.append(None if name is None else self._converted(name, chunk))
        return tuple(call(self._adapter_of(chunks[0]), chunks))

    def _map_over_batch(
        self,
        label: str,
        call: _Call,
        arguments: Sequence[Argument],
        inputs: Arrays,
        types: Sequence[_Type | None],
    ) -> list[Array]:
        """Lazy outputs of these types, which share one `call` for each chunk of the batch."""
        operands: list[Any] = []
        names: list[str | None] = []
        # Operands share the batch's axes, which count back from -1, and no other.
        batch_dims, matrix_axes = 0, count()
        for argument, x in zip(arguments, inputs, strict=True):
            names.append(None if x is None else argument.name)
            if x is not None:
                if self._adapter_of(x._meta) is not self._adapter_of(inputs[0]._meta):
                    raise TypeError(
                        f"{names[0]} and {argument.name} must have chunks of one framework, "
                        f"but have {type(inputs[0]._meta)} and {type(x._meta)}"
                    )
                dims = x.ndim - argument.core_dims
                batch_dims = max(batch_dims, dims)
                # An axis that broadcasts must have one chunk, as must a matrix's.
                whole = [axis for axis in range(x.ndim) if axis >= dims or x.shape[axis] == 1]
                core = [next(matrix_axes) for _ in range(argument.core_dims)]
                operands += (_with_whole_axes(x, whole), (*range(-dims, 0), *core))

        task, batch = partial(self._task, call, tuple(names)), tuple(range(-batch_dims, 0))
        token = tokenize(task, *operands)
        together = da.blockwise(
            task,
            batch,
            *operands,
            name=f"bsvd_{label}-{token}",
            meta=np.empty((0,) * batch_dims, object),
        )

        meta = self._converted(arguments[0].name, inputs[0]._meta)

        def output(index: int, kind: _Type) -> Array:
            core = dict(enumerate(kind.shape))
            return da.blockwise(
                itemgetter(index),
                (*batch, *core),
                together,
                batch,
                name=f"bsvd_{label}_output{index}-{token}",
                new_axes=core,
                meta=meta_from_array(meta, batch_dims + len(core), kind.dtype),
                align_arrays=False,
            )

        return [None if x is None else output(index, x) for index, x in enumerate(types)]
