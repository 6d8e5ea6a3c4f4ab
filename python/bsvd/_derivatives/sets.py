"""The rows of each set, as matrices of one shape, with sums over each set.

A set that offsets cut is split into tiles of a few rows, and only its last one is padded. The
number of tiles follows from the shapes alone, so nothing is read on the host, and memory grows with
the picks and not with the longest set.
"""

import math

from .._results import Array
from .toolkit import Toolkit

_LEAST_TILE_ROWS = 8
_MOST_TERMS = 32  # that are added one after another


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


def _levels(kit: Toolkit, owners: Array, count: int) -> list[tuple[Array, int]]:
    """A tree from the tiles to the `count` sets that own them, so that no sum has many terms.

    Each level has the place of each node's parent, and the number of parents. A node stands for
    the tiles that one set owns in a run of `width`.
    """
    xp, tiles, levels = kit.xp, owners.shape[-1], []
    order = kit.positions(tiles, owners)
    nodes, node_count, width = order, tiles, 1
    while True:
        width *= _MOST_TERMS
        is_last = width >= tiles
        parents = places = owners + order // width
        if width > _MOST_TERMS:
            is_first = (order == 0) | (nodes != xp.roll(nodes, 1, -1))
            places = kit.add_up(xp.where(is_first, parents, 0)[..., None], nodes, node_count)[
                ..., 0
            ]
        nodes, node_count = parents, count if is_last else count + tiles // width
        levels.append((places, node_count))
        if is_last:
            return levels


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
        owners = xp.cumsum(ending[..., :-1, 0], -1)
        self.levels = _levels(kit, owners, self.count)
        first_tile, start, length = (
            kit.take(x[..., None], owners) for x in (after - needed, starts, lengths)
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
        taken = matrices.reshape((*batch, rows * cols))
        for places, _ in reversed(self.levels):  # by levels, since its gradient is a sum
            taken = self.kit.take(taken, places)
        return taken.reshape((*taken.shape[:-1], rows, cols))

    def total(self, matrices: Array) -> Array:
        *batch, rows, cols = matrices.shape
        sums = matrices.reshape((*batch, rows * cols))
        for places, count in self.levels:
            sums = self.kit.add_up(sums, places, count)
        sums = sums.reshape((*batch[:-1], self.count, rows, cols))
        return self.kit.xp.where(self.has_rows, sums, math.nan)


def sets_of(kit: Toolkit, table: Array, offsets: Array = None, indices: Array = None) -> Sets:
    """For arrays that have the same batch of tables."""
    if offsets is not None:
        return _Cut(kit, table, offsets, indices)
    return Sets(kit) if indices is None else _Listed(kit, table.shape[-2], indices)
