"""JAX's derivatives: reverse mode with PyTorch's bits, forward mode, and higher orders."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import bsvd
from jax_support import (
    CASES,
    MAIN_CASES,
    assert_same_bits,
    cotangents,
    in_pytorch,
    outputs_and_gradients,
    put,
)
from support import gaussian, square

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
every_operation = pytest.mark.parametrize("case", MAIN_CASES.values(), ids=MAIN_CASES)


@pytest.fixture(autouse=True)
def _compile_quickly_for_the_cpu(request):
    """Machine code for these long programs would take far longer to optimise than to run."""
    jax.config.update("jax_disable_most_optimizations", not request.node.get_closest_marker("gpu"))
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def operations_in(function, *arrays):
    """Each call in the compiled program: the C function, and the bits of its present arguments."""
    program = jax.jit(function).lower(*arrays).compile().as_text()
    found = re.findall(r'operation = \\?"bsvd_(\w+).*?present = (\d+)', program)
    return sorted((name, int(present)) for name, present in found)


def central_difference(function, arrays, directions, step=1e-6):
    ahead, behind = (
        function(*(x + sign * step * d for x, d in zip(arrays, directions, strict=True)))
        for sign in (1, -1)
    )
    return jax.tree.map(lambda x, y: (x - y) / (2 * step), ahead, behind)


def assert_close(actual, expected, tolerance):
    """Compares two trees, relative to the largest entry of each expected array."""
    for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert x.shape == y.shape
        assert np.abs(x - y).max() <= tolerance * np.abs(y).max()


def loss_of(case):
    """Not linear in the outputs, so that a second derivative has all its terms."""

    def loss(*arrays):
        outputs = case(*arrays)
        pairs = zip(cotangents(outputs), outputs, strict=True)
        return sum(jnp.sum(jnp.sin(weight * x)) for weight, x in pairs)

    return loss


@every_case
def test_gradients_have_pytorchs_bits(device, case):
    inputs = [case.inputs(2, 5, dtype=dtype) for dtype in (np.float32, np.float64, np.float16)]
    compiled = jax.jit(lambda all_types: [outputs_and_gradients(case, *x) for x in all_types])
    assert_same_bits(compiled(put(device, inputs)), [in_pytorch(case, *x) for x in inputs], device)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("matmul", [(4, 1, 2, 3), (5, 3, 2)]),
        ("matmul", [(3,), (6, 3, 2)]),
        ("procrustes", [(6, 3), (4, 1, 6, 3), (5, 6)]),
        ("svd", [(2, 300, 7)]),
        ("polar", [(2, 40, 35)]),
    ],
)
def test_broadcast_and_large_gradients_have_pytorchs_bits(device, name, shapes):
    inputs = [abs(gaussian(*shape, dtype=np.float32, seed=i)) for i, shape in enumerate(shapes)]
    actual = jax.jit(partial(outputs_and_gradients, CASES[name]))(*put(device, inputs))
    assert_same_bits(actual, in_pytorch(CASES[name], *inputs), device)


@pytest.mark.parametrize("tie_rtol", [None, 0.3])
def test_gradient_without_jit_is_svd_backward(device, dtype, tie_rtol):
    a = gaussian(30, 4, 3, dtype=dtype)
    a[0] = np.eye(4, 3)
    a[1] *= np.finfo(dtype).tiny * 8
    factors = bsvd.svd(a)
    expected = bsvd.svd_backward(*factors, *cotangents(factors), tie_rtol=tie_rtol)
    function = partial(CASES["full_svd"], tie_rtol=tie_rtol)
    assert_same_bits(outputs_and_gradients(function, put(device, a))[-1], expected, device)


def test_unused_outputs_send_no_zeros_and_the_forward_runs_once():
    a = gaussian(4, 3, 3)
    calls = operations_in(jax.grad(lambda a: bsvd.svd(a).S.sum()), a)
    assert calls == [("svd", 0b1111), ("svd_backward", 0b1010111)]
    calls = operations_in(jax.grad(lambda a: bsvd.polar(a).P.sum()), a)
    assert calls == [("polar_backward", 0b1101)]


def test_gradients_that_nobody_wants_are_not_computed():
    x, y, weights = CASES["procrustes"].inputs(2)
    gradient = jax.grad(lambda y: bsvd.procrustes(x, y, weights).rotation.sum())
    assert operations_in(gradient, y) == [("procrustes_backward", 0b010_001_111)]


@pytest.mark.parametrize("name", ["svd", "procrustes", "spectral"])
def test_status_beside_derivatives(name):
    case = CASES[name]
    inputs = case.inputs(3)

    def with_status(*arrays):
        *outputs, info = case(*arrays, return_info=True)
        return outputs, info

    outputs, pullback, info = jax.vjp(with_status, *inputs, has_aux=True)
    assert info.tolist() == [0, 0, 0]
    assert_same_bits([*outputs, *pullback(cotangents(outputs))], in_pytorch(case, *inputs))
    _, (_, of_info) = jax.jvp(with_status, inputs, inputs)
    assert of_info.dtype == jax.dtypes.float0


@every_operation
def test_vmap_inside_and_outside_of_the_gradient(case):
    inputs = case.inputs(4)
    expected = in_pytorch(case, *inputs)
    assert_same_bits(jax.jit(partial(outputs_and_gradients, jax.vmap(case)))(*inputs), expected)

    def gradients(arrays, of_outputs):
        return jax.vjp(case, *arrays)[1](of_outputs)

    actual = jax.jit(jax.vmap(gradients))(inputs, cotangents(case(*inputs)))
    assert_same_bits(actual, expected[-len(inputs) :])


@every_case
def test_forward_mode(case):
    inputs, directions = case.inputs(3), case.inputs(3, seed=1)
    outputs, tangents = jax.jit(partial(jax.jvp, case))(inputs, directions)
    assert_same_bits(outputs, case(*inputs))
    assert_close(tangents, central_difference(case, inputs, directions), 1e-7)


@every_operation
def test_jacobians_agree(case):
    inputs = case.inputs()
    every = tuple(range(len(inputs)))
    forward, reverse = (jax.jit(mode(case, every))(*inputs) for mode in (jax.jacfwd, jax.jacrev))
    assert_close(forward, reverse, 1e-12)


@pytest.mark.parametrize("name", ["matmul", "procrustes"])
def test_forward_mode_in_one_broadcast_operand(name):
    first, *_ = CASES[name].inputs()
    _, *others = CASES[name].inputs(4)

    def function(first):
        return CASES[name](first, *others)

    direction = gaussian(*first.shape, seed=5)
    _, tangents = jax.jit(partial(jax.jvp, function))([first], [direction])
    assert_close(tangents, central_difference(function, [first], [direction]), 1e-7)


@pytest.mark.parametrize("name", ["svd", "nearest_rotation", "spectral"])
def test_forward_mode_of_16_bits_is_that_of_float32_rounded(name):
    halves = [CASES[name].inputs(3, dtype=np.float16, seed=seed) for seed in (0, 1)]
    function = jax.jit(partial(jax.jvp, CASES[name]))
    _, tangents = function(*halves)
    _, expected = function(*jax.tree.map(np.float32, halves))
    assert {x.dtype for x in tangents} == {np.dtype(np.float16)}
    assert_close(tangents, expected, np.finfo(np.float16).eps)


@every_case
def test_second_derivatives(case):
    """The Hessian times a direction, by each of the four compositions of the two modes."""
    inputs, directions = case.inputs(2), case.inputs(2, seed=1)
    loss, every = loss_of(case), tuple(range(len(inputs)))
    gradient = jax.grad(loss, every)

    def slope(*arrays):
        return jax.jvp(loss, arrays, tuple(directions))[1]

    @jax.jit
    def products(*arrays):
        return (
            jax.jvp(gradient, arrays, tuple(directions))[1],
            jax.vjp(gradient, *arrays)[1](tuple(directions)),
            jax.grad(slope, every)(*arrays),
            jax.jvp(slope, arrays, tuple(directions))[1],
        )

    first, second, third, curvature = products(*inputs)
    assert_close(first, central_difference(jax.jit(gradient), inputs, directions), 1e-6)
    assert_close([second, third], [first, first], 1e-12)
    assert_close(curvature, sum(map(np.vdot, first, directions)), 1e-12)


@pytest.mark.parametrize(("outer", "inner"), [(jax.jacfwd, jax.jacrev), (jax.jacrev, jax.jacfwd)])
def test_hessian_of_a_rotation_at_the_identity(outer, inner):
    loss, a = loss_of(CASES["nearest_rotation"]), np.eye(3)
    hessian = jax.jit(outer(inner(loss)))(a).reshape(9, 9)
    gradient = jax.jit(jax.grad(loss))
    rows = [central_difference(gradient, [a], [d]).ravel() for d in np.eye(9).reshape(9, 3, 3)]
    assert_close(hessian, np.stack(rows), 1e-7)
    assert_close(hessian, hessian.T, 1e-12)


@pytest.mark.gpu
def test_hessian_on_a_gpu():
    function, a = jax.jit(jax.hessian(loss_of(CASES["nearest_rotation"]))), np.eye(3)
    hessian = function(put("cuda", a))
    assert hessian.devices() == {jax.devices("cuda")[0]}
    assert_close(np.asarray(hessian), np.asarray(function(a)), 1e-12)


@every_operation
def test_no_product_in_a_derivative_is_xlas(case):
    """Those would be TF32 on a GPU."""
    inputs = case.inputs(dtype=np.float32)
    program = jax.jit(jax.hessian(loss_of(case))).lower(*inputs).as_text()
    assert "custom_call @bsvd" in program
    assert "dot_general" not in program


def test_spectral_is_exact_at_ties_and_reaches_the_parameters_of_f():
    weights = gaussian(2, 3, 3)

    def loss(a, rate, framework=jnp):
        y = bsvd.spectral(a, lambda s: framework.expm1(rate * s))
        return (y * weights).sum()

    inputs = [np.stack([np.eye(3), gaussian(3, 3)]), np.float64(0.7)]
    directions = [gaussian(2, 3, 3, seed=1), np.float64(-0.4)]
    expected = central_difference(partial(loss, framework=np), inputs, directions)
    gradients = jax.jit(jax.grad(loss, (0, 1)))(*inputs)
    assert_close(sum(map(np.vdot, gradients, directions)), expected, 1e-7)
    assert_close(jax.jit(partial(jax.jvp, loss))(inputs, directions)[1], expected, 1e-7)

    only_rate = central_difference(partial(loss, inputs[0], framework=np), inputs[1:], [1.0])
    assert_close(jax.grad(partial(loss, put("cpu", inputs[0])))(inputs[1]), only_rate, 1e-7)


def test_gradient_of_spectrals_parameters_has_pytorchs_bits():
    def scaled(a, factors):
        return [bsvd.spectral(a, lambda s: s * factors)]

    inputs = [gaussian(4, 5, 3), gaussian(4, 3)]
    assert_same_bits(outputs_and_gradients(scaled, *inputs), in_pytorch(scaled, *inputs))


def test_second_derivatives_in_spectrals_parameters():
    def loss(a, rate):
        return jnp.sin(bsvd.spectral(a, lambda s: jnp.expm1(rate * s))).sum()

    gradient = jax.jit(jax.grad(loss, (0, 1)))
    inputs, directions = [gaussian(4, 3), np.float64(0.3)], [gaussian(4, 3, seed=1), 0.5]
    actual = jax.jvp(gradient, inputs, directions)[1]
    assert_close(actual, central_difference(gradient, inputs, directions), 1e-6)


def test_spectral_of_a_custom_vjp():
    f = jax.custom_vjp(square)
    f.defvjp(lambda s: (square(s), s), lambda s, gradient: (2 * s * gradient,))
    a = gaussian(4, 3, 3)
    actual = jax.jit(partial(outputs_and_gradients, lambda a: [bsvd.spectral(a, f)]))(a)
    assert_same_bits(actual, in_pytorch(CASES["spectral"], a))
    assert_same_bits(jax.jit(partial(bsvd.spectral, f=f))(a), actual[0])


def test_spectral_of_an_f_without_curvatures_has_one_derivative():
    f = jax.custom_jvp(square)
    f.defjvps(lambda direction, _, s: direction * jax.pure_callback(partial(np.multiply, 2), s, s))
    a = gaussian(3, 3)
    actual = outputs_and_gradients(lambda a: [bsvd.spectral(a, f)], a)
    assert_same_bits(actual, in_pytorch(CASES["spectral"], a))
    with pytest.raises((NotImplementedError, ValueError), match=r"needs one of f|callbacks"):
        jax.hessian(lambda a: bsvd.spectral(a, f).sum())(a)


def test_spectral_of_an_f_without_slopes_has_a_value_but_no_derivative():
    def f(s):
        return jax.pure_callback(np.sqrt, jax.ShapeDtypeStruct(s.shape, s.dtype), s)

    a = gaussian(4, 3, 3)
    assert_same_bits(jax.jit(partial(bsvd.spectral, f=f))(a), bsvd.spectral(a, np.sqrt))
    with pytest.raises(NotImplementedError, match="needs one of f"):
        jax.grad(lambda a: bsvd.spectral(a, f).sum())(a)


@pytest.mark.parametrize("name", ["svd", "nearest_rotation", "spectral"])
def test_gradient_through_scan_and_checkpoint(name):
    case = CASES[name]

    def scanned(a):
        return jax.lax.map(jax.checkpoint(case), a)

    inputs = case.inputs(4)
    assert_same_bits(outputs_and_gradients(scanned, *inputs), in_pytorch(case, *inputs))


def test_derivatives_of_svd_backward():
    factors = bsvd.svd(gaussian(2, 4, 3), full_matrices=False)
    inputs = [*factors, *cotangents(factors)]
    leaves = [torch.tensor(x, requires_grad=True) for x in inputs]
    weights = gaussian(2, 4, 3, seed=3)
    expected = torch.autograd.grad(bsvd.svd_backward(*leaves), leaves, torch.tensor(weights))
    actual = jax.jit(lambda *x: jax.vjp(bsvd.svd_backward, *x)[1](weights))(*inputs)
    assert_close(actual, [x.numpy() for x in expected], 1e-12)


def test_linear_operations_can_be_transposed():
    a, b, grad_c = gaussian(4, 2, 3), gaussian(3, 5), gaussian(4, 2, 5)
    (actual,) = jax.linear_transpose(partial(bsvd.matmul, a), b)(grad_c)
    assert_same_bits(actual, jax.vjp(partial(bsvd.matmul, a), b)[1](grad_c))

    outputs, pullback = jax.vjp(CASES["full_svd"], a)
    direction = gaussian(*a.shape, seed=1)
    (tangents,) = jax.jit(jax.linear_transpose(pullback, outputs))((direction,))
    assert_close(tangents, jax.jvp(CASES["full_svd"], [a], [direction])[1], 1e-14)

    with pytest.raises(NotImplementedError, match="svd is not linear in a"):
        jax.linear_transpose(bsvd.svdvals, a)(gaussian(4, 2))


def test_a_point_of_weight_zero_stays_out_of_both_modes():
    case = CASES["procrustes"]
    x, y, weights = case.inputs()
    x[0], weights[0] = np.nan, 0
    directions = case.inputs(seed=1)
    directions[2][0] = 0
    tangents = jax.jvp(case, [x, y, weights], directions)[1]
    without = [[array[1:] for array in arrays] for arrays in ([x, y, weights], directions)]
    assert_close(tangents, jax.jvp(case, *without)[1], 1e-13)
    assert_same_bits(outputs_and_gradients(case, x, y, weights), in_pytorch(case, x, y, weights))


def along(function, direction, order):
    """A derivative of the function along one direction, by forward mode over reverse mode."""
    if order == 1:
        return lambda a: jnp.vdot(jax.grad(function)(a), direction)
    return lambda a: jax.jvp(along(function, direction, order - 1), [a], [direction])[1]


@pytest.mark.parametrize("name", ["svd", "nearest_rotation"])
def test_third_derivatives(name):
    loss, (a,), (direction,) = (
        loss_of(CASES[name]),
        CASES[name].inputs(),
        CASES[name].inputs(seed=1),
    )
    expected = central_difference(jax.jit(along(loss, direction, 2)), [a], [direction])
    assert_close(jax.jit(along(loss, direction, 3))(a), expected, 1e-6)


@pytest.mark.parametrize("name", ["null_vector", "pinv", "spectral"])
def test_third_derivatives_that_are_not_implemented_raise(name):
    (a,) = CASES[name].inputs()
    for outer in (jax.jacfwd, jax.grad):
        with pytest.raises(NotImplementedError, match=f"no third derivative of {name}"):
            jax.jit(outer(along(loss_of(CASES[name]), a, 2))).lower(a)


@pytest.mark.parametrize(
    "loss",
    [
        lambda linalg, a: jnp.sum(linalg.svd(a, hermitian=True).U ** 4),
        lambda linalg, a: jnp.sum(linalg.pinv(a, hermitian=True) * gaussian(3, 3, seed=1)),
    ],
    ids=["svd", "pinv"],
)
def test_hermitian_gives_the_symmetric_gradient_of_jax_numpy(loss):
    a = jnp.asarray(gaussian(3, 3) + gaussian(3, 3).T)
    expected = jax.grad(partial(loss, jnp.linalg))(a)
    np.testing.assert_allclose(jax.grad(partial(loss, bsvd))(a), expected, rtol=1e-11, atol=0)
    with pytest.raises(ValueError, match=r"square.*\(2, 3\)"):
        loss(bsvd, a[:2])


@every_operation
def test_no_derivative_relies_on_implicit_promotion(case):
    inputs = case.inputs(2, dtype=np.float32)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        hessian = jax.eval_shape(jax.hessian(lambda *x: case(*x)[0].sum()), *inputs)
    assert (hessian.shape, hessian.dtype) == (inputs[0].shape * 2, np.float32)
