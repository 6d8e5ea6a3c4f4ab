"""The arguments of the operations on weighted sets of rows: their shapes and their conversion.

Weights are never narrowed. Their ratios can exceed the range of the points' type and still matter:
one huge weight pins a point, and the small ones turn the cloud about it.
"""

from functools import partial

import numpy as np

from . import _numpy
from ._adapter import Adapter
from ._arguments import convert_each, in_type
from ._dispatch import adapter_of, common_adapter
from ._operations import Operation, Shape, broadcast
from ._results import Array, Status
from ._settings import Settings, replaced
from ._types import common_type

_OVERFLOW = int(Status.OVERFLOW)


def _wrong_weights(weights: Shape, indices: Shape) -> ValueError:
    return ValueError(
        f"weights must have an entry for each of indices, of shape {indices}, but has shape "
        f"{weights}"
    )


def batch_of_sets(
    tables: dict[str, Shape],
    weights: Shape | None,
    offsets: Shape | None = None,
    indices: Shape | None = None,
) -> Shape:
    """The batch shape of the results, for tables of one size. Indices alone are (..., B, k)."""
    name, first = next(iter(tables.items()))
    picks, sets = first[-2:-1], first[:0]
    batches = [x[:-2] for x in tables.values()]
    if offsets is not None:
        if not offsets or offsets[-1] == 0:
            raise ValueError(f"offsets must have B + 1 entries for B sets, but has shape {offsets}")
        batches.append(offsets[:-1])
        sets = (offsets[-1] - 1,)
    if indices is not None:
        dims = 2 if offsets is None else 1
        if len(indices) < dims:
            raise ValueError(f"indices must have shape (..., k), but has shape {indices}")
        batches.append(indices[:-dims])
        picks, sets = indices[-dims:], sets or indices[-2:-1]
    if weights is not None:
        if weights[-len(picks) :] != picks:
            if indices is not None:
                raise _wrong_weights(weights, indices)
            raise ValueError(
                f"weights must have shape (..., n) for {name} of shape {first}, but has shape "
                f"{weights}"
            )
        batches.append(weights[: -len(picks)])
    batch = broadcast(*batches)
    if batch is None:
        selection = {"offsets": offsets, "indices": indices}
        shown = tables | {"weights": weights} | {key: x for key, x in selection.items() if x}
        (*names, last_name), (*shapes, last_shape) = shown, map(str, shown.values())
        raise ValueError(
            f"the batch dimensions of {', '.join(names)} and {last_name} do not broadcast: their "
            f"shapes are {', '.join(shapes)} and {last_shape}"
        )
    return (*batch, *sets)


def with_center(settings: Settings, center: bool) -> Settings:
    """The settings with the keyword `center`."""
    if center is True:
        return settings
    if not isinstance(center, (bool, np.bool_)):  # a point would look like a known centre
        raise TypeError(f"center says whether to centre, so must be a bool, but is {center!r}")
    return replaced(settings, center=bool(center))


def is_nested(value: object) -> bool:
    """Whether it is a nested tensor. A proxy of torch.fx has every attribute."""
    return getattr(value, "is_nested", False) is True


def _rounded(
    adapter: Adapter, operation: Operation, settings: Settings, inputs: list[Array], dtype: str
) -> list[Array]:
    xp = adapter.namespace(inputs[0])
    *outputs, info = adapter.run(operation, settings, inputs)
    # Not every framework goes from float64 to 16 bits in one step, so none does.
    outputs = [adapter.cast(adapter.cast(x, "float32"), dtype) for x in outputs]
    outputs = [(x + xp.zeros_like(x))[...] for x in outputs]  # without -0
    for x in outputs if settings.info else ():
        if x.ndim < info.ndim + 2:  # the matrices are orthogonal
            too_large = xp.any(xp.isinf(x), axis=-1) if x.ndim > info.ndim else xp.isinf(x)
            info = xp.where(too_large, info | _OVERFLOW, info)
    return [*outputs, info]


