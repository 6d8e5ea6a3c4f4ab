"""Each operation that has derivatives as an operator in torch.ops.bsvd, for tracers and compilers.

An operator takes the operation's inputs and then the fields of `Settings`. It returns the outputs
and `info`, with an empty tensor for each that is not wanted.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._derivatives.rules import RULES
from .._derivatives.toolkit import Arrays, Run
from .._operations import Operation, Shape
from .._results import Array
from .._settings import Settings
from . import private, state, warning
from .memory import MEMORY
from .toolkit import TorchToolkit

_IN_MEMORY = TorchToolkit(MEMORY.run)

# Saved programs hold this. A new field of `Settings` goes last, and needs a default here too.
_SETTINGS_SCHEMA = (
    "bool info, float? tie_rtol, int max_sweeps, bool vectors, bool full, bool signed, "
    "bool noise_rule, float? pinv_rtol, bool fit_scale, str? output_type, int skipped, "
    "bool warns=False, bool hermitian=False, bool project=False, bool center=True"
)
_LIBRARY = torch.library.Library("bsvd", "FRAGMENT")


def in_memory(operation: Operation, settings: Settings, inputs: Arrays) -> list[Array]:
    """As `Adapter.run`, on plain tensors and without derivatives."""
    if settings.warns and operation.takes_gradients:
        *outputs, info = in_memory(operation, settings._replace(info=True, warns=False), inputs)
        warning.warn_if_dropped(info)
        return [*outputs, None]
    if operation.evaluate:
        results = operation.evaluate(_IN_MEMORY, settings, inputs)
        return [x if x is None else x.contiguous() for x in results]  # as `_fake_outputs` promises
    return MEMORY.run(operation, settings, inputs)


def _shapes(operation: Operation, settings: Settings, inputs: Arrays) -> list[Shape | None]:
    """Of the outputs and of `info`."""
    of_inputs = [x if x is None else tuple(x.shape) for x in inputs]
    batch, shapes = operation.shapes(settings, *of_inputs)
    return [*shapes, batch if settings.info else None]


def _fake_outputs(operation: Operation, settings: Settings, inputs: Arrays) -> list[Array]:
    """Outputs without values, for fake and meta tensors."""
    *shapes, batch = _shapes(operation, settings, inputs)
    like = next((x for x in inputs if x is not None and x.dtype.itemsize == 2), inputs[0])
    outputs = [x if x is None else MEMORY.empty(like, x, settings.output_type) for x in shapes]
    return [*outputs, None if batch is None else MEMORY.empty(like, batch, "int32")]


def dispatch(operation: Operation, settings: Settings, inputs: Arrays) -> list[Array]:
    """As `Adapter.run`, through the operator."""
    shapes = _shapes(operation, settings, inputs)
    results = getattr(torch.ops.bsvd, operation.name).default(*inputs, *settings)
    return [None if shape is None else x for shape, x in zip(shapes, results, strict=True)]


def below_autograd(operation: Operation, settings: Settings, inputs: Arrays) -> list[Array]:
    """As `Adapter.run`, without derivatives. It skips the dispatcher if nothing is traced."""
    if state.are_plain(inputs):
        return in_memory(operation, settings, inputs)
    # Only a second derivative reads the curvatures, so that otherwise a compiler leaves them out.
    pairs = zip(operation.inputs, inputs, strict=True)
    inputs = [None if argument.name == "curvatures" else x for argument, x in pairs]
    with private.below_autograd():
        return dispatch(operation, settings, inputs)


def _kernel(implementation: Run, operation: Operation, *arguments: Any) -> tuple[Tensor, ...]:
    count = len(operation.inputs)
    results = implementation(operation, Settings(*arguments[count:]), arguments[:count])
    return tuple(arguments[0].new_empty(0, dtype=torch.int32) if x is None else x for x in results)


def register(record: Run) -> None:
    """Defines the operators. `record` runs an operation so that it can be differentiated."""
    if hasattr(torch.ops.bsvd, "svd"):
        return  # The package was imported before, and those operators still work.

    def with_autograd(operation: Operation, settings: Settings, inputs: Arrays) -> Any:
        if state.in_graph(inputs) or state.in_transform():
            return record(operation, settings, inputs)
        return below_autograd(operation, settings, inputs)

    for operation in RULES:
        name = operation.name
        inputs = ", ".join(f"Tensor{'?' * x.optional} {x.name}" for x in operation.inputs)
        outputs = ", ".join(["Tensor"] * (len(operation.outputs) + 1))
        schema = f"{name}({inputs}, {_SETTINGS_SCHEMA}) -> ({outputs})"
        _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        for key in ("CPU", "CUDA"):
            _LIBRARY.impl(name, partial(_kernel, in_memory, operation), key)
        _LIBRARY.impl(name, partial(_kernel, with_autograd, operation), "Autograd")
        fake = partial(_kernel, _fake_outputs, operation)
        torch.library.register_fake(f"bsvd::{name}", fake, lib=_LIBRARY)
