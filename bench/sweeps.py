"""Hunts for a finite matrix on which the SVD does not converge, or converges to a wrong result.

For each shape, type and family of hard matrices it finds the most Jacobi sweeps that any took, and
checks the factors. It prints a line for each shape and type, and exits with 1 if a matrix failed.
Errors are Frobenius norms in eps, worked out in float64; the bound is 5 max(m, n).
It needs the CMake target bsvd_families (with BSVD_BUILD_BENCH), built in build/ or BSVD_BUILD_DIR.
"""

import argparse
import math
import sys
import time
from pathlib import Path

import numpy as np
import torch
from pysweeps.families import Generator
from pysweeps.findings import MOST_SAVED, Findings

Shape = tuple[int, int]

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


def hunt(shape: Shape, dtype: torch.dtype, options: argparse.Namespace) -> dict[str, Findings]:
    """Examines every family in one shape and type."""
    share = SHARES[shape] / sum(SHARES[x] for x in options.shapes)
    count = math.ceil(options.count * share / len(DTYPES) / len(options.generator.families))
    chunks = math.ceil(count * math.prod(shape) / CHUNK_ENTRIES[options.device])
    findings = {name: Findings() for name in options.generator.families}
    for name, found in findings.items():
        for _ in range(chunks):
            a = options.generator.chunk(name, (math.ceil(count / chunks), *shape), dtype)
            found.examine(a.to(options.device), options.measure)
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
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--count", type=float, default=1e9, help="the fewest matrices in all (default: 1e9)")
    add("--device", choices=CHUNK_ENTRIES, default="cuda", help="where to run (default: cuda)")
    add("--shape", default=",".join(shapes), metavar="LIST", help="any of %(default)s")
    add("--measure", type=float, default=0.25, help="share whose errors are found (default: 0.25)")
    add("--seed", type=int, default=0, help="seeds the matrices (default: 0)")
    add("--out", type=Path, default=Path(), help="folder for offenders-SHAPE-TYPE.npy (default: .)")
    add("--by-family", action="store_true", help="print a line for each family too")
    options = parser.parse_args()
    if not 1 <= options.count < math.inf or not 0 <= options.measure <= 1:
        parser.error("--count must be 1 or more, and --measure from 0 to 1")
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA GPU; try --device cpu --count 1e6")
    chosen = options.shape.split(",")
    if not shapes.keys() >= set(chosen):
        parser.error(f"--shape is {options.shape!r}; expected any of {','.join(shapes)}")
    try:
        options.generator = Generator(options.seed)
    except OSError as error:
        parser.error(f"build the CMake target bsvd_families first: {error}")
    options.shapes = [shape for name, shape in shapes.items() if name in chosen]
    return options


def main() -> int:
    """Runs the hunt, and returns the exit status."""
    options = parse_options()
    print(ROW.format(*HEADINGS.split()))
    everything: list[Findings] = []
    for shape in options.shapes:
        for type_name, dtype in DTYPES.items():
            start, shape_name = time.perf_counter(), "{}x{}".format(*shape)
            findings = hunt(shape, dtype, options)
            print_row((shape_name, type_name), findings, f"{time.perf_counter() - start:.1f}")
            for name, found in findings.items():
                if options.by_family or found.offenders:
                    print_row(("", ""), {name: found})
            save_offenders(options.out / f"offenders-{shape_name}-{type_name}.npy", findings)
            everything += findings.values()
    print(
        f"{sum(x.matrices for x in everything)} matrices of {len(findings)} families, "
        f"{sum(x.measured for x in everything)} with errors measured: "
        f"at most {max(x.sweeps for x in everything)} sweeps, "
        f"{sum(x.unconverged for x in everything)} unconverged, "
        f"{sum(x.wrong for x in everything)} wrong"
    )
    return int(any(x.offenders for x in everything))


if __name__ == "__main__":
    sys.exit(main())
