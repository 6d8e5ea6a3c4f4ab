"""The families of hard matrices, from the C generator in tests/support/families.c."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_bool, c_char_p, c_int, c_int64, c_uint64, c_void_p
from itertools import count, takewhile
from pathlib import Path

import torch

BUILD = Path(os.environ.get("BSVD_BUILD_DIR") or Path(__file__).resolve().parents[2] / "build")
LIBRARY = BUILD / "lib/libbsvd_families.so"
DTYPE_CODES = {torch.float32: 1, torch.float64: 2}
# A chunk is made in this many parts at once. It is fixed, so that a seed gives the same matrices
# on any number of cores.
PARTS = 16


class Generator:
    """Makes chunks of matrices on the host, each from a seed of its own."""

    def __init__(self, seed: int) -> None:
        """Raises OSError if the library has not been built."""
        c = self.library = ctypes.CDLL(str(LIBRARY))
        c.family_name.restype = c.family_scale_suffix.restype = c_char_p
        c.family_is_spectrum.restype = c_bool
        c.family_fill.argtypes = [c_void_p, *[c_int] * 3, *[c_int64] * 3, c_uint64]
        self.seeds = count(seed << 32)
        # The kind and the scale that each name stands for.
        self.families = {
            (c.family_name(kind) + c.family_scale_suffix(scale)).decode(): (kind, scale)
            for kind in takewhile(c.family_name, count())
            for scale in range(3 if c.family_is_spectrum(kind) else 1)
        }

    def chunk(self, name: str, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        """New matrices of one family. The shape is their count, rows and columns."""
        a, codes = torch.empty(shape, dtype=dtype), (*self.families[name], DTYPE_CODES[dtype])

        def fill(part: torch.Tensor, seed: int) -> None:
            self.library.family_fill(part.data_ptr(), *codes, *part.shape, seed)

        with ThreadPoolExecutor() as threads:
            list(threads.map(fill, a.chunk(PARTS), self.seeds))
        return a
