"""The SVD of batches of small matrices, its backward, and a matmul that never uses TF32.

Every function takes NumPy arrays, or PyTorch tensors on the CPU or a CUDA GPU, with any leading
batch dimensions. It returns the same kind of array on the same device, with the same bits on each.

>>> import bsvd
>>> bsvd.svdvals([[0, -2], [2, 0]])
array([2., 2.])
"""

from ._functions import matmul, svd, svd_backward, svdvals
from ._library import VERSION
from ._results import DroppedTermWarning, Status, SVDResult, WithInfo

__version__ = VERSION
__all__ = [
    "DroppedTermWarning",
    "SVDResult",
    "Status",
    "WithInfo",
    "matmul",
    "svd",
    "svd_backward",
    "svdvals",
]
