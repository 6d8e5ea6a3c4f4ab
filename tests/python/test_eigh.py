"""eigh and eigvalsh: their results, other libraries' keywords, and their derivatives."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from support import (
    assert_same_bits,
    error_bound,
    gaussian,
    host,
    leaf,
    orthonormal,
    raises,
    symmetric,
    to,
    with_upper,
)

pytestmark = pytest.mark.filterwarnings("error::bsvd.DroppedTermWarning")
both = pytest.mark.parametrize("function", [bsvd.eigh, bsvd.eigvalsh])


def assert_is_eigh(a, w, v):
    bound, (a, w, v) = error_bound(a), (np.float64(host(x)) for x in (a, w, v))
    norm = partial(np.linalg.norm, axis=(-2, -1))
    assert np.all(norm(a @ v - v * w[..., None, :]) <= bound * norm(a))
    assert np.all(norm(v.mT @ v - np.eye(a.shape[-1])) <= bound)
    assert np.all(np.diff(w) >= 0)
    assert np.all(np.take_along_axis(v, abs(v).argmax(-2)[..., None, :], -2) > 0)


@pytest.mark.parametrize(
    ("a", "values"),
    [
        ([[50, -10, 0], [-10, 40, 0], [0, 0, 0]], [0, 33.819660, 56.180340]),
        ([[1, 2, 3], [2, 3, 4], [3, 4, 8]], [-0.306859, 0.853597, 11.453262]),
        ([[0, 1], [1, 0]], [-1, 1]),
        (np.eye(3), [1, 1, 1]),
        (np.zeros((3, 3)), [0, 0, 0]),
    ],
)
def test_known_values(framework, a, values):
    a = np.float32(a)
    found, info = framework(bsvd.eigh, a, return_info=True)
    np.testing.assert_allclose(found.eigenvalues, values, rtol=0, atol=2e-7 * a.max() + 5e-7)
    assert_is_eigh(a, *found)
    assert info == 0


def test_values_that_differ_in_the_tenth_digit(kind):
    a = np.array([[1, 1e-10], [1e-10, 1]])
    w, v = bsvd.eigh(to(kind, a))
    np.testing.assert_allclose(host(w) - 1, [-1e-10, 1e-10], rtol=0, atol=3e-16)
    assert_is_eigh(a, w, v)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 9, 16, 33, 70])
def test_sizes(kind, dtype, n):
    a = symmetric(2, 2, n, n, dtype=dtype)
    found = bsvd.eigh(to(kind, a))
    assert_is_eigh(a, *found)
    assert_same_bits(bsvd.eigvalsh(to(kind, a)), found.eigenvalues)


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3, 3)], ids=str)
def test_empty_arrays_have_numpys_shapes(framework, shape):
    a = np.ones(shape)
    assert_same_bits(framework(bsvd.eigh, a), tuple(np.linalg.eigh(a)))


@both
def test_one_triangle_is_read(framework, function):
    a = symmetric(3, 4, 4)
    lower, expected = with_upper(a, np.nan), function(a, return_info=True)
    for uplo, given in [("L", lower), (None, lower), ("U", lower.mT), ("u", lower.mT)]:
        assert_same_bits(framework(function, given, UPLO=uplo, return_info=True), expected)


def test_the_upper_triangle_is_read_in_place(kind, addresses):
    a = to(kind, symmetric(2, 3, 3))
    bsvd.eigvalsh(a, "U")
    assert addresses[0] == (a.ctypes.data if kind == "numpy" else a.data_ptr())


@both
def test_symmetrize_input(framework, function):
    a = gaussian(3, 4, 4)
    assert_same_bits(framework(function, a, symmetrize_input=True), function((a + a.mT) / 2))


@both
@pytest.mark.parametrize("element", [np.float16, np.float32])
def test_symmetrize_input_keeps_the_digits_of_a_tiny_symmetric_matrix(kind, function, element):
    a = to(kind, element([[5, 1], [1, 3]]) * np.finfo(element).smallest_subnormal)
    assert_same_bits(function(a, symmetrize_input=True), function(a))


@both
def test_pytorchs_keywords(device, function):
    a = to(device, symmetric(2, 3, 3))
    out = a.new_empty(0) if function is bsvd.eigvalsh else (a.new_empty(0), a.new_empty(0))
    assert_same_bits(function(input=a, UPLO="U", out=out), function(a))
    assert_same_bits(out, function(a))
    with raises(TypeError, "a or input"):
        function(a, input=a)


@both
@pytest.mark.parametrize("keywords", [{}, {"UPLO": "U"}, {"symmetrize_input": True}], ids=str)
def test_bad_arguments(kind, function, keywords):
    for shape in [(3,), (4, 2, 3)]:
        with raises(ValueError, shape):
            function(to(kind, np.ones(shape)), **keywords)
    with raises(ValueError, "bsvd_eigh", 513, 512):
        function(to(kind, np.ones((513, 513))), **keywords)
    with raises(TypeError, "a has", "complex"):
        function(to(kind, np.eye(2, dtype=complex)), **keywords)


@pytest.mark.parametrize("uplo", ["X", "lower", True, np.eye(2)], ids=["X", "lower", "bool", "b"])
def test_a_triangle_that_does_not_exist(uplo):
    with raises(ValueError, "UPLO", "'L' or 'U'"):
        bsvd.eigh(np.eye(2), uplo)


def test_the_shapes_of_a_backward(kind):
    w, v = bsvd.eigh(to(kind, symmetric(2, 3, 3)))
    with raises(ValueError, "w and v", (2, 3, 3), (2, 3)):
        bsvd.eigh_backward(v, w)
    with raises(ValueError, "grad_w", (2, 3), (3,)):
        bsvd.eigh_backward(w, v, w[0])


def test_each_matrix_has_its_own_status(kind):
    a = np.float16([np.eye(2), [[1, 0], [np.inf, 1]], np.full((2, 2), 60000)])
    (w, v), info = bsvd.eigh(to(kind, a), return_info=True)
    assert host(info).tolist() == [0, bsvd.Status.NOT_FINITE, bsvd.Status.OVERFLOW]
    np.testing.assert_array_equal(host(w)[:, 1], [1, np.nan, np.inf])
    assert np.isnan(host(v)).all((1, 2)).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "program",
    [
        torch.fx.symbolic_trace,
        partial(torch.compile, backend="aot_eager", fullgraph=True),
        lambda module: torch.export.export(module, (torch.tensor(symmetric(2, 3, 3)),)).module(),
    ],
    ids=["fx", "compile", "export"],
)
def test_the_keywords_can_be_traced(program):
    class Module(torch.nn.Module):
        def forward(self, a):
            return bsvd.eigh(a, "U")[1] * bsvd.eigvalsh(a, symmetrize_input=True)[..., None]

    a = leaf("cpu", gaussian(2, 3, 3))
    found, expected = program(Module())(a), Module()(a)
    assert_same_bits(found, expected)
    assert_same_bits(*(torch.autograd.grad(x.sum(), a) for x in (found, expected)))


def loss(linalg, uplo, a):
    w, v = linalg.eigh(a, UPLO=uplo)
    return (v**4 * w + v[0] ** 2 * v[1:2, :1] ** 2).sum() + (linalg.eigvalsh(a, uplo) ** 3).sum()


@pytest.mark.parametrize("uplo", "LU")
@pytest.mark.parametrize("transform", [torch.func.jacrev, torch.func.jacfwd])
def test_the_gradient_is_pytorchs_and_exactly_symmetric(device, transform, uplo):
    a = gaussian(3, 3)
    found = host(transform(partial(loss, bsvd, uplo))(to(device, a)))
    expected = torch.func.grad(partial(loss, torch.linalg, uplo))(torch.tensor(a))
    np.testing.assert_allclose(found, expected, rtol=1e-11)
    assert_same_bits(found.T, found)


def test_with_symmetrize_input_the_gradient_is_jaxs():
    jax = pytest.importorskip("jax")

    def gradient(eigh):
        return jax.jit(jax.grad(lambda a: (eigh(a)[1] ** 4 * eigh(a)[0]).sum()))(gaussian(3, 3))

    found = gradient(partial(bsvd.eigh, symmetrize_input=True))
    np.testing.assert_allclose(found, gradient(jax.numpy.linalg.eigh), rtol=1e-4, atol=1e-5)


def test_the_gradient_of_the_sum_of_equal_values(mode):
    found = mode(lambda a: bsvd.eigvalsh(a).sum(), 3 * np.eye(3, dtype=np.float32))
    assert_same_bits(found, np.eye(3, dtype=np.float32))


@pytest.mark.parametrize("values", [[1, 1, 3], [-2, -2, 2], [0, 0, 1]], ids=str)
def test_the_gradient_of_a_clusters_projector(device, dtype, values):
    q, weights = orthonormal(3, 3), gaussian(3, 3, seed=1)
    a = leaf(device, (q * values @ q.T).astype(dtype))
    v = bsvd.eigh(a).eigenvectors[:, :2]
    (bsvd.matmul(v, v.mT) * to(device, weights.astype(dtype))).sum().backward()
    coupling = q[:, :2] @ q[:, :2].T @ (weights + weights.T) @ q[:, 2:] @ q[:, 2:].T
    expected = (coupling + coupling.T) / (2 * (values[0] - values[2]))
    np.testing.assert_allclose(host(a.grad), expected, rtol=0, atol=20 * np.finfo(dtype).eps)


def test_small_values_of_a_graded_matrix_are_apart(mode):
    found = mode(lambda a: bsvd.eigh(a).eigenvectors, np.diag(np.float32([-0.5, 1, 1e8])), jit=True)
    assert found[0, 1, 0, 1] == pytest.approx(1 / 3)


@pytest.mark.parametrize("tie_rtol", [None, 1e-6])
def test_the_modes_agree_on_which_values_are_equal(tie_rtol):
    """The gaps pass through the threshold, in definite and in indefinite matrices."""
    gaps = 2.0 ** -np.arange(14.5, 26)
    values = np.array([[last, 1, 1 + gap, 2] for gap in gaps for last in (-3, 0.1)])
    a = torch.tensor(np.float32(orthonormal(4, 4) * values[:, None] @ orthonormal(4, 4).T))

    def vectors(a):
        return bsvd.eigh(a, tie_rtol=tie_rtol).eigenvectors

    with pytest.warns(bsvd.DroppedTermWarning):
        forward, reverse = (
            torch.vmap(x(vectors))(a) for x in (torch.func.jacfwd, torch.func.jacrev)
        )
    sizes = forward.flatten(1).abs().amax(1)
    assert sizes.min() < 10 < 1e4 < sizes.max()
    assert ((forward - reverse).flatten(1).abs().amax(1) < 1e-4 * sizes).all()


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_16_bits_are_float32_rounded(device, half):
    a = to(device, symmetric(200, 3, 3)).to(half).requires_grad_()
    found, (w, v) = bsvd.eigh(a), bsvd.eigh(a.detach().float())
    v = v * (v * found.eigenvectors).sum(-2, keepdim=True).sign().detach()  # rounding may decide it
    assert torch.equal(found.eigenvalues, w.to(half))
    assert torch.equal(found.eigenvectors, v.to(half))
    given = [to(device, gaussian(*x.shape, seed=1)).to(half) for x in found]
    expected = bsvd.eigh_backward(w, v, *(x.float() for x in given))
    assert torch.equal(torch.autograd.grad(found, a, given)[0], expected.to(half))
