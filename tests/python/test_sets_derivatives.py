"""Derivatives of pca and of sets of rows in PyTorch, and its transforms and compilers."""

import warnings
from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, grad_and_value, jacfwd, jacrev, jvp, vjp
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import bsvd
from sets_support import (
    FUNCTIONS,
    ROWS,
    SELECTIONS,
    UNCENTRED,
    each,
    every_function,
    every_selection,
    every_variant,
    wrapped,
)
from support import (
    assert_same_bits,
    captured,
    cotangents,
    forward_and_backward,
    gaussian,
    host,
    leaf,
    orthonormal,
    to,
)

PCA, BOTH = FUNCTIONS["pca"], SELECTIONS["both"]
CHECK = {"atol": 1e-7, "rtol": 1e-7, "fast_mode": True}


def tensors(device, arrays):
    return tuple(to(device, x) for x in arrays)


def assert_close(found, expected, tolerance):
    for one, other in zip(map(host, found), map(host, expected), strict=True):
        assert np.isfinite(other).all()
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance * abs(other).max())


def assert_derivatives_match_differences(call, arrays):
    """Along one direction: the gradient, the tangent, and the second order in each mode."""

    def loss(*point):
        return sum((x * x.sin()).sum() for x in call(*point))

    point = tensors("cpu", arrays)
    moves = tensors("cpu", [gaussian(*x.shape, seed=9 + i) for i, x in enumerate(arrays)])
    first, step = grad_and_value(loss, tuple(range(len(point)))), 1e-6
    ahead, behind = (
        tree_leaves(first(*(x + t * y for x, y in zip(point, moves, strict=True))))
        for t in (step, -step)
    )
    differences = [(x - y) / (2 * step) for x, y in zip(ahead, behind, strict=True)]
    assert_close(tree_leaves(jvp(first, point, moves)[1]), differences, 1e-7)
    gradients, pullback = vjp(lambda *x: first(*x)[0], *point)
    slope = sum((x * y).sum() for x, y in zip(gradients, moves, strict=True))
    assert_close([*pullback(moves), slope], differences, 1e-7)


def test_pytorchs_own_checks():
    """They also batch the gradients, and leave some undefined."""
    leaves = [leaf("cpu", x) for x in PCA.arrays({}, d=2)]
    torch.manual_seed(0)
    batched = {"check_batched_grad": True, **CHECK}
    assert gradcheck(PCA, leaves, **batched, check_forward_ad=True)
    assert gradgradcheck(PCA, leaves, **batched)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("pca", "both"),
        ("null_vector", "offsets"),
        ("procrustes", "both"),
        ("pca of directions", "indices"),
        ("procrustes of directions", "dense"),
    ],
)
def test_both_modes_to_the_second_order(name, form):
    function, selection = (FUNCTIONS | UNCENTRED)[name], SELECTIONS[form]
    call, point = partial(function, **selection), function.arrays(selection)
    assert_derivatives_match_differences(call, point)


def test_without_weights_and_with_a_shared_table():
    function = FUNCTIONS["procrustes"]
    *tables, weights = function.arrays(BOTH, 2)
    for arrays in (tables, [*tables[:-1], tables[-1][0], weights]):
        assert_derivatives_match_differences(partial(function, **BOTH), arrays)


def tangents_in_both_modes(call, point, directions):
    """Each output's tangent from the formulas, and from the library's backward."""
    point, directions = tensors("cpu", point), tensors("cpu", directions)
    by_backward = [
        sum(
            torch.tensordot(x.double(), y.double(), y.ndim)
            for x, y in zip(row, directions, strict=True)
        )
        for row in jacrev(call, tuple(range(len(point))))(*point)
    ]
    return jvp(call, point, directions)[1], by_backward


def _heavy(points, weights):
    weights[[2, 3]] = 1e10
    return points, weights


def _ignored(points, weights):
    weights[[2, 3]], points[2] = 0, np.nan
    return points, weights


