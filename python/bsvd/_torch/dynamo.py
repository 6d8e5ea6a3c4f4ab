"""What torch.compile's front end puts in its graph.

The front end cannot trace an autograd.Function that has a forward rule. The later stages run
`run_in_graph` on fake tensors, and so find the operators of the forward and of the backward.
Importing the front end is slow, so only a compilation imports this module.
"""

from typing import Any

import torch

from .._results import Array
from .._settings import Settings
from . import autograd, mirror, mixing, operators, state


def run_in_graph(name: str, inputs: list[Array], *settings: Any) -> list[Array]:
    """`autograd.run`, with only such arguments as a graph can hold."""
    run = autograd.record if state.in_dual_level() else autograd.run
    return run(operators.BY_NAME[name], Settings(*settings), inputs)


def mirrored_in_graph(a: Array) -> Array:
    """`mirror.mirrored`, unseen by the front end."""
    return mirror.mirrored(a)


def watched_in_graph(s: Array) -> Array:
    """`mixing.watched`, unseen by the front end."""
    return mixing.watched(s)


def flags_in_graph(values: Array, s: Array) -> list[Array]:
    """`mixing.flags`, unseen by the front end."""
    return mixing.flags(values, s)


torch.compiler.allow_in_graph(watched_in_graph)
torch.compiler.allow_in_graph(flags_in_graph)
torch.compiler.allow_in_graph(run_in_graph)
torch.compiler.allow_in_graph(mirrored_in_graph)
