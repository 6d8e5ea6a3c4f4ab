"""The SVD and eigh of batches of small matrices, the geometry on them, and a matmul without TF32.

Every function takes NumPy, PyTorch, JAX, CuPy, Dask or DLPack arrays, with any number of batch
dimensions. It returns the same kind of array on the same device, with the same bits on each.

>>> import bsvd
>>> bsvd.svdvals([[0, -2], [2, 0]])
array([2., 2.])

`python -m bsvd` describes the installation, and checks the bits that this machine gives.
"""

from . import _library, compat
from ._library import get_include
from ._ops.eigh import EighResult, eigh, eigvalsh
from ._ops.eigh_backward import eigh_backward
from ._ops.matmul import matmul
from ._ops.nearest_rotation import nearest_rotation
from ._ops.null_vector import null_vector
from ._ops.pca import PCAResult, pca
from ._ops.pinv import pinv
from ._ops.polar import PolarResult, polar
from ._ops.procrustes import ProcrustesResult, procrustes
from ._ops.spectral import spectral
from ._ops.spectral_jacobian import spectral_jacobian
from ._ops.svd import SVDResult, svd, svdvals
from ._ops.svd_backward import svd_backward
from ._results import NO_RESULT_MASK, DroppedTermWarning, Status, WithInfo

__version__ = _library.VERSION
__all__ = [
    "NO_RESULT_MASK",
    "DroppedTermWarning",
    "EighResult",
    "PCAResult",
    "PolarResult",
    "ProcrustesResult",
    "SVDResult",
    "Status",
    "WithInfo",
    "compat",
    "eigh",
    "eigh_backward",
    "eigvalsh",
    "get_include",
    "matmul",
    "nearest_rotation",
    "null_vector",
    "pca",
    "pinv",
    "polar",
    "procrustes",
    "spectral",
    "spectral_jacobian",
    "svd",
    "svd_backward",
    "svdvals",
]

# A pickle names a class or a function by its module, and the private ones may move.
for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__
