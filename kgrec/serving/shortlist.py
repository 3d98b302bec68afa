"""The items of a large catalogue that are worth scoring for a history.

They are the most popular ones for its taste, those that a Faiss index finds by the model's vectors,
the best of those that share a value with the history, and its items' neighbours.
"""

from collections.abc import Sequence

import faiss
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.data.ragged import order_within, spans
from kgrec.models.retrieval import Leads, Retrievable

POPULAR, BY_INDEX, BY_VALUES, NEIGHBOURS = 2000, 1000, 2000, 500
_OF_A_LINK, _OF_ALL_LINKS = 1 << 13, 1 << 15  # the most popular items that are looked at
_INDEXED = 1 << 18  # the most often taken. The vectors of the rest say little beyond their values.
_SAMPLED_PRIORS = 1 << 14
_NUMBERS_A_CODE = 4
_SAMPLE, _ROUNDS = 4096, 4  # from which the codes are learned
_AT_ONCE = 1 << 14


class Shortlist:
    def __init__(
        self, parts: Sequence[tuple[Retrievable, float]], catalogue: Catalogue, counts: Tensor
    ) -> None:
        """The score is the sum of the `parts`, each times its weight."""
        self._parts, self._targets = parts, catalogue.targets
        self._indexed = counts.topk(min(_INDEXED, len(counts))).indices
        self._indexes = [_index(part, self._indexed) for part, _ in parts]
        link, item = self._targets.row, self._targets.column
        self._members = item[order_within(link, counts[item], descending=True)]

    @torch.no_grad()
    def narrowed(self, histories: Histories, may: Tensor) -> Tensor:
        """The mask [H, N] of those that `may` be listed, less the unlikely.

        A row stays whole if there is no history to go by, or if filters have left out most items.
        """
        stays_whole = (2 * _count(may) <= may.shape[1]) | (histories.lengths == 0)
        if stays_whole.all():
            return may
        chosen = may & self._of(histories, may)
        stays_whole |= _count(chosen) < POPULAR // 4  # as where the priors tie
        return chosen | (may & stays_whole[:, None])

    def _of(self, histories: Histories, may: Tensor) -> Tensor:
        """[H, N], with each history's own items."""
        all_leads = [part.leads(histories) for part, _ in self._parts]
        prior, *others = (
            weight * leads.taste @ part.priors()
            for leads, (part, weight) in zip(all_leads, self._parts, strict=True)
        )
        prior = sum(others, prior).masked_fill_(~may, -torch.inf)
        prior[histories.row, histories.item] = -torch.inf
        # A sample tells well enough where the popular ones end.
        sample = prior[:, :: (stride := 1 + prior.shape[1] // _SAMPLED_PRIORS)]
        chosen = prior > sample.topk(min(POPULAR // stride + 1, sample.shape[1])).values[:, -1:]
        chosen[histories.row, histories.item] = True
        # A history's own items are most like it, and would crowd the others out.
        wanted = (BY_INDEX + histories.lengths).clamp(max=min(2 * BY_INDEX, len(self._indexed)))
        nearest = [
            torch.from_numpy(index.search(_padded(leads.query), int(wanted.max()))[1])
            for index, leads in zip(self._indexes, all_leads, strict=True)
        ]
        ptr = histories.ptr.tolist()
        for row, own in enumerate(chosen):
            own[_best(*self._sharing(all_leads, row), BY_VALUES, prior[row])] = True
            for leads, found in zip(all_leads, nearest, strict=True):
                own[self._indexed[found[row, : wanted[row]]]] = True
                entries = slice(ptr[row], ptr[row + 1])
                near = leads.neighbour[entries].flatten(), leads.closeness[entries].flatten()
                own[_best(*near, NEIGHBOURS, torch.zeros(len(own)))] = True
        return chosen

    def _sharing(self, all_leads: list[Leads], row: int) -> tuple[Tensor, Tensor]:
        """Items of the history's weightiest links, each with its link's weight."""
        weighted = zip(all_leads, self._parts, strict=True)
        given = [(x.link[x.row == row], w * x.weight[x.row == row]) for x, (_, w) in weighted]
        link, weight = map(torch.cat, zip(*given, strict=True))
        weight, order = weight.sort(descending=True)
        size = self._targets.sizes[link[order]].clamp(max=_OF_A_LINK)
        size *= size.cumsum(0) <= _OF_ALL_LINKS
        which, entry = spans(self._targets.ptr[link[order]], size)
        return self._members[entry], weight[which]


def _index(part: Retrievable, items: Tensor) -> faiss.Index:
    """Flat, since lists by nearest centre lose most of the best products of unequal vectors."""
    sample = _padded(part.keys(items[:: 1 + len(items) // _SAMPLE]))
    width = sample.shape[1]
    index = faiss.IndexPQFastScan(width, width // _NUMBERS_A_CODE, 4, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.niter, index.pq.cp.min_points_per_centroid = _ROUNDS, 1
    index.train(sample)
    for some in items.split(_AT_ONCE):
        index.add(_padded(part.keys(some)))
    return index


def _count(mask: Tensor) -> Tensor:
    return torch.tensor([np.count_nonzero(row) for row in mask.numpy()])


def _padded(vectors: Tensor) -> np.ndarray:
    return F.pad(vectors, (0, -vectors.shape[1] % _NUMBERS_A_CODE)).numpy()


def _best(item: Tensor, weight: Tensor, count: int, totals: Tensor) -> Tensor:
    """Those with the highest `totals` [N], after the weights are added to it."""
    totals.index_add_(0, item, weight)
    # Each item once, without the sort that `unique` takes.
    order = torch.arange(len(item))
    item = item[item.new_empty(len(totals)).index_copy_(0, item, order).take(item) == order]
    return item[totals.take(item).topk(min(count, len(item)), sorted=False).indices]
