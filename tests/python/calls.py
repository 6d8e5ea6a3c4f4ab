"""A call of each public function on generic input, for the tests that all must pass alike."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import bsvd
from support import gaussian, of_lower_triangle, square, to


class Call(NamedTuple):
    function: object
    shapes: tuple
    """Of each argument, less the batch dimensions."""

    def __call__(self, *arguments):
        result = self.function(*arguments)
        return tuple(result) if isinstance(result, tuple) else (result,)

    def arguments(self, kind, batch=(2,), dtype=np.float64, seed=0):
        return [
            to(kind, gaussian(*batch, *shape, dtype=dtype, seed=10 * seed + index))
            for index, shape in enumerate(self.shapes)
        ]

    def leaves(self, device, batch=(2,), dtype=np.float64, seed=0):
        return [x.requires_grad_() for x in self.arguments(device, batch, dtype, seed)]


def rational(s):
    """Its arithmetic rounds alike on every device."""
    return s / (1 + s * s)


def _svd_backward(u, s, vh, *gradients):
    # Squares keep the sums of two values away from the pole at zero.
    return bsvd.svd_backward(u, 1 + s * s, vh, *gradients, noise_rule=False)


CALLS = {
    "svd": Call(bsvd.svd, [(3, 3)]),
    "svd thin": Call(partial(bsvd.svd, full_matrices=False), [(4, 2)]),
    "svd full": Call(bsvd.svd, [(2, 3)]),
    "svdvals": Call(bsvd.svdvals, [(2, 3)]),
    "svd_backward": Call(_svd_backward, [(3, 2), (2,), (2, 2)] * 2),
    "matmul": Call(bsvd.matmul, [(2, 3), (3, 2)]),
    "nearest_rotation": Call(bsvd.nearest_rotation, [(3, 3)]),
    "polar": Call(bsvd.polar, [(3, 2)]),
    "null_vector": Call(bsvd.null_vector, [(2, 3)]),
    "pinv": Call(bsvd.pinv, [(3, 2)]),
    "spectral": Call(lambda a: bsvd.spectral(a, rational), [(3, 2)]),
    "procrustes": Call(
        lambda x, y, w: bsvd.procrustes(x, y, w * w, scale=True), [(5, 2), (5, 2), (5,)]
    ),
    "eigh": Call(of_lower_triangle(bsvd.eigh), [(3, 3)]),
    "eigvalsh": Call(of_lower_triangle(lambda a: bsvd.eigvalsh(a)[..., 1:]), [(2, 2)]),
    "spectral hermitian": Call(
        of_lower_triangle(partial(bsvd.spectral, f=rational, hermitian=True)), [(3, 3)]
    ),
    # These curvatures are exact, and a sum of two terms has one order, so bits can be compared.
    "spectral_jacobian": Call(lambda a: bsvd.spectral_jacobian(a, square), [(2, 2)]),
}
_TWICE = {name: call for name, call in CALLS.items() if name != "spectral_jacobian"}

every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS.keys())
every_second_derivative = pytest.mark.parametrize("call", _TWICE.values(), ids=_TWICE.keys())
