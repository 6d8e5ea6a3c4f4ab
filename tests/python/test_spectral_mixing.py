"""An f of spectral that mixes matrices is refused, and no other is."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from bsvd._derivatives import mixing
from support import assert_error_or_nan, constant, gaussian, host, leaf

# Two batch axes, with a zero value in the first matrix.
S = np.float32([[2 * x + 3, x] for x in range(8)]).reshape(2, 4, 2)
A = S[..., None] * np.eye(2, dtype=np.float32)


def halved(s):
    return s.half() if isinstance(s, torch.Tensor) else s.astype("float16")


def moved(s, *order):
    return s.reshape(8, 2)[np.array(order)].reshape(s.shape)


MIXING = {
    "sum": lambda s, _: s / s.sum(),
    "kept axis": lambda s, _: s / s.sum(-2, keepdims=True),
    "dropped axis": lambda s, _: s * s[..., :1].sum(-1)[..., :2].sum(-1),
    "first matrix": lambda s, _: s / s[:1, 1:2],
    "even steps": lambda s, xp: xp.roll(s, 2, 1),
    "one pair": lambda s, _: moved(s, 0, 1, 2, 3, 4, 5, 6, 2),
    "weak": lambda s, xp: s + 1e-30 * xp.roll(s, 2, 1),
    "terms that cancel": lambda s, xp: s + xp.roll(s, 1, 1) - xp.roll(s, -1, 1),
    "second order alone": lambda s, xp: s + (xp.roll(s, 2, 1) - xp.roll(constant(s), 2, 1)) ** 2,
    "16 bits": lambda s, xp: xp.roll(halved(s), 2, 1),
    "from an infinite slope": lambda s, _: s**0.5 + s[0, 0, 1],
    "into an infinite slope": lambda s, _: (s * moved(s, 2, 1, 2, 3, 4, 5, 6, 7)) ** 0.5,
}

assert_refused = partial(assert_error_or_nan, "depends on the values of another")


def gradient(mode, f, a):
    return mode(lambda a: bsvd.spectral(a, lambda s: f(s, mode.xp))[-1].sum(), a)


# JAX compiles each operation, and its check is the same in both modes.
some_modes = pytest.mark.parametrize(
    "mode",
    [
        ("cpu", "autograd"),
        ("cpu", "jacfwd"),
        ("jax", "jacrev"),
        pytest.param(("cuda", "autograd"), marks=pytest.mark.gpu),
    ],
    ids=" ".join,
    indirect=True,
)


@some_modes
@pytest.mark.parametrize("f", MIXING.values(), ids=MIXING)
def test_mixing_is_refused(mode, f):
    assert_refused(partial(gradient, mode, f, A))


@some_modes
def test_mixing_is_refused_in_a_mixed_derivative(mode):
    """With no gain, the slopes mix nothing."""

    def of_gain(a):
        function = mode.jacobian(lambda gain: bsvd.spectral(a, lambda s: gain * s / s.sum()).sum())
        return function(mode.wrap(np.float32([0])))

    assert_refused(partial(mode, of_gain, A))


class Filtered(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(s, clean):
        return s.clone()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.clean = inputs[1]

    @staticmethod
    def backward(ctx, g):
        return ctx.clean(g), None


def filtered(s, clean):
    """The identity, with `clean` as its backward."""
    if isinstance(s, torch.Tensor):
        return Filtered.apply(s, clean)
    identity = pytest.importorskip("jax").custom_vjp(lambda x: x)
    identity.defvjp(lambda x: (x, None), lambda _, g: (clean(g),))
    return identity(s)


def finite(s, xp):
    return filtered(s, partial(xp.nan_to_num, nan=0.0, posinf=0.0, neginf=0.0))


WITHOUT_INFINITIES = {
    "before": lambda s, xp: MIXING["sum"](finite(s, xp), xp),
    "after": lambda s, xp: finite(MIXING["one pair"](s, xp), xp),
    "on one path": lambda s, xp: s + finite(xp.roll(s, 2, 1), xp),
    "clamped": lambda s, xp: filtered(
        (x := xp.roll(s, 2, 1)) - xp.roll(x, 1, -1), lambda g: xp.clip(g, -1, 1)
    ),
}


@some_modes
@pytest.mark.parametrize("f", WITHOUT_INFINITIES.values(), ids=WITHOUT_INFINITIES)
def test_mixing_is_refused_if_a_backward_drops_infinities(mode, f):
    assert_refused(partial(gradient, mode, f, A))


def hooked(s):
    if s.requires_grad:
        s.register_hook(lambda g: g.nan_to_num(0, 0, 0))
    return s


@pytest.mark.parametrize("mode", [("cpu", "autograd"), ("cpu", "jacrev")], indirect=True)
def test_mixing_is_refused_if_a_hook_drops_infinities(mode):
    assert_refused(partial(gradient, mode, lambda s, _: hooked(s / s.sum()), A))
    np.testing.assert_allclose(gradient(mode, lambda s, _: hooked(s), A)[1], 1, rtol=1e-6)


def test_a_hook_hides_no_mixing_in_a_compiled_graph(device):
    torch.compiler.reset()
    function = torch.compile(
        partial(bsvd.spectral, f=lambda s: hooked(s / s.sum())), backend="aot_eager"
    )
    a = leaf(device, A)
    assert_refused(lambda: torch.autograd.grad(function(a).sum(), a)[0])


def one_way(s):
    """The identity, with a derivative that cannot be transposed."""
    if isinstance(s, torch.Tensor):
        return filtered(s, partial(torch.autograd.function.once_differentiable(lambda _, g: g), 0))
    loop = pytest.importorskip("jax").lax.while_loop
    return loop(lambda x: x[0] < 1, lambda x: (x[0] + 1, x[1] * 1), (0, s))[1]


# Each mixes a single pair of values, of which one has an infinite slope.
ONLY = {"first": S == 0, "other": S == 2}


def at(name, x, s, xp):
    mask = torch.tensor(ONLY[name], device=s.device) if xp is torch else ONLY[name]
    return xp.where(mask, x, 0)


BEHIND_AN_INFINITE_SLOPE = {
    "into it": lambda s, xp: s**0.5 + at("first", s[0, 2, 1], s, xp),
    "from it": lambda s, xp: s**0.5 + at("other", s[0, 0, 1], s, xp),
    "through it": lambda s, xp: s + at("other", s[0, 0, 1] ** 0.5, s, xp),
}


@pytest.mark.parametrize("mode", [("cpu", "jacfwd"), ("jax", "jacrev")], indirect=True)
@pytest.mark.parametrize(
    "last",
    [lambda s: s, one_way, partial(filtered, clean=lambda g: g.clip(-1, 1))],
    ids=["both ways", "one way", "clamped"],
)
@pytest.mark.parametrize("f", BEHIND_AN_INFINITE_SLOPE.values(), ids=BEHIND_AN_INFINITE_SLOPE)
def test_an_infinite_slope_hides_no_mixing(mode, f, last):
    assert_refused(partial(gradient, mode, lambda s, xp: last(f(s, xp)), A))


@some_modes
def test_a_nan_spoils_one_matrix_if_f_cannot_be_transposed(mode):
    a = A.copy()
    a[0, 1] = np.nan
    found = gradient(mode, lambda s, _: one_way(s * s), a)
    np.testing.assert_allclose(found[1], gradient(mode, lambda s, _: s * s, a)[1], rtol=1e-6)


@pytest.mark.parametrize("batch", [(2,), (33,), (3, 1, 7), (1000,)], ids=str)
def test_the_marks_part_every_two_matrices(batch):
    count = int(np.prod(batch))
    marks = mixing._marks(np, np.zeros((*batch, 1)), (count - 1).bit_length(), np.arange)
    marks = np.reshape(marks, (-1, count)).astype(float)
    assert np.array_equal(marks.T @ (1 - marks) == 0, np.eye(count))


# Each takes a parameter that differs between the matrices.
PER_MATRIX = {
    "shares": lambda s, gain, _: gain * s / s.sum(-1)[..., None],
    "infinite slope": lambda s, gain, _: gain * s**0.5,
    "subnormal slopes": lambda s, gain, xp: 1e10 * xp.exp(-gain * s * 6),
    "16 bits": lambda s, gain, xp: halved(xp.exp(-s)) * halved(gain),
    "no infinities": lambda s, gain, xp: gain * finite(s, xp) ** 0.5,
    "clamped": lambda s, gain, xp: gain * filtered(s, lambda g: xp.clip(g, -9, 9)) ** 0.5,
}


@some_modes
@pytest.mark.parametrize("f", PER_MATRIX.values(), ids=PER_MATRIX)
def test_no_other_f_is_refused(mode, f):
    """The detour through other matrices' places is more than the operations alone can clear."""
    a, gain = A.copy(), mode.wrap(1 + S / 100)
    a[0, 1] = np.nan
    found = gradient(mode, lambda s, xp: xp.roll(xp.roll(f(s, gain, xp), 1, 0), -1, 0), a)
    assert np.isfinite(found[1]).all()
    assert np.array_equal(found[1], gradient(mode, lambda s, xp: f(s, gain, xp), a)[1])


