"""The matrix argument of `svd` and `pinv`, with other libraries' keywords that bear on it."""

from ._dispatch import adapter_of
from ._results import Array


def matrices(a: Array, alias: Array, hermitian: bool, check_finite: bool) -> Array:
    """The converted matrices to decompose. `alias` is the argument `A`."""
    if alias is not None:
        if a is not None:
            raise TypeError("give a or A, not both")
        a = alias
    a = adapter_of(a).convert("a", a)
    adapter = adapter_of(a)
    if hermitian:
        a = adapter.mirrored(adapter.check_matrices(a, hermitian=True))
    if check_finite:
        xp = adapter.namespace(a)
        if not xp.all(xp.isfinite(a[...])):
            raise ValueError("check_finite is set, and a holds NaN or an infinity")
    return a
