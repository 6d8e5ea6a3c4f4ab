"""Estimates the normal at each point of a cloud, from the plane that fits its neighbours best."""

import argparse
import sys
from pathlib import Path

import numpy as np
from point_files import Points, add_table_options, read_points
from scipy.spatial import cKDTree  # type: ignore[import-untyped]

import bsvd


def estimate_normals(points: Points, k: int) -> Points:
    """Unit normals that face the origin, where a scanner stands. NaN where there is none."""
    finite = np.isfinite(points).all(-1)
    known = points[finite]
    patches = np.full((len(points), k, 3), np.nan)
    patches[finite] = known[cKDTree(known).query(known, k, workers=-1)[1]]
    patches -= patches.mean(-2, keepdims=True)

    # With this tie_rtol, NOT_UNIQUE also marks a patch that is almost as thick as it is wide.
    normals, status = bsvd.null_vector(patches, tie_rtol=0.05, return_info=True)
    missing = (status & bsvd.Status.NOT_FINITE) != 0
    ambiguous = (status & bsvd.Status.NOT_UNIQUE) != 0
    # The two small values of a line are rounding errors, which need not tie.
    s = bsvd.svdvals(patches)
    ambiguous |= s[:, 1] <= 1e-3 * s[:, 0]
    print(f"{len(points)} points: {missing.sum()} missing, {ambiguous.sum()} with no clear plane")

    normals[ambiguous] = np.nan
    normals[(normals * points).sum(-1) > 0] *= -1
    return np.asarray(normals)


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
        ("Their normals, from one call of bsvd.null_vector", colours.clip(0, 1), area),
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
    parser.add_argument("-k", type=int, default=16, help="points in a patch (default: 16)")
    parser.add_argument("--save", type=Path, help="write x y z nx ny nz to this text file")
    parser.add_argument("--plot", type=Path, help="draw the normals to this image file")
    add_table_options(parser)
    arguments = parser.parse_args()

    if arguments.file:
        points = read_points(arguments.file, arguments.columns, arguments.skip_rows)
    else:
        points = generated_points()
    if not 3 <= arguments.k <= (finite := np.isfinite(points).all(-1).sum()):
        sys.exit(f"-k is {arguments.k}; expected 3 to {finite}, the number of finite points")
    normals = estimate_normals(points, arguments.k)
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
