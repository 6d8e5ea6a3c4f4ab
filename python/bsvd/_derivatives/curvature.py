"""The second derivative of U f(S) Vh, exact at equal values.

That matrix is a corner of f([[0, A], [A', 0]]) for the odd extension of f. The eigenvalues there,
or nodes, are s_i, -s_i and, unless A is square, 0: a value times a sign of 1, -1 or 0. The second
derivative of a function of a symmetric matrix has, in its eigenbasis, the entries

    sum over j of f[e_i, e_j, e_l] (X_ij Z_jl + Z_ij X_jl)

where the brackets are second divided differences. For V f(w) V' the nodes are w alone.
"""

from collections.abc import Callable
from typing import NamedTuple

from .._results import Array
from .toolkit import Arrays, Toolkit, skew, sym


class Parts(NamedTuple):
    """A tall or square X, as U (even + odd) Vh + outside Vh. `even` is symmetric, `odd` skew."""

    even: Array
    odd: Array | None
    """None where only the symmetric part counts, and U is V."""
    outside: Array | None
    """Orthogonal to U, and None if that is square."""


def parts_of(kit: Toolkit, factors: Arrays, x: Array, hermitian: bool = False) -> Parts:
    """From the thin factors. A wide matrix stands for its transpose."""
    u, s, vh = factors
    m, n = x.shape[-2:]
    if m < n:
        return parts_of(kit, (vh.mT, s, u.mT), x.mT)
    x_v = kit.product(x, vh.mT)
    b = kit.product(u.mT, x_v)
    if hermitian:
        return Parts(sym(b), None, None)
    return Parts(sym(b), skew(b), x_v - kit.product(u, b) if m > n else None)


def from_parts(kit: Toolkit, factors: Arrays, x: Parts) -> Array:
    """Undoes `parts_of`."""
    u, s, vh = factors
    if u.shape[-2] < vh.shape[-1]:
        return from_parts(kit, (vh.mT, s, u.mT), x).mT
    if x.odd is None:
        return sym(kit.product(u, x.even, vh))
    inside = kit.product(u, x.even + x.odd)
    return kit.product(inside if x.outside is None else inside + x.outside, vh)


def along(axis: int, x: Array) -> Array:
    """A vector along the first, second or third of three last dimensions."""
    return x[(..., *(slice(None) if axis == other else None for other in range(3)))]


def of_pairs(kit: Toolkit, curvatures: Array, sign: int, step: int) -> Array:
    """The second derivative of f_i + sign f_j along e_i + step e_j, for all i and j."""
    iij, iji, jii = (kit.xp.diagonal(curvatures, 0, *x) for x in ((-3, -2), (-3, -1), (-2, -1)))
    of_i = kit.xp.diagonal(jii, 0, -2, -1)[..., None, :] + step * (iij + iji) + sign * jii
    return of_i.mT + sign * of_i


def second_derivative(
    kit: Toolkit, differences: Callable[[int, int], Array], x: Parts, z: Parts
) -> Parts:
    """Along x and z. `differences(b, c)` gives f[s_i, b s_j, c s_l] for all i, j and l."""

    def contracted(weights: Array, left: Array, right: Array) -> Array:
        """The sum over j of weights_ijl left_ij right_jl."""
        return kit.product(left[..., :, None, :], weights * right[..., None, :, :])[..., 0, :]

    # Each sum with x and z exchanged is a transpose, which sym and skew supply.
    even = contracted(differences(1, 1), x.even, z.even)
    if x.odd is None or z.odd is None:
        return Parts(2 * sym(even), None, None)
    mixed = differences(1, -1)
    even = 2 * sym(even - contracted(differences(-1, 1), x.odd, z.odd))
    odd = 2 * skew(contracted(mixed, x.even, z.odd) + contracted(mixed, z.even, x.odd))
    if x.outside is None or z.outside is None:
        return Parts(even, odd, None)

    alike, opposed = differences(0, 1)[..., 0, :], differences(0, -1)[..., 0, :]
    overlap = sym(kit.product(x.outside.mT, z.outside))
    outside = kit.product(x.outside, alike * z.even + opposed * z.odd)
    outside = outside + kit.product(z.outside, alike * x.even + opposed * x.odd)
    return Parts(even + alike * overlap, odd + skew(opposed * overlap), outside)
