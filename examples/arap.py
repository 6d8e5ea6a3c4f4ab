"""Twists a mesh as rigidly as possible (ARAP), by Newton's method with projected Hessians.

The mesh is embedded in a lattice of tetrahedra, whose bottom is held and whose top is turned. The
energy of a tetrahedron is |s - 1|^2 / 2, for the signed singular values s of its deformation
gradient F. Its stress is bsvd.spectral, and its semidefinite Hessian bsvd.spectral_jacobian.
"""

import argparse
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import trimesh
from numpy.typing import NDArray
from scipy import ndimage, sparse  # type: ignore[import-untyped]
from scipy.sparse.linalg import splu  # type: ignore[import-untyped]
from scipy.spatial.transform import Rotation  # type: ignore[import-untyped]

import bsvd

Array = NDArray[Any]

HELD, TURNED = 0.12, 0.75  # the handles lie below and above these parts of the height
STIFFNESS = 1e3  # of the springs that pull the handles' nodes to their targets
MAX_STEPS = 100


def stress(s: torch.Tensor) -> torch.Tensor:
    """The gradient of a tetrahedron's energy with respect to its singular values."""
    return s - 1


def minimise(x: Array, to_f: Any, springs: Array, target: Array) -> Array:
    """From the flat coordinates `x`, those of least energy. `to_f @ x` holds every F."""

    def gradients(x: Array) -> torch.Tensor:
        return torch.from_numpy(to_f @ x).reshape(-1, 3, 3)

    def energy(x: Array) -> float:
        s = bsvd.svd(gradients(x), signed=True)[1]
        return float((s - 1).square().sum().item() + springs @ (x - target) ** 2) / 2

    for step in range(MAX_STEPS):
        f, current = gradients(x), energy(x)
        print(f"step {step:3}  energy {current:.6e}")
        # At rest every F is the identity, whose values all tie. Both calls are exact there.
        stresses = bsvd.spectral(f, stress, signed=True)
        hessians = bsvd.spectral_jacobian(f, stress, signed=True, project=True)

        gradient = to_f.T @ stresses.numpy().ravel() + springs * (x - target)
        order = np.arange(len(f) + 1)
        blocks = sparse.bsr_array((hessians.numpy().reshape(-1, 9, 9), order[:-1], order))
        # The small shift keeps a part that touches no handle in its place.
        hessian = to_f.T @ blocks.tocsr() @ to_f + sparse.diags_array(springs + 1e-6)
        factors = splu(hessian.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        direction = -factors.solve(gradient)

        slope, length = gradient @ direction, 1.0
        if -slope < 1e-6 * (1 + current):
            print("Converged")
            return x
        while energy(x + length * direction) > current + 1e-4 * length * slope:
            length /= 2
        x = x + length * direction
    print(f"Not converged after {MAX_STEPS} steps")
    return x


def tetrahedra(cells: Array, numbers: Array) -> Any:
    """Cuts each unit cube into six, and gives the sparse map from the nodes to their F.

    Each tetrahedron is a path along the three axes, and those edges are the columns of its F.
    """
    starts, ends = np.empty((2, len(cells), 6, 3), int)
    for path, axes in enumerate(itertools.permutations(range(3))):
        corner = cells.copy()
        for axis in axes:
            starts[:, path, axis] = numbers[tuple(corner.T)]
            corner[:, axis] += 1
            ends[:, path, axis] = numbers[tuple(corner.T)]
    # Entry (i, j) of an F is coordinate i of edge j.
    first, last = ((3 * x[..., None, :] + np.arange(3)[:, None]).ravel() for x in (starts, ends))
    pick = sparse.eye_array(3 * (numbers.max() + 1), format="csr")
    return pick[last] - pick[first]


def twist(mesh: trimesh.Trimesh, axis: int, degrees: float, resolution: int) -> Array:
    """The vertices after the top has turned about the axis, with `resolution` cubes on a side."""
    scale = (resolution - 0.01) / mesh.extents.max()
    size = np.floor(mesh.extents * scale).astype(int) + 1
    if size[axis] < 4:
        sys.exit("The mesh is under 4 cubes high; choose another --axis, or raise --resolution")
    offset = size / 2 - mesh.bounds.mean(0) * scale
    points = mesh.vertices * scale + offset
    # trimesh's voxels have their centres at whole numbers, where ours have their corners.
    voxels = trimesh.Trimesh(points - 0.5, mesh.faces, process=False).voxelized(1).fill()
    cells = voxels.points.round().astype(int)
    nodes = np.unique((cells[:, None] + [*np.ndindex(2, 2, 2)]).reshape(-1, 3), axis=0)
    numbers = np.zeros(size + 1, int)
    numbers[tuple(nodes.T)] = np.arange(len(nodes))
    print(f"{len(mesh.faces)} triangles in {6 * len(cells)} tetrahedra")

    rest, height = nodes.astype(float), nodes[:, axis] / size[axis]
    held, turned = height <= HELD, height >= TURNED
    target, pivot = rest.copy(), rest[turned].mean(0)
    turn = Rotation.from_euler("xyz"[axis], degrees, degrees=True)
    target[turned] = pivot + turn.apply(rest[turned] - pivot)
    springs = np.repeat(STIFFNESS * (held | turned), 3)
    x = minimise(rest.ravel(), tetrahedra(cells, numbers), springs, target.ravel())

    lattice = x.reshape(-1, 3)[numbers]
    moved = [ndimage.map_coordinates(lattice[..., i], points.T, order=1) for i in range(3)]
    return np.asarray((np.stack(moved, -1) - offset) / scale)


def read_mesh(path: Path) -> trimesh.Trimesh:
    """All the faces of a file, as triangles. Exits with a message on error."""
    try:
        mesh = trimesh.load_mesh(path, process=False, skip_materials=True)
        mesh.remove_unreferenced_vertices()
    except Exception as error:  # the readers raise every kind on a damaged file
        sys.exit(f"{path}: cannot be read as a mesh: {error}")
    if not np.isfinite(mesh.vertices).all():
        sys.exit(f"{path}: a face has a vertex that is not finite")
    if len(mesh.faces) == 0 or not mesh.extents.any():
        sys.exit(f"{path}: has no faces")
    return mesh


def draw(mesh: trimesh.Trimesh, moved: Array, axis: int, path: Path) -> None:
    """The mesh before and after, with the axis upwards and the handles in colour."""
    from matplotlib.collections import PolyCollection
    from matplotlib.figure import Figure

    height = (mesh.triangles_center[:, [axis]] - mesh.bounds[0, axis]) / mesh.extents[axis]
    blue, orange = (np.clip(0.5 + 12 * x, 0, 1) for x in (HELD - height, height - TURNED))
    colours = 0.9 + blue * [-0.55, -0.3, 0] + orange * [0.1, -0.28, -0.65]
    camera = Rotation.from_euler("yx", [115, 12], degrees=True)
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    titles = ["At rest", "Blue is held, and orange is turned"]
    for axes, vertices, title in zip(panels, [mesh.vertices, moved], titles, strict=True):
        triangles = camera.apply(np.roll(vertices, 1 - axis, 1))[mesh.faces]
        normals = trimesh.util.unitize(trimesh.triangles.cross(triangles))
        shades = colours * (0.35 + 0.65 * abs(normals @ [[-0.35], [0.45], [0.82]]))
        order = np.argsort(triangles[..., 2].mean(1))  # far triangles first
        axes.add_collection(PolyCollection([*triangles[order, :, :2]], color=shades[order], lw=0.4))
        axes.set(title=title, aspect="equal")
        axes.autoscale()
        axes.set_axis_off()
    figure.savefig(path, dpi=100)


def main() -> None:
    """Runs the example."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a mesh; by default, a bar")
    parser.add_argument("--axis", choices=[*"xyz"], default="y", help="upwards (default: y)")
    parser.add_argument("--angle", type=float, default=70, help="in degrees (default: 70)")
    parser.add_argument(
        "--resolution", type=int, default=20, help="cubes along the longest side (default: 20)"
    )
    parser.add_argument("--save", type=Path, help="write the twisted mesh to this file")
    parser.add_argument("--plot", type=Path, help="draw it to this image file")
    arguments = parser.parse_args()
    if not abs(arguments.angle) < 180:
        parser.error("--angle: expected more than -180 and less than 180")

    axis = "xyz".index(arguments.axis)
    if arguments.file:
        mesh = read_mesh(arguments.file)
    else:
        mesh = trimesh.creation.box(np.roll([4, 1, 1], axis)).subdivide_to_size(0.15)
    moved = twist(mesh, axis, arguments.angle, arguments.resolution)
    try:
        if arguments.save:
            trimesh.Trimesh(moved, mesh.faces, process=False).export(arguments.save)
        if arguments.plot:
            draw(mesh, moved, axis, arguments.plot)
    except (ImportError, OSError, ValueError) as error:
        sys.exit(f"Cannot write the result: {error}")


if __name__ == "__main__":
    main()
