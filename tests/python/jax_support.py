"""JAX, set up to share a GPU, and what its test files have in common."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np

import bsvd
import support
from support import gaussian, of_lower_triangle, slopes_of_square, square

# JAX reads this when it first makes an array.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
jax.config.update("jax_default_device", "cpu")


@dataclass(frozen=True)
class Case:
    """A function that takes any framework's arrays, and its arguments' shapes less the batch."""

    function: Callable
    shapes: tuple

    def __call__(self, *arrays, **keywords):
        return jax.tree.leaves(self.function(*arrays, **keywords))

    def inputs(self, *batch, dtype=np.float64, seed=0):
        """Gaussian matrices. Vectors are positive, so that they can be weights."""
        arrays = [
            gaussian(*batch, *shape, seed=seed + 10 * index)
            for index, shape in enumerate(self.shapes)
        ]
        pairs = zip(arrays, self.shapes, strict=True)
        return [(abs(x) + 0.5 if len(shape) == 1 else x).astype(dtype) for x, shape in pairs]


CASES = {
    "svd": Case(partial(bsvd.svd, full_matrices=False), ((5, 3),)),
    "full_svd": Case(bsvd.svd, ((3, 4),)),
    "signed_svd": Case(partial(bsvd.svd, signed=True), ((3, 3),)),
    "svdvals": Case(bsvd.svdvals, ((3, 5),)),
    "matmul": Case(bsvd.matmul, ((2, 5), (5, 3))),
    "nearest_rotation": Case(bsvd.nearest_rotation, ((3, 3),)),
    "polar": Case(bsvd.polar, ((4, 3),)),
    "procrustes": Case(partial(bsvd.procrustes, scale=True), ((6, 3), (6, 3), (6,))),
    "rigid_procrustes": Case(bsvd.procrustes, ((5, 2), (5, 2))),
    "null_vector": Case(bsvd.null_vector, ((3, 4),)),
    "spectral": Case(partial(bsvd.spectral, f=square), ((4, 3),)),
    "pinv": Case(bsvd.pinv, ((3, 4),)),
    "eigh": Case(of_lower_triangle(bsvd.eigh), ((3, 3),)),
    "eigvalsh": Case(of_lower_triangle(bsvd.eigvalsh), ((2, 2),)),
    "hermitian_spectral": Case(
        of_lower_triangle(partial(bsvd.spectral, f=square, hermitian=True)), ((3, 3),)
    ),
}
# Its derivatives are second ones of spectral: their bits are the framework's, and they have none.
_JACOBIAN = Case(partial(bsvd.spectral_jacobian, f=square, jac=slopes_of_square), ((3, 2),))
ALL_CASES = CASES | {"spectral_jacobian": _JACOBIAN}
# One for each operation.
MAIN_CASES = {
    name: case
    for name, case in CASES.items()
    if name
    not in (
        "full_svd",
        "signed_svd",
        "svdvals",
        "rigid_procrustes",
        "eigvalsh",
        "hermitian_spectral",
    )
}


def put(device, arrays):
    """NumPy arrays, in any tree, as JAX arrays that are committed to "cpu" or "cuda"."""
    return jax.device_put(arrays, jax.devices(device)[0])


def assert_same_bits(actual, expected, device="cpu"):
    """Compares a tree of JAX arrays, which must be on the device, with one of any arrays."""
    arrays = jax.tree.leaves(actual)
    for x in arrays:
        assert x.devices() <= set(jax.devices(device))
    support.assert_same_bits(arrays, jax.tree.leaves(expected))


def cotangents(outputs):
    return [gaussian(*x.shape, seed=index + 1).astype(x.dtype) for index, x in enumerate(outputs)]


def outputs_and_gradients(function, *arrays):
    """What `support.forward_and_backward` gives for PyTorch."""
    outputs, pullback = jax.vjp(function, *arrays)
    return [*outputs, *pullback(cotangents(outputs))]


def in_pytorch(function, *arrays):
    return support.forward_and_backward(lambda *x: tuple(function(*x)), "cpu", *arrays)