HARD = {
    "far": lambda x, w: (x + 1e4, w),
    "thin": lambda x, w: (x * [1, 1e-2, 1e-3] @ orthonormal(3, 3), w),
    "graded": lambda x, w: (x * [1, 1e-6, 1e-12], w),
    "flat": lambda x, w: (x * [1, 1, 0], w),
    "tiny": lambda x, w: (x * 1e-25, w),
    "heavy": _heavy,
    "ignored": _ignored,
}


@each("harden", HARD)
def test_float32_derivatives_of_hard_sets(harden):
    def call(*arrays):
        return PCA(*arrays, **SELECTIONS["offsets"])[::2]

    point = [x.astype(np.float32) for x in harden(*PCA.arrays({}))]
    sizes = np.nanstd(point[0].astype(float)), np.minimum(point[1], 1) + 0.1
    directions = [
        (x * y).astype(np.float32) for x, y in zip(PCA.arrays({}, seed=5), sizes, strict=True)
    ]
    exact = tangents_in_both_modes(
        call, *([x.astype(float) for x in y] for y in (point, directions))
    )
    assert_close(*exact, 1e-9)
    for found in tangents_in_both_modes(call, point, directions):
        assert_close(found, exact[1], 1e-4)


def in_the_points(call, points, direction):
    """For a loss of every output, the tangent of its gradient and its own."""

    def loss(x):
        return sum(y.flatten() @ torch.arange(1, y.numel() + 1).to(y).cos() for y in call(x))

    return jvp(grad_and_value(loss), (points,), (direction,))[1]


def with_weights(name, weights):
    """An operation on the first columns of a matrix. The others are y, for a fit."""
    if name == "scaled rows":
        return lambda x: [bsvd.null_vector(x[:, :3] * weights.to(x).sqrt()[:, None])]
    function = FUNCTIONS[name]
    return lambda x: function(*x.split(3, -1)[: function.tables], weights.to(x))


@pytest.mark.parametrize("name", [*FUNCTIONS, "scaled rows"])
def test_heavy_rows_cost_the_second_order_no_digits(name):
    point = tensors("cpu", gaussian(2, 12, 6, dtype=np.float32))
    weights = torch.ones(12)
    weights[: 2 if name in ("pca", "procrustes") else 1] = 1e8
    call = with_weights(name, weights)
    exact = in_the_points(call, *(x.double() for x in point))
    assert_close(in_the_points(call, *point), exact, 1e-4)


@pytest.mark.parametrize(
    ("name", "scale"), [("pca", 1e38), ("null_vector", 1e-42), ("procrustes", 1e38)]
)
def test_weights_of_any_scale_and_a_huge_row_of_weight_zero(name, scale):
    points, direction = tensors("cpu", 0.1 * gaussian(2, 12, 6, dtype=np.float32))
    weights = torch.ones(12)
    weights[0] = 0
    second, first = in_the_points(with_weights(name, weights[1:]), points[1:], direction[1:])
    points[0] = 1e38
    found = in_the_points(with_weights(name, scale * weights), points, direction)
    assert_close(found, [torch.cat([0 * second[:1], second]), first], 1e-5)


def test_a_far_row_of_weight_zero_spoils_no_derivative_in_other_weights():
    """Its square fits the type, but not once it is divided by a gap."""
    points = to("cpu", (gaussian(12, 3) * [1, 0.02, 0.01]).astype(np.float32))
    points[0], weights = 1e18, (torch.arange(12) > 0).float()

    def second(x, w):
        return jvp(grad(lambda w: bsvd.pca(x, w).axes[2, 1]), (w,), (w * x[:, 0].cos(),))[1]

    assert_close([second(points, weights)[1:]], [second(points[1:], weights[1:])], 1e-5)


