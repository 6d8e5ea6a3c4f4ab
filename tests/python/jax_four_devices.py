"""The tests that test_jax_sharding.py runs in a process with four CPU devices."""

import re
from functools import partial

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import bsvd
from bsvd._jax import lowering
from jax_support import (
    CASES,
    MAIN_CASES,
    assert_same_bits,
    cotangents,
    in_pytorch,
    outputs_and_gradients,
)
from sets_support import ROWS, SELECTIONS
from support import gaussian, square, to

every_case = pytest.mark.parametrize("case", MAIN_CASES.values(), ids=MAIN_CASES)


@pytest.fixture(params=[AxisType.Auto, AxisType.Explicit], ids=["auto", "explicit"])
def mesh(request):
    mesh = jax.make_mesh((2, 2), ("x", "y"), axis_types=(request.param,) * 2)
    with jax.set_mesh(mesh):
        yield mesh


def shard(mesh, arrays, *spec):
    return jax.device_put(arrays, NamedSharding(mesh, P(*spec)))


def pulled_back(function, arrays, of_outputs):
    outputs, pullback = jax.vjp(function, *arrays)
    return [*outputs, *pullback(of_outputs)]


def run_without_communication(function, *arguments):
    compiled = jax.jit(function).lower(*arguments).compile()
    assert not re.search("all-gather|all-reduce|all-to-all|collective-", compiled.as_text())
    return compiled(*arguments)


@every_case
def test_jit_keeps_each_share_on_its_device(mesh, case):
    inputs = case.inputs(4, 6, dtype=np.float32)
    arguments = shard(mesh, [inputs, cotangents(case(*inputs))], "x", "y")
    actual = run_without_communication(partial(pulled_back, case), *arguments)
    assert_same_bits(actual, in_pytorch(case, *inputs))
    for x in actual:
        assert x.sharding.shard_shape(x.shape) == (2, 3, *x.shape[2:])


@pytest.mark.parametrize("shape", [(3, 2), (1, 1)], ids=str)
def test_a_jacobian_stays_with_its_matrices(mesh, shape):
    def function(a):
        return bsvd.spectral_jacobian(a, square, project=True)

    a = gaussian(4, 6, *shape)
    found = run_without_communication(function, shard(mesh, a, "x", "y"))
    assert_same_bits(found, [function(to("cpu", a))])
    assert found.sharding.shard_shape(found.shape) == (2, 3, *shape, *shape)


def test_an_f_that_mixes_matrices_spoils_every_share(mesh):
    gradient = jax.grad(lambda a: bsvd.spectral(a, lambda s: s / s.max()).sum())
    assert np.isnan(jax.jit(gradient)(shard(mesh, gaussian(4, 6, 3, 3), "x", "y"))).all()


@pytest.mark.parametrize("mapped", [False, True])
def test_an_f_that_needs_the_check_for_mixing(mesh, mapped):
    function = partial(bsvd.spectral, f=lambda s: s[..., ::-1][..., ::-1])
    if mapped:
        function = jax.shard_map(function, in_specs=P("x"), out_specs=P("x"))
    gradient = jax.jit(jax.grad(lambda a: function(a).sum()))
    np.testing.assert_allclose(gradient(shard(mesh, gaussian(4, 3, 3), "x")), 1, rtol=1e-13)


@pytest.mark.parametrize("mapped", [False, True])
def test_a_parameter_of_spectrals_f(mesh, mapped):
    def function(a, gain):
        return bsvd.spectral(a, lambda s: (gain * s) ** 1.5)

    if mapped:
        function = jax.shard_map(function, in_specs=(P("x"), P()), out_specs=P("x"))
    a = shard(mesh, np.tile(np.diag([4.0, 1, 0]), (4, 1, 1)), "x")
    found = jax.jit(jax.grad(lambda *x: function(*x).sum(), (0, 1)))(a, 4.0)[1]
    assert float(found) == pytest.approx(4 * 27, rel=1e-14)


@pytest.mark.parametrize("name", ["svd", "procrustes"])
def test_forward_mode_under_vmap(mesh, name):
    arguments = [CASES[name].inputs(4, 6, seed=seed) for seed in (0, 1)]
    function = jax.vmap(partial(jax.jvp, CASES[name]))
    actual = run_without_communication(function, *shard(mesh, arguments, "x", "y"))
    expected = jax.jit(function)(*arguments)
    for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(x, y, rtol=0, atol=1e-12 * np.abs(y).max())


def test_status_without_jit(mesh):
    a = gaussian(8, 3, 3)
    a[5, 0, 0] = np.inf
    actual = bsvd.svd(shard(mesh, a, ("x", "y")), return_info=True)
    assert_same_bits(actual, bsvd.svd(a, return_info=True))
    assert actual.info.sharding.shard_shape((8,)) == (2,)


