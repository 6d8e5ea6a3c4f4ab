"""Whether a sample of results is right, by NumPy in float64. It follows bsvd-speed's rules."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .operations import BACKWARD, FORWARD, OPERATIONS, Array, Arrays

# ../speed/tolerances.h explains these. It has the same numbers, which a test compares.
WRONG_RATIO = 50
PERTURBATION_EPS = 4
TOLERANCE = 512
MEANINGLESS = 1e-3
STEP = 1.0 / (1 << 20)


class Finding(NamedTuple):
    """The worst relative error, or None if there is no finite one, and what is wrong, if any."""

    error: float | None
    fault: str | None


def _dots(xs: Arrays, ys: Arrays) -> Array:
    """For each problem of the batch, the inner product of all its arrays."""
    return sum((x * y).reshape(len(x), -1).sum(-1) for x, y in zip(xs, ys, strict=True))


def _norms(xs: Arrays) -> Array:
    """For each problem, the norm of all its arrays. No square overflows or underflows."""
    return np.hypot.reduce(np.concatenate([x.reshape(len(x), -1) for x in xs], -1), -1, initial=0)


def _minus(xs: Arrays, ys: Arrays) -> Arrays:
    return [x - y for x, y in zip(xs, ys, strict=True)]


def _moved(inputs: Arrays, stream: int, size: float) -> Arrays:
    """The inputs plus noise of this size beside their own entries."""
    random = np.random.default_rng(stream)
    scales = (_norms([x])[:, None, None] / np.sqrt(x[0].size) for x in inputs)
    return [
        x + size * s * random.standard_normal(x.shape) for x, s in zip(inputs, scales, strict=True)
    ]


def _formula(name: str, outputs: Arrays, eps: float) -> Callable[[Arrays], Arrays]:
    """The operation in NumPy, with the signs of `outputs` and the cutoff of their type."""

    def evaluate(inputs: Arrays) -> Arrays:
        if name == "pinv":
            return [np.linalg.pinv(inputs[0], min(inputs[0].shape[1:]) * eps)]
        if name == "eigh":  # of the symmetric part, which gives the symmetric gradient
            w, v = np.linalg.eigh(inputs[0] / 2 + inputs[0].swapaxes(-1, -2) / 2)
            return [w, v * np.copysign(1, (v * outputs[1]).sum(-2, keepdims=True))]
        results = OPERATIONS[name].composed(np, *inputs)
        if name not in ("svd", "null-vector"):
            return results
        signs = np.copysign(1, (results[-1] * outputs[-1]).sum(-1, keepdims=True))
        if name == "null-vector":
            return [results[0] * signs]
        return [results[0] * signs.swapaxes(-1, -2), results[1], results[2] * signs]

    return evaluate


def _verdict(errors: Array, sizes: Array, moved: Array, eps: float, fault: str) -> Finding:
    judged = (moved <= MEANINGLESS * sizes) & (sizes > 0)
    wrong = judged & ~(errors <= TOLERANCE * (moved + eps * sizes))
    worst = float((errors[judged] / sizes[judged]).max()) if judged.any() else None
    return Finding(worst, fault if wrong.any() else None)


def _factors(a: Array, outputs: Arrays, symmetric: bool, eps: float) -> Finding:
    u, s, vh = (outputs[1], outputs[0], outputs[1].swapaxes(-1, -2)) if symmetric else outputs
    k = s.shape[-1]
    residual = a - u[..., :k] * s[..., None, :] @ vh[..., :k, :]
    grams = (u.swapaxes(-1, -2) @ u, vh @ vh.swapaxes(-1, -2))
    rebuilt = (_norms([residual]) / np.maximum(_norms([a]), np.finfo(float).tiny)).max()
    skew = max(_norms([x - np.eye(x.shape[-1])]).max() for x in grams)
    bound = WRONG_RATIO * max(a.shape[1:]) * eps
    faults = {
        "the factors do not give A": not rebuilt <= bound,
        "the factors are not orthogonal": not skew <= bound,
        "S does not descend": not symmetric and (np.diff(s, append=0) > 0).any(),
        "w does not ascend": symmetric and (np.diff(s) < 0).any(),
    }
    return Finding(float(max(rebuilt, skew)), next((x for x in faults if faults[x]), None))


def _outputs(name: str, inputs: Arrays, outputs: Arrays, eps: float) -> Finding:
    if OPERATIONS[name].factors:
        return _factors(inputs[0], outputs, OPERATIONS[name].symmetric, eps)
    formula = _formula(name, outputs, eps)
    expected = formula(inputs)
    others = (formula(_moved(inputs, stream, PERTURBATION_EPS * eps)) for stream in (1, 2))
    moved = np.max([_norms(_minus(x, expected)) for x in others], 0)
    errors = _norms(_minus(outputs, expected))
    return _verdict(errors, _norms(expected), moved, eps, "the result differs from the reference")


def _gradients(
    formula: Callable[[Arrays], Arrays], inputs: Arrays, given: Arrays, found: Arrays, eps: float
) -> Finding:
    direction = _minus(_moved(inputs, 0, 1), inputs)

    def slope(at: Arrays, centre: float, step: float) -> Array:
        ahead, behind = (
            formula([x + t * d for x, d in zip(at, direction, strict=True)])
            for t in (centre + step, centre - step)
        )
        return _dots(_minus(ahead, behind), given) / (2 * step)

    expected = slope(inputs, 0, STEP)
    # A longer step, off centre, shows the method's own error too, and any kink.
    others = (
        slope(_moved(inputs, stream, PERTURBATION_EPS * eps), centre, (1 + stream) * STEP)
        for stream, centre in ((1, STEP / 16), (2, -STEP / 8))
    )
    moved = np.max([abs(x - expected) for x in others], 0)
    usual = sum(
        _norms([x]) * _norms([d]) / np.sqrt(x[0].size)
        for x, d in zip(found, direction, strict=True)
    )
    sizes = np.maximum(usual, abs(expected))
    # Where the differences miss a steep gradient, its size must not vouch for them.
    moved = np.where(moved <= MEANINGLESS * abs(expected), moved, np.inf)
    moved = np.maximum(moved, np.finfo(float).eps / STEP * sizes)
    errors = abs(_dots(found, direction) - expected)
    return _verdict(errors, sizes, moved, eps, "the gradient differs from central differences")


def _unique(name: str, a: Array, eps: float) -> Array:
    """Which matrices have one right answer. For the others LAPACK may keep to one of many."""
    values = np.linalg.svd(a, compute_uv=False)
    if name == "polar":
        gap = values[:, -1]
    elif name == "null-vector" and a.shape[-1] > 1:
        padded = np.pad(values, [(0, 0), (0, a.shape[-1] - values.shape[-1])])
        gap = padded[:, -2] - padded[:, -1]
    elif name == "nearest-rotation" and a.shape[-1] > 1:
        gap = values[:, -2] + np.linalg.slogdet(a)[0] * values[:, -1]
    else:
        return np.full(len(a), True)
    return gap > TOLERANCE * eps * values[:, 0]


def _in_range(name: str, passes: str, a: Array) -> Array:
    """Which matrices are zero, or far enough from both ends of their type's range.

    Beyond that, a right result may be infinite, or subnormal and so short of digits.
    """
    kind = np.finfo(a.dtype)
    # Results go as A's entries or their inverses, but pinv's gradient as their inverse squares.
    power = 2 if name == "pinv" and passes != FORWARD else 1
    least = float(kind.tiny) ** (1 / power) / float(kind.eps) * 16
    largest = abs(a).max((-2, -1)).astype(float)
    return (largest == 0) | ((least < largest) & (largest < 1 / (least * a[0].size)))


def check(
    name: str, passes: str, inputs: Arrays, outputs: Arrays, cotangents: Arrays, gradients: Arrays
) -> Finding:
    """Judges what the passes gave. Every array is NumPy's, with one batch dimension."""
    eps = float(np.finfo(inputs[0].dtype).eps)
    a = inputs[0]
    judged = _in_range(name, passes, a)
    judged[judged] = _unique(name, a[judged].astype(float), eps)
    if not judged.any():
        return Finding(None, None)
    inputs, outputs, cotangents, gradients = (
        [x[judged].astype(float) for x in xs] for xs in (inputs, outputs, cotangents, gradients)
    )
    if not all(np.isfinite(x).all() for x in (*outputs, *gradients)):
        return Finding(None, "the result is not finite")
    found = [] if passes == BACKWARD else [_outputs(name, inputs, outputs, eps)]
    if passes != FORWARD:
        found.append(_gradients(_formula(name, outputs, eps), inputs, cotangents, gradients, eps))
    errors = [x.error for x in found if x.error is not None]
    return Finding(
        max(errors) if errors and np.isfinite(errors).all() else None,
        next((x.fault for x in found if x.fault), None),
    )
