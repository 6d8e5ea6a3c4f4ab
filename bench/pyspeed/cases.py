"""The cases of a run: the named sections, and the inputs of each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import TypeAlias

import numpy as np

from .operations import BACKWARD, FORWARD, NAMES, OPERATIONS, Array, Arrays

Shape: TypeAlias = tuple[int, int]

DTYPES = ("float32", "float64")
POOL_ENTRIES = 1 << 18


@cache
def _gaussian(seed: int, stream: int, dtype: str, entries: int) -> Array:
    return np.random.default_rng([seed, stream]).standard_normal(entries).astype(dtype)


@dataclass(frozen=True)
class Case:
    """What every solver is timed on."""

    section: str
    operation: str
    shape: Shape
    dtype: str
    # 0 is a batch that fills the device.
    count: int = 0
    # Whether each call is waited for, so that its latency is what is timed.
    waited: bool = False
    input: str = "gaussian"
    # The finite matrices of a file.
    matrices: Array = field(default=None, compare=False)
    seed: int = 1

    def sides(self, form: str) -> list[int]:
        """The rows and columns that a form such as "nn" stands for."""
        return [self.shape["mn".index(x)] for x in form]

    def _pool(self, stream: int, shape: Sequence[int]) -> Array:
        entries = math.prod(shape)
        run = _gaussian(self.seed, stream, self.dtype, max(POOL_ENTRIES, entries))
        return run[: len(run) // entries * entries].reshape(-1, *shape)

    def pools(self) -> tuple[Arrays, Arrays]:
        """The matrices that each input repeats, and those for each output's cotangent."""
        operation = OPERATIONS[NAMES[self.operation][0]]
        inputs = [self._pool(i, self.sides(form)) for i, form in enumerate(operation.inputs)]
        outputs = operation.composed(np, *(x[0] for x in inputs))
        if self.matrices is not None:
            inputs[0] = self.matrices
        if operation.symmetric:  # JAX reads both triangles
            inputs[0] = np.tril(inputs[0]) + np.tril(inputs[0], -1).swapaxes(-1, -2)
        return inputs, [self._pool(len(inputs) + i, x.shape) for i, x in enumerate(outputs)]

    def bytes_moved(self, inputs: Arrays, cotangents: Arrays) -> int:
        """What the passes must read and write for one matrix, given the pools."""
        name, passes = NAMES[self.operation]
        given, results = (sum(x[0].nbytes for x in xs) for xs in (inputs, cotangents))
        forward = given + results
        backward = forward + (results if OPERATIONS[name].factors else given)
        return int({FORWARD: forward, BACKWARD: backward}.get(passes, forward + backward))


@dataclass(frozen=True)
class Selection:
    """Every combination of these is a case."""

    operations: Sequence[str] = ("svd",)
    shapes: Sequence[Shape] = ()
    dtypes: Sequence[str] = ("float32",)
    counts: Sequence[int] = (0,)
    waited: bool = False

    def cases(self, section: str, dtypes: Sequence[str] | None, seed: int) -> Iterator[Case]:
        """The cases, in `dtypes` if any are given."""
        choices = product(dtypes or self.dtypes, self.shapes, self.operations, self.counts)
        for dtype, shape, operation, count in choices:
            yield Case(section, operation, shape, dtype, count, self.waited, seed=seed)


def squares(*sides: int) -> list[Shape]:
    """The square shapes with these sides."""
    return [(n, n) for n in sides]


SECTIONS = {
    "calls": [
        Selection(shapes=squares(3), dtypes=DTYPES, counts=[1], waited=True),
        Selection(["svd", "svd-full"], [(9, 3)], counts=[100], waited=True),
    ],
    "svd": [
        Selection(shapes=squares(2, 3, 4, 8, 16, 32, 64), dtypes=DTYPES),
        Selection(shapes=[(9, 3), (128, 3), (100, 9)]),
    ],
    "batches": [Selection(shapes=squares(3), counts=[1, 100, 10**4, 10**6])],
    "backward": [Selection(["svd-backward"], squares(3, 8, 32))],
    "geometry": [
        Selection([x for x in NAMES if x.startswith("nearest-rotation")], squares(3)),
        Selection(["polar", "null-vector", "pinv"], squares(3)),
    ],
    "eigh": [Selection(["eigh"], squares(3, 4, 8, 16, 32, 64, 128), DTYPES)],
    "matmul": [Selection(["matmul"], squares(3, 32))],
}


def read_matrices(path: str, dtype: str | None) -> Array:
    """The finite matrices of a .npy file. A ValueError says what is wrong with it."""
    try:
        with open(path, "rb") as file:
            stored = np.lib.format.read_array(file)
    except OSError as error:
        raise ValueError(error.strerror) from error
    except ValueError as error:
        raise ValueError(f"it is not a .npy file of numbers: {error}") from error
    if stored.dtype.kind not in "fiub" or stored.ndim < 2:
        raise ValueError(
            f"expected real numbers of shape (..., rows, cols), not {stored.dtype} {stored.shape}"
        )
    own = "float32" if stored.dtype.kind == "f" and stored.itemsize <= 4 else "float64"
    with np.errstate(over="ignore"):
        converted = stored.astype(dtype or own)
    finite = converted[np.isfinite(converted).all((-2, -1))]
    if finite.size == 0:
        raise ValueError("it has no finite matrix with entries")
    return np.ascontiguousarray(finite)
