"""The calls that are checked, their inputs, and the hashes of their results.

The inputs are made of integers, so that no release of NumPy or of libm can change them.
"""

import hashlib
import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._derivatives.toolkit import Run
from .._operations import OPERATIONS, Operation, Shape
from .._results import Array
from .._settings import Settings

HASHES = Path(__file__).with_name("hashes.txt")

# These sizes reach each method, and each kind of kernel.
_SVD_SIZES = (
    *((2, 2), (3, 3), (9, 3), (5, 7), (8, 8), (32, 20)),  # Jacobi alone
    *((48, 40), (70, 66)),  # QR with the longest columns first
    *((128, 3), (100, 12), (1100, 5)),  # tall
)
_FULL_SIZES = ((9, 3), (8, 9), (40, 6))
_GEOMETRY_SIZES = ((3, 3), (7, 9), (40, 34))
_SQUARE_SIZES = ((3, 3), (9, 9), (34, 34))
_EIGH_SIZES = ((2, 2), (4, 4), (8, 8), (16, 16), (32, 32), (70, 70))  # beside those
_JACOBIAN_SIZES = ((2, 2), (3, 3), (3, 2), (5, 7))
_CLOUD_SIZES = ((10, 3), (20, 6), (5000, 3))
_TABLE_SIZES = ((400, 2), (400, 3), (400, 4), (400, 6))
_PRODUCT_SIZES = ((3, 3, 3), (9, 20, 5), (64, 40, 64), (3, 5000, 3))

SVD, MATMUL, PROCRUSTES = (OPERATIONS[x] for x in ("svd", "matmul", "procrustes"))
_OF_MATRICES = [OPERATIONS[x] for x in ("polar", "null_vector", "pinv", "spectral")]
EIGH, JACOBIAN, MATCH = (OPERATIONS[x] for x in ("eigh", "spectral_jacobian", "match_factors"))
# Any other C function gets square matrices, so a new one is checked without an entry here.
_FORWARDS = [x for x in OPERATIONS.values() if not (x.evaluate or x.takes_gradients)]
_OF_SETS = [x for x in _FORWARDS if x.selection_index]
_OF_OTHERS = SVD, MATMUL, PROCRUSTES, JACOBIAN, *_OF_MATRICES, *_OF_SETS
_OF_SQUARES = [x for x in _FORWARDS if x not in _OF_OTHERS]

# The operation that comes before one whose first input is this factor.
_GIVEN_BY = {"u": SVD, "v": EIGH}


class _Case(NamedTuple):
    """An operation, and then its backward."""

    operation: Operation
    sizes: Shape
    """Rows and columns, with a product's inner length between them."""
    dtype: str
    variant: str = ""
    """The option "full", "signed", "scaled", "projected" or "uncentred"; or the inputs' kind.

    Those are "hard", for `_harden`; "singular", for `_singular`; and "indexed" and "ragged", for
    `_selection`.
    """

    def __str__(self) -> str:
        return f"{'x'.join(map(str, self.sizes))} {self.dtype} {self.variant}".rstrip()

    def shapes(self) -> dict[str, Shape]:
        """Of each input that no operation gives. A small case fills several SIMD vectors."""
        count = 37 if math.prod(self.sizes) <= 400 else 5
        m, n = self.sizes[:2]
        if self.operation is MATMUL:
            return {"a": (count, m, n), "b": (count, *self.sizes[1:])}
        if self.operation is PROCRUSTES:
            return {"x": (count, m, n), "y": (count, m, n), "weights": (count, m)}
        if self.operation in _OF_SETS:
            return {x.name: (count, m, n) for x in self.operation.inputs if not x.optional}
        k = min(m, n)
        return {"a": (count, m, n), "values": (count, k), "slopes": (count, k, k)}


def _cases() -> Iterator[_Case]:
    table = [
        ([SVD], _SVD_SIZES, ""),
        ([SVD], _FULL_SIZES, "full"),
        ([SVD], _SQUARE_SIZES[:2], "signed"),
        ([SVD], ((3, 3), (9, 3), (16, 16)), "hard"),
        ([MATMUL], _PRODUCT_SIZES, ""),
        (_OF_SQUARES, _SQUARE_SIZES, ""),
        (_OF_MATRICES, _GEOMETRY_SIZES, ""),
        ([EIGH], _EIGH_SIZES, ""),
        ([EIGH], ((16, 16),), "hard"),
        ([EIGH, MATCH], _SQUARE_SIZES, "singular"),
        ([JACOBIAN], _JACOBIAN_SIZES, ""),
        ([JACOBIAN], _JACOBIAN_SIZES, "projected"),
        ([PROCRUSTES], _CLOUD_SIZES[:1], ""),
        ([PROCRUSTES], _CLOUD_SIZES, "scaled"),
        ([*_OF_SQUARES, *_OF_MATRICES, JACOBIAN], ((3, 3),), "hard"),
        (_OF_SETS, _TABLE_SIZES[1:2], "indexed"),
        (_OF_SETS, _TABLE_SIZES, "ragged"),
        ([OPERATIONS["pca"], OPERATIONS["procrustes_of_sets"]], _TABLE_SIZES[1:2], "uncentred"),
    ]
    for operations, sizes, variant in table:
        for choice in product(operations, sizes, ("float32", "float64")):
            yield _Case(*choice, variant)
    for operation in (SVD, *_OF_SQUARES, *_OF_MATRICES, JACOBIAN, PROCRUSTES):
        yield _Case(operation, (3, 3), "float16")
    yield _Case(MATMUL, (3, 3, 3), "float16")
    for operation in _OF_SETS:
        yield _Case(operation, (40, 3), "float16", "indexed")


