"""Hunts for a finite matrix on which the SVD does not converge, or converges to a wrong result.

For each shape, type and family of hard matrices it finds the most Jacobi sweeps that any took, and
checks the factors. It prints a line for each shape and type, and exits with 1 if a matrix failed.
Errors are Frobenius norms in eps, worked out in float64; the bound is 5 max(m, n).
"""

import argparse
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

import bsvd

Shape: TypeAlias = tuple[int, int]

# Each shape's share of the matrices.
SHARES: dict[Shape, float] = {
    (2, 2): 0.35,
    (3, 3): 0.4,
    (4, 4): 0.12,
    (3, 5): 0.04,
    (9, 3): 0.04,
    (6, 6): 0.025,
    (8, 8): 0.01,
    (8, 9): 0.008,
    (50, 3): 0.005,
    (16, 16): 0.002,
    (32, 32): 3e-4,
    (64, 64): 3e-5,
    (128, 128): 3e-6,
}
DTYPES = {"float32": torch.float32, "float64": torch.float64}
CHUNK_ENTRIES = {"cpu": 2**21, "cuda": 2**26}
FEWEST_MEASURED = 1024
MOST_SAVED = 100
NOT_CONVERGED, OVERFLOW = int(bsvd.Status.NOT_CONVERGED), int(bsvd.Status.OVERFLOW)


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


def most_sweeps(a: Tensor, known: int) -> int:
    """The lowest limit, `known` or more, under which all converge. They must under some limit."""
    too_few, enough, limit = max(known - 1, 0), math.inf, known or 8
    while too_few + 1 < enough:
        info = bsvd.svdvals(a, return_info=True, max_sweeps=limit).info
        unsettled = a[(info & NOT_CONVERGED) != 0]
        if len(unsettled):
            a, too_few = unsettled, limit
        else:
            enough = limit
        limit = 2 * limit if enough == math.inf else (too_few + int(enough)) // 2
    return int(enough)


def norm(x: Tensor) -> Tensor:
    """Each matrix's Frobenius norm."""
    return x.square().sum((1, 2)).sqrt()


def reconstruction_error(a: Tensor, u: Tensor, s: Tensor, vh: Tensor) -> Tensor:
    """|A - U S Vh| / |A|, less what rounding S to subnormals must cost. It is 0 if S overflowed."""
    limits = torch.finfo(a.dtype)
    a, u, s, vh = a.double(), u.double(), s.double()[:, None], vh.double()
    exponent = (a.abs().amax((1, 2), keepdim=True).view(torch.int64) >> 52).clamp(1, 2045)
    scale = ((2046 - exponent) << 52).view(torch.float64)
    a = a * scale
    rounding = scale.flatten() * limits.tiny * (limits.eps * math.sqrt(s.shape[-1]) / 2)
    excess = norm(a - bsvd.matmul(u * (s * scale), vh)) - rounding
    return torch.where((excess <= 0) | s[:, 0, 0].isinf(), 0, excess / norm(a))


def orthogonality_error(u: Tensor, vh: Tensor) -> Tensor:
    """The larger of |U'U - I| and |Vh Vh' - I|."""
    identity = torch.eye(u.shape[-1], dtype=torch.float64, device=u.device)
    errors = [norm(bsvd.matmul(x, x.mT) - identity) for x in (u.mT.double(), vh.double())]
    return torch.maximum(*errors)


def malformed(u: Tensor, s: Tensor, vh: Tensor, info: Tensor) -> Tensor:
    """Where a vector is not finite, the values do not descend to 0 or more, or a flag is wrong."""
    finite = (u.sum((1, 2)) + vh.sum((1, 2))).isfinite()
    descending = (s[:, :-1] >= s[:, 1:]).all(1) & (s[:, -1] >= 0)
    return ~finite | ~descending | ((info & ~NOT_CONVERGED) != s[:, 0].isinf() * OVERFLOW)


@dataclass
class Findings:
    """What one family of one shape and type has shown so far."""

    matrices: int = 0
    measured: int = 0
    sweeps: int = 0
    reconstruction: float = 0
    orthogonality: float = 0
    unconverged: int = 0
    wrong: int = 0
    offenders: list[Tensor] = field(default_factory=list)

    def examine(self, a: Tensor, measured_share: float) -> None:
        """Adds a chunk."""
        (u, s, vh), info = bsvd.svd(a, full_matrices=False, return_info=True)
        unconverged, wrong = (info & NOT_CONVERGED) != 0, malformed(u, s, vh, info)

        count = min(len(a), max(FEWEST_MEASURED, math.ceil(measured_share * len(a))))
        u, s, vh = u[:count], s[:count], vh[:count]
        errors = torch.stack(
            [reconstruction_error(a[:count], u, s, vh), orthogonality_error(u, vh)]
        )
        errors = (errors / torch.finfo(a.dtype).eps).nan_to_num(math.inf, math.inf)
        wrong[:count] |= (errors > 5 * max(a.shape[1:])).any(0)

        reconstruction, orthogonality = errors.amax(1).tolist()
        self.reconstruction = max(self.reconstruction, reconstruction)
        self.orthogonality = max(self.orthogonality, orthogonality)
        self.matrices += len(a)
        self.measured += count
        if (failed := unconverged | wrong).any():
            self.unconverged += int(unconverged.sum())
            self.wrong += int(wrong.sum())
            self.offenders.append(a[failed][:MOST_SAVED].cpu())
            a = a[~unconverged]
        self.sweeps = most_sweeps(a, self.sweeps)


