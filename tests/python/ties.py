"""Each geometry operation at points where singular values repeat, but the operation is smooth."""

from functools import partial

import numpy as np
import pytest
import torch

import bsvd
from support import gaussian, of_lower_triangle, orthonormal, with_values

_SHAPES = {"square": (3, 3), "tall": (5, 3), "wide": (3, 4)}
_VALUES = {
    "generic": [2, 1.3, 0.6],
    "upper tie": [2, 2, 0.6],
    "lower tie": [2, 1, 1],
    "triple tie": [1.5] * 3,
}


def _matrices(*shapes):
    for shape in shapes:
        m, n = _SHAPES[shape]
        yield f"{shape}, identity", [np.eye(m, n)]
        for name, values in _VALUES.items():
            yield f"{shape}, {name}", [with_values(m, n, values)]


def _clouds():
    """The weighted, centred x has the singular values asked for, and y is a moved copy."""
    weights = 1 + gaussian(6) ** 2
    basis = np.linalg.qr(np.column_stack([weights**0.5, gaussian(6, 3)]))[0][:, 1:]
    for name, values in _VALUES.items():
        x = basis * values / weights[:, None] ** 0.5 + [1, 2, 3]
        yield name, [x, 0.7 * x @ orthonormal(3, 3).T - 1, weights]
    yield "identity", [x, x.copy(), weights]
    yield "noisy", [x, gaussian(6, 3), weights]


def _at(name, m, n, values):
    return name, [with_values(m, n, values)]


def _symmetric(name, values):
    q = orthonormal(len(values), len(values))
    return name, [q * values @ q.T]


def _hermitian(f):
    return of_lower_triangle(lambda a: bsvd.spectral(a, f, hermitian=True))


_SYMMETRIC = [
    ("identity", [np.eye(3)]),
    ("zero", [np.zeros((2, 2))]),
    _symmetric("opposite", [-1, 0.5, 1]),
    _symmetric("negative tie", [-1, -1, 0.5]),
    _symmetric("two zeros", [0, 0, 1.5]),
    _symmetric("4x4, triple tie", [-0.5, 1, 1, 1]),
]


def hencky(s):
    """The stress of an isotropic material."""
    return (2 * s.log() + s.log().sum(-1, keepdim=True)) / s


def lopsided(s):
    """Odd in each value, with a Jacobian that is not symmetric."""
    return s.sin() * (s**4).sum(-1, keepdim=True).cos() + s * (s**2).sum(-1, keepdim=True) ** 2 / 9


_POINTS = [
    (
        "nearest_rotation",
        bsvd.nearest_rotation,
        [
            *_matrices("square"),
            _at("reflection", 3, 3, [2, 2, -0.5]),
            _at("singular", 3, 3, [1, 1, 0]),
            _at("4x4, two ties", 4, 4, [2, 2, 1, 1]),
        ],
    ),
    ("polar", bsvd.polar, _matrices(*_SHAPES)),
    ("pinv", bsvd.pinv, _matrices(*_SHAPES)),
    (
        "pinv, truncated",
        partial(bsvd.pinv, rtol=0.3),
        [
            _at("ties on both sides", 5, 4, [2, 2, 0.4, 0.4]),
            _at("zeros", 4, 4, [2, 1, 0, 0]),
            _at("wide", 3, 4, [2, 2, 0.3]),
        ],
    ),
    (
        "null_vector",
        bsvd.null_vector,
        [
            _at("generic", 3, 3, [2, 1.3, 0.6]),
            _at("square, double tie", 3, 3, [2, 2, 0.6]),
            _at("tall, triple tie", 6, 4, [2, 2, 2, 0.6]),
            _at("singular", 4, 4, [2, 1, 1, 0]),
            _at("wide, generic", 3, 4, [2, 1.3, 0.6]),
            _at("wide, triple tie", 3, 4, [1.5] * 3),
            ("wide, identity", [np.eye(3, 4)]),
        ],
    ),
    ("spectral, exp", lambda a: bsvd.spectral(a, torch.exp), _matrices(*_SHAPES)),
    (
        "spectral, sin",
        lambda a: bsvd.spectral(a, torch.sin),
        [
            _at("two zeros", 3, 3, [2, 0, 0]),
            _at("tall, one zero", 5, 3, [1, 1, 0]),
            ("zero", [np.zeros((2, 3))]),
        ],
    ),
    (
        "spectral, signed",
        lambda a: bsvd.spectral(a, torch.exp, signed=True),
        [
            _at("reflection", 3, 3, [1, 1, -0.5]),
            _at("singular", 3, 3, [1, 1, 0]),
        ],
    ),
    (
        "spectral, parameters",
        lambda a, p: bsvd.spectral(a, lambda s: torch.sin(p[0] * s) * p[1]),
        [(name, [a, np.array([0.8, 1.7])]) for name, (a,) in _matrices("square", "tall")],
    ),
    ("spectral, Hencky", lambda a: bsvd.spectral(a, hencky), _matrices("square")),
    (
        "spectral, coupled",
        lambda a: bsvd.spectral(a, lambda s: lopsided(s / 2)),
        [
            *_matrices(*_SHAPES),
            _at("two zeros", 3, 3, [2, 0, 0]),
            _at("tall, one zero", 5, 3, [1, 1, 0]),
            _at("4x4, triple tie", 4, 4, [2, 1, 1, 1]),
        ],
    ),
    (
        "spectral, coupled and signed",
        lambda a: bsvd.spectral(a, lambda s: lopsided(s / 2), signed=True),
        [_at("reflection", 3, 3, [1, 1, -0.5])],
    ),
    (
        "spectral, coupled with parameters",
        lambda a, p: bsvd.spectral(a, lambda s: s ** p[0] / (s ** p[1]).sum(-1, keepdim=True)),
        [(name, [a, np.array([0.8, 1.7])]) for name, (a,) in _matrices("square", "tall")],
    ),
    ("spectral, hermitian", _hermitian(torch.exp), _SYMMETRIC),
    ("spectral, hermitian and coupled", _hermitian(lambda w: lopsided(w / 2 + 0.3)), _SYMMETRIC),
    (
        "spectral, hermitian with parameters",
        lambda a, p: _hermitian(lambda w: torch.softmax(p[0] * w, -1) * p[1])(a),
        [(name, [a, np.array([0.8, 1.7])]) for name, (a,) in _SYMMETRIC[2:4]],
    ),
    ("procrustes", bsvd.procrustes, _clouds()),
    ("procrustes, scale", partial(bsvd.procrustes, scale=True), _clouds()),
]

at_every_tie = pytest.mark.parametrize(
    ("function", "point"),
    [
        pytest.param(function, point, id=f"{operation}: {name}")
        for operation, function, points in _POINTS
        for name, point in points
    ],
)
