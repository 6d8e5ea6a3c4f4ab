"""Checks and times pca, null_vector and procrustes on sets of rows, forward and backward.

It runs on GPU 0 or on one CPU thread. The CMake target bsvd_eigen_pca, built in build/ or
BSVD_BUILD_DIR, adds Eigen there. Exit code: 1 if a result of bsvd was wrong or a call failed.
"""

import argparse
import ctypes
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pysets.measure import Case, Solver, compare
from pysweeps.families import BUILD
from torch import Tensor

import bsvd

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from normals import generated_points, nearest, within
from point_files import read_points

NEIGHBOURS, SHORTEST, LONGEST = 30, 3, 3000
EIGEN = BUILD / "lib/libbsvd_eigen_pca.so"

# Each gives one result for each set, although pca and procrustes compute all of theirs.
OPERATIONS: dict[str, Solver] = {
    "pca": lambda x, **sets: bsvd.pca(x, **sets)[2][:, 2],
    "null_vector": bsvd.null_vector,
    "procrustes": lambda x, y, **sets: bsvd.procrustes(x, y, **sets)[0],
}


def with_eigen(case: Case) -> Case:
    """Adds a covariance loop with computeDirect to a case of pca, where that can run."""

    def normals(x: Tensor) -> Tensor:
        results = x.new_empty(len(case.offsets) - 1, 15)
        arrays = (x, case.offsets, case.indices, results)
        *given, out = (ctypes.c_void_p(None if a is None else a.data_ptr()) for a in arrays)
        eigen_pca(x.element_size(), *given, len(results), out)
        return results[:, :3]

    if case.operation == "pca" and case.offsets.is_cpu and EIGEN.exists():
        eigen_pca = ctypes.CDLL(str(EIGEN)).eigen_pca
        case.solvers["covariance loop, Eigen"] = normals
    return case


def nearest_case(points: Tensor, indices: Tensor) -> Case:
    """The normals of as many neighbours for each point."""
    wide = indices.long()

    def centred(x: Tensor) -> Tensor:
        patches = x.index_select(0, wide.view(-1)).view(*wide.shape, 3)
        return patches - patches.mean(1, keepdim=True)

    def by_covariance(x: Tensor) -> Any:
        patches = centred(x)
        return bsvd.eigh(bsvd.matmul(patches.mT, patches))[1][..., 0]

    solvers: dict[str, Solver] = {
        "bsvd, int32": partial(OPERATIONS["pca"], indices=indices),
        "bsvd, int64": partial(OPERATIONS["pca"], indices=wide),
        "gather, centre, null_vector": lambda x: bsvd.null_vector(centred(x)),
        "gather, covariance, eigh": by_covariance,
    }
    offsets = torch.arange(0, indices.numel() + 1, NEIGHBOURS).to(indices)
    return Case("pca", f"{NEIGHBOURS} nearest", [points], offsets, indices.view(-1), solvers)


def radius_case(points: Tensor, offsets: Tensor, indices: Tensor) -> Case:
    """The normals of neighbourhoods that differ in size."""
    lengths, wide = offsets.diff().long(), indices.long()
    owners = torch.repeat_interleave(lengths)

    def by_covariance(x: Tensor) -> Any:
        rows = x.index_select(0, wide)
        means = torch.zeros_like(x).index_add(0, owners, rows) / lengths[:, None]
        rows = rows - means.index_select(0, owners)
        sums = x.new_zeros(len(x), 3, 3).index_add(0, owners, rows[:, None] * rows[..., None])
        return bsvd.eigh(sums)[1][..., 0]

    ours = partial(OPERATIONS["pca"], offsets=offsets, indices=indices)
    solvers: dict[str, Solver] = {"bsvd, int32": ours, "gather, index_add, eigh": by_covariance}
    return Case("pca", "a radius", [points], offsets, indices, solvers)


def ragged_cases(operation: str, rows: int, device: str) -> Iterator[Case]:
    """Gaussian rows, cut into a uniform batch, and then into about as many long-tailed sets."""
    x = torch.randn(rows, 4 if operation == "null_vector" else 3, device=device)
    x *= torch.logspace(0, -1, x.shape[1]).to(device)
    tables = [x, x.roll(1, 1) + 0.01 * torch.randn_like(x)] if operation == "procrustes" else [x]
    function, u = OPERATIONS[operation], torch.rand(rows // SHORTEST, device=device)
    tails = {
        "1/n^2": 1 / ((1 - u) / SHORTEST + u / LONGEST),
        "1/n": SHORTEST * (LONGEST / SHORTEST) ** u,
    }
    for name, lengths in tails.items():
        ends = lengths.round().long().cumsum(0)
        ragged = torch.cat([ends.new_zeros(1), ends[ends <= rows]]).int()
        length = int(ragged[-1]) // (len(ragged) - 1)
        count = rows // length
        uniform = torch.arange(0, rows + 1, length).to(ragged)

        def dense(*tables: Tensor, shape: tuple[int, int] = (count, length)) -> Tensor:
            return function(*(a.view(*shape, -1) for a in tables))

        cut = [a[: count * length] for a in tables]
        yield Case(operation, f"{length} each", cut, uniform, None, {"bsvd, dense": dense})
        solvers: dict[str, Solver] = {"bsvd, offsets": partial(function, offsets=ragged)}
        yield Case(operation, f"tail {name}", tables, ragged, None, solvers, ratio_to_last=True)


def main() -> int:
    """Gives the exit code."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add, best = parser.add_argument, "cuda" if torch.cuda.is_available() else "cpu"
    add("file", nargs="?", type=Path, help="a point cloud (default: the normals example's knot)")
    add("--device", choices=sorted({"cpu", best}), default=best, help="default: %(default)s")
    add("--rows", type=int, help="of a long-tailed batch (default: 2^24 on a GPU, else 2^21)")
    options = parser.parse_args()
    device, gpu = options.device, options.device == "cuda"
    rows = options.rows if options.rows is not None else 1 << (24 if gpu else 21)
    if not LONGEST <= rows < 1 << 31:
        parser.error(f"--rows is {rows}; expected {LONGEST} up to 2^31")
    cloud = torch.from_numpy(read_points(options.file) if options.file else generated_points())
    cloud = cloud[cloud.isfinite().all(1)].float()

    print(torch.cuda.get_device_name() if gpu else "One CPU thread", flush=True)
    if not gpu and not EIGEN.exists():
        print(f"No Eigen, since {EIGEN} is not built")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    warnings.simplefilter("ignore", bsvd.DroppedTermWarning)
    points = cloud.double().numpy()
    searches = nearest(points, NEIGHBOURS), within(points, None, NEIGHBOURS)
    knn, ball = ({k: torch.tensor(v).int().to(device) for k, v in x.items()} for x in searches)
    cases = [nearest_case(cloud.to(device), **knn), radius_case(cloud.to(device), **ball)]
    cases += [case for name in OPERATIONS for case in ragged_cases(name, rows, device)]
    return int(not compare([with_eigen(case) for case in cases]))


if __name__ == "__main__":
    sys.exit(main())