def hunt(shape: Shape, dtype: torch.dtype, options: argparse.Namespace) -> dict[str, Findings]:
    """Examines every family in one shape and type."""
    share = SHARES[shape] / sum(SHARES[x] for x in options.shapes)
    count = math.ceil(options.count * share / len(DTYPES) / len(FAMILIES))
    chunks = math.ceil(count * math.prod(shape) / CHUNK_ENTRIES[options.device.type])
    source = Source(shape, math.ceil(count / chunks), dtype, options.device)
    findings = {name: Findings() for name in FAMILIES}
    for name, family in FAMILIES.items():
        for _ in range(chunks):
            findings[name].examine(family(source), options.measure)
    return findings


ROW = "{:<8}{:<8}{:>11} {:>6}  {:<24}{:>8} {:>8} {:>11} {:>6} {:>7}"
HEADINGS = "shape type matrices sweeps family recon orth unconverged wrong seconds"


def print_row(labels: tuple[str, str], findings: dict[str, Findings], seconds: str = "") -> None:
    """Prints totals and worst cases, with the family that took the most sweeps."""
    slowest, found = max(findings, key=lambda name: findings[name].sweeps), findings.values()
    cells = (
        sum(x.matrices for x in found),
        findings[slowest].sweeps,
        slowest,
        f"{max(x.reconstruction for x in found):.3g}",
        f"{max(x.orthogonality for x in found):.3g}",
        sum(x.unconverged for x in found),
        sum(x.wrong for x in found),
    )
    print(ROW.format(*labels, *cells, seconds).rstrip(), flush=True)


def save_offenders(path: Path, findings: dict[str, Findings]) -> None:
    """Saves the first matrices of each family that failed, if any did."""
    kept = [torch.cat(x.offenders)[:MOST_SAVED] for x in findings.values() if x.offenders]
    if kept:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, torch.cat(kept).numpy())
        print(f"offenders saved in {path}")


def parse_options() -> argparse.Namespace:
    """The command line."""
    shapes = {f"{m}x{n}": (m, n) for m, n in SHARES}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--count", type=float, default=1e9, help="the fewest matrices in all (default: 1e9)")
    add("--device", choices=CHUNK_ENTRIES, default="cuda", help="where to run (default: cuda)")
    add("--shapes", nargs="+", choices=shapes, default=shapes, metavar="MxN", help=" ".join(shapes))
    add("--measure", type=float, default=0.25, help="share whose errors are found (default: 0.25)")
    add("--seed", type=int, default=0, help="seeds the matrices (default: 0)")
    add("--out", type=Path, default=Path(), help="folder for offenders-SHAPE-TYPE.npy (default: .)")
    add("--families", action="store_true", help="print a line for each family too")
    options = parser.parse_args()
    if not 1 <= options.count < math.inf or not 0 <= options.measure <= 1:
        parser.error("--count must be 1 or more, and --measure from 0 to 1")
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA GPU; try --device cpu --count 1e6")
    options.device = torch.device(options.device)
    options.shapes = [shape for name, shape in shapes.items() if name in options.shapes]
    return options


def main() -> int:
    """Runs the hunt, and returns the exit status."""
    options = parse_options()
    torch.manual_seed(options.seed)
    print(ROW.format(*HEADINGS.split()))
    everything: list[Findings] = []
    for shape in options.shapes:
        for type_name, dtype in DTYPES.items():
            start, shape_name = time.perf_counter(), "{}x{}".format(*shape)
            findings = hunt(shape, dtype, options)
            print_row((shape_name, type_name), findings, f"{time.perf_counter() - start:.1f}")
            for name, found in findings.items():
                if options.families or found.offenders:
                    print_row(("", ""), {name: found})
            save_offenders(options.out / f"offenders-{shape_name}-{type_name}.npy", findings)
            everything += findings.values()
    print(
        f"{sum(x.matrices for x in everything)} matrices of {len(FAMILIES)} families, "
        f"{sum(x.measured for x in everything)} with errors measured: "
        f"at most {max(x.sweeps for x in everything)} sweeps, "
        f"{sum(x.unconverged for x in everything)} unconverged, "
        f"{sum(x.wrong for x in everything)} wrong"
    )
    return int(any(x.offenders for x in everything))


if __name__ == "__main__":
    sys.exit(main())
