"""Reads the points of a file, in the file's order. As a program, converts the file to PLY."""

import argparse
import codecs
import io
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from point_tables import read_table

Points = NDArray[np.float64]


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Adds the options that read_points takes."""

    def columns(text: str) -> list[str]:
        names = [name.strip() for name in text.split(",")]
        if len(names) != 3 or len({*names} - {""}) != 3:
            raise argparse.ArgumentTypeError("expected three different columns, as in 2,3,4")
        return names

    def count(text: str) -> int:
        if not text.isdecimal():
            raise argparse.ArgumentTypeError("expected a number of lines")
        return int(text)

    table = parser.add_argument_group("for a text table")
    table.add_argument(
        "--columns", type=columns, metavar="X,Y,Z", help="names, or positions from 1"
    )
    table.add_argument("--skip-rows", type=count, metavar="N", help="leave out the first N lines")


def read_points(
    path: Path, columns: Sequence[str] | None = None, skip_rows: int | None = None
) -> Points:
    """The file's n x 3 points, with NaN for those that it lacks. Exits with a message on error."""
    try:
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if not data:
            raise ValueError("is empty")
        points = np.asarray(_decode(data, path.suffix.lower(), columns, skip_rows))
        if points.ndim < 2 or points.shape[-1] != 3 or points.dtype.kind not in "fiu":
            raise ValueError(f"holds {points.dtype} of shape {points.shape}; expected n x 3 reals")
        if np.isfinite(points).all(-1).sum() < 3:
            raise ValueError("has fewer than 3 finite points")
        return points.reshape(-1, 3).astype(np.float64)
    except OSError as error:
        sys.exit(f"{path}: {error.strerror or error}")
    except ModuleNotFoundError as error:
        sys.exit(f"{path}: this format needs a reader: pip install {error.name}")
    except Exception as error:  # the readers raise every kind on a damaged file
        cause = "" if type(error) is ValueError else f"is not a valid {path.suffix} file: "
        sys.exit(f"{path}: {cause}{' '.join(str(error).split())[:200]}")


def _decode(
    data: bytes, suffix: str, columns: Sequence[str] | None, skip_rows: int | None
) -> ArrayLike:
    if suffix not in (".npy", ".pcd", ".ply", ".off", ".stl", ".obj"):
        return read_table(_text(data), columns, skip_rows, counted=suffix == ".pts")
    if columns or skip_rows:
        raise ValueError("is not a text table, so --columns and --skip-rows do not apply")
    if suffix == ".npy":
        return np.lib.format.read_array(io.BytesIO(data))
    if suffix == ".pcd":
        return _pcd(data)
    return _obj(_text(data)) if suffix == ".obj" else _mesh(data, suffix[1:])


def _text(data: bytes) -> str:
    if b"\0" in data:
        raise ValueError("is not UTF-8 text (save UTF-16 as UTF-8, and a workbook as CSV)")
    return data.decode(errors="replace")  # a label's encoding does not matter


def _obj(text: str) -> ArrayLike:
    # Mesh readers split vertices at seams, and reorder them by material.
    vertices = [line for line in text.splitlines() if re.match(r"\s*v\s", line)]
    return np.loadtxt(vertices, usecols=(1, 2, 3), ndmin=2) if vertices else np.empty((0, 3))


def _pcd(data: bytes) -> ArrayLike:
    from pypcd4.pypcd4 import PointCloud

    cloud = PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(data)))
    if cloud.pc_data.size != cloud.metadata.points:
        raise ValueError(f"has {cloud.pc_data.size} of its {cloud.metadata.points} points")
    return cloud.numpy(("x", "y", "z"))


def _mesh(data: bytes, kind: str) -> ArrayLike:
    import trimesh

    try:  # these options keep trimesh from merging or splitting vertices
        scene = trimesh.load_scene(
            io.BytesIO(data), kind, process=False, fix_texture=False, skip_materials=True
        )
    except ValueError as error:
        raise ValueError(f'is cut short, or has a blank or bad line: "{error}"') from error
    points = np.vstack([np.empty((0, 3)), *(part.vertices for part in scene.geometry.values())])
    if (count := re.search(rb"element vertex (\d+)", data)) and len(points) != int(count[1]):
        raise ValueError(f"has {len(points)} of its {int(count[1])} vertices")
    return points


def write_ply(path: Path, points: Points) -> None:
    """Writes every point, NaN too, as ASCII PLY."""
    # Assimp rounds a "double" to float32 once, and a "float" at each step of reading its digits.
    axes = "".join(f"property double {axis}\n" for axis in "xyz")
    header = f"ply\nformat ascii 1.0\nelement vertex {len(points)}\n{axes}end_header"
    np.savetxt(path, points, fmt="%.16e", header=header, comments="")


def main() -> None:
    """Converts a file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a point cloud")
    parser.add_argument("out", type=Path, help="the .ply file to write")
    add_table_options(parser)
    arguments = parser.parse_args()
    if arguments.out.suffix.lower() != ".ply":
        sys.exit(f"Usage: python {sys.argv[0]} FILE out.ply")
    points = read_points(arguments.file, arguments.columns, arguments.skip_rows)
    try:
        write_ply(arguments.out, points)
    except OSError as error:
        sys.exit(f"{arguments.out}: {error.strerror}")


if __name__ == "__main__":
    main()
