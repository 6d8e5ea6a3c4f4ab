"""Sample points, files and runners for the tests of examples/.

The C programs are taken from $BSVD_BUILD_DIR/bin, or else from build/bin.
"""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import BUILD, ROOT

EXAMPLES = ROOT / "examples"
BIN = BUILD / "bin"

# Exact in float32, and with a repeated point, which no reader may merge.
POINTS = np.array([[1, 2, 3], [4, -5, 6.5], [1, 2, 3], [-10, 32, 7], [8, 9, 0.25], [0, 1, -2]])
SHIFT = np.array([0.5, -0.25, 1])


def turn(degrees):
    """A rotation about (1, 2, 2)."""
    k, angle = np.cross(np.eye(3), np.array([1, 2, 2]) / 3), np.radians(degrees)
    return np.eye(3) + np.sin(angle) * k + (1 - np.cos(angle)) * k @ k


def moved(points, degrees):
    return points @ turn(degrees).T + SHIFT


def real_file(name):
    if not (folder := os.environ.get("BSVD_DATA")):
        pytest.skip("BSVD_DATA is not set")
    return Path(folder, "data", name)


def need_reader(name):
    readers = {".pcd": "pypcd4", ".ply": "trimesh", ".off": "trimesh", ".stl": "trimesh"}
    if reader := readers.get(Path(name).suffix.lower()):
        pytest.importorskip(reader)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        if isinstance(content, np.ndarray):
            header = ply("ascii", vertices=len(content)) if name.endswith(".ply") else ""
            content = header.replace("float", "double") + rows(points=content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def example(monkeypatch):
    """Imports a Python example."""
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


@pytest.fixture
def run_example(example, monkeypatch, capsys):
    """Runs a Python example in this process, and returns what it printed."""

    def run(name, *arguments):
        if name == "normals":
            pytest.importorskip("scipy")
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        example(name).main()
        return capsys.readouterr().out

    return run


@pytest.fixture
def convert(example, tmp_path):
    """Converts a file to PLY, in this process."""

    def convert(path):
        need_reader(path)
        files, out = example("point_files"), tmp_path / f"{path.name}.ply"
        files.write_ply(out, files.read_points(path))
        return out

    return convert


def run_converter(*arguments):
    command = [sys.executable, EXAMPLES / "point_files.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def run_c(*arguments, program="register"):
    if not (BIN / program).exists():
        if os.environ.get("BSVD_REQUIRE_GPU") == "1":
            pytest.fail(f"BSVD_REQUIRE_GPU=1, but {BIN / program} is not built")
        pytest.skip(f"{BIN / program} is not built")
    done = subprocess.run([BIN / program, *arguments], capture_output=True, text=True, check=False)
    if "install libassimp-dev" in done.stderr:
        pytest.skip("the examples were built without Assimp")
    return done


def assert_motion(done, degrees, atol=1e-6):
    assert (done.returncode, done.stderr) == (0, "")
    printed = np.loadtxt(done.stdout.splitlines()[2:5])
    np.testing.assert_allclose(printed, np.c_[turn(degrees), SHIFT], rtol=0, atol=atol)


def assert_refused(done, cause):
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch(f".*({cause}).*\n", done.stderr)


def rows(form="{} {} {}\n", points=POINTS):
    return "".join(form.format(*point) for point in points.tolist())


def ply(encoding, faces=0, vertices=6):
    return (
        f"ply\nformat {encoding} 1.0\nelement vertex {vertices}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {faces}\nproperty list uchar int vertex_indices\nend_header\n"
    )
