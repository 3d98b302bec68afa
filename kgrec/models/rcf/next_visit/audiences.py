"""Which items have the same audience, in closed form. Nothing here is learned by gradients."""

import numpy as np
import torch
from scipy.sparse import csr_array as Sparse
from torch import Tensor, nn

from kgrec.data.catalogue import Catalogue
from kgrec.data.fitted import Fitted
from kgrec.data.histories import Histories
from kgrec.data.neighbours import Pairs, strongest_pairs
from kgrec.data.ragged import sums
from kgrec.data.visits import DAY
from kgrec.models.shared.cooccurrence import MAX_CELLS, Cooccurrence

KINDS = 2  # of axes: from whole histories, and from stretches of them
NEIGHBOURS = 50
_SHRINK = 6.0  # keeps the cosine of two rare items from looking strong
_SHORTEST_HALF_LIFE, _LEAST_WEIGHT = 30 * DAY, 0.1
_AROUND = {1: 1.0, 2: 0.6, 3: 0.4, 4: 0.3, 5: 0.2, -1: 0.5, -2: 0.3, -3: 0.2}  # by steps back


class Audiences(Fitted):
    axes: Tensor  # [N, KINDS, rank], the main directions of co-occurrence
    variance: Tensor  # [KINDS, rank], along each, as a share of the first's
    neighbour: Tensor  # [N, NEIGHBOURS], the items most often had close to each one
    cosine: Tensor  # [N, NEIGHBOURS]
    counts: Tensor  # [N], in the rows that it was fitted on

    def __init__(self) -> None:
        super().__init__()
        self.declare("axes", "variance", "cosine", "counts")
        self.neighbour = nn.Buffer(torch.zeros(0, dtype=torch.long))
        self._totals: tuple[Tensor, Tensor] | None = None

    def fit(self, rows: Histories, catalogue: Catalogue, rank: int) -> "Audiences":
        items = catalogue.items
        rank = min(rank, max(1, MAX_CELLS // KINDS // items))
        self.axes, self.variance = torch.zeros(items, KINDS, rank), torch.ones(KINDS, rank)
        whole = Cooccurrence(rows, items, nearby=False, weight=_weights(rows, items))
        close = Cooccurrence(rows, items, nearby=catalogue.ordered, stride=8)
        for kind, together in enumerate([whole, close]):
            V, variance = together.axes(rank, exact_up_to=0)
            self.axes[:, kind, : len(variance)] = V
            self.variance[kind, : len(variance)] = variance / variance[-1]
        by_succession = catalogue.ordered and rows.time.isnan().all()
        pairs = _successions(rows, items) if by_succession else (close.X, close.X)
        self.cosine, self.neighbour = _nearest(*pairs)
        self.counts, self._totals = torch.bincount(rows.item, minlength=items).float(), None
        return self

    def totals(self, catalogue: Catalogue) -> tuple[Tensor, Tensor]:
        """The counts of each link's items, and of all items."""
        if self._totals is None or self._totals[0].device != self.counts.device:
            targets = catalogue.targets
            by_link = sums(self.counts.take(targets.column), targets.row, catalogue.links)
            self._totals = by_link, self.counts.sum().clamp(min=1)
        return self._totals


def _weights(rows: Histories, items: int) -> Tensor:
    """Recent entries count for more, and those of busy users and of popular items for less."""
    weight = torch.ones(len(rows.item))
    if rows.time.isfinite().any():
        # Not from the very latest, which may be one stray event.
        age = (float(np.nanquantile(rows.time, 0.999)) - rows.time).clamp(min=0)
        half_life = age.nanmedian().clamp(min=_SHORTEST_HALF_LIFE)
        weight = torch.exp2(-age / half_life / 2).nan_to_num(0).clamp(min=_LEAST_WEIGHT).float()
    of_user, of_item = sums(weight, rows.row, len(rows)), sums(weight, rows.item, items)
    return weight * ((of_user[rows.row] + 1) * (of_item[rows.item] + 1)) ** -0.25


def _successions(rows: Histories, items: int) -> tuple[Sparse, Sparse]:
    """A row for each entry: its item, and the few around it, of which those before count most."""
    item, row, entries = rows.item.numpy(), rows.row.numpy(), np.arange(len(rows.item))
    own = Sparse((np.ones(len(item), np.float32), (entries, item)), shape=(len(item), items))
    around = Sparse(own.shape, dtype=np.float32)
    for back, weight in _AROUND.items():
        other = np.roll(entries, back)
        around += own[other] * (np.float32(weight) * (row[other] == row))[:, None]
    return own, around.tocsr()


def _nearest(own: Sparse, X: Sparse) -> tuple[Tensor, Tensor]:
    """For each column of `own`, those of X with the highest cosine."""
    items, norm = X.shape[1], np.sqrt(own.sum(0), dtype=np.float32)

    def shrunk(pairs: Pairs) -> np.ndarray:
        found: np.ndarray = pairs.shared / (norm[pairs.item] * norm[pairs.other] + _SHRINK)
        return found

    cosine, neighbour = torch.zeros(items, NEIGHBOURS), torch.zeros(items, NEIGHBOURS).long()
    for pairs, place, value in strongest_pairs(own, X, NEIGHBOURS, shrunk):
        cosine.numpy()[pairs.item, place], neighbour.numpy()[pairs.item, place] = value, pairs.other
    return cosine, neighbour