def _random(seed: str, shape: Shape, dtype: str) -> Array:
    """Multiples of the type's eps, from -1 to 1. No step rounds."""
    bits = np.finfo(dtype).nmant
    stream = hashlib.shake_128(seed.encode()).digest(8 * math.prod(shape))
    integers = np.frombuffer(stream, "<i8") >> (63 - bits)
    return (integers / (1 << bits)).astype(dtype).reshape(shape)


def _harden(a: Array) -> None:
    """Gives the first matrices a zero row, rank one, equal values, zeros, subnormals and a NaN."""
    a[0, 1] = 0
    a[1] = a[1, 0]
    a[2] = np.eye(*a.shape[1:])
    a[3] = 0
    a.view(f"u{a.itemsize}")[4] &= (1 << np.finfo(a.dtype).nmant) - 1
    a[5, 0, 0] = np.nan


def _singular(a: Array) -> Array:
    """Symmetric matrices of about half the rank, of which every other one is semidefinite."""
    x = (4 * a[..., : (a.shape[-1] + 1) // 2]).astype(np.int64)
    signs = np.ones_like(x)
    signs[1::2, :, 0] = -1
    return (x * signs @ x.swapaxes(-1, -2)).astype(a.dtype)


def _selection(case: _Case) -> dict[str, Array]:
    """Weights, with indices if "indexed", with offsets too if "ragged", and else with those alone.

    The indices repeat, and some are -1. The offsets cut sets of 0, 1, 8, 30 and over 256 entries.
    """
    rows = case.sizes[0]
    picks = (12, 9) if case.variant == "indexed" else (rows,)
    draws = (_random(f"indices {case}", picks, "float64") * 2**52).astype(np.int64)
    indices = np.where(draws % 16 == 0, -1, draws // 16 % rows).astype(np.int32)
    return {
        "weights": abs(_random(f"weights {case}", picks, case.dtype)),
        "offsets": None if case.variant == "indexed" else np.array([0, 0, 1, 9, 39, rows]),
        "indices": indices if case.variant in ("indexed", "ragged") else None,
    }


def _inputs(case: _Case) -> dict[str, Array]:
    arrays = {name: _random(f"{name} {case}", x, case.dtype) for name, x in case.shapes().items()}
    if case.operation is PROCRUSTES:
        arrays["weights"] = abs(arrays["weights"])
    if case.operation in _OF_SETS:
        arrays.update(_selection(case))
    if case.variant == "hard":
        _harden(arrays["a"])
    if case.variant == "singular":
        arrays["a"] = _singular(arrays["a"])
    return arrays


def _hashes_of(case: _Case, run: Run) -> Iterator[tuple[str, str]]:
    """Each step finds its inputs by name, among the case's own and the outputs so far."""
    arrays, forward = _inputs(case), case.operation
    settings = Settings(
        info=forward.takes_status_and_options,
        full=case.variant == "full",
        signed=case.variant == "signed",
        fit_scale=case.variant == "scaled",
        project=case.variant == "projected",
        center=case.variant != "uncentred",
    )

    def step(operation: Operation) -> tuple[str, str]:
        results = run(operation, settings, [arrays[x.name] for x in operation.inputs])
        arrays.update(zip((x.name for x in operation.outputs), results, strict=False))
        content = b"".join(x.tobytes() for x in results if x is not None)
        return f"{operation.name} {case}", hashlib.sha256(content).hexdigest()[:16]

    if forward.inputs[0].name in _GIVEN_BY:
        step(_GIVEN_BY[forward.inputs[0].name])
    yield step(forward)
    if backward := OPERATIONS.get(f"{forward.name}_backward"):
        for output in forward.outputs:
            name = f"grad_{output.name}"
            arrays[name] = _random(f"{name} {case}", arrays[output.name].shape, case.dtype)
        yield step(backward)


def computed_hashes(run: Run) -> dict[str, str]:
    """The hash of each call's outputs and status, by the call's name."""
    return dict(pair for case in _cases() for pair in _hashes_of(case, run))


def read_hashes(path: Path) -> dict[str, str]:
    """What `write_hashes` wrote."""
    lines = (line.partition(" ") for line in path.read_text().splitlines())
    return {name: digest for digest, _, name in lines if name and digest != "#"}


def write_hashes(path: Path, hashes: dict[str, str]) -> None:
    """Writes a line for each call."""
    lines = [f"{digest} {name}\n" for name, digest in hashes.items()]
    path.write_text("".join(["# Written by python -m bsvd --write-hashes.\n", *lines]))
