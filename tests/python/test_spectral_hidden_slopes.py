"""An f of spectral that hides its slopes is refused, and a piecewise constant one is not."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from support import assert_error_or_nan, constant, gaussian, host, leaf, raises, slopes_of_square

A = np.float32([np.diag([3, 1]), np.eye(2), np.zeros((2, 2)), [[2, 1], [0, 0.5]]])

assert_refused = partial(assert_error_or_nan, "has no derivative in it")

HIDING = {
    "before": (lambda s: 2 * (constant(s) - 1), A),
    "after": (lambda s: constant(s * s), A),
    "at rest": (lambda s: constant(s - 1), A[1]),
    "at zero": (lambda s: constant(2 * s), A[2]),
    "shares": (lambda s: constant(s / s.sum(-1)[..., None]), A[1]),
}


@pytest.mark.parametrize(("f", "a"), HIDING.values(), ids=HIDING)
def test_hidden_slopes_are_refused(mode, f, a):
    assert_refused(partial(mode, lambda a: bsvd.spectral(a, f), a))
    assert_refused(partial(mode, lambda a: bsvd.spectral_jacobian(a, f), a, order=0))


def test_under_jit_and_beside_a_given_jacobian(mode):
    def function(a):
        return bsvd.spectral_jacobian(a, lambda s: constant(s * s), jac=slopes_of_square)

    assert np.isfinite(mode(function, A, order=0, jit=True)).all()
    assert_refused(partial(mode, function, A[3], jit=True))


def by_autograd(s, create_graph=False):
    return torch.autograd.grad((s**3).sum(), s, create_graph=create_graph)[0]


def through_numpy(s):
    return torch.tensor(np.exp(host(s))) * torch.ones((), requires_grad=True)


@pytest.mark.parametrize("f", [by_autograd, through_numpy])
@pytest.mark.parametrize("function", [bsvd.spectral, bsvd.spectral_jacobian])
def test_the_error_names_the_causes(function, f):
    with raises(ValueError, "detach", "NumPy", "create_graph=True"):
        function(leaf("cpu", A), f)
    assert function(leaf("cpu", A), partial(by_autograd, create_graph=True)).isfinite().all()


STEPS = {
    "ones": lambda s, xp: xp.ones_like(s),
    "sign": lambda s, xp: xp.sign(constant(s) - 1),
    "threshold": lambda s, xp: (s > 1) * xp.ones_like(s),
    "fine steps": lambda s, xp: xp.floor(1000 * constant(s)),
    "above the mean": lambda s, xp: (s > constant(s).mean()) * xp.ones_like(s),
}


@pytest.mark.filterwarnings("ignore::bsvd.DroppedTermWarning")
@pytest.mark.parametrize("f", STEPS.values(), ids=STEPS)
def test_a_piecewise_constant_f_has_slopes_of_zero(mode, f):
    a = np.concatenate([A, gaussian(4, 2, 2, dtype=np.float32)])
    found = mode(lambda a: bsvd.spectral(a, lambda s: f(s, mode.xp)).sum(), a)
    expected = mode(lambda a: bsvd.spectral(a, lambda s: f(s, mode.xp) + 0 * s).sum(), a)
    assert np.isfinite(found).all()
    assert np.array_equal(found, expected)


def test_a_detached_reduction_is_a_constant(mode):
    found = mode(lambda a: bsvd.spectral(a, lambda s: s / constant(s).sum()).sum(), A[:2])
    np.testing.assert_allclose(found, 1 / 6, rtol=1e-6)


def test_a_random_f_is_not_refused():
    assert bsvd.spectral(leaf("cpu", A), torch.rand_like).isfinite().all()


@pytest.mark.parametrize("hides", [False, True])
def test_in_a_compiled_graph(device, hides):
    gain = torch.ones((), device=device, requires_grad=True)

    def f(s):
        return gain * (s.detach() if hides else torch.ones_like(s))

    torch.compiler.reset()
    function = torch.compile(partial(bsvd.spectral, f=f), backend="aot_eager", fullgraph=True)
    a = leaf(device, A[3:])
    assert torch.autograd.grad(function(a).sum(), a)[0].isnan().all() == hides
