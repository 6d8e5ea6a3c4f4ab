"""The families of hard matrices, made on the device a chunk at a time."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import torch
from torch import Tensor

import bsvd

Shape: TypeAlias = tuple[int, int]


class Source:
    """The random parts from which chunks of `count` matrices of one shape and type are made."""

    def __init__(self, shape: Shape, count: int, dtype: torch.dtype, device: torch.device) -> None:
        """Computes the orthogonal factors, which all chunks share."""
        self.shape, self.count, self.dtype, self.device = shape, count, dtype, device
        self.m, self.n = shape
        self.k = min(shape)
        self.limits = torch.finfo(dtype)
        self.digits = -math.log2(self.limits.eps)
        self.top_exponent = math.log2(self.limits.max)
        self.left, _, self.right = bsvd.svd(self.gaussian(), full_matrices=False)

    def empty(self, rows: int, cols: int) -> Tensor:
        """Room for a chunk."""
        return torch.empty(self.count, rows, cols, dtype=self.dtype, device=self.device)

    def gaussian(self) -> Tensor:
        """Standard normal entries."""
        return self.empty(*self.shape).normal_()

    def uniform(self, low: float = 0, high: float = 1, rows: int = 1, cols: int = 1) -> Tensor:
        """Uniform entries; by default one for each matrix."""
        return self.empty(rows, cols).uniform_(low, high)

    def chosen(self, rows: int, cols: int) -> Tensor:
        """A mask whose density differs from matrix to matrix."""
        return self.uniform(rows=rows, cols=cols) < self.uniform(0.1, 0.9)

    def ramp(self, length: int) -> Tensor:
        """Equal steps from 0 to 1."""
        return torch.linspace(0, 1, length, dtype=self.dtype, device=self.device)

    def with_values(self, values: Tensor) -> Tensor:
        """Matrices with these singular values, from a fresh pairing of the orthogonal factors."""
        right = self.right.roll(int(torch.randint(self.count, ())), 0)
        product: Tensor = bsvd.matmul(self.left * values, right)
        return product


Family: TypeAlias = Callable[[Source], Tensor]


def power_of_two(exponent: Tensor) -> Tensor:
    """2 to the power of each entry, roughly."""
    return (exponent * math.log(2)).exp_()


# Singular values from 1 down to `least`, at positions `t` from 0 to 1.
SPECTRA: dict[str, Callable[[Source, Tensor, Tensor], Tensor]] = {
    "arithmetic": lambda x, t, least: 1 - t + t * least,
    "geometric": lambda x, t, least: least**t,
    "clustered": lambda x, t, least: (
        torch.where(t > x.uniform(), least, 1) * (1 - x.uniform(0, 16 * x.limits.eps, cols=x.k))
    ),
    "one large": lambda x, t, least: torch.where(t > 0, least, 1),
    "one small": lambda x, t, least: torch.where(t < 1, 1, least),
    "low rank": lambda x, t, least: least**t * (t <= x.uniform()),
}
SCALINGS: dict[str, Callable[[Source, Tensor], Tensor]] = {
    "": lambda x, a: a,
    ", tiny": lambda x, a: a * power_of_two(x.uniform(-4, 2 * x.digits)) * x.limits.tiny,
    ", huge": lambda x, a: a * power_of_two(x.uniform(-x.digits, -0.01)) * x.limits.max,
}


def lapack(spectrum: str, scaling: str, x: Source) -> Tensor:
    """One of LAPACK's test spectra, with condition numbers from 1 to beyond 1 / eps."""
    least = power_of_two(x.uniform(-1.25 * x.digits, 0))
    return SCALINGS[scaling](x, x.with_values(SPECTRA[spectrum](x, x.ramp(x.k), least)))


def grades(x: Source, length: int) -> Tensor:
    """A row of scales, descending or in no order, over anything up to half the exponent range."""
    position = torch.where(x.uniform() < 0.5, x.ramp(length), x.uniform(cols=length))
    return power_of_two(-x.top_exponent * x.uniform().square() * position)


def mixed_exponents(x: Source) -> Tensor:
    """Entries whose exponents spread over anything up to the whole range."""
    spread = x.uniform(0, x.top_exponent - 4)
    return x.gaussian() * power_of_two(spread * x.uniform(-1, 1, *x.shape))


def bit_patterns(x: Source) -> Tensor:
    """Random bits, with NaN and infinity replaced."""
    size = (x.count, x.m, x.n * x.limits.bits // 16)
    words = torch.randint(-(2**15), 2**15, size, dtype=torch.int16, device=x.device)
    return words.view(x.dtype).nan_to_num()


def small_integers(x: Source) -> Tensor:
    """Integers up to a bound of 1 to 9 for each matrix."""
    return (x.uniform(-1, 1, *x.shape) * x.uniform(0.6, 9)).round()


def repeated_lines(x: Source) -> Tensor:
    """Some rows, some columns or both are copies of the first."""
    a, which = x.gaussian(), x.uniform(0, 3)
    a = torch.where(x.chosen(x.m, 1) & (which < 2), a[:, :1], a)
    return torch.where(x.chosen(1, x.n) & (which > 1), a[:, :, :1], a)


def near(x: Source, centre: Tensor) -> Tensor:
    """Adds noise of any size from 1 down to eps squared."""
    return centre + x.gaussian() * power_of_two(x.uniform(-2 * x.digits, 0))


FAMILIES: dict[str, Family] = {
    "Gaussian": Source.gaussian,
    **{name + scaling: partial(lapack, name, scaling) for name in SPECTRA for scaling in SCALINGS},
    "graded columns": lambda x: x.gaussian() * grades(x, x.n),
    "graded rows": lambda x: x.gaussian() * grades(x, x.m).mT,
    "graded both ways": lambda x: x.gaussian() * grades(x, x.n) * grades(x, x.m).mT,
    "subnormal": lambda x: x.gaussian() * power_of_two(x.uniform(-x.digits, 0)) * x.limits.tiny,
    "mixed exponents": mixed_exponents,
    "bit patterns": bit_patterns,
    "sparse": lambda x: x.gaussian() * x.chosen(*x.shape),
    "sparse, mixed exponents": lambda x: mixed_exponents(x) * x.chosen(*x.shape),
    "triangular": lambda x: x.gaussian().triu(),
    "small integers": small_integers,
    "zero rows": lambda x: x.gaussian() * x.chosen(x.m, 1),
    "zero columns": lambda x: x.gaussian() * x.chosen(1, x.n),
    "repeated lines": repeated_lines,
    "near identity": lambda x: near(x, torch.eye(*x.shape, dtype=x.dtype, device=x.device)),
    "near orthogonal": lambda x: near(x, x.with_values(x.empty(1, 1).fill_(1))),
}
