"""Estimates the normal at each point of a cloud, from the plane that fits its neighbours best."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from point_files import Points, add_table_options, read_points
from scipy.sparse import csr_array  # type: ignore[import-untyped]
from scipy.spatial import cKDTree  # type: ignore[import-untyped]

import bsvd

# The keywords that tell bsvd which rows make each point's patch. A missing point's is empty.
Patches = dict[str, NDArray[Any]]

USUAL_PATCH = 16  # points within the default radius
MOST_INDICES = 200_000_000  # the search takes about 40 bytes for each


def nearest(points: Points, k: int) -> Patches:
    """The k nearest points of each: a matrix of indices, in which -1 picks none."""
    known = np.flatnonzero(np.isfinite(points).all(-1))
    if not 3 <= k <= len(known):
        sys.exit(f"-k is {k}; expected 3 to {len(known)}, the number of finite points")
    indices = np.full((len(points), k), -1, np.int32)
    indices[known] = known[cKDTree(points[known]).query(points[known], k, workers=-1)[1]]
    return {"indices": indices}


def within(points: Points, radius: float | None, usual: int = USUAL_PATCH) -> Patches:
    """The points within the radius of each, as CSR. By default it holds about `usual` points."""
    known = np.flatnonzero(np.isfinite(points).all(-1)).astype(np.int32)
    tree = cKDTree(points[known])
    sample = np.random.default_rng(0).permutation(tree.data)[:1000]
    if radius is None:
        radius = np.median(tree.query(sample, min(usual, len(known)))[0][:, -1])
    length = tree.query_ball_point(sample, radius, return_length=True).mean()
    if length * len(known) > MOST_INDICES:
        sys.exit(f"A radius of {radius:.3g} holds about {length:.0f} points; lower it, or use -k")
    i, j = known[tree.query_pairs(radius, output_type="ndarray")].T
    pairs = np.r_[j, known, i], np.r_[i, known, j]
    graph = csr_array((np.ones(len(pairs[0]), bool), pairs), shape=(len(points), len(points)))
    lengths = np.diff(graph.indptr)[known]
    print(f"A radius of {radius:.3g} holds {lengths.min()} to {lengths.max()} points")
    return {"offsets": graph.indptr, "indices": graph.indices}


def estimate_normals(points: Points, patches: Patches) -> Points:
    """Unit normals that face the origin, where a scanner stands. NaN where there is none."""
    (_, variances, axes), status = bsvd.pca(
        points, offsets=patches.get("offsets"), indices=patches["indices"], return_info=True
    )
    missing = (status & bsvd.Status.INVALID) != 0
    # NOT_UNIQUE would also mark a flat, round patch, whose normal is as clear as any.
    length, width, thickness = np.sqrt(variances.T)
    ambiguous = (thickness >= 0.95 * width) | (width <= 1e-3 * length)
    print(f"{len(points)} points: {missing.sum()} missing, {ambiguous.sum()} with no clear plane")

    normals = np.where(ambiguous[:, None], np.nan, axes[:, 2])
    normals[(normals * points).sum(-1) > 0] *= -1
    return normals


def generated_points() -> Points:
    """A knotted tube, 40 units along z from the scanner."""
    index = np.arange(40_000.0)[:, None]
    t, around = 2 * np.pi * index / len(index), 2.39996 * index  # the golden angle spreads them

    def knot(t: Points) -> Points:
        x, y = np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t)
        return np.hstack([x, y, 40 + np.sin(3 * t)])

    along = knot(t + 1e-4) - knot(t - 1e-4)
    side = np.cross(along, [0, 0, 1])
    side, up = (v / np.linalg.norm(v, axis=1)[:, None] for v in (side, np.cross(along, side)))
    return np.asarray(knot(t) + 0.55 * (np.cos(around) * side + np.sin(around) * up))


def draw(points: Points, normals: Points, path: Path) -> None:
    """The cloud as a camera sees it (along z, y down): plain, and shaded by its normals."""
    from matplotlib.figure import Figure

    order = np.argsort(-points[:, 2])  # far points first
    points, normals = points[order], normals[order]
    facing = np.nan_to_num(np.where(normals[:, 2:] > 0, -normals, normals))
    light = np.clip(facing @ [-0.35, -0.45, -0.82], 0, 1)[:, None]
    colours = (0.55 + 0.45 * facing * [1, -1, -1]) * (0.6 + 0.4 * light) + 0.25 * light**30

    figure = Figure(figsize=(9, 4.4))
    figure.subplots_adjust(0.01, 0, 0.99, 0.9, wspace=0.03)
    area = min(360_000 / len(points), 25)
    panels = [
        (f"{len(points):,} points", "slategrey", area / 18),
        ("Their normals, from one call of bsvd.pca", colours.clip(0, 1), area),
    ]
    for number, (title, colour, size) in enumerate(panels, start=1):
        axes = figure.add_subplot(1, 2, number, title=title, aspect="equal")
        axes.scatter(points[:, 0], points[:, 1], s=size, c=colour, linewidths=0)
        axes.invert_yaxis()
        axes.set_axis_off()
    figure.savefig(path, dpi=100)


def main() -> None:
    """Runs the example."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a point cloud; by default, a knot")
    size = parser.add_mutually_exclusive_group()
    size.add_argument(
        "--radius", type=float, help=f"of a patch (default: for about {USUAL_PATCH} points)"
    )
    size.add_argument("-k", type=int, help="take the K nearest points instead")
    parser.add_argument("--save", type=Path, help="write x y z nx ny nz to this text file")
    parser.add_argument("--plot", type=Path, help="draw the normals to this image file")
    add_table_options(parser)
    arguments = parser.parse_args()
    if arguments.radius is not None and not arguments.radius > 0:
        parser.error("--radius: expected a positive number")

    if arguments.file:
        points = read_points(arguments.file, arguments.columns, arguments.skip_rows)
    else:
        points = generated_points()
    by_radius = arguments.k is None
    patches = within(points, arguments.radius) if by_radius else nearest(points, arguments.k)
    normals = estimate_normals(points, patches)
    try:
        if arguments.save:
            np.savetxt(
                arguments.save, np.hstack([points, normals]), "%.12g", header="x y z nx ny nz"
            )
        if arguments.plot:
            draw(points, normals, arguments.plot)
    except (ImportError, OSError, ValueError) as error:
        sys.exit(f"Cannot write the result: {error}")


if __name__ == "__main__":
    main()
