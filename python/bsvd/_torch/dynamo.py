"""Importing this module tells Dynamo, torch.compile's front end, of the `state.opaque` functions.

Dynamo cannot trace an autograd.Function that has a forward rule, or a walk over autograd's graph.
It puts a call of such a function in its graph, and the later stages run that on fake tensors.
Importing Dynamo is slow, so only code that it is tracing imports this module.
"""

import torch

from . import private
from .state import OPAQUE_FUNCTIONS

torch.compiler.allow_in_graph(OPAQUE_FUNCTIONS)
# After a graph break in spectral's f, the backend "eager" would fail on the transform's tensors.
private.run_uncompiled(private.vjp)
