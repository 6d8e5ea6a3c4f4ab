"""The examples read each file format in C and in Python, or name the fault."""

import re
import sys

import numpy as np
import pytest

from example_support import (
    POINTS,
    assert_motion,
    assert_refused,
    moved,
    need_reader,
    ply,
    real_file,
    rows,
    run_c,
    run_converter,
)
from example_support import convert as convert
from example_support import example as example
from example_support import write as write
from support import gaussian

PCD = (
    "# .PCD v0.7\nVERSION 0.7\nFIELDS i x y z\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\n"
    "WIDTH 6\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 6\nDATA ascii\n"
)
BINARY_PLY = ply("binary_little_endian").encode() + POINTS.astype("<f4").tobytes()
CAMERA = (
    "element camera 1\nproperty float view_px\nproperty float view_py\nproperty float view_pz\n"
)
FACE = "element face 1\nproperty list uchar int vertex_indices\n"
FACET = "facet normal 0 0 1\nouter loop\n" + "vertex {}\n" * 3 + "endloop\nendfacet\n"
STL = "solid two\n" + FACET * 2 + "endsolid two\n"
OBJ = rows("v {} {} {}\n") + "f 6 5 4\nf 4 2 1\nf 3 5 2\n"


def after(element, encoding):
    """A PLY header with this element before the vertices, and none after them."""
    header = re.sub("element face.*\n.*\n", "", ply(encoding))
    return header.replace("element vertex", f"{element}element vertex")


GOOD_FILES = {
    "plain.xyz": rows(),
    "seams.OBJ": "\ufeff" + rows("v {} {} {}\r\n") + "vt 0 0\nvt 1 1\nf 5/1 4/1 2/1\nf 1/2 2/2 4/2",
    "ascii.pcd": PCD + rows("9 {} {} {}\n"),
    "faces.ply": ply("ascii", faces=2) + rows() + "3 4 3 1\n3 0 1 3\n",
    "binary.PLY": BINARY_PLY,
    "big_endian.ply": ply("binary_big_endian").encode() + POINTS.astype(">f4").tobytes(),
    "mesh.off": "OFF\n6 1 0\n" + rows() + "3 4 3 1\n",
    "windows.ply": (ply("ascii") + rows()).replace("\n", "\r\n"),
    "camera.ply": after(CAMERA, "ascii") + "7 8 9\n" + rows(),
    "binary_camera.ply": after(CAMERA, "binary_little_endian").encode()
    + np.r_[[[7, 8, 9]], POINTS].astype("<f4").tobytes(),
    "faces_first.ply": after(FACE, "ascii") + "3 4 3 1\n" + rows(),
    "binary_faces_first.ply": after(FACE, "binary_big_endian").encode()
    + b"\3"
    + np.array([4, 3, 1], ">i4").tobytes()
    + POINTS.astype(">f4").tobytes(),
    "numbered_comment.ply": after("comment 2 scans\n", "ascii") + rows(),
    "no_last_newline.ply": ply("ascii") + rows().rstrip(),
    "no_last_newline.off": "OFF\n6 1 0\n" + rows() + "3 4 3 1",
    "comment.ply": ply("ascii").replace("property float y", "comment m\nproperty float y") + rows(),
    "triangles.stl": STL.format(*rows().splitlines()),
}
C_FILES = [name for name in GOOD_FILES if name.lower().endswith((".ply", ".off", ".stl"))]

BAD_FILES = {
    "empty.xyz": ("", "is empty"),
    "picture.png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\n\0", "text"),
    "missing.xyz": ("nan nan nan\n" * 5, "fewer than 3 finite"),
    "short.pcd": (PCD + rows("9 {} {} {}\n", POINTS[:4]), "4 of its 6"),
    "short.ply": (ply("ascii") + rows(points=POINTS[:4]), "its 6 vertices|cut short"),
    "cut_line.ply": (ply("ascii") + rows()[:-6], "cut short"),
    "short_binary.ply": (BINARY_PLY[:-5], "less data than|unexpected length"),
    "short_header.ply": (ply("ascii")[:40], "no complete PLY header|not a valid .ply"),
}