def test_the_error_does_not_grow_with_the_length_of_a_set():
    """The variances' sum has the Hessian 2 (I - 11' / n) / n."""
    offsets = np.array([0, 5, 300, 40_000, 40_009])
    points, lengths = to("cpu", gaussian(offsets[-1], 1, dtype=np.float32)), np.diff(offsets)
    direction = torch.ones_like(points)
    direction[offsets[:-1]] += to("cpu", lengths[:, None])  # so that each set's mean is 2

    def loss(x):
        mean, variances, _ = bsvd.pca(x, offsets=offsets)
        return variances.sum(), mean

    second, of_mean = jvp(grad(loss, has_aux=True), (points,), (direction,))[1]
    np.testing.assert_allclose(of_mean, 2, rtol=2e-6)
    expected = 2 * (host(direction)[:, 0] - 2) / np.repeat(lengths, lengths)
    np.testing.assert_allclose(second[:, 0], expected, rtol=4e-6)


def grid(angle):
    """A regular grid, whose two largest variances are equal, in a turned plane."""
    points = np.array([[x, y, 0.0] for x in (-1, 0, 1) for y in (-1, 0, 1)])
    c, s = np.cos(angle), np.sin(angle)
    return points @ [[c, s, 0], [-s, c, 0], [0, 0, 1]] @ [[1, 0, 0], [0, c, s], [0, -s, c]]


@pytest.mark.parametrize(("name", "angle"), [("pca", 0.3), ("null_vector", 0)])
def test_the_normal_of_a_regular_grid_has_exact_derivatives(name, angle):
    """The reference is the dense null vector, whose formulas are others."""

    def loss(points):
        normal = FUNCTIONS[name](points, offsets=[0, 9])[-1].flatten()[-3:]
        return (normal * along).sum().sin()

    def reference(points):
        return (bsvd.null_vector(points - points.mean(0) * (name == "pca")) * along).sum().sin()

    points, along = tensors("cpu", [grid(angle), gaussian(3)])
    with warnings.catch_warnings():
        warnings.simplefilter("error", bsvd.DroppedTermWarning)
        assert_close([grad(loss)(points)], [grad(reference)(points)], 1e-13)
        seconds = [jacrev(grad(loss))(points)]
    seconds += [jacfwd(grad(loss))(points), jacfwd(jacfwd(loss))(points)]
    assert_close(seconds, [jacrev(grad(reference))(points)] * 3, 1e-13)


@pytest.mark.parametrize("mode", [jacrev, jacfwd])
def test_a_lost_term_gives_the_warning(mode):
    points = to("cpu", grid(0))
    with pytest.warns(bsvd.DroppedTermWarning):
        assert mode(lambda x: bsvd.pca(x).axes[0, 1])(points).isfinite().all()
    with pytest.warns(bsvd.DroppedTermWarning):
        mode(partial(bsvd.null_vector, indices=[0, 4, 8]))(points)
    with warnings.catch_warnings():
        warnings.simplefilter("error", bsvd.DroppedTermWarning)
        mode(lambda x: bsvd.pca(x).axes)(to("cpu", gaussian(9, 3)))


def test_a_second_derivative_of_tied_variances_gives_the_warning():
    loss = grad(lambda x: bsvd.pca(x).variances.square().sum())
    with pytest.warns(bsvd.DroppedTermWarning):
        jacrev(loss)(to("cpu", grid(0)))
    with warnings.catch_warnings():
        warnings.simplefilter("error", bsvd.DroppedTermWarning)
        loss(to("cpu", grid(0)))
        jacrev(loss)(to("cpu", gaussian(9, 3)))


@pytest.mark.parametrize(("outer", "inner"), [(jacfwd, jacfwd), (jacrev, jacrev), (jacrev, jacfwd)])
def test_a_third_derivative_of_pca_raises(outer, inner):
    with pytest.raises(NotImplementedError, match="third derivative of pca"):
        outer(inner(inner(lambda x: bsvd.pca(x).axes.sum())))(to("cpu", gaussian(3, 2)))


