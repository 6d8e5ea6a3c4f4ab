"""A cotangent on the extra vectors of a full factor is used, or its loss is reported."""

import warnings

import numpy as np
import pytest
import torch

import bsvd
from support import assert_same_bits, gaussian, leaf, run_python, to

tall_and_wide = pytest.mark.parametrize("shape", [(5, 2), (2, 5), (40, 3), (3, 40)], ids=str)


def vectors(factors):
    """The columns of the larger factor."""
    return factors.U if factors.U.shape[-1] > factors.Vh.shape[-1] else factors.Vh.mT


def last_vector(factors):
    return vectors(factors)[..., 0, -1]


def projector(factors):
    extra = vectors(factors)[..., factors.S.shape[-1] :]
    return (extra[..., 0, :] * extra[..., 1, :]).sum(-1)


def warnings_of_backward(loss):
    def let_verdicts_arrive():
        if loss.is_cuda:
            torch.cuda.synchronize()
            bsvd.svdvals(loss.new_ones(1, 1))

    let_verdicts_arrive()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bsvd.DroppedTermWarning)
        loss.backward()
        let_verdicts_arrive()
    return sum(x.category is bsvd.DroppedTermWarning for x in caught)


@tall_and_wide
@pytest.mark.parametrize(("loss", "dropped"), [(last_vector, True), (projector, False)])
def test_only_a_loss_of_the_basis_is_reported(device, dtype, shape, loss, dropped):
    a = leaf(device, gaussian(3, *shape, dtype=dtype))
    factors = bsvd.svd(a)
    given = torch.autograd.grad(loss(factors)[1], factors, allow_unused=True)
    gradient, info = bsvd.svd_backward(*factors, *given, return_info=True)
    assert info.tolist() == [0, bsvd.Status.DROPPED_TERM * dropped, 0]
    assert warnings_of_backward(loss(factors)[1]) == dropped
    assert_same_bits(a.grad, gradient)
    assert a.grad.isfinite().all()
    assert a.grad[1].any()


@pytest.mark.parametrize(("tie_rtol", "dropped"), [(None, True), (0, False)])
def test_one_extra_vector_beside_a_tiny_value(device, tie_rtol, dropped):
    a = leaf(device, np.array([[1, 0, 0], [0, 2.0**-60, 0]]))
    assert warnings_of_backward(bsvd.svd(a, tie_rtol=tie_rtol).Vh[2, 1]) == dropped
    assert a.grad[1, 2] == (0 if dropped else -(2.0**60))


def test_a_tie_does_not_warn_if_the_extra_vectors_are_unused(device):
    u = bsvd.svd(leaf(device, np.eye(5, 2))).U
    assert warnings_of_backward(u[1, 0]) == 0


@pytest.mark.gpu
def test_the_check_does_not_wait_for_the_gpu():
    a, grad_u = leaf("cuda", gaussian(5, 2)), to("cuda", gaussian(5, 5))
    torch.cuda.set_sync_debug_mode("error")
    try:
        (gradient,) = torch.autograd.grad(bsvd.svd(a).U, a, grad_u)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_same_bits(gradient, bsvd.svd_backward(*bsvd.svd(a), grad_u))


def test_the_last_backward_of_a_program_warns(device):
    child = run_python(
        f"import bsvd, torch; a = torch.eye(5, 2, device='{device}', requires_grad=True);"
        "bsvd.svd(a).U[:, -1].sum().backward()"
    )
    assert "DroppedTermWarning" in child.stderr
    assert child.returncode == 0
