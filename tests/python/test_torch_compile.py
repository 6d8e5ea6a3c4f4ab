"""torch.compile, torch.export, and the registered operators that they see."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

import bsvd
from bsvd._derivatives.rules import RULES
from calls import CALLS, every_call
from sets_support import FUNCTIONS, SELECTIONS
from support import assert_same_bits, cotangents, gaussian, leaf, run_python


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def results(function, leaves):
    outputs = function(*leaves)
    return [*outputs, *torch.autograd.grad(outputs, leaves, cotangents(outputs))]


def assert_compiles_once(call, device):
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(call.function, backend=counter, fullgraph=True, dynamic=True)
    for size in (7, 11):
        found = results(call._replace(function=compiled), call.leaves(device, (size,)))
        assert_same_bits(found, results(call, call.leaves("cpu", (size,))))
    assert counter.frame_count == 1


# The backward of spectral_jacobian takes long to trace with symbolic sizes, so it has its own test.
@pytest.mark.parametrize("name", [x for x in CALLS if x != "spectral_jacobian"])
@pytest.mark.slow
def test_one_graph_serves_every_batch_size(name):
    assert_compiles_once(CALLS[name], "cpu")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["svd thin", "spectral", "procrustes"])
def test_one_graph_serves_every_batch_size_on_the_gpu(name):
    assert_compiles_once(CALLS[name], "cuda")


def test_inductor(device):
    """The graphs hold views and operators alone, so no C++ or Triton compiler is needed."""

    def function(a):
        u, s, vh = bsvd.svd(a.mT, full_matrices=False)
        return s, bsvd.nearest_rotation(bsvd.matmul(u, vh))

    compiled = torch.compile(function, fullgraph=True, dynamic=True)
    for size in (7, 11):
        a = gaussian(size, 3, 3, dtype=np.float32)
        assert_same_bits(results(compiled, [leaf(device, a)]), results(function, [leaf("cpu", a)]))


def test_settings_that_vary():
    def function(a, rtol, sweeps):
        return bsvd.pinv(a, rtol), bsvd.svdvals(a, max_sweeps=sweeps)

    a = torch.tensor(gaussian(7, 4, 4))
    compiled = torch.compile(function, backend="eager", fullgraph=True)
    for rtol, sweeps in ((0.5, 20), (0.25, 30), (0.125, 40)):
        assert_same_bits(compiled(a, rtol, sweeps), function(a, rtol, sweeps))


def test_mixed_types():
    def function(a):
        grad = bsvd.svd_backward(*bsvd.svd(a), grad_s=a[..., 0].half())
        fit = bsvd.procrustes(a, a.flip(-1), a[..., 0] > -1)
        return grad, fit.rotation, bsvd.spectral(a, lambda s: s > 1)

    a = torch.tensor(gaussian(7, 4, 4, dtype=np.float32))
    assert_same_bits(torch.compile(function, backend="eager", fullgraph=True)(a), function(a))


def test_keywords_and_named_tuples():
    def function(a):
        fit, info = bsvd.procrustes(a, a.flip(-1), return_info=True, tie_rtol=0.5, max_sweeps=1)
        signed = bsvd.svd(a.half(), signed=True).S
        return fit.rotation, info, signed, bsvd.pinv(a, 0.5), *bsvd.compat.svd(a, compute_uv=False)

    a = torch.tensor(gaussian(7, 4, 4))
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_same_bits(compiled(a), function(a))


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_parameters_of_f_and_broadcast_points(dtype):
    def function(a, gain, x):
        return bsvd.spectral(a, lambda s: gain * s * s), bsvd.procrustes(x, a).translation

    def leaves():
        return [leaf("cpu", gaussian(*shape, dtype=dtype)) for shape in [(7, 5, 3), (), (5, 3)]]

    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_same_bits(results(compiled, leaves()), results(function, leaves()))


@pytest.mark.parametrize("name", ["svd", "nearest_rotation", "spectral"])
def test_a_compiled_transform(name):
    function = CALLS[name].function
    per_sample = torch.vmap(torch.func.grad(lambda a: function(a)[0].sum()))
    (a,) = CALLS[name].arguments("cpu")
    compiled = torch.compile(per_sample, backend="aot_eager", fullgraph=True)
    assert_same_bits(compiled(a), per_sample(a))


def tangents_by_dual_tensors(call, arguments):
    with forward_ad.dual_level():
        outputs = call(*[forward_ad.make_dual(x, x.cos()) for x in arguments])
        return [forward_ad.unpack_dual(x).tangent for x in outputs]


def tangents_by_jvp(call, arguments):
    return torch.func.jvp(call, tuple(arguments), tuple(x.cos() for x in arguments))[1]


@pytest.mark.parametrize("tangents", [tangents_by_dual_tensors, tangents_by_jvp])
@pytest.mark.parametrize("name", ["svdvals", "nearest_rotation", "spectral"])
def test_compiled_forward_mode(name, tangents):
    function, arguments = CALLS[name].function, CALLS[name].arguments("cpu")

    def program(arguments):
        return tangents(lambda *x: (function(*x),), arguments)

    compiled = torch.compile(program, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_same_bits(compiled(arguments), program(arguments))


@pytest.mark.parametrize("pre_dispatch", [False, True])
@every_call
def test_make_fx_takes_no_result_for_a_constant(call, pre_dispatch):
    if pre_dispatch and call is CALLS["spectral_jacobian"]:
        with pytest.raises(NotImplementedError, match="give jac"):
            make_fx(lambda x: call(*x), pre_dispatch=True)(call.arguments("cpu"))
        return
    traced = make_fx(lambda x: call(*x), pre_dispatch=pre_dispatch)(call.arguments("cpu"))
    others = call.arguments("cpu", seed=1)
    assert_same_bits(traced(others), call(*others))


@pytest.mark.parametrize("name", ["svd", "svdvals", "nearest_rotation", "polar", "pinv"])
def test_symbolic_trace(name):
    call = CALLS[name]
    traced = copy.deepcopy(torch.fx.symbolic_trace(lambda a: call(a)))
    expected = results(call, call.leaves("cpu"))
    for _ in range(3):
        assert_same_bits(results(traced, call.leaves("cpu")), expected)
        traced = pickle.loads(pickle.dumps(traced))


def test_a_symbolic_trace_is_unpickled_in_another_process():
    def function(a):
        return bsvd.pinv(a, atol=1) * bsvd.eigvalsh(a, "U") * bsvd.svd(a).S

    saved = pickle.dumps(torch.fx.symbolic_trace(function))
    child = run_python(
        f"import pickle, torch\nprint(pickle.loads({saved!r})(2 * torch.eye(2)).tolist())"
    )
    assert child.stdout.strip() == "[[2.0, 0.0], [0.0, 2.0]]", child.stderr


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize("function", [bsvd.spectral, bsvd.spectral_jacobian])
def test_a_graph_break_inside_f(function, backend):
    def f(s):
        square = s * s
        return square if square.max().item() > 0 else s

    def program(a):
        return (function(a, f),)

    a = [leaf("cpu", gaussian(2, 3, 3))]
    found = results(torch.compile(program, backend=backend), a)
    torch.testing.assert_close(found, results(program, a), rtol=0, atol=1e-12)


def test_a_saved_program_runs_in_another_process(tmp_path):
    class Module(torch.nn.Module):
        def forward(self, a):
            fit = bsvd.procrustes(a, a, return_info=True)
            return bsvd.svd(a), bsvd.compat.svd(a), bsvd.polar(a), fit

    path = tmp_path / "program.pt2"
    torch.export.save(torch.export.export(Module(), (torch.eye(2),)), path)
    child = run_python(
        "import torch, bsvd\n"
        "bsvd.svdvals(torch.ones(1, 1))\n"
        f"print(torch.export.load({str(path)!r}).module()(2 * torch.eye(2))[0].S.tolist())"
    )
    assert child.stdout.strip() == "[2.0, 2.0]", child.stderr


def test_the_first_call_of_a_process_may_be_compiled():
    child = run_python(
        "import torch, bsvd\n"
        "function = torch.compile(bsvd.svdvals, backend='eager', fullgraph=True)\n"
        "print(function(2 * torch.eye(2)).tolist())"
    )
    assert child.stdout.strip() == "[2.0, 2.0]", child.stderr


def test_an_exported_program_can_be_differentiated():
    class Module(torch.nn.Module):
        def forward(self, a):
            return bsvd.nearest_rotation(a), bsvd.svdvals(a)

    a = gaussian(7, 3, 3)
    exported = torch.export.export(Module(), (torch.zeros(a.shape, dtype=torch.float64),)).module()
    assert_same_bits(results(exported, [leaf("cpu", a)]), results(Module(), [leaf("cpu", a)]))


@pytest.mark.parametrize("requires_grad", [False, True])
def test_an_exported_spectral_has_a_value_but_no_gradient(requires_grad):
    if requires_grad and not hasattr(torch.compiler, "is_exporting"):
        pytest.skip("this PyTorch does not tell an export from a compilation")

    class Module(torch.nn.Module):
        def forward(self, a):
            return bsvd.spectral(a, torch.sin)

    exported = torch.export.export(Module(), (torch.eye(3, requires_grad=requires_grad),)).module()
    assert_same_bits(exported(2 * torch.eye(3)), Module()(2 * torch.eye(3)))
    with pytest.raises(NotImplementedError, match="exported"):
        exported(torch.eye(3, requires_grad=True)).sum().backward()


class Recorder(TorchDispatchMode):
    """Collects the calls of bsvd's operators."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        if operator.namespace == "bsvd":
            self.calls.setdefault(operator.overloadpacket.__name__, arguments)
        return operator(*arguments, **keywords or {})


