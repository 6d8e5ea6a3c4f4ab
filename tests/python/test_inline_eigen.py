"""bsvd/eigen.hpp, and the example that uses it."""

import re

import numpy as np
import pytest

from inline_support import WARNINGS, assert_quiet, compile_with, eigen_options
from support import BUILD, ROOT, data_file, run_child


def test_the_adapter(include, tmp_path):
    library = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lbsvd"]
    source, program = ROOT / "tests/inline/eigen.cpp", tmp_path / "program"
    options = [f"-I{include}", *eigen_options(), source, *library, "-o", program]
    assert_quiet(compile_with(f"g++ -std=c++17 {WARNINGS}", *options))
    child = run_child(program)
    assert (child.returncode, child.stdout) == (0, "")


@pytest.mark.gpu
def test_the_adapter_in_a_kernel(include, tmp_path):
    source = """#include <bsvd/eigen.hpp>
    __global__ void kernel(Eigen::Matrix3f *a) { *a = bsvd::polar(*a).q; }
    int main() {
        Eigen::Matrix3f *a, given = Eigen::Matrix3f::Random();
        cudaMallocManaged(&a, sizeof *a);
        *a = given;
        kernel<<<1, 1>>>(a);
        return cudaDeviceSynchronize() != cudaSuccess || *a != bsvd::polar(given).q;
    }"""
    (tmp_path / "program.cu").write_text(source)
    options = [
        f"-I{include}",
        *eigen_options(),
        tmp_path / "program.cu",
        "-o",
        tmp_path / "program",
    ]
    child = compile_with("nvcc -std=c++17 -arch=native", *options)
    assert child.returncode == 0, child.stderr
    assert run_child(tmp_path / "program").returncode == 0


def arap_local(*arguments):
    if not (BUILD / "bin/arap_local").exists():
        pytest.skip("arap_local is not built")
    return run_child(BUILD / "bin/arap_local", *arguments)


def least_energy(vertices, faces):
    """Of the twist by a right angle, from the singular values of each vertex's covariance."""
    x, y, z = vertices.T
    turned = (z + 1j * x) * np.exp(0.5j * np.pi * y / np.ptp(y))
    moved = np.stack([turned.imag, y, turned.real], 1)
    before, after = (v[faces] - v[np.roll(faces, 1, 1)] for v in (vertices, moved))
    covariances = np.zeros((len(vertices), 3, 3))
    np.add.at(covariances, faces, np.einsum("fki,fkj->fij", after, before)[:, None])
    s = np.linalg.svd(covariances, compute_uv=False)
    s[:, -1] *= np.sign(np.linalg.det(covariances))
    return 3 * (np.square(before).sum() + np.square(after).sum()) - 2 * s.sum()


def test_the_local_step_on_a_real_mesh():
    path = data_file("data/spot.obj")
    text = path.read_text()
    vertices = np.float32(re.findall(r"^v (\S+) (\S+) (\S+)", text, re.M)).astype(float)
    faces = np.array(re.findall(r"^f (\d+)\S* (\d+)\S* (\d+)", text, re.M), int) - 1
    counts, energies = arap_local(path).stdout.splitlines()
    assert counts == f"{len(vertices)} rotations, 0 not unique; the batched call gives the same"
    assert float(energies.split()[1][:-1]) == pytest.approx(least_energy(vertices, faces), rel=1e-4)


@pytest.mark.parametrize(
    ("text", "angle", "cause"),
    [
        (None, "1", "Unable to open"),
        ("v 0 0 0\nv 1 0 0\nv 0 1 0\nl 1 2\n", "1", "no triangles"),
        ("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "ten", "an angle in degrees"),
    ],
)
def test_the_local_step_refuses(tmp_path, text, angle, cause):
    if text:
        (tmp_path / "mesh.obj").write_text(text)
    child = arap_local(tmp_path / "mesh.obj", angle)
    assert child.returncode == 1
    assert cause in child.stderr
