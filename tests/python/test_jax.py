"""JAX arrays give NumPy's bits, alone and under jit and vmap, and misuse raises."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import bsvd
from array_support import assert_a_mask_takes_the_points_type
from bsvd._jax.lowering import register_handlers
from jax_support import ALL_CASES, CASES, assert_same_bits, put
from support import gaussian, run_python, run_snippets

every_case = pytest.mark.parametrize("case", ALL_CASES.values(), ids=ALL_CASES)


@every_case
def test_numpys_bits_in_every_type(device, case):
    types = (np.float32, np.float64, np.float16, jnp.bfloat16)
    inputs = [case.inputs(2, 19, dtype=dtype) for dtype in types]
    outputs = jax.jit(lambda all_types: [case(*x) for x in all_types])(put(device, inputs))
    assert_same_bits(outputs, [case(*x) for x in inputs], device)


@every_case
def test_one_matrix_without_jit(device, case):
    inputs = case.inputs(dtype=np.float32)
    assert_same_bits(case(*put(device, inputs)), case(*inputs), device)


@pytest.mark.parametrize("name", [name for name in ALL_CASES if name != "matmul"])
def test_status(device, name):
    case = ALL_CASES[name]
    inputs = case.inputs(2, 3, dtype=np.float32)
    inputs[0][1, 1, 0, 0] = np.nan
    outputs = jax.jit(partial(case, return_info=True))(*put(device, inputs))
    assert_same_bits(outputs, case(*inputs, return_info=True), device)
    assert outputs[-1].tolist() == [[0, 0, 0], [0, bsvd.Status.NOT_FINITE, 0]]


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (bsvd.svd, {"max_sweeps": 1}),
        (bsvd.nearest_rotation, {"tie_rtol": 0.5}),
        (bsvd.pinv, {"rtol": 0.3}),
    ],
)
def test_options_arrive(device, function, keywords):
    a = gaussian(20, 4, 4)
    expected = function(a, return_info=True, **keywords)
    assert_same_bits(function(put(device, a), return_info=True, **keywords), expected, device)
    defaults = jax.tree.leaves(function(a, return_info=True))
    assert not all(map(np.array_equal, jax.tree.leaves(expected), defaults))


@pytest.mark.parametrize("wanted", [(0,), (1,), (2,), (0, 2), (0, 1, 2), ()])
def test_svd_backward_with_absent_gradients(device, wanted):
    factors = bsvd.svd(gaussian(7, 5, 3, dtype=np.float32), full_matrices=False)
    gradients = [
        gaussian(*x.shape).astype(np.float16) if index in wanted else None
        for index, x in enumerate(factors)
    ]
    actual = bsvd.svd_backward(*put(device, [*factors, *gradients]))
    assert_same_bits(actual, bsvd.svd_backward(*factors, *gradients), device)


def test_subnormal_numbers_are_kept(device, dtype):
    """The batch is large enough for the library to start threads from one of JAX's."""
    a = gaussian(20000, 3, 3, dtype=dtype) * (np.finfo(dtype).tiny / 64)
    expected = bsvd.svd(a)
    assert 0 < expected.S[:, 0].min() < expected.S.max() < np.finfo(dtype).tiny
    assert_same_bits(jax.jit(bsvd.svd)(put(device, a)), expected, device)


def test_jax_flushes_after_a_call_as_before():
    def halved(a):
        return bsvd.svdvals(a) * 0.5

    a = np.full((1, 1, 1), np.finfo(np.float32).tiny, np.float32)
    assert_same_bits(jax.jit(halved)(a), jax.jit(lambda a: a[0] * 0.5)(a))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((7, 2, 3), (3, 4)),
        ((2, 3), (5, 1, 3, 4)),
        ((2, 1, 3, 2, 3), (4, 1, 3, 2)),
        ((2, 1, 2, 1, 2, 2, 3), (1, 2, 1, 2, 1, 3, 2)),
        ((1,) * 6 + (2, 3), (2,) * 6 + (3, 2)),
        ((3,), (4, 3, 2)),
        ((4, 2, 3), (3,)),
        ((3,), (3,)),
        ((4, 2, 0), (0, 3)),
        ((0, 2, 3), (3, 3)),
    ],
)
def test_matmul_broadcasts(device, a, b):
    a, b = gaussian(*a), gaussian(*b, seed=1)
    assert_same_bits(jax.jit(bsvd.matmul)(*put(device, [a, b])), bsvd.matmul(a, b), device)


