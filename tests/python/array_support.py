"""A call of each public function, to compare other kinds of array with NumPy's."""

from functools import partial

import numpy as np

import bsvd
from support import assert_same_bits, gaussian, slopes_of_square, square


def _matrices(m, n):
    return lambda batch, dtype: [gaussian(*batch, m, n, dtype=dtype)]


def _factors_and_gradients(batch, dtype):
    factors = bsvd.svd(gaussian(*batch, 4, 3, dtype=dtype), full_matrices=False)
    return [*factors, *(gaussian(*x.shape, dtype=dtype, seed=1) for x in factors)]


def _eigenpairs_and_gradients(batch, dtype):
    w, v = bsvd.eigh(gaussian(*batch, 3, 3, dtype=dtype))
    return [v, w, gaussian(*v.shape, dtype=dtype, seed=1)]


def _eigh_backward(v, w, grad_v, **keywords):
    return bsvd.eigh_backward(w, v, w, grad_v, **keywords)


def _operands(batch, dtype):
    return [gaussian(*batch, 4, 3, dtype=dtype), gaussian(*batch, 3, 5, dtype=dtype)]


def _clouds(batch, dtype):
    x, y = (gaussian(*batch, 7, 3, dtype=dtype, seed=seed) for seed in (0, 1))
    return [x, y, abs(gaussian(*batch, 7, dtype=dtype))]


_with_info = partial(partial, return_info=True)
_CALLS = {
    "svd": (_with_info(bsvd.svd), _matrices(4, 3)),
    "svdvals": (_with_info(bsvd.svdvals), _matrices(3, 5)),
    "svd_backward": (_with_info(bsvd.svd_backward), _factors_and_gradients),
    "matmul": (bsvd.matmul, _operands),
    "nearest_rotation": (_with_info(bsvd.nearest_rotation), _matrices(3, 3)),
    "polar": (_with_info(bsvd.polar), _matrices(4, 3)),
    "procrustes": (_with_info(bsvd.procrustes, scale=True), _clouds),
    "pca": (_with_info(bsvd.pca), lambda batch, dtype: _clouds(batch, dtype)[::2]),
    "null_vector": (_with_info(bsvd.null_vector), _matrices(3, 4)),
    "spectral": (_with_info(bsvd.spectral, f=square), _matrices(4, 3)),
    "pinv": (_with_info(bsvd.pinv), _matrices(4, 3)),
    "eigh": (_with_info(bsvd.eigh), _matrices(4, 4)),
    "eigvalsh": (_with_info(bsvd.eigvalsh, UPLO="U"), _matrices(3, 3)),
    "eigh_backward": (_with_info(_eigh_backward), _eigenpairs_and_gradients),
    "spectral hermitian": (_with_info(bsvd.spectral, f=square, hermitian=True), _matrices(3, 3)),
    "spectral_jacobian": (
        _with_info(bsvd.spectral_jacobian, f=square, jac=slopes_of_square, project=True),
        _matrices(3, 3),
    ),
}
FUNCTIONS = list(_CALLS)


def flattened(result):
    """The arrays in a result's nested tuples."""
    if isinstance(result, tuple):
        return [x for part in result for x in flattened(part)]
    return [result]


def call(function, inputs):
    """The outputs and `info` of the function of that name."""
    return flattened(_CALLS[function][0](*inputs))


def inputs_for(function, batch=(6,), dtype=np.float64):
    """NumPy arguments. Where there are several matrices, the second holds a NaN."""
    inputs = _CALLS[function][1](batch, dtype)
    if np.prod(batch) > 1 and function != "matmul":
        inputs[0][np.unravel_index(1, batch)][0, 0] = np.nan
    return inputs


def assert_like_numpy(function, wrap, unwrap, batch=(6,), dtype=np.float64):
    """Calls on wrapped inputs. `unwrap` checks the kind of each output, and gives it to NumPy."""
    inputs = inputs_for(function, batch, dtype)
    outputs = call(function, [wrap(x) for x in inputs])
    assert_same_bits([unwrap(x) for x in outputs], call(function, inputs))


def assert_a_mask_takes_the_points_type(wrap, unwrap, dtype=np.float32):
    """Weights of bools and of integers, beside floating-point points."""
    x, y = gaussian(2, 5, 3, dtype=dtype)
    for weights in (np.arange(5) > 0, np.arange(5)):
        fit = bsvd.procrustes(wrap(x), wrap(y), wrap(weights))
        expected = bsvd.procrustes(x, y, weights.astype(dtype))
        assert_same_bits([unwrap(part) for part in fit], expected)


def scattered(x, batch_dims=5):
    """A view of every other matrix, so that no batch dimensions merge."""
    return x[(slice(None, None, 2),) * batch_dims + (...,)]