def derivatives(call, point):
    """The tangents, the gradients, and the tangents of those."""

    def gradients(*arrays):
        outputs, pullback = vjp(call, *arrays)
        return pullback(tuple(torch.ones_like(x) for x in outputs))

    directions = tuple(x.cos() for x in point)
    return jvp(call, point, directions)[1], *jvp(gradients, point, directions)


@each("function", {name: FUNCTIONS[name] for name in ("pca", "procrustes")})
def test_a_bad_set_spoils_no_derivative_of_another(function):
    """The offsets fall, and the sets beside that overlap."""
    point = tensors("cpu", function.arrays({})[:-1])
    indices = [*range(20), 20, 21, 22, ROWS]
    found = derivatives(partial(function, offsets=[0, 20, 1, 19, 19], indices=indices), point)
    alone = partial(function, indices=[range(20), [*range(1, 19), -1, -1]])
    expected = derivatives(alone, point)
    assert all(x[1::2].isnan().all() for x in found[0])
    assert_close([x[::2] for x in found[0]], expected[0], 1e-12)
    assert_close(found[1] + found[2], expected[1] + expected[2], 1e-12)

    tangents, *of_tables = derivatives(
        partial(function, offsets=[0, 20, 24], indices=indices), point
    )
    assert all(x[0].isfinite().all() and x[1].isnan().all() for x in tangents)
    for x in (x for order in of_tables for x in order):
        assert x.isnan().any(-1).nonzero().flatten().tolist() == [20, 21, 22]


@pytest.mark.parametrize(
    ("function", "selection"),
    [(PCA, {"offsets": [0]}), (FUNCTIONS["procrustes"], {"indices": np.zeros((0, 4), int)})],
)
def test_no_sets_give_derivatives_of_zero(function, selection):
    point = tensors("cpu", function.arrays({})[:-1])
    tangents, first, second = derivatives(partial(function, **selection), point)
    assert {len(x) for x in tangents} == {0}
    assert not any(x.any() for x in first + second)


def test_16_bit_derivatives_are_float32s_rounded():
    point = tuple(x.bfloat16() for x in tensors("cpu", PCA.arrays(BOTH)))
    found, exact = (
        sum(derivatives(partial(PCA, **BOTH), tuple(x.to(dtype) for x in point)), ())
        for dtype in (torch.bfloat16, torch.float32)
    )
    assert {x.dtype for x in found} == {torch.bfloat16}
    assert_close([x.float() for x in found], exact, 2 * torch.finfo(torch.bfloat16).eps)


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **keywords or {})
        self.size = max(self.size, result.numel() if torch.is_tensor(result) else 0)
        return result


def test_memory_grows_with_the_picks_and_not_with_the_longest_set():
    points, offsets = to("cpu", gaussian(2000, 3)), [*range(0, 1001, 10), 2000]
    with LargestTensor() as largest:
        derivatives(partial(PCA, offsets=offsets), (points,))
    assert points.numel() <= largest.size <= 3 * points.numel()


@every_function
@pytest.mark.parametrize("name", ["indices", "both"])
def test_vmap_over_each_argument(function, name, device):
    selection = wrapped(partial(to, device), SELECTIONS[name])
    arrays = [*tensors(device, function.arrays(SELECTIONS[name])), *selection.values()]

    def call(*given):
        reals, own = given[: -len(selection)], zip(selection, given[-len(selection) :], strict=True)
        outputs, pullback = vjp(partial(function, **dict(own)), *reals)
        return *outputs, *pullback(outputs)

    for index, x in enumerate(arrays):
        pair = [x, x.flip(0) if x.shape != (4,) else x + torch.tensor([1, 1, 0, 0], device=device)]
        dims = tuple(-1 if i == index else None for i in range(len(arrays)))
        before, after = arrays[:index], arrays[index + 1 :]
        found = torch.vmap(call, dims)(*before, torch.stack(pair, -1), *after)
        for place, one in enumerate(pair):
            assert_same_bits([y[place] for y in found], call(*before, one, *after))


