"""A derivative that may lack a term gives a warning, and one that is right gives none."""

import warnings

import numpy as np
import pytest
import torch

import bsvd
from support import assert_same_bits, gaussian, leaf, run_python, thin_svd, to, with_values

tall_and_wide = pytest.mark.parametrize("shape", [(5, 2), (2, 5), (40, 3), (3, 40)], ids=str)


def vectors(factors):
    """The columns of the larger factor."""
    return factors.U if factors.U.shape[-1] > factors.Vh.shape[-1] else factors.Vh.mT


def last_vector(factors):
    return vectors(factors)[..., 0, -1]


def projector(factors):
    extra = vectors(factors)[..., factors.S.shape[-1] :]
    return (extra[..., 0, :] * extra[..., 1, :]).sum(-1)


def warnings_of(function):
    def let_verdicts_arrive():
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
            bsvd.svdvals(torch.ones(1, 1, device="cuda"))

    let_verdicts_arrive()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bsvd.DroppedTermWarning)
        function()
        let_verdicts_arrive()
    return [str(x.message) for x in caught if x.category is bsvd.DroppedTermWarning]


def warnings_of_backward(loss):
    return len(warnings_of(loss.backward))


def rebuilt(a):
    u, s, vh = thin_svd(a)
    return bsvd.matmul(u * s[..., None, :], vh)


def strain(a):
    _, s, vh = bsvd.svd(a)
    return bsvd.matmul(vh.mT * (s - 1), vh)


def sum_of_squares(a):
    return (bsvd.svdvals(a) ** 2).sum()


def rebuilt_from_eigh(a):
    w, v = bsvd.eigh(a)
    return bsvd.matmul(v * w[..., None, :], v.mT)


def squared_eigenvalues(a):
    return (bsvd.eigvalsh(a) ** 2).sum()


@pytest.mark.parametrize(
    ("function", "a", "order"),
    [
        (rebuilt, np.eye(2), 1),
        (rebuilt, np.diag([1.0, 0, 0]), 1),
        (strain, np.eye(3), 1),
        (sum_of_squares, np.eye(2), 2),
        (sum_of_squares, np.eye(2, dtype=np.float16), 2),
        (bsvd.nearest_rotation, np.diag([1.0, 0, 0]), 1),
        (bsvd.null_vector, np.diag([2.0, 1, 1]), 1),
        (rebuilt_from_eigh, np.eye(2), 1),
        (rebuilt_from_eigh, np.zeros((2, 2)), 1),
        (lambda a: bsvd.eigh(a).eigenvectors, -np.eye(2), 1),
        (squared_eigenvalues, np.eye(2), 2),
        (squared_eigenvalues, np.zeros((2, 2)), 2),
    ],
    ids=[
        "U S Vh",
        "U S Vh at rank 1",
        "strain",
        "Hessian",
        "16 bits",
        "nearest_rotation",
        "null_vector",
        "V w V'",
        "V w V' at zero",
        "eigenvectors",
        "Hessian of eigenvalues",
        "that at zero",
    ],
)
def test_a_lost_term_warns(mode, function, a, order):
    found = warnings_of(lambda: mode(function, a, order))
    assert found
    assert "bsvd.spectral" in found[0]


@pytest.mark.parametrize(
    ("function", "a", "order"),
    [
        (sum_of_squares, np.eye(2), 1),
        (sum_of_squares, np.diag([2.0, 1]), 2),
        (lambda a: bsvd.spectral(a, lambda s: s * s.sum()), np.eye(3, 2), 2),
        (bsvd.nearest_rotation, np.eye(3), 2),
        (squared_eigenvalues, np.eye(2), 1),
        (rebuilt_from_eigh, np.diag([1.0, -1]), 1),
    ],
    ids=["values", "Hessian", "spectral", "nearest_rotation", "eigenvalues", "opposite"],
)
def test_a_right_derivative_does_not_warn(mode, function, a, order):
    assert not warnings_of(lambda: mode(function, a, order))


def test_a_lost_term_warns_in_reverse_over_forward_mode(device):
    hessian = torch.func.jacrev(torch.func.jacfwd(sum_of_squares))
    assert warnings_of(lambda: hessian(torch.eye(2, device=device)))


def test_the_modes_agree_on_a_tie_in_a_large_matrix(mode):
    """The rotations of 64 columns can part equal values by 10 eps."""
    a = mode.wrap(np.diag(np.float32([1 + 10 * 2**-23, 1, *np.linspace(0.8, 0.1, 62)])))
    place, found = mode.wrap(np.float32(np.outer(np.eye(64)[0], np.eye(64)[1]))), []
    assert warnings_of(
        lambda: found.append(mode(lambda t: bsvd.svd(a + t * place).U[0, 1], np.float32(0)))
    )
    assert found == [pytest.approx(0.25)]


def test_the_product_of_the_vectors_at_a_tie_does_not_warn(device):
    u, _, vh = bsvd.svd(leaf(device, np.eye(3)))
    assert warnings_of_backward(bsvd.matmul(u, vh)[0, 1]) == 0


def test_a_compiled_backward_warns():
    loss = torch.compile(lambda a: rebuilt(a)[0, 1], backend="aot_eager", fullgraph=True)
    assert warnings_of_backward(loss(leaf("cpu", np.eye(2)))) == 1


def test_a_loss_of_the_span_that_loses_five_digits_does_not_warn():
    """The solver finds the projector on the last four rows of Vh from a skewed basis of them."""
    skewed = torch.tensor(with_values(4, 4, np.geomspace(1, 10**-2.5, 4)))
    weights = torch.tensor(gaussian(9, 9))

    def gradient(projector):
        a = leaf("cpu", gaussian(138, 5, 9))
        assert warnings_of_backward((projector(a) * weights).sum()) == 0
        return a.grad

    def by_svd(a):
        basis = skewed @ bsvd.svd(a).Vh[:, 5:]
        return basis.mT @ torch.linalg.solve(basis @ basis.mT, basis)

    expected = gradient(lambda a: -bsvd.pinv(a) @ a)
    torch.testing.assert_close(gradient(by_svd), expected, rtol=0, atol=1e-7)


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


@pytest.mark.parametrize(("tie_rtol", "dropped"), [(None, False), (2.0**-50, True)])
def test_one_extra_vector_beside_a_tiny_value(device, tie_rtol, dropped):
    a = leaf(device, np.array([[1, 0, 0], [0, 2.0**-60, 0]]))
    assert warnings_of_backward(bsvd.svd(a, tie_rtol=tie_rtol).Vh[2, 1]) == dropped
    assert a.grad[1, 2] == (0 if dropped else -(2.0**60))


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
