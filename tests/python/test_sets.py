"""pca, and sets of rows by offsets and indices: results, arguments and each kind of array."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse
import torch

import bsvd
from bsvd import Status
from sets_support import (
    FUNCTIONS,
    ROWS,
    SELECTIONS,
    UNCENTRED,
    every_function,
    every_selection,
    every_variant,
    gathered,
    stacked,
    wrapped,
)
from support import address, assert_same_bits, gaussian, host, orthonormal, raises, to

PCA = FUNCTIONS["pca"]
POINTS = gaussian(ROWS, 3)
INDICES = SELECTIONS["indices"]["indices"]
BOTH = SELECTIONS["both"]


def numpys_pca(points, weights, center=True):
    mean = np.average(points, 0, weights) * center
    _, s, vh = np.linalg.svd(np.sqrt(weights / weights.sum())[:, None] * (points - mean))
    return mean, s * s, vh * np.sign(vh[np.arange(len(vh)), abs(vh).argmax(-1)])[:, None]


def numpys_fit(x, y, weights, center=True):
    mean_x, mean_y = (np.average(points, 0, weights) * center for points in (x, y))
    x, y = x - mean_x, y - mean_y
    u, s, vh = np.linalg.svd(y.T * weights @ x)
    signs = np.r_[np.ones(len(s) - 1), np.sign(np.linalg.det(u @ vh))]
    rotation, scale = u * signs @ vh, s @ signs / (weights @ (x * x).sum(-1))
    return rotation, mean_y - scale * rotation @ mean_x, scale


def least_gap(name, *arrays):
    """What rounding is divided by, relative to the largest value."""
    *tables, weights = arrays
    center = name in ("pca", "procrustes")
    if len(tables) == 1:
        roots = np.sqrt(numpys_pca(*arrays, center)[1])
        return -np.diff(roots).max() / roots[0]
    x, y = (points - np.average(points, 0, weights) * center for points in tables)
    s = np.linalg.svdvals(y.T * weights @ x)
    return (s[-2] + s[-1] * np.sign(np.linalg.det(y.T * weights @ x))) / s[0]


REFERENCES = {
    "pca": numpys_pca,
    "null_vector": lambda *x: [numpys_pca(*x, center=False)[2][-1]],
    "procrustes": numpys_fit,
    "pca of directions": partial(numpys_pca, center=False),
    "procrustes of directions": partial(numpys_fit, center=False),
}


@pytest.mark.parametrize("name", REFERENCES)
@every_selection
def test_each_set_has_numpys_values_and_the_dense_calls_bits(name, selection, kind, dtype):
    function = (FUNCTIONS | UNCENTRED)[name]
    for d in (2, 3, 4):
        arrays = function.arrays(selection, d=d, dtype=dtype)
        *found, info = function(*(to(kind, x) for x in arrays), **selection, return_info=True)
        found = [host(x) if selection else host(x)[None] for x in found]
        sets = gathered(arrays, **selection)
        assert not host(info).any()
        assert_same_bits(found, stacked(function(*x) for x in sets))
        exact = stacked(REFERENCES[name](*(x.astype(float) for x in own)) for own in sets)
        gaps = np.array([least_gap(name, *(x.astype(float) for x in own)) for own in sets])
        for one, other in zip(found, exact, strict=True):
            errors = abs(one - other).reshape(len(sets), -1).max(-1) / max(1, abs(other).max())
            np.testing.assert_array_less(errors, 10 * np.finfo(dtype).eps / gaps)


@every_function
def test_weights_of_ones_change_nothing_and_zero_hides_nan(function):
    *tables, weights = function.arrays(BOTH)
    assert_same_bits(function(*tables, **BOTH), function(*tables, np.ones_like(weights), **BOTH))
    weights[BOTH["indices"] == 3] = 0
    expected = function(*tables, weights, **BOTH)
    tables[0][3] = weights[BOTH["indices"] == -1] = np.nan
    assert_same_bits(function(*tables, weights, **BOTH), expected)


def test_a_thin_set_far_from_the_origin_loses_no_digits():
    points = (gaussian(200, 3) * [1, 1e-2, 1e-3] @ orthonormal(3, 3) + 1e3).astype(np.float32)
    _, variances, axes = numpys_pca(points.astype(float), np.ones(200))
    found = bsvd.pca(points)
    np.testing.assert_allclose(np.sqrt(found.variances), np.sqrt(variances), rtol=0, atol=3e-7)
    np.testing.assert_allclose(found.axes, axes, rtol=0, atol=2e-5)


@every_variant
@pytest.mark.parametrize(
    "selection",
    [
        {"indices": [[0, 1, 2, 3], [0, 1, 2, ROWS], [4, 5, 6, 7]]},
        {"indices": [[0, 1, 2, 3], [0, 1, 2, -2], [4, 5, 6, 7]]},
        {"indices": [[0, 1, 2, 3], [0, 1, 2, 2**32], [4, 5, 6, 7]]},
        {"indices": [[0, 1, 2, 3], [-1] * 4, [4, 5, 6, 7]]},
        {"offsets": [0, 4, 4, 8]},
        {"offsets": [4, 8, 0, 4], "indices": [4, 5, 6, 7, 0, 1, 2, 3]},
    ],
    ids=["past the end", "negative", "huge", "no pick", "empty", "falling"],
)
def test_a_bad_set_hurts_only_itself(function, selection, kind):
    tables = function.arrays({})[:-1]
    *found, info = map(
        host, function(*(to(kind, x) for x in tables), **selection, return_info=True)
    )
    assert info.tolist() == [0, Status.INVALID, 0]
    assert all(np.isnan(x[1]).all() for x in found)
    assert_same_bits([x[::2] for x in found], function(*tables, offsets=[0, 4, 8]))


def test_one_point():
    found = PCA(POINTS, indices=[-1, 5], return_info=True)
    assert_same_bits(found, [POINTS[5], np.zeros(3), np.eye(3), np.int32(Status.NOT_UNIQUE)])


@every_function
def test_no_sets_and_no_rows(function):
    tables = function.arrays({})[:-1]
    for selection in ({"offsets": [0]}, {"indices": np.zeros((0, 4), int)}):
        assert {len(x) for x in function(*tables, **selection, return_info=True)} == {0}
    for selection in ({"offsets": [0, 0], "indices": []}, {"indices": [[]]}, {"offsets": [0, 1]}):
        info = function(*(x[:0] for x in tables), **selection, return_info=True)[-1]
        assert info.tolist() == [Status.INVALID]


@pytest.mark.parametrize(
    ("name", "form"),
    [("pca", "both"), ("pca", "indices"), ("null_vector", "offsets"), ("procrustes", "indices")],
)
def test_every_framework_gives_numpys_bits(name, form, framework):
    function, selection = FUNCTIONS[name], SELECTIONS[form]
    arrays = function.arrays(selection)
    expected = function(*arrays, **selection, return_info=True)
    for given in (selection, wrapped(framework.wrap, selection)):
        found = function(*map(framework.wrap, arrays), **given, return_info=True)
        assert_same_bits([framework.unwrap(x) for x in found], expected)


def test_indices_with_any_number_of_dimensions(framework):
    points, weights = PCA.arrays(SELECTIONS["indices"])
    expected = PCA(points, weights, indices=INDICES, return_info=True)
    for pick in (lambda x: x.reshape(2, 2, *x.shape[1:]), lambda x: x[1, ...]):
        arrays = [framework.wrap(x) for x in (points, pick(weights), pick(INDICES))]
        found = PCA(*arrays[:2], indices=arrays[2], return_info=True)
        assert_same_bits([framework.unwrap(x) for x in found], [pick(x) for x in expected])


def test_other_integers_do_not_wrap_round(framework):
    def call(indices):
        found = PCA(framework.wrap(POINTS), indices=framework.wrap(indices), return_info=True)
        return [framework.unwrap(x) for x in found]

    assert_same_bits(call(INDICES.astype(np.int8)), call(INDICES))
    for dtype in (np.uint8, np.uint32, np.uint64):
        indices = np.array([[0, 1, 2, 3], [0, 1, 2, np.iinfo(dtype).max]], dtype)
        assert call(indices)[-1].tolist() == [0, Status.INVALID]
    for dtype in (np.float32, bool):
        with raises(TypeError, "indices has element type", "must hold integers"):
            call(INDICES.astype(dtype))


def test_wider_weights_are_not_narrowed(framework):
    points, weights = PCA.arrays(BOTH, dtype=np.float32)
    points[BOTH["indices"][20]] = 1e30
    weights = weights.astype(float) * 1e100
    *exact, _ = PCA(points.astype(float), weights, **BOTH, return_info=True)
    with np.errstate(over="ignore"):
        expected = [x.astype(np.float32) + np.float32(0) for x in exact]
        found = PCA(*map(framework.wrap, (points, weights)), **BOTH, return_info=True)
        *found, info = map(framework.unwrap, found)
    assert_same_bits(found, expected)
    assert ((info & Status.OVERFLOW) != 0).tolist() == np.isinf(expected[1]).any(-1).tolist()
    assert info[1] & Status.OVERFLOW


@every_function
def test_16_bits_are_computed_in_float32(function, kind):
    arrays = function.arrays(BOTH, dtype=np.float16)
    expected = function(*(x.astype(np.float32) for x in arrays), **BOTH)
    found = function(*(to(kind, x) for x in arrays), **BOTH)
    assert_same_bits(found, [x.astype(np.float16) for x in expected])


@every_function
@pytest.mark.parametrize("name", ["indices", "offsets", "both"])
def test_a_batch_of_tables(function, name, kind):
    """The batch dimensions of a call on the transposes do not merge."""
    selection, batch = SELECTIONS[name], (2,) * 5
    arrays = function.arrays(selection, *batch)
    shared = {key: x[(None,) * 5] for key, x in selection.items()}
    views = [to(kind, x).swapaxes(0, 4).swapaxes(1, 3) for x in arrays]
    found = function(*views, **shared, return_info=True)
    expected = function(*(x[1, 1, 0, 0, 0] for x in arrays), **selection, return_info=True)
    assert_same_bits([x[0, 0, 0, 1, 1] for x in found], expected)


@pytest.mark.parametrize("integer", [np.int32, np.int64])
def test_strided_integers_are_read_in_place(integer, kind, addresses):
    points = to(kind, POINTS)
    both = {name: to(kind, x.astype(integer).repeat(2))[::2] for name, x in BOTH.items()}
    columns = {"indices": to(kind, INDICES.T.astype(integer, order="C")).T}
    for given, plain in ((both, BOTH), (columns, SELECTIONS["indices"])):
        found = PCA(points, **given)
        assert {address(x) for x in (points, *given.values())} <= set(addresses)
        assert_same_bits(found, PCA(POINTS, **plain))


def test_lists_and_swapped_bytes():
    expected = PCA(POINTS, **BOTH)
    for convert in (np.ndarray.tolist, lambda x: x.astype(">i4")):
        assert_same_bits(PCA(POINTS, **wrapped(convert, BOTH)), expected)


@pytest.mark.parametrize("kind", ["numpy"])
def test_a_csr_array_is_read_in_place(addresses):
    csr = scipy.sparse.csr_array(np.maximum(gaussian(4, ROWS), 0))
    found = PCA(POINTS, csr.data, offsets=csr.indptr, indices=csr.indices)
    assert {address(x) for x in (csr.data, csr.indptr, csr.indices)} <= set(addresses)
    assert_same_bits(found, stacked(PCA(POINTS[x > 0], x[x > 0]) for x in csr.toarray()))
    assert_same_bits(PCA(POINTS, csr.data, indices=csr), found)
    with raises(TypeError, "format csc", "tocsr()"):
        PCA(POINTS, indices=csr.tocsc())
    with raises(ValueError, "indices has offsets of its own", "the argument offsets"):
        PCA(POINTS, indices=csr, offsets=[0, 1])
    with raises(TypeError, "weights is a sparse array"):
        PCA(POINTS, csr, indices=csr)


@pytest.mark.gpu
def test_a_csr_array_of_cupy():
    cupy, sparse = pytest.importorskip("cupy"), pytest.importorskip("cupyx.scipy.sparse")
    csr = scipy.sparse.csr_matrix(np.maximum(gaussian(4, ROWS), 0))
    found = PCA(cupy.asarray(POINTS), indices=sparse.csr_matrix(csr))
    assert_same_bits([x.get() for x in found], PCA(POINTS, indices=csr))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_csr_tensor(device):
    csr = to(device, np.maximum(gaussian(4, ROWS), 0)).to_sparse_csr()
    expected = PCA(POINTS, offsets=host(csr.crow_indices()), indices=host(csr.col_indices()))
    assert_same_bits(PCA(to(device, POINTS), indices=csr), expected)


@every_function
@pytest.mark.parametrize("kind", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_jagged_tensors_are_read_in_place(function, kind, addresses):
    arrays, offsets = function.arrays({}), np.array([0, 5, 22, ROWS])
    expected, own = function(*arrays, offsets=offsets), to(kind, offsets)
    jagged = [torch.nested.nested_tensor_from_jagged(to(kind, x), own) for x in arrays]
    values = [x.values() for x in jagged]
    assert_same_bits(function(*jagged), expected)
    assert {address(x) for x in (*values, own)} <= set(addresses)
    assert_same_bits(function(*values, offsets=jagged[0].offsets()), expected)
    doubled = function(*(2 * x for x in arrays[:-1]), offsets=offsets)
    assert_same_bits(function(*(2 * x for x in jagged[:-1])), doubled)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_the_jagged_tensors_that_are_refused():
    points, offsets = torch.tensor(POINTS), torch.tensor([0, 5, ROWS])
    jagged = partial(torch.nested.nested_tensor_from_jagged, points)
    with raises(ValueError, "points is a jagged tensor with holes"):
        bsvd.pca(jagged(offsets, torch.tensor([4, 9])))
    with raises(ValueError, "jagged points must have shape (B, j, d)"):
        bsvd.pca(jagged(offsets).transpose(1, 2))
    with raises(ValueError, "y has offsets of its own", "those of x"):
        bsvd.procrustes(jagged(offsets), jagged(offsets.clone()))
    with raises(ValueError, "a is jagged, so takes no indices"):
        bsvd.null_vector(jagged(offsets), indices=[0, 1])
    with raises(TypeError, "points is nested", "torch.jagged"):
        bsvd.pca(torch.nested.nested_tensor([points, points[1:]]))


@pytest.mark.parametrize(
    ("points", "keywords", "exception", "words"),
    [
        (POINTS[0], {}, ValueError, ["points must have shape (..., n, d)", "(3,)"]),
        (POINTS[0], {"indices": [0]}, ValueError, ["points must have shape (..., n, d)"]),
        (POINTS[:, :0], {}, ValueError, ["d at least 1"]),
        (np.ones((2, 513)), {}, ValueError, ["512"]),
        (POINTS, {"offsets": []}, ValueError, ["offsets must have B + 1 entries"]),
        (POINTS, {"offsets": 3}, ValueError, ["offsets must have B + 1 entries"]),
        (POINTS, {"indices": 3}, ValueError, ["indices must have shape (..., k)"]),
        (POINTS, {"offsets": [0, 1], "indices": 3}, ValueError, ["indices must have shape"]),
        (POINTS[None], {"indices": [0, 1]}, ValueError, ["starts with the 1 batch dimensions"]),
        (gaussian(2, ROWS, 3), {"indices": INDICES[:, None]}, ValueError, ["do not broadcast"]),
        (POINTS, {"weights": np.ones(5)}, ValueError, ["weights must have shape (..., n)"]),
        (POINTS, {"weights": np.ones(ROWS), "indices": INDICES}, ValueError, ["each of indices"]),
        (POINTS, {"weights": np.ones(ROWS), "indices": [0, 1]}, ValueError, ["each of indices"]),
        (POINTS, {"offsets": [0.0, 5.0]}, TypeError, ["offsets has element type float64"]),
        (POINTS, {"indices": [[0, 1], [2]]}, ValueError, ["rectangular", "offsets, or pad"]),
        (POINTS, {"indices": np.array([[0], []], object)}, TypeError, ["offsets, or pad"]),
        (POINTS, {"indices": [2**70]}, TypeError, ["must hold integers"]),
        (POINTS, {"indices": torch.tensor(INDICES)}, TypeError, ["of one framework"]),
        (POINTS, {"center": np.zeros(3)}, TypeError, ["center", "must be a bool"]),
    ],
)
def test_errors(points, keywords, exception, words):
    with raises(exception, *words):
        bsvd.pca(points, **keywords)


@pytest.mark.gpu
def test_a_tensor_of_indices_must_be_on_the_points_device():
    with raises(ValueError, "points and indices must be on one device"):
        bsvd.pca(to("cuda", POINTS), indices=to("cpu", INDICES))


def test_dask_keeps_the_chunks_of_indices_and_of_tables():
    da = pytest.importorskip("dask.array")
    indices = da.from_array(INDICES, chunks=(1, 4))
    assert bsvd.pca(POINTS, indices=indices).axes.chunks == ((1,) * 4, (3,), (3,))
    some = bsvd.pca(POINTS, indices=indices[indices[:, 0] != INDICES[0, 0]]).axes
    assert_same_bits(some.compute(), bsvd.pca(POINTS, indices=INDICES[1:]).axes)

    tables = gaussian(2, ROWS, 3)
    for selection, count in ((BOTH, 3), ({"indices": INDICES[None]}, 4)):
        mean = bsvd.pca(da.from_array(tables, chunks=(1, 7, 3)), **selection).mean
        assert mean.chunks == ((1, 1), (count,), (3,))
        assert_same_bits(mean.compute(), bsvd.pca(tables, **selection).mean)