@pytest.fixture(scope="module")
def operator_arguments():
    a = torch.tensor(gaussian(2, 4, 3))
    with Recorder() as recorder:
        for function in (partial(bsvd.spectral, f=torch.square), bsvd.null_vector):
            torch.func.jvp(function, (a,), (a,))
        bsvd.spectral_jacobian(a[:, 1:], torch.square, project=True)
        for call in CALLS.values():
            results(call, call.leaves("cpu"))
        torch.func.jvp(bsvd.pca, (a,), (a,))
        recorder.calls.pop("pca")  # for one with a selection
        both = SELECTIONS["both"]
        for function in FUNCTIONS.values():
            results(partial(function, **both), [leaf("cpu", x) for x in function.arrays(both)])
    return recorder.calls


OPERATORS = [x.name for x in RULES]
UNTRACED = ("test_schema", "test_autograd_registration", "test_faketensor")


def check_operator(name, arguments, device, **options):
    # No derivative passes through the factors and curvatures that spectral's operators carry.
    constants = range(3, 7) if name.startswith("spectral") else ()
    if name == "match_factors":
        constants = range(3)
    if name.startswith("spectral"):
        slopes = arguments[2]
        curvatures = slopes[..., None] * slopes[..., None, :]
        arguments = *arguments[:3], curvatures, *arguments[4:]
    arguments = [
        x.detach()
        .to(device, copy=True)
        .requires_grad_(x.is_floating_point() and i not in constants)
        if torch.is_tensor(x)
        else x
        for i, x in enumerate(arguments)
    ]
    report = torch.library.opcheck(getattr(torch.ops.bsvd, name).default, arguments, **options)
    assert set(report.values()) == {"SUCCESS"}


@pytest.mark.parametrize("name", OPERATORS)
def test_opcheck(name, operator_arguments):
    """The longest Hessians take a minute to trace with symbolic sizes."""
    is_long = name.startswith(("spectral_map_", "spectral_jacobian", "procrustes_b", "pca_b"))
    traced = "test_aot_dispatch_static" if is_long else "test_aot_dispatch_dynamic"
    # pca's stands for the other Hessians of sets, which are made in the same way.
    tests = UNTRACED if name.endswith("_of_sets_backward") else (*UNTRACED, traced)
    check_operator(name, operator_arguments[name], "cpu", test_utils=tests)


@pytest.mark.gpu
@pytest.mark.parametrize("name", OPERATORS)
def test_opcheck_on_the_gpu(name, operator_arguments):
    """Tracing, which is slow, does not depend on the device."""
    check_operator(name, operator_arguments[name], "cuda", test_utils=UNTRACED)
