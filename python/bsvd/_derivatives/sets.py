"""The rows of each set, as matrices of one shape, with sums over each set.

A set that offsets cut is split into tiles of a few rows, and only its last one is padded. The
number of tiles follows from the shapes alone, so nothing is read on the host, and memory grows with
the picks and not with the longest set.
"""

import math

from .._results import Array
from .toolkit import Toolkit

_LEAST_TILE_ROWS = 8


class Sets:
    """Without a selection: each table is one set, and one tile."""

    def __init__(self, kit: Toolkit) -> None:
        self.kit = kit

    def rows(self, table: Array) -> Array:
        """The tiles of a table, in which a row that pads is zero."""
        return table

    def weights(self, weights: Array) -> Array:
        """The tiles of the weights, each a column."""
        return weights[..., None]

    def without_padding(self, tiles: Array) -> Array:
        """The tiles, with zeros in each row that pads."""
        return tiles

    def spread(self, matrices: Array) -> Array:
        """From a matrix for each set, one for each tile."""
        return matrices

    def total(self, matrices: Array) -> Array:
        """From a matrix for each tile, their sum for each set."""
        return matrices

    def moment(self, a: Array, b: Array) -> Array:
        """A' B for the rows of each set."""
        return self.total(self.kit.product(a.mT, b))

    def inner(self, a: Array, b: Array) -> Array:
        """As `Toolkit.inner`, for the rows of each set."""
        return self.total(self.kit.inner(a, b))

    def times(self, tiles: Array, matrices: Array) -> Array:
        """Each row times its set's matrix."""
        return self.kit.product(tiles, self.spread(matrices))


def _gathered(kit: Toolkit, table: Array, places: Array, picked: Array) -> Array:
    """The rows at `places` (..., B, k) where `picked`, and elsewhere zeros."""
    xp, (*batch, count, d) = kit.xp, table.shape
    zeros = xp.broadcast_to(xp.zeros_like(kit.identity(1, table)), (*batch, 1, d))
    flat = xp.where(picked, places, count).reshape((*batch, places.shape[-2] * places.shape[-1]))
    return kit.take(xp.concatenate([table, zeros], -2), flat).reshape((*places.shape, d))


class _Listed(Sets):
    """Indices alone: each set is one tile."""

    def __init__(self, kit: Toolkit, table_rows: int, indices: Array) -> None:
        super().__init__(kit)
        self.indices, self.picked = indices, (indices >= 0) & (indices < table_rows)

    def rows(self, table: Array) -> Array:
        return _gathered(self.kit, table, self.indices, self.picked)

    def weights(self, weights: Array) -> Array:
        return self.without_padding(weights[..., None])

    def without_padding(self, tiles: Array) -> Array:
        return self.kit.xp.where(self.picked[..., None], tiles, 0)


class _Cut(_Listed):
    """Offsets, and perhaps indices.

    Offsets that fall make other sets overlap, so there are tiles for twice the picks. A set that
    still finds no room gets NaN, as does one without rows.
    """

    def __init__(self, kit: Toolkit, table: Array, offsets: Array, indices: Array) -> None:
        xp, (table_rows, d), self.count = kit.xp, table.shape[-2:], offsets.shape[-1] - 1
        picks = table_rows if indices is None else indices.shape[-1]
        height = max(_LEAST_TILE_ROWS, d)  # so a tile is no smaller than its moments
        tiles = 2 * picks // height + self.count if self.count else 0

        starts, ends = offsets[..., :-1], offsets[..., 1:]
        lengths = xp.where((starts >= 0) & (starts < ends) & (ends <= picks), ends - starts, 0)
        needed = (lengths + height - 1) // height
        after = xp.cumsum(needed, -1)
        fits = xp.cumsum(after > tiles, -1) == 0
        lengths, after = xp.where(fits, lengths, 0), xp.where(fits, after, tiles)
        self.has_rows = (lengths > 0)[..., None, None]

        # A tile belongs to the set after those that end before it. The last set has the spare ones.
        ending = kit.add_up(xp.ones_like(after[..., :-1, None]), after[..., :-1], tiles + 1)
        self.owners = xp.cumsum(ending[..., :-1, 0], -1)
        first_tile, start, length = (
            kit.take(x[..., None], self.owners) for x in (after - needed, starts, lengths)
        )
        within = (kit.positions(tiles, table)[:, None] - first_tile) * height
        within = within + kit.positions(height, table)
        self.places, self.in_set = start + within, (within >= 0) & (within < length)
        if indices is not None:
            indices = _gathered(kit, indices[..., None], self.places, self.in_set)[..., 0]
        indices = xp.where(self.in_set, self.places if indices is None else indices, -1)
        super().__init__(kit, table_rows, indices)

    def weights(self, weights: Array) -> Array:
        return _gathered(self.kit, weights[..., None], self.places, self.picked)

    def spread(self, matrices: Array) -> Array:
        *batch, rows, cols = matrices.shape
        taken = self.kit.take(matrices.reshape((*batch, rows * cols)), self.owners)
        return taken.reshape((*self.owners.shape, rows, cols))

    def total(self, matrices: Array) -> Array:
        *batch, rows, cols = matrices.shape
        sums = self.kit.add_up(matrices.reshape((*batch, rows * cols)), self.owners, self.count)
        sums = sums.reshape((*batch[:-1], self.count, rows, cols))
        return self.kit.xp.where(self.has_rows, sums, math.nan)


def sets_of(kit: Toolkit, table: Array, offsets: Array = None, indices: Array = None) -> Sets:
    """For arrays that have the same batch of tables."""
    if offsets is not None:
        return _Cut(kit, table, offsets, indices)
    return Sets(kit) if indices is None else _Listed(kit, table.shape[-2], indices)
