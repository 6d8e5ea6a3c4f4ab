"""The quadratic term of spectral's f at zero, which puts a kink in its odd extension.

An f that is zero at zero values starts as f_i = s_i (p + the sum over j of K_ij s_j). At small
values, rounding hides K in f and its slopes, but not in its curvatures. The limits in
differences.py are those of a smooth odd f, so they lack terms in K, which have closed forms.
"""

from typing import NamedTuple

from .._results import Array
from .curvature import of_pairs
from .toolkit import Toolkit


def _branches(kit: Toolkit, s: Array, cross: Array) -> Array:
    """1, but -1 for a negative value whose curvatures mirror those before it."""
    own = kit.xp.diagonal(cross, 0, -2, -1)[..., None]
    mirrors = (cross * cross.mT + own * own.mT)[..., -2:, -1][..., :1] <= 0
    return kit.xp.where((s < 0) & mirrors, -1, kit.xp.ones_like(s))[..., None]


def _coefficients(kit: Toolkit, x: Array, slopes: Array, cross: Array) -> Array:
    """K, from Q_jji in `cross`. For a smooth odd f, that is proportional to the column x."""
    xp, noise = kit.xp, 16 * kit.eps(x)
    distinct = abs(x - x.mT) > 2 * noise * abs(x)
    reach = kit.quotient(x, x - x.mT, distinct)
    # Without a second value nearby, a curvature as small as a cubic term's is taken for one.
    cubic = 8 * abs(x * xp.diagonal(slopes, 0, -2, -1)[..., None])
    cubic = xp.where(distinct & (abs(x.mT) < 16 * abs(x)), 0, cubic)

    def at_zero(q: Array) -> Array:
        """Along the line through q_ij at x_i and q_ji at x_j."""
        change = reach * xp.where(abs(q - q.mT) > noise * abs(q), q - q.mT, 0)
        return xp.where(abs(q) < cubic, 0, q - xp.clip(change, -abs(q), abs(q)))

    sizes = xp.where(distinct, abs(x.mT), xp.inf)
    own = at_zero(xp.diagonal(cross, 0, -2, -1)[..., None])
    own = xp.amax(xp.where(sizes == xp.amin(sizes, -1)[..., None], own, -xp.inf), -1)
    return xp.where(kit.identity_beside(x[..., 0]) > 0, own[..., None] / 2, at_zero(cross))


def _without_false_jump(
    kit: Toolkit, s: Array, slopes: Array, curvatures: Array, own: Array, cross: Array
) -> tuple[Array, Array]:
    """The terms of `_Pairs` for the sign -1, mended at nearly opposite values.

    At opposite ones, f_i + f_j is (own + cross) s_i^2. Any error in that is divided by the gap
    twice. So it is made zero where the curvatures allow it, as they do for s_i g(sum of s).
    """
    xp, eps, gap, size = kit.xp, kit.eps(s), abs(s + s.mT), abs(s) + abs(s.mT)
    local, jump = of_pairs(kit, curvatures, 1, 1) / 4, abs(of_pairs(kit, curvatures, 1, -1))
    slope = abs(xp.diagonal(slopes, 0, -2, -1))[..., None]
    slope = slope + slope.mT
    noise = 16 * eps * (abs(local) + slope / (size + 8 * eps**0.5))
    cubic = 2 * gap * (slope + kit.quotient(abs(local), size, size > 0))
    vanishes = (8 * gap < size) & (jump <= noise + cubic)
    local = xp.where(abs(local) > noise, local, 0)
    return xp.where(vanishes, local, own), xp.where(vanishes, -local, cross)


class _Pairs(NamedTuple):
    """For the nodes s_i and sign s_j. All is zero unless they are apart, and on two branches."""

    across: Array
    gap: Array
    share: Array
    """s_i over the gap."""
    own: Array
    """K_ii - sign K_jj"""
    cross: Array
    """sign K_ij - K_ji"""


class Kink:
    """What K adds to each limit of `Differences`."""

    def __init__(
        self, kit: Toolkit, s: Array, tau: Array, slopes: Array, curvatures: Array
    ) -> None:
        xp = self.xp = kit.xp
        self.identity, cross = kit.identity_beside(s), xp.diagonal(curvatures, 0, -3, -2)
        branches, s, tau = _branches(kit, s, cross), s[..., None], tau[..., None]
        self.k = (branches * _coefficients(kit, branches * s, slopes, branches * cross)).mT
        self.s, self.own = s, xp.diagonal(self.k, 0, -2, -1)[..., None]

        def pairs(sign: int) -> _Pairs:
            gap = s - sign * s.mT
            across = (abs(gap) > xp.maximum(tau, tau.mT)) & (branches != sign * branches.mT)
            terms = self.own - sign * self.own.mT, sign * self.k - self.k.mT
            if sign == -1:
                terms = _without_false_jump(kit, s, slopes, curvatures, *terms)
            share = kit.quotient(s, gap, across)
            return _Pairs(across, gap, share, *(xp.where(across, x, 0) for x in terms))

        self.pairs = {sign: pairs(sign) for sign in (1, -1)}

    def in_first(self, sign: int) -> Array:
        """For the first differences."""
        if not sign:
            return -self.own * self.s / 3
        _, gap, share, own, cross = self.pairs[sign]
        return gap * ((own + 2 * cross) / 6 - (own + cross) * share * share.mT)

    def in_derivative(self, sign: int, transposed: bool) -> Array:
        """For `Differences.of_first`, where m is i or j."""
        if not sign:
            return (self.own * self.identity / 3)[..., :, None, :]
        _, _, share, own, cross = self.pairs[sign]
        of_i = (own - cross) / 3 + cross * share.mT if transposed else own / 3 + cross / 6
        of_i = (of_i - (own + cross) * share.mT**2)[..., None] * self.identity[..., :, None, :]
        return of_i + self.xp.moveaxis(of_i, -3, -2)

    def _alone(self, b: int, c: int) -> Array:
        """For f[s_i, b s_j, c s_l], where the first node is alone on its branch."""
        ij = _Pairs(*(x[..., :, :, None] for x in self.pairs[b]))
        il = _Pairs(*(x[..., :, None, :] for x in self.pairs[c]))
        jump = (ij.own + ij.cross + il.own + il.cross) / 2
        return self.xp.where(ij.across & il.across, jump * (ij.share * il.share - 1 / 3), 0)

    def in_second(self, b: int, c: int) -> Array:
        """For `Differences.second`."""
        if b:
            of_j, of_l = b * self._alone(b, b * c), c * self._alone(c, b * c)
            return (
                self._alone(b, c) + self.xp.moveaxis(of_j, -3, -2) + self.xp.moveaxis(of_l, -3, -1)
            )
        share = self.xp.where(self.pairs[c].across, self.pairs[c].share, 1 / 2)
        of_i = (self.own - self.k.mT) * (share - 1 / 3)
        return (of_i + c * of_i.mT)[..., :, None, :]
