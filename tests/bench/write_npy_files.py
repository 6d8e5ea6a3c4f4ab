"""Writes the files in npy/, so that the reader is tested on NumPy's own output without NumPy.

Unless its name says otherwise, a file holds 0, 1, 2, ... in C order, in the shape (2, 3, 4, 5).
"""

from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).parent / "npy"


def write(name: str, array: Any, version: tuple[int, int] | None = None) -> None:
    with (FOLDER / f"{name}.npy").open("wb") as file:
        np.lib.format.write_array(file, np.asanyarray(array), version)


def main() -> None:
    counting = np.arange(120).reshape(2, 3, 4, 5)
    for major in (1, 2, 3):
        write(f"version_{major}", counting.astype("<f4"), (major, 0))
    write("float64", counting.astype("<f8"))
    write("big_endian", counting.astype(">f4"))
    write("fortran", np.asfortranarray(counting, "<f4"))
    write("fortran_big_endian", np.asfortranarray(counting, ">f8"))
    write("one_matrix", counting[0, 0].astype("<f4"))
    write("six_batch_dims", np.asfortranarray(counting.reshape(1, 3, 1, 2, 1, 1, 4, 5), "<f4"))
    write("empty_batch", np.zeros((2, 0, 4, 5), "<f4"))
    write("empty_matrices", np.zeros((6, 0, 5), "<f4"))
    write("countless_empty_matrices", np.zeros((2**50, 0, 5), "<f4"))
    write("endless_empty_matrix", np.zeros((2**50, 0), "<f4"))

    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"):
        limits = np.iinfo(name)
        write(name, np.array([[limits.min, 1], [100, limits.max]], name))
    write("int32_big_endian", np.array([[-2, 1], [70000, -70000]], ">i4"))
    write("bool", [[True, False], [False, True]])
    write("float16", np.array([[-1.5, 2.0**-24], [65504, -np.inf]], "<f2"))

    write("complex", np.eye(2, dtype="<c8"))
    write("object", np.eye(2, dtype=object))
    write("structured", np.zeros((2, 2), [("x", "<f4"), ("y", "<f4")]))
    write("strings", [["a", "b"]])
    write("long_double", np.zeros((1, 1), np.longdouble))
    write("vector", np.ones(3))
    write("scalar", 1.0)
    np.savez(FOLDER / "archive.npz", a=np.eye(2))

    # An ordinary matrix, two that are not finite, one whose S overflows, zeros, and subnormals.
    hard = np.tile(np.array([[4, 1, 0], [1, 3, 1], [0, 1, 2]], "<f4"), (6, 1, 1))
    hard[1, 0, 0] = np.nan
    hard[2, 2, 1] = -np.inf
    hard[3] *= np.float32(8e37)
    hard[4] = 0
    hard[5] *= np.float32(1e-42)
    write("hard", hard)


if __name__ == "__main__":
    main()