@some_modes
def test_common_operations_need_no_check(mode, monkeypatch):
    monkeypatch.delattr(mixing, "_marks")
    found = gradient(mode, lambda s, xp: xp.exp(xp.log(s + 1)) / s.sum(-1, keepdims=True), A)
    assert found[1, 0, 0, 0] == pytest.approx(-2 / 15**2, rel=1e-4)


def test_anomaly_detection_does_not_see_the_check(device):
    a = leaf(device, A)
    with torch.autograd.set_detect_anomaly(True):
        bsvd.spectral(a, lambda s: 0 * s.flip(0).flip(0) + s).sum().backward()
    np.testing.assert_allclose(host(a.grad[1]), 1, rtol=1e-6)


def test_compiled_for_any_batch_size(device):
    def function(a):
        return [
            bsvd.spectral(a[x], lambda s, x=x: s.flip(0) if x else s.flip(0).flip(0))
            for x in (0, 1)
        ]

    torch.compiler.reset()
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    a = leaf(device, gaussian(2, 6, 3, 3))
    torch.stack(compiled(a)).sum().backward()
    np.testing.assert_allclose(host(a.grad[0]), 1, rtol=1e-13)
    assert a.grad[1].isnan().all()


@pytest.mark.parametrize("mode", [("jax", "jacrev")], indirect=True)
def test_jaxs_debugging_does_not_see_the_check(mode):
    jax = pytest.importorskip("jax")
    with jax.debug_nans(True), jax.debug_infs(True):
        found = gradient(mode, lambda s, xp: 0 * xp.roll(xp.roll(s, 1, 0), -1, 0) + s, A)
    np.testing.assert_allclose(found[1], 1, rtol=1e-6)


def test_jaxs_collectives_are_refused():
    jax = pytest.importorskip("jax")
    each = partial(bsvd.spectral, f=lambda s: s / jax.lax.pmean(s, "batch"))
    function = jax.jit(jax.vmap(each, axis_name="batch"))
    assert np.isfinite(function(A[1])).all()
    assert_refused(partial(jax.grad(lambda a: function(a).sum()), A[1]))


def test_a_subclass_of_tensor_is_checked_too():
    class Subclass(torch.Tensor):
        pass

    a = leaf("cpu", A)
    y = bsvd.spectral(a.as_subclass(Subclass), lambda s: s / s.sum())
    assert np.isnan(host(torch.autograd.grad(y.sum(), a)[0])).all()
