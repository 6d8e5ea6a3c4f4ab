"""hermitian=True reads the lower triangle alone, and has symmetric derivatives."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from support import assert_same_bits, gaussian, host, leaf, symmetric, to, with_upper

FUNCTIONS = [bsvd.svd, bsvd.pinv, partial(bsvd.pinv, atol=0.5)]


def test_the_values_of_a_lower_triangle(framework):
    a = np.float32([[2, 0], [1, 2]])
    np.testing.assert_allclose(framework(bsvd.svd, a, hermitian=True).S, [3, 1], rtol=1e-6)
    inverse = framework(bsvd.pinv, a, hermitian=True)
    np.testing.assert_allclose(inverse, np.array([[2, -1], [-1, 2]]) / 3, rtol=1e-6)


@pytest.mark.parametrize("function", [bsvd.svd, bsvd.pinv])
@pytest.mark.parametrize("upper", [0, np.nan, np.inf])
def test_the_upper_triangle_changes_no_bit(framework, dtype, function, upper):
    a = symmetric(5, 3, 3, dtype=dtype)
    a[1] *= np.finfo(dtype).tiny / 16
    a[2] *= np.finfo(dtype).max / 16
    a[3, 2, 0] = a[3, 0, 2] = np.nan
    found = framework(function, with_upper(a, upper), hermitian=True, return_info=True)
    assert_same_bits(found, function(a, return_info=True))


def test_16_bits(kind):
    a = symmetric(2, 3, 3, dtype=np.float16) / np.float16([1, 2**15])[:, None, None]
    assert_same_bits(bsvd.svd(to(kind, with_upper(a, np.nan)), hermitian=True), bsvd.svd(a))


def loss(function, a):
    result = function(a, hermitian=True)
    matrix = result.U**2 * result.S if isinstance(result, tuple) else result
    return (matrix * matrix[:1] + matrix).sum()


def by_eigh(a, hermitian):
    values, vectors = torch.linalg.eigh(a)
    order = values.abs().argsort(descending=True)
    return bsvd.SVDResult(vectors[:, order], values.abs()[order], None)


REFERENCES = [by_eigh, torch.linalg.pinv, partial(torch.linalg.pinv, atol=0.5)]
with_reference = pytest.mark.parametrize(
    ("function", "reference"),
    [*zip(FUNCTIONS, REFERENCES, strict=True)],
    ids=["svd", "pinv", "atol"],
)
POINT = symmetric(3, 3)


def of_symmetric_part(reference):
    return lambda a: loss(reference, (a + a.mT) / 2)


@with_reference
@pytest.mark.parametrize("outer", [None, torch.func.jacrev, torch.func.jacfwd])
@pytest.mark.parametrize("inner", [torch.func.jacrev, torch.func.jacfwd])
def test_pytorchs_derivatives(device, function, reference, inner, outer):
    ours, theirs = inner(partial(loss, function)), torch.func.jacrev(of_symmetric_part(reference))
    if outer:
        ours, theirs = outer(ours), torch.func.jacrev(theirs)
    found, expected = ours(to(device, with_upper(POINT, np.nan))), theirs(to("cpu", POINT))
    torch.testing.assert_close(found.cpu(), expected, rtol=1e-9, atol=1e-9)


@with_reference
@pytest.mark.parametrize("mode", ["jacrev", "jacfwd"])
def test_jaxs_derivatives(function, reference, mode):
    jax = pytest.importorskip("jax")
    found = jax.jit(getattr(jax, mode)(partial(loss, function)))(with_upper(POINT, np.nan))
    expected = torch.func.grad(of_symmetric_part(reference))(to("cpu", POINT))
    np.testing.assert_allclose(found, expected, atol=1e-4 * expected.abs().max().item())


class Inverse(torch.nn.Module):
    def forward(self, a):
        return bsvd.pinv(a, hermitian=True)


@pytest.mark.parametrize(
    "program",
    [
        Inverse,
        lambda: torch.compile(Inverse(), backend="aot_eager", fullgraph=True),
        lambda: torch.export.export(Inverse(), (torch.tensor(POINT),)).module(),
        lambda: torch.fx.symbolic_trace(Inverse()),
    ],
    ids=["eager", "compile", "export", "fx"],
)
def test_backward_gives_the_gradient_of_eigh(program):
    ours, theirs = leaf("cpu", with_upper(POINT, np.nan)), leaf("cpu", POINT)
    weights = to("cpu", gaussian(3, 3, seed=1))
    (program()(ours) * weights).sum().backward()
    values, vectors = torch.linalg.eigh(theirs)
    (vectors / values @ vectors.mT * weights).sum().backward()
    assert_same_bits(ours.grad.mT.contiguous(), ours.grad.contiguous())
    np.testing.assert_allclose(host(ours.grad), (theirs.grad + theirs.grad.mT) / 2, rtol=1e-11)


def test_dual_tensors():
    a, direction = to("cpu", POINT), to("cpu", gaussian(3, 3, seed=1))
    with torch.autograd.forward_ad.dual_level():
        dual = bsvd.pinv(torch.autograd.forward_ad.make_dual(a, direction), hermitian=True)
        inverse, tangent = torch.autograd.forward_ad.unpack_dual(dual)
    torch.testing.assert_close(tangent, -inverse @ (direction + direction.mT) / 2 @ inverse)
