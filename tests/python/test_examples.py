"""The programs in examples/ give the right results, on their own data and on files.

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
import torch

from support import BUILD, ROOT, gaussian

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


# ---- Files ----


def rows(form="{} {} {}\n", points=POINTS):
    return "".join(form.format(*point) for point in points.tolist())


def ply(encoding, faces=0, vertices=6):
    return (
        f"ply\nformat {encoding} 1.0\nelement vertex {vertices}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {faces}\nproperty list uchar int vertex_indices\nend_header\n"
    )


PCD = (
    "# .PCD v0.7\nVERSION 0.7\nFIELDS i x y z\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\n"
    "WIDTH 6\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 6\nDATA ascii\n"
)
BINARY_PLY = ply("binary_little_endian").encode() + POINTS.astype("<f4").tobytes()
FACET = "facet normal 0 0 1\nouter loop\n" + "vertex {}\n" * 3 + "endloop\nendfacet\n"
STL = "solid two\n" + FACET * 2 + "endsolid two\n"
OBJ = rows("v {} {} {}\n") + "f 6 5 4\nf 4 2 1\nf 3 5 2\n"

GOOD_FILES = {
    "plain.xyz": rows(),
    "no_last_newline.txt": rows().rstrip(),
    "comments.txt": "# a scan\n\n" + rows("  {}\t{}  {} \n\n# more\n"),
    "windows.CSV": "\ufeff" + rows("{},{},{}\r\n"),
    "titled.csv": "Scan 1;;\n;;\nX;Y;Z\n" + rows("{}; {}; {}\n"),
    "quoted.csv": '"x","y","z"\n' + rows('"{}","{}","{}"\n'),
    "pandas.csv": ",z,x,y\n" + rows("7,{2},{0},{1}\n"),
    "labelled.csv": "name,x,y,z\n" + rows("a b,{},{},{}\n"),
    "cloudcompare.txt": "//X Y Z R G B\n" + rows("{} {} {} 255 0 0\n"),
    "seams.OBJ": "\ufeff" + rows("v {} {} {}\r\n") + "vt 0 0\nvt 1 1\nf 5/1 4/1 2/1\nf 1/2 2/2 4/2",
    "ascii.pcd": PCD + rows("9 {} {} {}\n"),
    "faces.ply": ply("ascii", faces=2) + rows() + "3 4 3 1\n3 0 1 3\n",
    "binary.PLY": BINARY_PLY,
    "mesh.off": "OFF\n6 1 0\n" + rows() + "3 4 3 1\n",
    "windows.ply": (ply("ascii") + rows()).replace("\n", "\r\n"),
    "triangles.stl": STL.format(*rows().splitlines()),
}
ASSIMP_FILES = [name for name in GOOD_FILES if name.lower().endswith((".ply", ".off", ".stl"))]

BAD_FILES = {
    "empty.xyz": ("", "is empty"),
    "words.txt": ("no points here\n", "no line of numbers"),
    "picture.png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\n\0", "text"),
    "missing.xyz": ("nan nan nan\n" * 5, "fewer than 3 finite"),
    "flat.xyz": (rows("{} {}\n"), "2 columns"),
    "word.xyz": (rows() + "1 2 three\n", "'three'"),
    "first_word.xyz": ("n/a 2 3\n" + rows(), "'n/a'"),
    "formula.csv": (rows("{},{},{}\n") + "#DIV/0!,2,3\n", "'#DIV/0!'"),
    "decimal_commas.csv": (rows("{};{};{}\n").replace(".", ","), "'1,0'"),
    "unnamed_index.txt": ("\tx\ty\tz\n" + rows("0\t{}\t{}\t{}\n"), "names 3 columns"),
    "short.pcd": (PCD + rows("9 {} {} {}\n", POINTS[:4]), "4 of its 6"),
    "short.ply": (ply("ascii") + rows(points=POINTS[:4]), "its 6 vertices"),
    "short_binary.ply": (BINARY_PLY[:-5], "its 6 vertices|unexpected length"),
    "short_header.ply": (ply("ascii")[:40], "no complete PLY header|not a valid .ply"),
}

BAD_FOR_C = {
    **{name: case for name, case in BAD_FILES.items() if name.endswith(".ply")},
    "empty.ply": ("", "is empty"),
    "missing.ply": (np.full((5, 3), np.nan), "fewer than 3 finite"),
    "word.ply": (ply("ascii") + rows().replace("32.0", "many"), "Assimp says .*many"),
    "flat.ply": (ply("ascii") + rows("{} {}\n"), "its 6 vertices"),
    "blank_line.ply": (ply("ascii") + rows(points=POINTS[:5]) + "\n", "its 6 vertices"),
    "short.off": (
        "OFF\n6 1 0\n" + rows(points=POINTS[:4]),
        "ends before its faces|number of faces",
    ),
    "words.obj": ("no points here\n" * 9, "fewer than 3 finite"),
}

# Valid, but Assimp would misread or refuse them.
TO_CONVERT = {
    "line_feed.ply": BINARY_PLY.replace(b"end_header\n\0", b"end_header\n\n"),
    "no_last_newline.ply": ply("ascii") + rows().rstrip(),
    "no_faces.off": "OFF\n6 0 0\n" + rows(),
    "marked.obj": "\ufeff" + OBJ,
}


@pytest.mark.parametrize("name", GOOD_FILES)
def test_python_reads_every_point_in_order(example, write, name):
    need_reader(name)
    points = example("point_files").read_points(write(name, GOOD_FILES[name]))
    np.testing.assert_array_equal(points, POINTS)


@pytest.mark.parametrize("name", ASSIMP_FILES)
def test_c_reads_every_point_in_order(write, name):
    assert_motion(run_c(write(name, GOOD_FILES[name]), write("to.ply", moved(POINTS, 150))), 150)


@pytest.mark.parametrize("name", [name for name in GOOD_FILES if name not in ASSIMP_FILES])
def test_c_reads_other_formats_once_converted(write, convert, name):
    file, target = write(name, GOOD_FILES[name]), write("to.ply", moved(POINTS, 150))
    assert_refused(run_c(file, target), re.escape(f"python examples/point_files.py {file} out.ply"))
    assert_motion(run_c(convert(file), target), 150)


def test_c_takes_an_obj_only_where_order_does_not_matter(write):
    obj, target = write("mesh.obj", OBJ), write("to.ply", moved(POINTS, 5))
    for files in [(obj, target), (target, obj), (obj, obj)]:
        assert_refused(run_c(*files), "mesh.obj: Assimp reorders .*--icp.*point_files.py")
    assert_motion(run_c(obj), 20)
    assert_motion(run_c("--icp", obj, target), 5)


@pytest.mark.parametrize("name", BAD_FILES)
def test_python_names_the_fault_of_a_file(example, write, name):
    need_reader(name)
    content, cause = BAD_FILES[name]
    with pytest.raises(SystemExit, match=rf"^.*{name}: .*({cause}).*\Z"):
        example("point_files").read_points(write(name, content))


@pytest.mark.parametrize("name", BAD_FOR_C)
def test_c_names_the_fault_of_a_file(write, name):
    content, cause = BAD_FOR_C[name]
    assert_refused(run_c(write(name, content)), f"{name}: .*({cause})")


@pytest.mark.parametrize(("name", "cause"), [("absent.xyz", "No such file"), ("", "directory")])
def test_unreadable_file(tmp_path, name, cause):
    assert_refused(run_converter(tmp_path / name, tmp_path / "out.ply"), cause)
    assert_refused(run_c(tmp_path / name), cause)


def test_python_reads_arrays_and_utf16(example, write, tmp_path):
    read_points = example("point_files").read_points
    np.save(tmp_path / "image.npy", POINTS.reshape(2, 3, 3).astype(">f4"))
    np.testing.assert_array_equal(read_points(tmp_path / "image.npy"), POINTS)
    np.testing.assert_array_equal(read_points(write("wide.txt", rows().encode("utf-16"))), POINTS)
    np.save(tmp_path / "columns.npy", POINTS.T)
    with pytest.raises(SystemExit, match=r"\(3, 6\); expected n x 3"):
        read_points(tmp_path / "columns.npy")


def test_python_names_a_missing_reader(example, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "trimesh", None)
    with pytest.raises(SystemExit, match="pip install trimesh"):
        example("point_files").read_points(write("binary.ply", BINARY_PLY))


@pytest.mark.parametrize("name", TO_CONVERT)
def test_c_never_misreads_a_valid_file(write, convert, name):
    file = write(name, TO_CONVERT[name])
    assert_refused(run_c(file), "lacks the last line feed" if "newline" in name else "point_files")
    assert_motion(run_c(convert(file), write("to.ply", moved(POINTS, 150))), 150)


def test_converter_keeps_every_point_and_digit(write, tmp_path):
    points = np.r_[POINTS / 3 + 5e6, [[np.nan] * 3], POINTS * 1e-20]
    file, out = write("in.xyz", points), tmp_path / "out.ply"
    assert run_converter(file, out).returncode == 0
    header, body = out.read_text().split("end_header\n")
    assert header.startswith("ply\nformat ascii 1.0\nelement vertex 13\n")
    np.testing.assert_array_equal(np.loadtxt(body.splitlines()), points)
    assert_refused(run_converter(file, tmp_path / "out.xyz"), "Usage: .* out.ply")


@pytest.mark.parametrize(
    ("name", "finite", "count"),
    [("lamppost.pcd", 1771, 1771), ("office1.pcd", 254456, 307200), ("spot.obj", 2930, 2930)],
)
def test_c_reads_converted_real_files(example, write, convert, name, finite, count):
    source = convert(real_file(name))
    target = moved(example("point_files").read_points(real_file(name)), 150).astype("<f4")
    header = ply("binary_little_endian", vertices=count).encode()
    done = run_c(source, write("to.ply", header + target.tobytes()))
    assert_motion(done, 150)
    assert done.stdout.startswith(f"Paired {finite} of {count} ")
    assert done.stdout.endswith("RMS distance 0.000000\n")


def test_c_warns_when_float32_loses_the_detail(write):
    points = np.r_[gaussian(500, 3), [[np.nan] * 3]]
    far = points + np.array([4e5, 5e6, 0])
    assert_motion(run_c(write("near.ply", points + 1000)), 20)
    for cloud in [far, np.r_[far, [[0, 0, 0]]], points + 1e9]:  # a stray; all rounded to one point
        done = run_c(write("far.ply", cloud))
        assert re.match(".*far.ply: warning: .*float32 .*offset.*\n", done.stderr)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("lamppost.pcd", [72.812055832, 10.7945212716, 4.9114942226]),
        ("sac_plane_test.pcd", [15.6604216535, 12.3027562561, 2.9842019339]),
    ],
)
def test_python_reads_real_scans(example, name, values):
    need_reader(name)
    points = example("point_files").read_points(real_file(name))
    found = np.linalg.svd(points - points.mean(0), compute_uv=False)
    np.testing.assert_allclose(found, values, rtol=1e-6)  # the files declare float32


# ---- Registration ----


@pytest.mark.parametrize("options", [[], ["--icp"]])
def test_register_generated_points(options):
    assert_motion(run_c(*options), 20)


@pytest.mark.parametrize("name", ["lamppost.pcd", "sac_plane_test.pcd", "spot.obj"])
@pytest.mark.parametrize("options", [[], ["--icp"]])
def test_register_real_points(convert, name, options):
    file = real_file(name)
    assert_motion(run_c(*options, file if file.suffix == ".obj" else convert(file)), 20)


def test_register_leaves_out_missing_points(write, convert):
    source, target = gaussian(50, 3), moved(gaussian(50, 3), 150)
    source[[0, 7]] = target[[7, 30]] = np.nan
    as_pandas = "x,y,z\n" + rows("{},{},{}\n", source).replace("nan", "")
    done = run_c(convert(write("from.csv", as_pandas)), write("to.ply", target))
    assert_motion(done, 150)
    assert done.stdout.startswith("Paired 47 of 50 ")


def test_icp_needs_no_order_and_leaves_out_strays(write):
    points = gaussian(400, 3) * [3, 2, 1]
    strays = 4 * gaussian(20, 3) * [3, 2, 1]
    source, target = write("a.ply", np.r_[points[:360], strays]), moved(points[::-1], 15)
    assert_refused(run_c(source, write("b.ply", target)), "380 and 400 points.*--icp")
    assert_motion(run_c("--icp", source, write("b.ply", target)), 15)


def test_register_refuses_what_has_no_one_answer(write):
    assert_refused(run_c(write("line.ply", np.outer(range(9), [1, 2, 4]))), "on a line")
    first, last = POINTS.copy(), POINTS.copy()
    first[3:] = last[:3] = np.nan
    assert_refused(run_c(write("a.ply", first), write("b.ply", last)), "finite in both")


@pytest.mark.gpu
@pytest.mark.parametrize("options", [[], ["--icp"]])
def test_gpu_register_prints_the_same_digits(options):
    done = run_c(*options, program="gpu_register")
    assert_motion(done, 20)
    assert done.stdout == run_c(*options).stdout


@pytest.mark.gpu
@pytest.mark.parametrize("options", [[], ["--icp"]])
def test_gpu_register_prints_the_same_digits_for_noisy_files(write, options):
    source = gaussian(5000, 3) * [3, 2, 1]
    target = moved(source, 10) + 0.01 * gaussian(5000, 3, seed=1)
    source[5] = np.nan
    arguments = [*options, write("a.ply", source), write("b.ply", target)]
    done = run_c(*arguments, program="gpu_register")
    assert_motion(done, 10, atol=0.01)
    assert done.stdout == run_c(*arguments).stdout


# ---- Normals ----


def test_normals_of_the_generated_knot(run_example, tmp_path):
    printed = run_example("normals", "--save", tmp_path / "out.txt")
    assert printed.startswith("40000 points: 0 missing, ")
    points, normals = np.hsplit(np.loadtxt(tmp_path / "out.txt"), 2)
    # A tube's normal points away from the nearest point of its axis.
    t = np.linspace(0, 2 * np.pi, 2000)
    axis = np.c_[np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), 40 + np.sin(3 * t)]
    points, normals = points[::41], normals[::41]
    outward = points - axis[np.linalg.norm(points[:, None] - axis, axis=-1).argmin(-1)]
    cosines = abs((normals * outward).sum(-1)) / np.linalg.norm(outward, axis=-1)
    assert np.all(cosines > np.cos(np.radians(5)))
    assert np.all((normals * points).sum(-1) <= 0)


def test_normals_mark_missing_points_and_lines(run_example, write, tmp_path):
    plane = gaussian(100, 3) * [1, 1, 0] + [0, 0, 5]
    line, heap = 50 + gaussian(20, 1) * [0.1, 0.7, 0.3], np.full((20, 3), -50)
    file = write("in.xyz", np.r_[plane, line, heap, [[np.nan, 0, 0]]] @ turn(30).T)
    printed = run_example("normals", file, "--save", tmp_path / "out.txt")
    assert printed == "141 points: 1 missing, 40 with no clear plane\n"
    normals = np.loadtxt(tmp_path / "out.txt")[:, 3:]
    np.testing.assert_allclose(normals[:100], np.tile(-turn(30)[:, 2], (100, 1)), atol=1e-11)
    assert np.isnan(normals[100:]).all()
    with pytest.raises(SystemExit, match="expected 3 to 140"):
        run_example("normals", file, "-k", 141)


def test_normals_of_a_depth_image(run_example):
    need_reader("office1.pcd")
    printed = run_example("normals", real_file("office1.pcd"))
    assert printed.startswith("307200 points: 52744 missing, ")


def test_normals_are_drawn_in_colour(run_example, write, tmp_path):
    image = pytest.importorskip("matplotlib.image")
    ball = gaussian(5000, 3) / np.linalg.norm(gaussian(5000, 3), axis=1)[:, None]
    run_example("normals", write("ball.xyz", ball), "--plot", tmp_path / "ball.png")
    panel = np.hsplit(image.imread(tmp_path / "ball.png"), 2)[1]
    left, right = np.hsplit(panel[..., 0] - panel[..., 1], 2)
    assert left.mean() < 0 < right.mean()  # red grows with the normal's x


# ---- Learning a rotation ----


@pytest.mark.parametrize("source", ["generated", "flat", "lamppost.pcd"])
def test_learn_rotation(run_example, write, monkeypatch, device, source):
    need_reader(source)
    files = []
    if source == "flat":
        files = [write("flat.xyz", np.r_[gaussian(50, 3) * [2, 1, 0] + 1e6, [[np.nan] * 3]])]
    elif source != "generated":
        files = [real_file(source)]
    if device == "cpu":
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    lines = run_example("learn_rotation", *files).splitlines()
    assert lines[-5] == f"Learned on {device}:"
    np.testing.assert_allclose(np.loadtxt(lines[-4:-1]), np.roll(np.eye(3), 1, 0), atol=1e-4)
