"""The divided differences of an f that may couple the singular values.

f is known by its values, its Jacobian P_ab = df_a / ds_b and its curvatures Q_abc = dP_ab / ds_c.
The nodes are as in curvature.py. The pair of s_i and sign s_j has the normal e = e_i - sign e_j,
and the first difference (e f) / (e s).

Each difference is a quotient, which loses digits as its divisor shrinks. Its limit stands in for it
at a tie, and wherever the two agree to within that loss. The limits hold if f treats tied values
alike, and for a sum that is zero if it is odd in them. Between nodes on different branches of a
`Kink`, the quadratic term of f has its exact differences in place of its limits.
"""

from itertools import permutations
from typing import NamedTuple

from .._results import Array
from .curvature import along, of_pairs
from .kink import Kink
from .rounding import loss_inside_f, loss_of_sums
from .toolkit import Arrays, Toolkit


class Pairs(NamedTuple):
    """The first differences, for all i and j. With the sign 0 there is only one j."""

    gap: Array
    apart: Array
    """Whether the gap is above the tie threshold."""
    rounding: Array
    """How far rounding can move the difference of f."""
    first: Array
    is_limit: Array


class Differences:
    """The first and second differences of f. Without curvatures there are only the first."""

    def __init__(
        self, kit: Toolkit, s: Array, tau: Array, of_f: Arrays, hermitian: bool = False
    ) -> None:
        """`of_f` has the values, the slopes and the curvatures."""
        values, slopes, curvatures = of_f
        self.kit, self.xp, self.s, self.tau = kit, kit.xp, s, tau
        self.values, self.slopes, self.curvatures = values, slopes, curvatures
        self.identity = kit.identity_beside(s)
        self.rounding = 2 * kit.eps(s) * (abs(values) + abs(slopes * s[..., None, :]).sum(-1))
        self.loss = loss_inside_f(kit, s, of_f, hermitian)
        lacks_kink = curvatures is None or hermitian or not s.shape[-1]
        self.kink = None if lacks_kink else Kink(kit, s, tau, slopes, curvatures)
        self.pairs = {sign: self._pairs(sign) for sign in ((1,) if hermitian else (1, -1, 0))}

    def _pair_of(self, x: Array, sign: int) -> tuple[Array, Array]:
        """Entries i and j of a vector, the second with its sign."""
        return x[..., :, None], sign * x[..., None, :] if sign else 0 * x[..., None, :1]

    def _normal(self, x: Array, sign: int) -> Array:
        """The sum over a of e_a x[a, m], for all i, j and m."""
        return x[..., :, None, :] - sign * x[..., None, :, :] if sign else x[..., :, None, :]

    def _normal_twice(self, x: Array, sign: int) -> Array:
        """The sum over a and b of e_a e_b x[a, b, m], over e e."""
        own = self.xp.diagonal(x, 0, -3, -2).mT
        if not sign:
            return own[..., :, None, :]
        cross = x + self.xp.moveaxis(x, -3, -2)
        return (own[..., :, None, :] + own[..., None, :, :] - sign * cross) / 2

    def _curvature(self, sign: int) -> Array:
        """A third of the second derivative of e f with respect to the gap."""
        if sign:
            return of_pairs(self.kit, self.curvatures, -sign, -sign) / 12
        return of_pairs(self.kit, self.curvatures, 0, 0)[..., :1] / 3

    def _chosen(
        self, numerator: Array, gap: Array, apart: Array, limit: Array, rounding: Array
    ) -> tuple[Array, Array]:
        """The quotient or its limit, and where it is the limit."""
        is_quotient = apart & (abs(numerator - limit * gap) > rounding)
        quotient = self.kit.quotient(numerator, gap, is_quotient)
        return self.xp.where(is_quotient, quotient, limit), ~is_quotient

    def _rounding_inside_f(self, gap: Array) -> Array:
        """As in src/ops/spectral.h, for an f that loses digits without a mark."""
        eps = self.kit.eps(self.s)
        slopes = self.xp.diagonal(self.slopes, 0, -2, -1)[..., :, None] - self.slopes
        close = abs(slopes - slopes.mT) < eps ** (1 / 3) * abs(slopes)
        close = close & (abs(gap) < eps ** (1 / 3) * abs(self.s[..., None]))
        size = self.xp.minimum(abs(self.values[..., None]), abs(slopes * self.s[..., None]))
        lost = 16 * eps * abs(slopes) + eps**0.5 * size
        return self.xp.where(close, (lost + lost.mT) / 2, 0)

    def loss_of_pairs(self, sign: int) -> Array:
        """What f is seen to have lost on its way to either value."""
        return self.xp.maximum(*self._pair_of(self.loss, abs(sign)))

    def _pairs(self, sign: int) -> Pairs:
        (s_i, s_j), (f_i, f_j) = self._pair_of(self.s, sign), self._pair_of(self.values, sign)
        gap = s_i - s_j
        apart = abs(gap) > self.xp.maximum(*self._pair_of(self.tau, abs(sign)))
        rounding = sum(self._pair_of(self.rounding, abs(sign))) + self.loss_of_pairs(sign)
        limit = self._normal_twice(self.slopes[..., None], sign)[..., 0]
        if self.curvatures is not None:
            limit = limit - gap * self._curvature(sign)
        if self.kink:
            limit = limit + self.kink.in_first(sign)
        if sign == 1:
            misfits = abs(f_i - f_j - limit * gap) > rounding
            rounding = rounding + self.xp.where(misfits, self._rounding_inside_f(gap), 0)
        elif sign:
            of_f = self.values, self.slopes, self.curvatures
            rounding = rounding + loss_of_sums(self.kit, self.s, of_f)
        return Pairs(gap, apart, rounding, *self._chosen(f_i - f_j, gap, apart, limit, rounding))

    def of_first(self, sign: int, transposed: bool = False) -> Array:
        """The derivative of each first difference with respect to each s_m.

        Transposed, it is the weight with which a turn of the pair moves f_m instead.
        """
        gap, apart, rounding, first, _ = (x[..., None] for x in self.pairs[sign])
        slopes = self.slopes.mT if transposed else self.slopes
        curvatures = self.xp.moveaxis(self.curvatures, -3, -1) if transposed else self.curvatures
        normal = self._normal(self.identity, sign)
        numerator = self._normal(slopes, sign) - first * normal
        limit = self._normal_twice(curvatures, sign) - 2 * normal * self._curvature(sign)[..., None]
        if self.kink:
            limit = limit + self.kink.in_derivative(sign, transposed)
        noise = 4 * self.kit.eps(gap) * self._normal(abs(slopes), -abs(sign))
        noise = noise + abs(normal * self.kit.quotient(rounding, gap, apart))
        return self._chosen(numerator, gap, apart, limit, noise)[0]

    def _limit_of_second(self, b: int, c: int) -> Array:
        """With T the symmetric part of Q on the three nodes: T_aaa / 6 - T_aab / 4 + T_ijl.

        The node 0 has no T of its own, so beside it each T_aab counts twice.
        """
        q, ndim = self.curvatures, self.curvatures.ndim
        orders = permutations(range(ndim - 3, ndim))
        t = sum(self.xp.moveaxis(q, (ndim - 3, ndim - 2, ndim - 1), order) for order in orders) / 6
        twice = self.xp.diagonal(t, 0, -3, -2).mT
        thrice = self.xp.diagonal(twice, 0, -2, -1)

        def mixed(one: int, other: int) -> Array:
            return one * one * other * twice + one * other * other * twice.mT

        own = along(0, thrice) + b * along(1, thrice) + c * along(2, thrice)
        pairs = mixed(1, b)[..., :, :, None] + mixed(1, c)[..., :, None, :]
        limit = own / 6 - (pairs + mixed(b, c)[..., None, :, :]) / (4 if b else 2) + b * c * t
        return limit if b else limit[..., :1, :]

    def second(self, b: int, c: int) -> Array:
        """f[s_i, b s_j, c s_l] for three different nodes. It divides by the widest of the gaps."""
        ij = Pairs(*(x[..., :, :, None] for x in self.pairs[b]))
        il = Pairs(*(x[..., :, None, :] for x in self.pairs[c]))
        jl = Pairs(*((x if b else x.mT)[..., None, :, :] for x in self.pairs[b * c]))
        jl = jl._replace(gap=(b or -c) * jl.gap)
        numerator, gap, apart = ij.first - jl.first, il.gap, il.apart
        for ends, other in ((ij, il.first - jl.first), (jl, ij.first - il.first)):
            wider = abs(ends.gap) > abs(gap)
            numerator = self.xp.where(wider, other, numerator)
            gap = self.xp.where(wider, ends.gap, gap)
            apart = self.xp.where(wider, ends.apart, apart)
        noise = abs(self.kit.quotient(ij.rounding + il.rounding + jl.rounding, gap, apart))
        limit = self._limit_of_second(b, c)
        if self.kink:
            limit = limit + self.kink.in_second(b, c)
        return self._chosen(numerator, gap, apart, limit, noise)[0]