@pytest.mark.parametrize("function", [bsvd.matmul, jax.vmap(bsvd.matmul, (0, None))])
def test_a_shared_operand_is_not_expanded(function):
    program = jax.jit(function).lower(gaussian(100, 2, 3), gaussian(3, 5)).as_text()
    assert "tensor<1x3x5xf64>" in program
    assert "100x3x5" not in program


def test_procrustes_broadcasts(device):
    inputs = [gaussian(6, 3), gaussian(4, 1, 6, 3), abs(gaussian(5, 6))]
    assert_same_bits(bsvd.procrustes(*put(device, inputs)), bsvd.procrustes(*inputs), device)


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 3), (2, 3, 0), (0, 0)])
def test_empty(device, shape):
    a = np.zeros(shape, np.float32)
    actual = bsvd.svd(put(device, a), return_info=True)
    assert_same_bits(actual, bsvd.svd(a, return_info=True), device)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("svd", [(2, 300, 7)]),
        ("full_svd", [(2, 40, 70)]),
        ("matmul", [(3, 20000), (20000, 3)]),
        ("polar", [(2, 40, 35)]),
        ("procrustes", [(2, 5000, 3), (2, 5000, 3)]),
    ],
)
def test_shapes_that_take_a_workspace_on_a_gpu(device, name, shapes):
    inputs = [gaussian(*shape, dtype=np.float32, seed=i) for i, shape in enumerate(shapes)]
    assert_same_bits(CASES[name](*put(device, inputs)), CASES[name](*inputs), device)


@every_case
def test_nested_vmap_over_other_axes(case):
    inputs = case.inputs(2, 3, 4)
    moved = [np.moveaxis(x, (0, 1), (-1, 1)) for x in inputs]
    mapped = jax.vmap(jax.vmap(case, in_axes=1), in_axes=-1)
    assert_same_bits(jax.jit(mapped)(*moved), case(*inputs))


@pytest.mark.parametrize("name", ["matmul", "procrustes"])
@pytest.mark.parametrize("mapped", [0, 1])
def test_vmap_of_one_operand_beside_a_batch(name, mapped):
    case = CASES[name]
    inputs = case.inputs(4)
    inputs[mapped] = case.inputs(3)[mapped]
    axes = [0 if index == mapped else None for index in range(len(inputs))]
    actual = jax.vmap(case, axes)(*put("cpu", inputs))
    inputs[mapped] = inputs[mapped][:, None]
    assert_same_bits(actual, case(*inputs))


def test_vmap_of_gradients_with_shared_factors():
    factors, gradients = bsvd.svd(gaussian(2, 3, 3)), gaussian(4, 2, 3, 3)
    actual = jax.vmap(partial(bsvd.svd_backward, *put("cpu", factors)))(gradients)
    assert_same_bits(actual, np.stack([bsvd.svd_backward(*factors, g) for g in gradients]))


def test_in_a_loop(device):
    """On a GPU, XLA records a run of calls as a CUDA graph, and replays it on other arrays."""

    def step(a):
        for _ in range(3):
            u, _, vh = bsvd.svd(a, full_matrices=False)
            a = bsvd.matmul(bsvd.matmul(a, vh), bsvd.polar(bsvd.matmul(a.mT, u)).Q)
        return a

    compiled = jax.jit(lambda a: jax.lax.fori_loop(0, 2, lambda _, a: step(a), step(a)))
    inputs = [gaussian(9, 40, 3, dtype=np.float32, seed=seed) for seed in range(3)]
    outputs = [compiled(a) for a in put(device, inputs)]
    assert_same_bits(outputs, [step(step(step(a))) for a in inputs], device)