@pytest.mark.parametrize("name", ["matmul", "procrustes"])
def test_a_shared_operand_under_jit(mesh, name):
    case = CASES[name]
    first, others = case.inputs(8)[0], case.inputs()[1:]
    arrays = [shard(mesh, first, ("x", "y")), *shard(mesh, others)]
    outputs = case(first, *others)
    assert_same_bits(run_without_communication(case, *arrays), outputs)
    of_outputs = shard(mesh, cotangents(outputs), ("x", "y"))
    actual = jax.jit(partial(pulled_back, case))(arrays, of_outputs)
    assert_same_bits(actual, in_pytorch(case, first, *others))


def test_a_sharded_matrix_is_gathered_or_refused(mesh):
    a = gaussian(4, 6, 3)
    if mesh.axis_types[0] == AxisType.Auto:
        assert_same_bits(jax.jit(bsvd.svd)(shard(mesh, a, "x", "y")), bsvd.svd(a))
    else:
        with pytest.raises(ValueError, match=r"batch dimensions only.*4@x,6@y,3"):
            bsvd.svd(shard(mesh, a, "x", "y"))


def test_a_workspace_is_split_with_the_batch(mesh, monkeypatch):
    """The CPU needs none, so its plan is given one. Like a GPU's, it is more for a few matrices."""
    plan = lowering.Call.plan

    def with_workspace(*arguments):
        original = plan(*arguments)
        return original._replace(workspace_bytes={(8,): 8 * 32, (2,): 2 * 48}[original.batch])

    monkeypatch.setattr(lowering.Call, "plan", with_workspace)
    a = gaussian(8, 7, 2)
    sharded = shard(mesh, a, ("x", "y"))
    assert "u8[2,48]" in jax.jit(bsvd.svdvals).lower(sharded).compile().as_text()
    assert_same_bits(run_without_communication(bsvd.svdvals, sharded), bsvd.svdvals(a))


@every_case
def test_shard_map(case):
    mesh, spec = jax.make_mesh((4,), ("x",), axis_types=(AxisType.Auto,)), P("x")
    mapped = jax.shard_map(case, mesh=mesh, in_specs=spec, out_specs=spec)
    inputs = case.inputs(8)
    actual = jax.jit(partial(outputs_and_gradients, mapped))(*shard(mesh, inputs, "x"))
    assert_same_bits(actual, in_pytorch(case, *inputs))


@pytest.mark.parametrize("axes", [{"x"}, {"x", "y"}])
@pytest.mark.parametrize("check_vma", [True, False])
def test_shard_map_sums_the_gradient_of_a_shared_operand(mesh, axes, check_vma):
    def function(a, b):
        return [bsvd.nearest_rotation(bsvd.matmul(a, b))]

    mapped = jax.shard_map(
        function, in_specs=(P("x"), P()), out_specs=P("x"), axis_names=axes, check_vma=check_vma
    )
    a, b = gaussian(8, 3, 3), gaussian(3, 3)
    arrays, of_outputs = [shard(mesh, a, "x"), shard(mesh, b)], shard(mesh, cotangents([a]), "x")
    *actual, grad_b = jax.jit(partial(pulled_back, mapped))(arrays, of_outputs)
    *expected, whole = in_pytorch(function, a, b)
    assert_same_bits(actual, expected)
    np.testing.assert_allclose(grad_b, whole, rtol=0, atol=1e-14 * whole.abs().max().item())


def test_shard_map_knows_which_results_vary(mesh):
    a = gaussian(4, 3, 3)
    same = jax.shard_map(bsvd.svdvals, in_specs=P(), out_specs=P())
    assert_same_bits(same(shard(mesh, a)), bsvd.svdvals(a))
    with pytest.raises(ValueError, match="replication"):
        jax.shard_map(bsvd.svdvals, in_specs=P("x"), out_specs=P())(shard(mesh, a, "x"))


@pytest.mark.parametrize("name", ["nearest_rotation", "spectral"])
def test_hessian_inside_shard_map(mesh, name):
    hessians = jax.vmap(jax.hessian(lambda a: sum((x**3).sum() for x in CASES[name](a))))
    (a,) = CASES[name].inputs(4)
    mapped = jax.shard_map(hessians, in_specs=P("x"), out_specs=P("x"))
    expected = np.asarray(jax.jit(hessians)(a))
    actual = jax.jit(mapped)(shard(mesh, a, "x"))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12 * np.abs(expected).max())


def test_jit_splits_tables_and_shard_map_their_sets(mesh):
    tables, both = gaussian(4, ROWS, 3), SELECTIONS["both"]
    found = run_without_communication(partial(bsvd.pca, **both), shard(mesh, tables, "x"))
    assert_same_bits(found, bsvd.pca(tables, **both))

    def normals(points, indices):
        return bsvd.pca(points, indices=indices).axes[:, -1]

    indices = SELECTIONS["indices"]["indices"]
    mapped = jax.shard_map(normals, in_specs=(P(), P("x")), out_specs=P("x"))
    found = jax.jit(mapped)(shard(mesh, tables[0]), shard(mesh, indices, "x"))
    assert_same_bits(found, [normals(tables[0], indices)])
