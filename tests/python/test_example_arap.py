"""examples/arap.py finds a nearly rigid twist, however the mesh was saved."""

import numpy as np
import pytest

from example_support import example as example
from example_support import real_file, rows
from example_support import run_example as run_example
from example_support import write as write

trimesh = pytest.importorskip("trimesh")
pytest.importorskip("scipy")

# A box that is 1 x 3 x 1, and its six quads.
CORNERS = np.array([*np.ndindex(2, 2, 2)]) * [1.0, 3, 1]
QUADS = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)
VERTICES, FACES = rows("v {} {} {}\n", CORNERS), rows("f {} {} {} {}\n", QUADS + 1)


@pytest.fixture
def twisted(run_example, tmp_path):
    """Gives the energy at each step, and the mesh that was saved."""

    def twisted(*arguments):
        lines = run_example("arap", *arguments, "--save", tmp_path / "out.ply").splitlines()
        assert lines[-1] == "Converged"
        energies = [float(x.split()[-1]) for x in lines if x.startswith("step")]
        assert energies == sorted(energies, reverse=True)
        return energies, trimesh.load_mesh(tmp_path / "out.ply", process=False)

    return twisted


@pytest.mark.parametrize("axis", range(3))
def test_the_bar_is_held_below_and_turned_above(twisted, axis):
    options = ["--resolution", 12, "--axis", "xyz"[axis], "--angle"]
    (energy,), rest = twisted(*options, 0)
    energies, bar = twisted(*options, 90)
    assert energy < 1e-20
    assert len(energies) < 20
    x, y = (np.roll(mesh.vertices, -axis, 1) for mesh in (rest, bar))
    bottom, top = x[:, 0] < -1.99, x[:, 0] > 1.2
    np.testing.assert_allclose(y[bottom], x[bottom], atol=1e-3)
    np.testing.assert_allclose(y[top], x[top][:, [0, 2, 1]] * [1, -1, 1], atol=1e-3)
    # To move each point part of the way along a straight line would lose a fifth of the volume.
    assert bar.volume == pytest.approx(rest.volume, rel=0.05)


def test_the_minimum_is_one_by_numpy_too(example):
    arap, numbers = example("arap"), np.arange(8).reshape(2, 2, 2)
    rest, to_f = np.argwhere(numbers >= 0) * 1.0, arap.tetrahedra(np.zeros((1, 3), int), numbers)
    # The mirror image turns every tetrahedron inside out.
    target, springs = (rest * [1.5, -0.3, 1]).ravel(), np.full(24, 100.0)
    x = arap.minimise(rest.ravel(), to_f, springs, target)
    f = (to_f @ x).reshape(6, 3, 3)
    assert np.all(np.linalg.det(f) < 0)
    u, _, vh = np.linalg.svd(f)
    gradient = to_f.T @ (f - u * [1, 1, -1] @ vh).ravel() + springs * (x - target)
    assert abs(gradient).max() < 1e-3 * abs(springs * (x - target)).max()


@pytest.mark.parametrize("form", ["triangles", "seams", "loose vertices", "stl"])
def test_the_way_a_mesh_was_saved_does_not_matter(twisted, write, form):
    triangles = np.r_[QUADS[:, :3], QUADS[:, [0, 2, 3]]]
    seams = np.dstack([QUADS, np.arange(24).reshape(6, 4)]).reshape(6, 8) + 1
    texture = rows("vt {} {}\n", np.linspace([0, 0], [1, 1], 24))
    saved = {
        "triangles": VERTICES + rows("f {} {} {}\n", triangles + 1),
        "seams": "mtllib absent.mtl\n"
        + VERTICES
        + texture
        + rows("f" + 4 * " {}/{}" + "\n", seams),
        "loose vertices": VERTICES + "v 50 -70 3\nv nan nan nan\n" + FACES,
        "stl": trimesh.Trimesh(CORNERS, triangles).export(file_type="stl"),
    }
    file = write("other.stl" if form == "stl" else "other.obj", saved[form])
    energies, mesh = twisted(file, "--resolution", 8)
    expected, plain = twisted(write("quads.obj", VERTICES + FACES), "--resolution", 8)
    assert energies == expected
    np.testing.assert_array_equal(*(np.unique(x.vertices, axis=0) for x in (mesh, plain)))


def test_a_part_that_touches_no_handle_stays(twisted, write):
    speck = np.array([[2.5, 1.4, 0], [2.5, 1.5, 0], [2.5, 1.4, 0.1]])
    file = write("two.obj", VERTICES + rows("v {} {} {}\n", speck) + FACES + "f 9 10 11\n")
    np.testing.assert_allclose(twisted(file, "--resolution", 8)[1].vertices[8:], speck, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("points.obj", VERTICES, "has no faces"),
        ("flat.obj", VERTICES + "f 1 2 6\n", "another --axis"),
        ("nan.obj", "v nan 0 0\n" + VERTICES + FACES, "not finite"),
        ("cut.ply", "ply\n", "cannot be read as a mesh"),
    ],
)
def test_what_cannot_be_twisted_is_explained(run_example, write, name, content, message):
    with pytest.raises(SystemExit, match=message):
        run_example("arap", write(name, content))


def test_a_real_mesh_keeps_its_shape_and_is_drawn(twisted, example, tmp_path):
    image, file = pytest.importorskip("matplotlib.image"), real_file("spot.obj")
    _, cow = twisted(file, "--resolution", 10, "--plot", tmp_path / "spot.png")
    rest = example("arap").read_mesh(file)
    assert np.median(abs(cow.area_faces / rest.area_faces - 1)) < 0.05
    assert abs(cow.vertices - rest.vertices).max() > 0.3
    for panel in np.hsplit(image.imread(tmp_path / "spot.png"), 2):
        top, bottom = np.vsplit(panel[..., 0] - panel[..., 2], 2)
        assert bottom.mean() < 0 < top.mean()  # blue below and orange above