@pytest.mark.gpu
def test_first_call_of_a_process_is_in_a_cuda_graph():
    code = """if True:
        import jax, numpy as np, bsvd
        a = np.random.default_rng(0).standard_normal((100, 3, 3), dtype=np.float32)
        s = jax.jit(bsvd.svdvals)(a)
        assert s.devices() == {jax.devices("cuda")[0]}
        assert np.array_equal(s, bsvd.svdvals(a))
    """
    result = run_python(code, XLA_FLAGS="--xla_gpu_graph_min_graph_size=1")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("shape", [(4, 5, 3), (3, 5), (2, 1, 3, 3)])
@pytest.mark.parametrize("arguments", [(), (False,), (True, False)])
def test_stands_in_for_jax_numpy(shape, arguments):
    a = jnp.asarray(gaussian(*shape))
    ours, theirs = bsvd.svd(a, *arguments), jnp.linalg.svd(a, *arguments)
    assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
    assert jax.tree.leaves(jax.tree.map(jax.typeof, ours)) == jax.tree.leaves(
        jax.tree.map(jax.typeof, theirs)
    )
    np.testing.assert_allclose(getattr(ours, "S", ours), getattr(theirs, "S", theirs), rtol=1e-13)


def test_numpy_arrays_may_stand_beside_jax_ones():
    a, b = gaussian(4, 3, 3), gaussian(3, 3)
    assert_same_bits(jax.jit(lambda a: bsvd.matmul(a, b))(a), bsvd.matmul(a, b))
    assert_same_bits(jax.jit(lambda b: bsvd.matmul(a, b))(b), bsvd.matmul(a, b))


@pytest.fixture
def without_x64():
    jax.config.update("jax_enable_x64", False)
    yield
    jax.config.update("jax_enable_x64", True)


@pytest.mark.parametrize("dtype", [jnp.int32, jnp.uint8, bool])
def test_integers_become_the_default_float(dtype, request):
    a = np.array([[1, 1], [0, 1]])
    assert_same_bits(bsvd.svd(jnp.asarray(a, dtype)), bsvd.svd(a))
    request.getfixturevalue("without_x64")
    assert_same_bits(bsvd.svd(jnp.asarray(a, dtype)), bsvd.svd(a.astype(np.float32)))


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float32, np.float64])
def test_hermitian_changes_no_bit_of_a_symmetric_matrix(wrap, dtype):
    tiny, huge = float(jnp.finfo(dtype).tiny) / 4, float(jnp.finfo(dtype).max)
    a = np.array([[[x, y], [y, x]] for x, y in [(tiny, 0), (0, tiny), (huge, 1), (-0.0, 0)]], dtype)
    a[3, 0, 1] = -0.0
    factors = wrap(partial(bsvd.svd, hermitian=True))(jnp.asarray(a))
    assert_same_bits(factors, bsvd.svd(a))
    assert_same_bits(factors.S[:2], np.full((2, 2), tiny, dtype))


def test_integer_weights_take_the_type_of_the_points(request):
    assert_a_mask_takes_the_points_type(jnp.asarray, np.asarray)
    request.getfixturevalue("without_x64")
    assert_a_mask_takes_the_points_type(jnp.asarray, np.asarray, np.float16)


