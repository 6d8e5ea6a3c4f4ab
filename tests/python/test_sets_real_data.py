"""Sets of rows from the real data in $BSVD_DATA: feature tracks, neighbourhoods and one-rings."""

from functools import cache, partial

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import bsvd
from support import assert_same_bits, data_file, forward_and_backward, host, to


def run(function, device, *tables, **selection):
    """The outputs and then the gradients. A GPU must give the CPU's bits."""

    def on(device):
        chosen = {name: to(device, x) for name, x in selection.items()}
        return [*map(host, forward_and_backward(partial(function, **chosen), device, *tables))]

    results = on(device)
    if device != "cpu":
        assert_same_bits(results, on("cpu"))
    assert all(np.isfinite(x).all() for x in results)
    return results


def bound(dtype):
    """Ours, and that of the reference: LAPACK's iteration stops at about 50 eps of float64."""
    return 8 * np.finfo(dtype).eps + 50 * np.finfo(np.float64).eps


def distances_but_for_sign(u, v):
    return np.minimum(*(np.linalg.norm(u - x, axis=-1) for x in (v, -v)))


# ---- Triangulation ----


class Tracks:
    """A libmv problem, with its markers in the order of their tracks."""

    def __init__(self, name):
        with data_file(f"data/{name}.bin").open("rb") as file:
            assert file.read(2) == b"vP"
            self.f, *self.centre, k1, k2, k3, _, _ = np.fromfile(file, "<f4", 8).tolist()
            cameras, points, markers = (
                np.fromfile(file, x, np.fromfile(file, "<i4", 1)[0])
                for x in ("<i4,(4,3)<f4", "<i4,(3,)<f4", "<i4,<i4,(2,)<f4")
            )
        self.distortion = np.polynomial.Polynomial([1, k1, k2, k3])
        cameras, points = np.sort(cameras, order="f0"), np.sort(points, order="f0")
        markers = markers[np.argsort(markers["f1"], kind="stable")]
        self.track = np.searchsorted(points["f0"], markers["f1"])
        poses = cameras["f1"][np.searchsorted(cameras["f0"], markers["f0"])]
        self.poses = np.float64(poses).swapaxes(1, 2)  # [R | t]
        self.points, self.pixels = np.float64(points["f1"]), np.float64(markers["f2"])

    def equations(self):
        """Two rows for each marker, and the offsets of the tracks."""
        rays = distorted = (self.pixels - self.centre) / self.f
        for _ in range(20):
            rays = distorted / self.distortion(np.square(rays).sum(1, keepdims=True))
        rows = rays[:, :, None] * self.poses[:, 2:] - self.poses[:, :2]
        return rows.reshape(-1, 4), np.r_[0, 2 * np.bincount(self.track).cumsum()]

    def in_cameras(self, points):
        return np.einsum("mij,mj->mi", self.poses[..., :3], points[self.track]) + self.poses[..., 3]

    def reprojection_rms(self, points):
        seen = self.in_cameras(points)
        rays = seen[:, :2] / seen[:, 2:]
        pixels = self.f * rays * self.distortion(np.square(rays).sum(1, keepdims=True))
        return np.sqrt(np.square(pixels + self.centre - self.pixels).sum(1).mean())


