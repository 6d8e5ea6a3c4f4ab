"""What timing needs of NumPy, PyTorch, JAX and CuPy. Each is imported only when it is opened."""

# ruff: noqa: D102, D107 (the methods are described once, in the base class)

import importlib
import os
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from .operations import BACKWARD, FORWARD, Array, Arrays, Function

# Gives the outputs and the gradients, which may still be on their way.
Call: TypeAlias = Callable[[], tuple[Arrays, Arrays]]


class UnavailableError(Exception):
    """A framework is not installed, or cannot use the device."""


def _imported(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnavailableError(f"it cannot be imported: {error}") from error


def with_thin_svd(xp: Any, thin_svd: Callable[[Array], Arrays]) -> Any:
    """A copy of an array namespace with another SVD in it, which never gives full factors."""

    def pinv(a: Array) -> Array:
        u, s, vh = thin_svd(a)
        kept = s > max(a.shape[-2:]) * xp.finfo(a.dtype).eps * s[..., :1]
        inverses = kept / xp.where(kept, s, 1)
        return (u * inverses[..., None, :] @ vh).swapaxes(-1, -2)

    linalg = SimpleNamespace(svd=lambda a, full_matrices: thin_svd(a), pinv=pinv, det=xp.linalg.det)
    return SimpleNamespace(**vars(xp) | {"linalg": linalg})


class NumPy:
    """Arrays in host memory. The other frameworks change what differs."""

    name = "numpy"
    differentiates = False

    def __init__(self, gpu: bool) -> None:
        """Raises UnavailableError if it cannot run there."""
        self.xp: Any = np
        self.gpu, self.model, self.version = False, "CPU", np.__version__

    def with_gesvda(self) -> Any:
        """The namespace with cuSOLVER's batched gesvda as its SVD, or None if that is not there."""
        return None

    def put(self, host: Array) -> Array:
        """A NumPy array on the device."""
        return self.xp.asarray(host)

    def get(self, x: Array) -> Array:
        """An array in host memory."""
        return np.asarray(x)

    def repeated(self, pool: Array, count: int) -> Array:
        """`count` matrices on the device: those of a NumPy array, over and over."""
        copies = -(-count // len(pool))
        return self.xp.tile(self.put(pool[:count]), (copies,) + (1,) * (pool.ndim - 1))[:count]

    def picked(self, batches: Arrays, indices: Array) -> Arrays:
        """Some matrices of each batch, in host memory."""
        return [self.get(x[self.put(indices)]) for x in batches]

    def wait(self, result: object) -> None:
        """Returns once a call's result is there."""

    def bind(self, function: Function, passes: str, inputs: Arrays, cotangents: Arrays) -> Call:
        """The call to time. For BACKWARD, the forward has been run here."""
        return lambda: (function(self.xp, *inputs), ())


class Torch(NumPy):
    """Eager PyTorch."""

    name = "torch"
    differentiates = True

    def __init__(self, gpu: bool) -> None:
        torch = self.xp = _imported("torch")
        if gpu and not torch.cuda.is_available():
            raise UnavailableError("it sees no GPU")
        self.gpu, self.version = gpu, torch.__version__
        self.model = torch.cuda.get_device_name() if gpu else "CPU"

    def with_gesvda(self) -> Any:
        svd = partial(self.xp.linalg.svd, full_matrices=False, driver="gesvda")
        return with_thin_svd(self.xp, svd) if self.gpu else None

    def put(self, host: Array) -> Array:
        return self.xp.tensor(host, device="cuda" if self.gpu else "cpu")

    def get(self, x: Array) -> Array:
        return x.detach().cpu().numpy()

    def wait(self, result: object) -> None:
        if self.gpu:
            self.xp.cuda.synchronize()

    def bind(self, function: Function, passes: str, inputs: Arrays, cotangents: Arrays) -> Call:
        if passes == FORWARD:
            return super().bind(function, passes, inputs, cotangents)
        leaves = [x.requires_grad_() for x in inputs]
        kept = function(self.xp, *leaves) if passes == BACKWARD else None

        def call() -> tuple[Arrays, Arrays]:
            outputs = kept or function(self.xp, *leaves)
            grad = self.xp.autograd.grad
            return outputs, grad(outputs, leaves, cotangents, retain_graph=kept is not None)

        return call


class Jax(NumPy):
    """JAX under `jit`."""

    name = "jax"
    differentiates = True
    # Less than this goes through the host faster than a program for it is compiled.
    HOST_BYTES = 128 << 20

    def __init__(self, gpu: bool) -> None:
        # JAX would take most of the card for itself.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        jax = self.jax = _imported("jax")
        jax.config.update("jax_enable_x64", True)
        try:
            self.device = jax.devices("cuda" if gpu else "cpu")[0]
        except RuntimeError as error:
            raise UnavailableError("it sees no GPU") from error
        self.xp, self.gpu, self.version = jax.numpy, gpu, jax.__version__
        self.model = self.device.device_kind

    def put(self, host: Array) -> Array:
        return self.jax.device_put(host, self.device)

    def repeated(self, pool: Array, count: int) -> Array:
        if count * pool[0].nbytes < self.HOST_BYTES:
            return self.put(np.resize(pool, (count, *pool.shape[1:])))
        return self.jax.jit(lambda x: x[self.xp.arange(count) % len(x)])(self.put(pool))

    def picked(self, batches: Arrays, indices: Array) -> Arrays:
        if sum(x.nbytes for x in batches) < self.HOST_BYTES:
            return [self.get(x)[indices] for x in batches]
        return [self.get(x) for x in self.jax.jit(lambda xs: [x[indices] for x in xs])(batches)]

    def wait(self, result: object) -> None:
        self.jax.block_until_ready(result)

    def bind(self, function: Function, passes: str, inputs: Arrays, cotangents: Arrays) -> Call:
        jit, forward = self.jax.jit, partial(function, self.xp)
        if passes == FORWARD:
            return partial(jit(lambda *x: (forward(*x), ())), *inputs)
        if passes == BACKWARD:
            outputs, vjp = jit(lambda *x: self.jax.vjp(forward, *x))(*inputs)
            backward = jit(lambda back, given: back(given))
            return lambda: (outputs, backward(vjp, tuple(cotangents)))

        def both(x: Arrays, given: Arrays) -> tuple[Arrays, Arrays]:
            results, back = self.jax.vjp(forward, *x)
            return results, back(tuple(given))

        return partial(jit(both), inputs, cotangents)


class CuPy(NumPy):
    """CuPy, which has no derivatives."""

    name = "cupy"

    def __init__(self, gpu: bool) -> None:
        if not gpu:
            raise UnavailableError("it needs a GPU")
        cupy = self.xp = _imported("cupy")
        try:
            self.model = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        except RuntimeError as error:
            raise UnavailableError("it sees no GPU") from error
        self.gpu, self.version = True, cupy.__version__

    def get(self, x: Array) -> Array:
        return x.get()

    def wait(self, result: object) -> None:
        self.xp.cuda.get_current_stream().synchronize()


Framework: TypeAlias = NumPy
FRAMEWORKS: dict[str, type[Framework]] = {x.name: x for x in (Torch, Jax, CuPy, NumPy)}
