"""A small table, each way to select sets of its rows, and each operation on those."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest

import bsvd
from support import gaussian

ROWS = 30
_FLAT = np.random.default_rng(0).permutation(np.r_[np.arange(ROWS - 2), 3, 3, 7, 20, -1, -1, -1, 9])
# Their lengths lie on both sides of the height of a tile in forward mode.
SELECTIONS = {
    "dense": {},
    "indices": {"indices": _FLAT.reshape(4, 9)},
    "offsets": {"offsets": np.array([1, 6, 23, 29], np.int32)},
    "both": {"offsets": np.array([0, 17, 26, 36]), "indices": _FLAT.astype(np.int32)},
}


def _null_vector(a, weights=None, **keywords):
    return bsvd.null_vector(a, weights=weights, **keywords)


class Function(NamedTuple):
    function: object
    tables: int

    def __call__(self, *arrays, **keywords):
        """The outputs, and then any `info`, from the tables and perhaps the weights."""
        result = self.function(*arrays, **keywords)
        result, *info = result if keywords.get("return_info") else (result,)
        return (*(result if isinstance(result, tuple) else (result,)), *info)

    def arrays(self, selection, *batch, d=3, dtype=np.float64, seed=0):
        """The tables and the weights."""
        tables = [gaussian(*batch, ROWS, d, seed=seed + x) + 1 for x in range(self.tables)]
        picks = selection["indices"].shape if "indices" in selection else (ROWS,)
        return [x.astype(dtype) for x in (*tables, abs(gaussian(*batch, *picks, seed=seed)) + 0.5)]


FUNCTIONS = {
    "pca": Function(bsvd.pca, 1),
    "null_vector": Function(_null_vector, 1),
    "procrustes": Function(partial(bsvd.procrustes, scale=True), 2),
}
UNCENTRED = {
    "pca of directions": Function(partial(bsvd.pca, center=False), 1),
    "procrustes of directions": Function(partial(bsvd.procrustes, scale=True, center=False), 2),
}


def each(name, table):
    return pytest.mark.parametrize(name, table.values(), ids=table.keys())


every_function = each("function", FUNCTIONS)
every_variant = each("function", FUNCTIONS | UNCENTRED)
every_selection = each("selection", SELECTIONS)


def gathered(arrays, offsets=None, indices=None):
    """For each set, its rows of each table and then its weights."""
    *tables, weights = arrays
    rows = np.arange(len(tables[0])) if indices is None else indices
    if offsets is not None:
        sets = [(rows[i:j], weights[i:j]) for i, j in pairwise(offsets)]
    else:
        sets = zip(np.atleast_2d(rows), np.atleast_2d(weights), strict=True)
    return [[*(x[own[own >= 0]] for x in tables), of_own[own >= 0]] for own, of_own in sets]


def stacked(results):
    """From each set's outputs, each output for all sets."""
    return [np.stack(x) for x in zip(*results, strict=True)]


def wrapped(wrap, selection):
    return {name: wrap(x) for name, x in selection.items()}