BAD_FOR_C = {
    **{name: case for name, case in BAD_FILES.items() if name.endswith(".ply")},
    "empty.ply": ("", "is empty"),
    "missing.ply": (np.full((5, 3), np.nan), "fewer than 3 finite"),
    "word.ply": (ply("ascii") + rows().replace("32.0", "many"), "Assimp says .*many"),
    "flat.ply": (ply("ascii") + rows("{} {}\n"), "too few numbers"),
    "typeset_minus.ply": (ply("ascii") + rows().replace("-", "\u2212"), "Assimp says"),
    "blank_line.ply": (ply("ascii") + rows(points=POINTS[:5]) + "\n", "cut short"),
    "cut_faces.ply": (ply("ascii", faces=2) + rows() + "3 4 3 1\n", "cut short"),
    "cut_early.ply": (BINARY_PLY.replace(b"vertex 6", b"vertex 4000000000"), "cut short"),
    "no_count.ply": (ply("ascii", vertices="") + rows(), 'cannot read "element vertex'),
    "no_z.ply": (ply("ascii").replace("float z", "float w") + rows(), "with x, y and z"),
    "short.off": (
        "OFF\n6 1 0\n" + rows(points=POINTS[:4]),
        "ends before its faces|number of faces",
    ),
    "words.obj": ("no points here\n" * 9, "fewer than 3 finite"),
}

# Valid, but Assimp would misread or refuse them.
TO_CONVERT = {
    "int64.ply": after("element time 1\nproperty int64 t\n", "binary_little_endian").encode()
    + bytes(8)
    + POINTS.astype("<f4").tobytes(),
    "no_faces.off": "OFF\n6 0 0\n" + rows(),
    "marked.obj": "\ufeff" + OBJ,
}


@pytest.mark.parametrize("name", GOOD_FILES)
def test_python_reads_every_point_in_order(example, write, name):
    need_reader(name)
    points = example("point_files").read_points(write(name, GOOD_FILES[name]))
    np.testing.assert_array_equal(points, POINTS)


@pytest.mark.parametrize("name", C_FILES)
def test_c_reads_every_point_in_order(write, name):
    assert_motion(run_c(write(name, GOOD_FILES[name]), write("to.ply", moved(POINTS, 150))), 150)


@pytest.mark.parametrize("name", [name for name in GOOD_FILES if name not in C_FILES])
def test_c_reads_other_formats_once_converted(write, convert, name):
    file, target = write(name, GOOD_FILES[name]), write("to.ply", moved(POINTS, 150))
    assert_refused(run_c(file, target), re.escape(f"python examples/point_files.py {file} out.ply"))
    assert_motion(run_c(convert(file), target), 150)


@pytest.mark.parametrize(
    "content",
    [
        (ply("ascii") + rows("{} {} {}\n\n")).replace("\n", "\r\n"),
        BINARY_PLY.replace(b"end_header\n\0", b"end_header\n\n"),  # adds 1e-6 to the first x
    ],
    ids=["blank lines", "binary data that starts with a line feed"],
)
def test_c_is_not_misled_by_line_feeds(write, content):
    assert_motion(run_c(write("from.ply", content), write("to.ply", moved(POINTS, 150))), 150)


@pytest.mark.parametrize("name", ["camera.ply", "faces_first.ply", "binary_faces_first.ply"])
def test_c_refuses_a_cut_file(write, name):
    content = GOOD_FILES[name]
    last = len(content) - (len("-2.0\n") if isinstance(content, str) else 1)
    for size in range(last, 0, -7):
        assert_refused(run_c(write(name, content[:size])), "cut short|header|cannot read")


@pytest.mark.parametrize("size", [2**20 - 1, 2**20, 2**20 + 1, 2**21 + 5])
def test_c_finds_the_end_of_data_near_a_block_of_assimp(write, size):
    filler = "element filler 1\nproperty list uint uchar bytes\n"
    header, vertices = (
        after(filler, "binary_little_endian").encode(),
        POINTS.astype("<f4").tobytes(),
    )
    count = size - 4 - len(vertices)
    content = header + count.to_bytes(4, "little") + bytes(count) + vertices
    assert_motion(run_c(write("from.ply", content), write("to.ply", moved(POINTS, 150))), 150)
    assert_refused(run_c(write("cut.ply", content[:-1])), "cut short")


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


def test_python_reads_arrays(example, tmp_path):
    read_points = example("point_files").read_points
    np.save(tmp_path / "image.npy", POINTS.reshape(2, 3, 3).astype(">f4"))
    np.testing.assert_array_equal(read_points(tmp_path / "image.npy"), POINTS)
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
    assert_refused(run_c(file), "point_files")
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
