"""A fixture that differentiates a function in each mode of PyTorch and of JAX."""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pytest
import torch

from support import host, to


class Mode(NamedTuple):
    xp: ModuleType
    wrap: Callable
    jacobian: Callable
    """From a function of one array to another."""
    compiled: Callable = lambda function: function
    """JAX's jit, which is quicker for a long program, but gives no warning."""

    def __call__(self, function, a, order=1, jit=False):
        for _ in range(order):
            function = self.jacobian(function)
        function = self.compiled(function) if jit else function
        return host(function(self.wrap(np.asarray(a))))


def _by_autograd(function):
    return lambda a: torch.autograd.functional.jacobian(function, a, create_graph=True)


_TORCH = {"autograd": _by_autograd, "jacrev": torch.func.jacrev, "jacfwd": torch.func.jacfwd}
_ON_GPU = [pytest.param(("cuda", name), marks=pytest.mark.gpu) for name in ("autograd", "jacfwd")]


@pytest.fixture(
    params=[*(("cpu", name) for name in _TORCH), ("jax", "jacrev"), ("jax", "jacfwd"), *_ON_GPU],
    ids=" ".join,
)
def mode(request):
    where, name = request.param
    if where != "jax":
        yield Mode(torch, lambda a: to(where, a), _TORCH[name])
        return
    jax = pytest.importorskip("jax")
    # Each operation is compiled alone here, which takes far longer than it runs.
    options = ("jax_enable_x64", "jax_disable_most_optimizations")
    before = {x: jax.config.values[x] for x in options}
    for option in options:
        jax.config.update(option, True)
    cpu = jax.devices("cpu")[0]
    yield Mode(jax.numpy, lambda a: jax.device_put(a, cpu), getattr(jax, name), jax.jit)
    for option, value in before.items():
        jax.config.update(option, value)
