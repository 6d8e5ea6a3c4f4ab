"""The digits that spectral's f has lost on its way, as in src/ops/spectral_rounding.h.

A second derivative divides that loss by a gap twice. So the curvatures, where there are any, find
it also where it is less than the bend of f.
"""

from .._results import Array
from .curvature import of_pairs
from .toolkit import Arrays, Toolkit


class _Marks:
    """The marks of rounding, in the values and the slopes of f."""

    def __init__(self, kit: Toolkit, s: Array, of_f: Arrays) -> None:
        self.kit, self.xp, self.eps = kit, kit.xp, kit.eps(s)
        self.s, self.f, self.slopes = map(kit.constant, (s, *of_f[:2]))
        self.curvatures = None if of_f[2] is None else kit.constant(of_f[2])
        self.own = self.xp.diagonal(self.slopes, 0, -2, -1)
        terms = self.slopes * self.s[..., None, :]
        self.linear = terms.sum(-1)
        self.usual = 4 * self.eps * (abs(self.f) + abs(terms).sum(-1))
        self.turn: Array = None
        # What the curvatures leave of the misfit from zero. A misfit far above this is no rounding.
        self.rest = self.xp.full_like(self.f, self.xp.inf)
        if self.curvatures is not None:
            turns = (self.curvatures * self.s[..., None, None, :]).sum(-1)
            self.turn = (turns * self.s[..., None, :]).sum(-1)
            self.rest = abs(self.f - self.linear + self.turn / 2)

    def over(self, x: Array, y: Array) -> Array:
        return self.kit.quotient(x, y, y != 0)

    def are_close(self, x: Array, y: Array) -> Array:
        return abs(x - y) < self.eps ** (1 / 3) * abs(x)

    def off_grid(self, x: Array, spacing: float) -> Array:
        return abs(x - self.xp.round(x / spacing) * spacing)

    def is_long(self, x: Array) -> Array:
        return self.off_grid(self.xp.frexp(x)[0], 1 / 16) > 0

    def both_on_grid(self) -> Array:
        on_grid = self.off_grid(self.f[..., None], self.eps / 4) == 0
        is_long = self.is_long(self.s[..., None])
        return on_grid & on_grid.mT & (is_long | is_long.mT)

    def grid_slack(self, x: Array, may_bend: Array) -> Array:
        return abs(x) * (self.xp.where(may_bend, abs(x), 0) + 2 * self.eps)

    def has_passed_one(self, unit: Array) -> Array:
        xp, eps, own = self.xp, self.eps, self.own
        x, exact, is_long = self.over(self.f, unit), self.over(self.linear, unit), self.is_long(own)
        y, other = x[..., None, :], own[..., None, :]
        fits = self.off_grid(y, eps / 2) <= self.grid_slack(y, is_long[..., None, :])
        fits = (fits & self.are_close(other, other.mT)) | ~(y * y < 4 * eps) | (other == 0)
        is_straight = ((abs(y - y.mT) > 16 * eps) & (other == other.mT)).any(-1)
        slack, misfit = self.grid_slack(x, is_long & ~is_straight), abs(x - exact)
        rounded = xp.where(exact > 0, xp.round(exact / eps), xp.round(2 * exact / eps) / 2) * eps
        found = (
            fits.all(-1) & (x * x < eps / 4) & (own != 0) & (slack < misfit) & (misfit < 2 * eps)
        )
        found = found & (self.off_grid(x, eps / 2) <= slack) & (abs(exact) > eps / 8)
        return found & (self.is_long(self.s) | (abs(x - rounded) <= slack))

    def near_zero(self) -> Array:
        xp, eps, misfit = self.xp, self.eps, abs(self.f - self.linear)
        by_slope = xp.where(self.has_passed_one(self.own), abs(self.own), 0)
        loss = (
            4
            * eps
            * xp.where(self.has_passed_one(xp.ones_like(self.own)) & (by_slope < 1), 1, by_slope)
        )
        loss = xp.where((self.usual < misfit) & (misfit < 16 * self.rest) & (self.f != 0), loss, 0)
        return xp.where((self.f == 0) & (misfit < 64 * eps * abs(self.own)), 2 * misfit, loss)

    def by_curvature(self, hermitian: bool) -> Array:
        """A tiny f(0) misfits too. It cancels between eigenvalues, but otherwise needs a mark."""
        xp, eps, s, turn, misfit = self.xp, self.eps, self.s, self.turn, self.rest
        bend = abs(self.over(turn, self.linear))
        loss = 4 * eps * xp.where(abs(self.own) < 1, 1, abs(self.own))
        third = abs(self.linear) * (s * s + bend * bend)
        is_small = bend < eps ** (1 / 3)
        found = is_small & (self.usual + third < misfit) & (2 * misfit < loss)
        if hermitian:
            found = found & (8 * eps < bend)
        else:  # f is on the grid before or after its bend, in the unit of 1 or of its slope at zero
            x = xp.stack([self.f, self.f - turn / 2])
            x = xp.concatenate([x, self.over(x, self.over(self.linear - turn, s)[None])])
            on_grid = self.off_grid(x, eps / 2) <= abs(x) * (bend * bend + 2 * eps)[None]
            is_cubic = abs(self.f - self.linear + turn / 3) <= self.usual + third
            found = found & (bend > 0) & ~is_cubic
            found = found & (on_grid | ~is_small[None]).all(-1).any(0)[..., None]
        return xp.where(found, xp.minimum(loss, 64 * misfit), 0)

    def across_gaps(self) -> Array:
        xp, eps, s, f = self.xp, self.eps, self.s[..., None], self.f[..., None]
        slopes = self.own[..., None] - self.slopes
        run, rise, bend = s - s.mT, f - f.mT, abs(slopes - slopes.mT)
        linear = (slopes + slopes.mT) / 2 * run
        misfit, most = abs(rise - linear), eps**0.5 * abs(slopes)
        on_grid = self.both_on_grid() & (abs(slopes) > 4 * eps)
        is_bent = (self.own[..., :1] != self.own[..., -1:])[..., None]
        change = self.over(bend, abs(slopes))
        change = xp.where(is_bent & (change < eps), eps, change)
        loss = self.over(4 * eps * xp.maximum(abs(rise), abs(linear)), change)
        loss = xp.where(rise == 0, xp.minimum(16 * misfit, most), loss)
        least, inflection = bend * abs(run) / 2, 64
        if self.curvatures is not None:
            least = abs(of_pairs(self.kit, self.curvatures, -1, -1)) * run * run / 4
            inflection = 0  # the curvatures show it
        is_straight = self.are_close(slopes, slopes.mT) & (loss <= most) & (least < misfit)
        of_curvature = (4 * eps * abs(slopes) + bend) * abs(s * self.over(s, run))
        is_straight = is_straight & (abs(f - self.linear[..., None]) <= 2 * loss + of_curvature)
        loss = xp.where(is_straight & (abs(run) <= abs(s + s.mT)), loss, 0)
        loss = xp.minimum(loss, 16 * misfit)
        loss = xp.where(on_grid & (loss < 4 * eps), 4 * eps, loss)
        usual = self.usual[..., None]
        usual = (usual + usual.mT) / 2 + abs(inflection * run**3 * slopes)
        rest = self.rest[..., None]
        found = (usual < misfit) & (misfit <= loss) & (misfit < 16 * (rest + rest.mT))
        return xp.amax(xp.where(found, loss, 0), -1)


def loss_inside_f(kit: Toolkit, s: Array, of_f: Arrays, hermitian: bool) -> Array:
    """For each value, or 0. `of_f` has the values, the slopes, and the curvatures or None."""
    marks = _Marks(kit, s, of_f)
    loss = kit.xp.maximum(marks.near_zero(), marks.across_gaps())
    if of_f[2] is None:
        return loss
    return kit.xp.maximum(loss, marks.by_curvature(hermitian))


def loss_of_sums(kit: Toolkit, s: Array, of_f: Arrays) -> Array:
    """For each pair of nearly opposite values, or 0, as in src/ops/spectral.h.

    The limit that curvatures give holds further out.
    """
    marks = _Marks(kit, s, of_f)
    s, f = marks.s[..., None], marks.f[..., None]
    near = marks.are_close(s, -s.mT) if of_f[2] is None else 2 * abs(s + s.mT) < abs(s)
    found = near & (f * f.mT < 0) & marks.both_on_grid()
    return kit.xp.where(found & found.mT, 4 * marks.eps, 0 * s)
