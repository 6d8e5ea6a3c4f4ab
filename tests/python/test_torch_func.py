"""torch.func's transforms, and the other settings in which eager PyTorch calls an operation."""

import numpy as np
import pytest
import torch
from torch.func import grad, jacfwd, jacrev, vmap
from torch.utils.checkpoint import checkpoint

import bsvd
from calls import CALLS, every_call, every_second_derivative
from support import assert_same_bits, cotangents, gaussian, raises


def gradients(call, leaves):
    outputs = call(*leaves)
    return torch.autograd.grad(outputs, leaves, cotangents(outputs))


@every_call
def test_vmap_gives_the_batchs_bits(device, call):
    arguments = call.arguments(device, batch=(3, 2))
    expected = call(*arguments)
    assert_same_bits(vmap(call)(*arguments), expected)
    assert_same_bits(vmap(vmap(call))(*arguments), expected)
    assert_same_bits(vmap(call, in_dims=-1)(*(x.movedim(0, -1) for x in arguments)), expected)
    with torch.inference_mode():
        assert_same_bits(vmap(call)(*arguments), expected)


@pytest.mark.parametrize("name", ["matmul", "svd_backward", "procrustes"])
def test_vmap_over_one_argument(name):
    call = CALLS[name]
    fixed, varied = call.arguments("cpu"), call.arguments("cpu", batch=(3, 2))
    for index in range(len(fixed)):

        def of_one(x, index=index):
            return call(*fixed[:index], x, *fixed[index + 1 :])

        expected = [torch.stack(x) for x in zip(*map(of_one, varied[index]), strict=True)]
        assert_same_bits(vmap(of_one)(varied[index]), expected)


def test_vmap_beside_broadcasting():
    a, b = torch.tensor(gaussian(3, 2, 4)), torch.tensor(gaussian(3, 5, 4, 2))
    assert_same_bits(vmap(bsvd.matmul)(a, b), bsvd.matmul(a[:, None], b))
    assert_same_bits(vmap(bsvd.matmul, (0, None))(a, b[0]), bsvd.matmul(a[:, None], b[0]))


def test_vmap_gives_each_matrix_its_status():
    a = torch.tensor([[[1.0]], [[np.nan]]])
    info = vmap(lambda x: bsvd.polar(x, return_info=True).info)(a)
    assert info.tolist() == [0, bsvd.Status.NOT_FINITE]


def test_vmap_does_not_make_a_matrix_of_vectors():
    with raises(ValueError, "a must", (3,)):
        vmap(bsvd.svdvals)(torch.eye(3))


@every_call
def test_every_way_to_a_gradient_gives_the_same_bits(device, call):
    arguments = call.arguments(device)
    given = cotangents(call(*arguments))
    expected = gradients(call, call.leaves(device))

    def loss(arguments, given):
        return sum((x * y).sum() for x, y in zip(call(*arguments), given, strict=True))

    assert_same_bits(grad(loss)(arguments, given), expected)
    assert_same_bits(vmap(grad(loss))(arguments, given), expected)
    assert_same_bits(grad(lambda x: vmap(loss)(x, given).sum())(arguments), expected)
    assert_same_bits(torch.func.vjp(call, *arguments)[1](tuple(given)), expected)
    leaves = call.leaves(device)
    vmap(loss)(leaves, given).sum().backward()
    assert_same_bits([x.grad for x in leaves], expected)


@every_call
def test_jacfwd_agrees_with_jacrev(device, call):
    arguments = call.arguments(device)
    every = tuple(range(len(arguments)))
    expected = jacrev(call, every)(*call.arguments("cpu"))
    for transform in (jacfwd, jacrev):
        found = transform(call, every)(*arguments)
        torch.testing.assert_close(found, expected, rtol=1e-12, atol=1e-12, check_device=False)


@every_call
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(call, reentrant):
    leaves = call.leaves("cpu")
    outputs = checkpoint(call, *leaves, use_reentrant=reentrant)
    torch.autograd.backward(outputs, cotangents(outputs))
    assert_same_bits([x.grad for x in leaves], gradients(call, call.leaves("cpu")))


@every_call
def test_expanded_and_transposed_tensors(device, call):
    views = [x.mT.contiguous().mT.expand(3, *x.shape) for x in call.leaves(device)]
    copies = [x.detach().contiguous().requires_grad_() for x in views]
    assert_same_bits(call(*views), call(*copies))
    assert_same_bits(gradients(call, views), gradients(call, copies))


@every_call
def test_autocast_changes_no_bit_of_float32(device, call):
    expected = gradients(call, call.leaves(device, dtype=np.float32))
    with torch.autocast(device, torch.bfloat16):
        assert_same_bits(gradients(call, call.leaves(device, dtype=np.float32)), expected)


def test_autocast_widens_16_bit_arguments(device):
    x, y, _ = CALLS["procrustes"].arguments(device, dtype=np.float32)
    x = x.bfloat16().requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        fit = bsvd.procrustes(x, y)
    assert_same_bits(fit, bsvd.procrustes(x.float(), y))
    assert torch.autograd.grad(fit.rotation.sum(), x)[0].dtype == torch.bfloat16


@every_call
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_meta_tensors(call, dtype):
    def outline(device):
        leaves = call.leaves(device, dtype=dtype)
        outputs = call(*leaves)
        results = *outputs, *torch.autograd.grad(sum(x.sum() for x in outputs), leaves)
        assert {x.device.type for x in results} == {device}
        return [(x.shape, x.dtype) for x in results]

    assert outline("meta") == outline("cpu")


@pytest.mark.parametrize("name", ["matmul", "nearest_rotation", "spectral", "procrustes"])
def test_a_result_that_the_backward_does_not_need_may_be_overwritten(name):
    call = CALLS[name]
    overwritten = gradients(lambda *x: [y.add_(1) for y in call(*x)], call.leaves("cpu"))
    assert_same_bits(overwritten, gradients(call, call.leaves("cpu")))


@every_second_derivative
def test_saved_tensor_hooks_around_a_mapped_call_and_its_second_derivative(call):
    def second(leaves):
        loss = sum(x.sin().sum() for x in vmap(call)(*leaves))
        first = torch.autograd.grad(loss, leaves, create_graph=True)
        return torch.autograd.grad(sum(x.sin().sum() for x in first), leaves)

    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        found = second(call.leaves("cpu"))
        saved.clear()
        torch.ones(1, requires_grad=True).sin()
    assert len(saved) == 1
    assert_same_bits(found, second(call.leaves("cpu")))


@every_call
def test_inference_mode_records_nothing_even_with_grad_enabled(call):
    leaves = call.leaves("cpu")
    with torch.inference_mode(), torch.enable_grad():
        found = call(*leaves)
    assert not any(x.requires_grad for x in found)
    assert_same_bits(found, call(*leaves))


@every_call
def test_a_subclass_is_kept(call):
    class Subclass(torch.Tensor):
        pass

    def on_subclass(*leaves):
        outputs = call(*(x.as_subclass(Subclass) for x in leaves))
        assert {type(x) for x in outputs} == {Subclass}
        return outputs

    leaves = call.leaves("cpu")
    assert_same_bits(gradients(on_subclass, leaves), gradients(call, leaves))


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no torch.jit.trace")
@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_jit_trace_raises():
    with raises(NotImplementedError, "torch.jit.trace"):
        torch.jit.trace(lambda a: bsvd.svdvals(a), torch.eye(3))
