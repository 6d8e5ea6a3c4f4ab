"""The programs in examples/ give the right results, on their own data and on files."""

import numpy as np
import pytest
import torch

from example_support import (
    POINTS,
    assert_motion,
    assert_refused,
    moved,
    need_reader,
    real_file,
    rows,
    run_c,
    turn,
)
from example_support import convert as convert
from example_support import example as example
from example_support import run_example as run_example
from example_support import write as write
from support import gaussian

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
    assert "\n40000 points: 0 missing, " in printed
    points, normals = np.hsplit(np.loadtxt(tmp_path / "out.txt"), 2)
    # A tube's normal points away from the nearest point of its axis.
    t = np.linspace(0, 2 * np.pi, 2000)
    axis = np.c_[np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), 40 + np.sin(3 * t)]
    points, normals = points[::41], normals[::41]
    outward = points - axis[np.linalg.norm(points[:, None] - axis, axis=-1).argmin(-1)]
    cosines = abs((normals * outward).sum(-1)) / np.linalg.norm(outward, axis=-1)
    assert np.all(cosines > np.cos(np.radians(5)))
    assert np.all((normals * points).sum(-1) <= 0)


@pytest.mark.parametrize(
    ("options", "first_line"),
    [(["-k", 16], ""), (["--radius", 9], "A radius of 9 holds 20 to 100 points\n")],
)
def test_normals_mark_missing_points_and_lines(run_example, write, tmp_path, options, first_line):
    plane = gaussian(100, 3) * [1, 1, 0] + [0, 0, 5]
    line, heap = 50 + gaussian(20, 1) * [0.1, 0.3, 0.2], np.full((20, 3), -50)
    file = write("in.xyz", np.r_[[[np.nan, 0, 0]], plane, line, heap] @ turn(30).T)
    printed = run_example("normals", file, *options, "--save", tmp_path / "out.txt")
    assert printed == f"{first_line}141 points: 1 missing, 40 with no clear plane\n"
    normals = np.loadtxt(tmp_path / "out.txt")[:, 3:]
    np.testing.assert_allclose(normals[1:101], np.tile(-turn(30)[:, 2], (100, 1)), atol=1e-11)
    assert np.isnan(np.r_[normals[:1], normals[101:]]).all()


def test_normals_of_round_patches_but_not_of_lone_points(run_example, write):
    grid = np.array([*np.ndindex(5, 5, 1), (9, 9, 9), (20, 0, 0), (20, 0, 1)])
    assert run_example("normals", write("grid.xyz", grid), "--radius", 1.5).splitlines() == [
        "A radius of 1.5 holds 1 to 9 points",
        "28 points: 0 missing, 3 with no clear plane",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-k", 2], "expected 3 to 40000"),
        (["-k", 40001], "expected 3 to 40000"),
        (["--radius", 0], "expected a positive number"),
        (["--radius", "nan"], "expected a positive number"),
        (["--radius", 100], "holds about 40000 points; lower it"),
        (["--radius", 1, "-k", 9], "not allowed with"),
    ],
)
def test_normals_refuse_a_bad_size_of_patch(run_example, capsys, options, message):
    with pytest.raises(SystemExit) as stop:
        run_example("normals", *options)
    assert message in f"{stop.value.code}{capsys.readouterr().err}"


def test_normals_of_a_depth_image(run_example):
    need_reader("office1.pcd")
    printed = run_example("normals", real_file("office1.pcd"))
    assert "\n307200 points: 52744 missing, " in printed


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