@pytest.mark.parametrize(
    ("name", "views", "rms"),
    [("libmv_problem_02", (61, 440), 0.790), ("libmv_problem_03", (33, 393), 0.310)],
)
def test_triangulation_of_real_tracks(device, dtype, name, views, rms):
    tracks = Tracks(name)
    rows, offsets = tracks.equations()
    assert (min(np.diff(offsets)) / 2, max(np.diff(offsets)) / 2) == views
    assert tracks.reprojection_rms(tracks.points) == pytest.approx(rms, abs=5e-4)
    rows = rows.astype(dtype)
    v = np.float64(run(bsvd.null_vector, device, rows, offsets=offsets)[0])

    factors = [np.linalg.svd(x, False) for x in np.split(np.float64(rows), offsets[1:-1])]
    s, exact = np.array([x[1] for x in factors]), np.array([x[2][3] for x in factors])
    errors = distances_but_for_sign(v, exact) * (s[:, 2] - s[:, 3]) / s[:, 0]
    assert errors.max() <= bound(dtype)

    # The file's points minimise the reprojection error, and these an algebraic one.
    points = v[:, :3] / v[:, 3:]
    by_lapack = tracks.reprojection_rms(exact[:, :3] / exact[:, 3:])
    assert tracks.reprojection_rms(points) == pytest.approx(by_lapack, abs=1e-4)
    assert rms < by_lapack < 1.1 * rms
    depths = tracks.in_cameras(tracks.points)[offsets[:-1] // 2, 2]
    gaps = np.linalg.norm(points - tracks.points, axis=1) / depths
    assert np.median(gaps) <= 2e-4
    assert gaps.max() <= 5e-3


# ---- Normals ----


@cache
def neighbourhoods(name, radius):
    """A text cloud, and its points within the radius of each as a CSR array."""
    text = data_file(f"data/{name}.pcd").read_text().partition("DATA ascii")[2]
    points = np.loadtxt(text.splitlines(), np.float32, usecols=(0, 1, 2))
    lists = cKDTree(points).query_ball_point(points, radius)
    return points, np.r_[0, np.cumsum([*map(len, lists)])], np.concatenate(lists)


@cache
def exact_components(name, radius):
    """The means, the roots of the variances and the normals, by LAPACK in float64."""
    points, offsets, indices = neighbourhoods(name, radius)
    results = []
    for patch in np.split(np.float64(points)[indices], offsets[1:-1]):
        shifted = patch - patch[0]  # exactly
        centred = np.r_[shifted - shifted.mean(0), np.zeros((2, 3))]
        _, s, vh = np.linalg.svd(centred, full_matrices=False)
        results.append((patch[0] + shifted.mean(0), s / np.sqrt(len(patch)), vh[2]))
    return [*map(np.array, zip(*results, strict=True))]


@pytest.mark.parametrize(("name", "radius"), [("lamppost", 0.2), ("sac_plane_test", 0.05)])
def test_normals_within_a_radius(device, dtype, name, radius):
    points, offsets, indices = neighbourhoods(name, radius)
    mean, variances, axes, _ = run(
        bsvd.pca, device, points.astype(dtype), offsets=offsets, indices=np.int32(indices)
    )
    exact_mean, roots, normals = exact_components(name, radius)
    largest, gaps = roots[:, 0], roots[:, 1] - roots[:, 2]
    # These bounds know nothing of the distance from the origin, which is up to 50 radii.
    assert np.all(abs(np.sqrt(np.float64(variances)) - roots).max(1) <= bound(dtype) * largest)
    assert np.all(distances_but_for_sign(axes[:, 2], normals) * gaps <= bound(dtype) * largest)
    assert np.mean(gaps > 0.1 * largest) > 0.5
    assert np.all(abs(mean - exact_mean).max(1) <= 2 * np.finfo(dtype).eps * abs(points).max(1))


# ---- The local step of as-rigid-as-possible deformation ----


@cache
def edges_of_spot():
    """The edges from each vertex at rest and after a twist, with their weights and offsets."""
    lines = [x.split() for x in data_file("data/spot.obj").read_text().splitlines()]
    rest = np.float64([x[1:] for x in lines if x[:1] == ["v"]])
    faces = np.array([[int(y.split("/")[0]) - 1 for y in x[1:]] for x in lines if x[:1] == ["f"]])
    graph = csr_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, 1).ravel())))
    starts, ends = graph.nonzero()
    twisted = Rotation.from_rotvec(rest[:, 1:2] * [0, 2, 0]).apply(rest)
    x, y = (vertices[ends] - vertices[starts] for vertices in (rest, twisted))
    return x, y, 1 / np.linalg.norm(x, axis=1), graph.indptr


def test_rotations_of_one_rings(device, dtype):
    *tables, offsets = edges_of_spot()
    tables = [x.astype(dtype) for x in tables]

    def fit(x, y, weights, center=False, **selection):
        return bsvd.procrustes(x, y, weights=weights, center=center, **selection)[:2]

    rotations, translations, *_ = run(fit, device, *tables, offsets=offsets)
    x, y, weights = map(np.float64, tables)
    covariances = np.add.reduceat(np.einsum("e,ei,ej->eij", weights, y, x), offsets[:-1])
    s = bsvd.svd(covariances, signed=True)[1]
    errors = np.linalg.norm(rotations - bsvd.nearest_rotation(covariances), axis=(1, 2))
    assert len(rotations) == 2930
    assert np.all(errors * (s[:, 1] + s[:, 2]) <= 8 * np.finfo(dtype).eps * s[:, 0])
    assert not translations.any()

    centred = fit(x, y, weights, center=True, offsets=offsets)[0]
    angles = Rotation.from_matrix(centred @ rotations.swapaxes(1, 2)).magnitude()
    assert np.degrees(angles.max()) > 10
