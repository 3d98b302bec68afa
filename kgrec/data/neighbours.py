"""For each item, the few that go with it most, without ever holding all pairs."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array as Sparse

_AT_ONCE = 1 << 23  # pairs of items


class Pairs(NamedTuple):
    item: np.ndarray
    other: np.ndarray
    shared: np.ndarray


def strongest_pairs(
    own: Sparse, X: Sparse, k: int, strength: Callable[[Pairs], np.ndarray]
) -> Iterator[tuple[Pairs, np.ndarray, np.ndarray]]:
    """Of `ownᵀ X`, up to k of positive strength in each row, with their places and strengths."""
    items, by_item = X.shape[1], own.T.tocsr()
    sizes = np.minimum(by_item @ np.diff(X.indptr), items).cumsum() // _AT_ONCE
    for block in np.split(np.arange(items), np.flatnonzero(np.diff(sizes)) + 1):
        product = (by_item[block] @ X).tocoo()
        pairs = Pairs(block[product.row], product.col, product.data)
        value = strength(pairs)
        real = np.flatnonzero((value > 0) & (pairs.item != pairs.other))
        row = pairs.item[real]
        order = real[np.argsort(row - value[real].astype(np.float64) / (value.max(initial=0) + 1))]
        place = np.arange(len(row)) - np.searchsorted(row, row)
        kept = order[place < k]
        yield Pairs(*(column[kept] for column in pairs)), place[place < k], value[kept]