def test_debugging_modes():
    a = gaussian(2, 3, 3)
    with jax.disable_jit():
        assert_same_bits(bsvd.svd(jnp.asarray(a)), bsvd.svd(a))
    bad = jnp.full((2, 2), jnp.inf)
    with jax.debug_nans(True), pytest.raises(FloatingPointError):
        bsvd.svdvals(bad)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (bsvd.svd, [np.ones(3)], ValueError, r"shape \(3,\)"),
        (bsvd.svd, [np.ones((2, 2), complex)], TypeError, "complex128"),
        (bsvd.svd, [np.ones((2, 2), jnp.float8_e5m2)], TypeError, "float8_e5m2"),
        (bsvd.svdvals, [np.ones((513, 513))], ValueError, "513"),
        (bsvd.nearest_rotation, [np.ones((2, 3))], ValueError, r"\(2, 3\)"),
        (bsvd.matmul, [np.eye(2), np.eye(3)], ValueError, r"\(2, 2\) and \(3, 3\)"),
        (bsvd.procrustes, [np.eye(3), np.eye(3), np.ones(2)], ValueError, r"\(2,\)"),
        (partial(bsvd.spectral, f=jnp.sum), [np.eye(3)], ValueError, r"\(3,\)"),
        (partial(bsvd.matmul, b=torch.eye(2)), [np.eye(2)], TypeError, "torch.Tensor"),
    ],
)
def test_misuse(wrap, function, arguments, error, message):
    with pytest.raises(error, match=message):
        wrap(function)(*put("cpu", arguments))


def test_a_symbolic_size_is_refused():
    a = jax.ShapeDtypeStruct(jax.export.symbolic_shape("count, 3, 3"), np.float32)
    with pytest.raises(ValueError, match=r"\(count, 3, 3\)"):
        jax.eval_shape(bsvd.svd, a)


@pytest.mark.gpu
def test_two_devices_in_one_call():
    with pytest.raises(ValueError, match="devices"):
        bsvd.matmul(put("cpu", np.eye(2)), put("cuda", np.eye(2)))


@pytest.mark.parametrize(
    ("changes", "results", "message"),
    [
        ({"max_sweeps": -1}, [(2, 3)], r"bsvd_svd: options\.max_sweeps is -1"),
        ({}, [(2, 4)], "bsvd_svd: s is 4 x 1"),
        ({"operation": "bsvd_sv"}, [(2, 3)], "to name a function"),
        ({"tie_rtol": 0}, [(2, 3)], "float64 ones"),
        ({"present": 0b111}, [(2, 3)], "a buffer for each bit"),
        ({"present": 0b1}, [(2, 3)], "present for each buffer"),
        ({"batch_dims": 3}, [(2, 3)], "batch_dims dimensions"),
        ({}, [(5, 3)], "that broadcast"),
        ({}, [(2, 3), (1,)], "one status for each matrix"),
    ],
)
def test_the_handler_turns_a_bad_call_into_an_error(changes, results, message):
    a = jnp.ones((2, 3, 3))
    bsvd.svdvals(a)
    attributes = {"operation": "bsvd_svd", "present": 0b101, "batch_dims": 1, "flags": 0}
    attributes |= {"max_sweeps": 0, "tie_rtol": 0.0, "pinv_rtol": 0.0} | changes
    types = list(map(jax.ShapeDtypeStruct, results, (a.dtype, np.int32)))
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=message):
        jax.block_until_ready(jax.ffi.ffi_call("bsvd", types)(a, **attributes))


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
def test_a_program_holds_one_custom_call_and_no_callback(platform):
    traced = jax.jit(bsvd.svd).trace(gaussian(4, 3, 3))
    program = traced.lower(lowering_platforms=(platform,)).as_text()
    assert re.findall(r"stablehlo\.\w+ @?\w*", program) == ["stablehlo.custom_call @bsvd"]


def test_an_old_release_is_refused(monkeypatch):
    monkeypatch.setattr(jax, "__version_info__", (0, 6, 1))
    with pytest.raises(ImportError, match=r"JAX 0\.6\.2 or later"):
        register_handlers()


def test_jax_is_imported_only_by_its_users():
    result = run_python("import sys, bsvd; bsvd.svd([[1.0]]); assert 'jax' not in sys.modules")
    assert result.returncode == 0, result.stderr


@pytest.mark.usefixtures("without_x64")
def test_snippets_of_the_manual():
    run_snippets("docs/jax.md")