class Sets(torch.nn.Module):
    def forward(self, x, offsets, indices, lists):
        fit = bsvd.procrustes(x, x * x, center=False, indices=lists)
        v = bsvd.null_vector(x, weights=x[:, 0].abs(), offsets=[0, 5, 20])
        return *bsvd.pca(x, offsets=offsets, indices=indices), fit.rotation, v


def _arguments(sets):
    rng = np.random.default_rng(sets)
    integers = rng.integers(0, 20, 7 * sets), rng.integers(0, 20, (sets, 2, 6), np.int32)
    return gaussian(20 + sets, 3), np.arange(sets + 1) * 7, *integers


def _results(function, x, *integers):
    return forward_and_backward(lambda x: function(x, *tensors("cpu", integers)), "cpu", x)


def test_one_compiled_graph_serves_any_number_of_sets():
    torch.compiler.reset()
    compiled = torch.compile(Sets(), backend="aot_eager", fullgraph=True, dynamic=True)
    for sets in (4, 9):
        with torch._dynamo.config.patch(error_on_recompile=True):
            found = _results(compiled, *_arguments(sets))
        assert_close(found, _results(Sets(), *_arguments(sets)), 1e-15)


def test_an_exported_program_reads_new_offsets():
    x, offsets, *others = _arguments(4)
    program = torch.export.export(Sets(), tensors("cpu", (x, offsets, *others))).module()
    offsets[1] = 5
    assert_close(
        _results(program, x, offsets, *others), _results(Sets(), x, offsets, *others), 1e-15
    )


def test_no_derivative_reads_the_offsets_on_the_host():
    """A meta tensor has no values."""
    for function in FUNCTIONS.values():
        call = partial(function, **wrapped(partial(to, "meta"), BOTH))
        point = tensors("meta", function.arrays(BOTH))
        assert jvp(call, point, point)[1][0].shape[0] == 3


def test_a_symbolic_trace_of_pca():
    points = to("cpu", gaussian(ROWS, 3))
    assert_same_bits(torch.fx.symbolic_trace(lambda x: PCA(x))(points), PCA(points))


def test_the_gradient_of_a_jagged_tensor():
    offsets, values = torch.tensor([0, 5, ROWS]), gaussian(ROWS, 3)
    jagged = partial(torch.nested.nested_tensor_from_jagged, offsets=offsets)
    found = forward_and_backward(lambda x: PCA(jagged(x)), "cpu", values)
    assert_same_bits(found, forward_and_backward(partial(PCA, offsets=offsets), "cpu", values))


@pytest.mark.gpu
@every_variant
@every_selection
def test_the_gpu_has_the_cpus_derivatives(function, selection, dtype):
    call, arrays = partial(function, **selection), function.arrays(selection, dtype=dtype)
    found, expected = (forward_and_backward(call, x, *arrays) for x in ("cuda", "cpu"))
    assert_same_bits(found, expected)
    if dtype == np.float64:
        found, expected = (sum(derivatives(call, tensors(x, arrays)), ()) for x in ("cuda", "cpu"))
        assert_close(found, expected, 1e-10)


@pytest.mark.gpu
@every_function
@pytest.mark.parametrize("name", ["indices", "offsets", "both"])
def test_a_captured_graph_replays_on_new_sets(function, name):
    def step():
        leaves = [x.detach().requires_grad_() for x in arrays]
        outputs = function(*leaves, **selection)
        return [x.detach() for x in outputs] + [*torch.autograd.grad(outputs, leaves, given)]

    arrays = tensors("cuda", function.arrays(SELECTIONS[name]))
    selection = wrapped(partial(to, "cuda"), SELECTIONS[name])
    given = cotangents(function(*arrays, **selection))
    graph, results = captured(step)
    for x in selection.values():
        x[1] += 1
    graph.replay()
    assert_same_bits(results, step())