def _run_in_one_type(
    adapter: Adapter, operation: Operation, settings: Settings, arrays: dict[str, Array]
) -> list[Array]:
    """Computes in the common type of the tables and the weights, and rounds to the tables'."""
    inputs: list[Array] = [arrays.get(x.name) for x in operation.inputs]
    reals = inputs[: operation.selection_index]
    for x in reals[1:]:  # a generator would slow a small call
        if x is not None and x.dtype != reals[0].dtype:
            break
    else:
        return adapter.run(operation, settings, inputs)

    dtype, widest = common_type(*reals[:-1]), common_type(*[x for x in reals if x is not None])
    for index, x in enumerate(reals):
        if x is not None:
            inputs[index] = in_type(adapter, operation.inputs[index].name, x, widest)
    if widest == dtype:
        return adapter.run(operation, settings, inputs)
    steps = partial(_rounded, adapter, operation, settings, inputs, dtype)
    return adapter.as_one_call(inputs, steps)


def run_weighted(
    operation: Operation, settings: Settings, tables: dict[str, object], weights: object
) -> list[Array]:
    """The outputs and `info` of the Procrustes fit that takes no selection."""
    adapter = common_adapter(tables, {"weights": weights})
    weights = adapter.weights_in_range(weights, may_change=True)
    adapter, arrays = convert_each(adapter, tables, {"weights": weights})
    return _run_in_one_type(adapter, operation, settings, arrays)


def _unpacked(arguments: dict[str, Array], offsets: Array) -> dict[str, Array]:
    """The arguments and the offsets, with jagged and sparse arrays taken apart."""
    found: dict[str, Array] = {}
    owner = "offsets"
    for name, value in arguments.items():
        found[name], own = (
            (None, None) if value is None else adapter_of(value).unpacked(name, value)
        )
        if own is None:
            continue
        if name not in ("weights", "indices") and arguments["indices"] is not None:
            raise ValueError(f"{name} is jagged, so takes no indices: give {name}.values()")
        if offsets is not None and offsets is not own:
            raise ValueError(
                f"{name} has offsets of its own, which are another array than "
                + ("the argument offsets" if owner == "offsets" else f"those of {owner}")
            )
        offsets, owner = own, name
    return {**found, "offsets": offsets}


def _run_on_lists(
    adapter: Adapter, operation: Operation, settings: Settings, arrays: dict[str, Array]
) -> list[Array]:
    """For indices alone. Between the tables' batch dimensions and k, they may have any number."""
    shape = tuple(arrays["indices"].shape)
    dims = max([2] + [arrays[x.name].ndim for x in operation.inputs if x.core_dims == 2]) - 2
    if len(shape) <= dims:
        raise ValueError(
            f"indices must have shape (..., k), which starts with the {dims} batch dimensions of "
            f"{operation.inputs[0].name}, but has shape {shape}"
        )
    sets, count = shape[dims:-1], 1
    if len(sets) == 1:
        return _run_in_one_type(adapter, operation, settings, arrays)

    for size in sets:
        count *= size
    for name in ("weights", "indices"):
        if name in arrays:
            own = tuple(arrays[name].shape)
            if own[-len(sets) - 1 :] != shape[dims:]:
                raise _wrong_weights(own, shape)
            merged = adapter.reshaped(arrays[name], (*own[: -len(sets) - 1], count, shape[-1]))
            arrays[name] = adapter.convert_input(name, merged)
    results = _run_in_one_type(adapter, operation, settings, arrays)
    axis = len(results[0].shape) - operation.outputs[0].core_dims - 1
    return [
        None if x is None else adapter.reshaped(x, (*x.shape[:axis], *sets, *x.shape[axis + 1 :]))
        for x in results
    ]


def run_on_sets(
    operation: Operation,
    settings: Settings,
    tables: dict[str, object],
    weights: object,
    offsets: object,
    indices: object,
) -> list[Array]:
    """The outputs and `info` of an operation that takes a selection, from public arguments."""
    others = _unpacked({**tables, "weights": weights, "indices": indices}, offsets)
    tables = {name: others.pop(name) for name in tables}
    adapter = common_adapter(tables, others)
    weights = adapter.weights_in_range(others.pop("weights"), may_change=False)
    own, arrays = convert_each(adapter, tables, {"weights": weights})
    first_name = operation.inputs[0].name
    for name, value in others.items():
        if value is None:
            continue
        if adapter_of(value) is _numpy.ADAPTER:
            arrays[name] = own.integers_from_host(name, value, arrays[first_name])
        else:
            arrays[name] = adapter.integers(name, value)
        adapter.check_devices(first_name, arrays[first_name], name, arrays[name])
    if "indices" in arrays and "offsets" not in arrays:
        return _run_on_lists(own, operation, settings, arrays)
    return _run_in_one_type(own, operation, settings, arrays)
