"""A framework's array namespace with another SVD in it, so that every operation can use that."""

from collections.abc import Callable
from typing import Any

from .operations import Array, Arrays


class _Changed:
    """A namespace in which some names are replaced."""

    def __init__(self, original: Any, **changes: Any) -> None:
        self._original = original
        vars(self).update(changes)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def with_thin_svd(xp: Any, thin_svd: Callable[[Array], Arrays]) -> Any:
    """Its `linalg.svd` never gives full factors, so it suits no case that needs them."""

    def pinv(a: Array) -> Array:
        u, s, vh = thin_svd(a)
        kept = s > max(a.shape[-2:]) * xp.finfo(a.dtype).eps * s[..., :1]
        inverses = kept / xp.where(kept, s, 1)
        return (u * inverses[..., None, :] @ vh).swapaxes(-1, -2)

    linalg = _Changed(xp.linalg, svd=lambda a, full_matrices: thin_svd(a), pinv=pinv)
    return _Changed(xp, linalg=linalg)
