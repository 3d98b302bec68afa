"""A content-only nearest-neighbour baseline, tuned on validation data."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import HeteroData

from kgrec.data.histories import Histories
from kgrec.data.layout import HAS
from kgrec.evaluation.holdout import Split
from kgrec.evaluation.ranking import Scorer, quality, target_ranks


def content_ranks(data: HeteroData, split: Split) -> Tensor:
    """Test ranks by the summed cosine between an item's values and those of the history.

    It is given the year too, and chooses IDF weights, a neighbourhood size and recency weights.
    """
    options = product(
        (False, True), (20, 100, None), (1.0, 0.95, 0.8, 0.6) if data.ordered else (1.0,)
    )
    cosines = {idf: _cosines(data, idf) for idf in (False, True)}
    best = max(
        options,
        key=lambda o: quality(_scorer(cosines[o[0]], *o[1:]), split.validation),
    )
    return target_ranks(_scorer(cosines[best[0]], *best[1:]), split.test)


def _cosines(data: HeteroData, idf: bool) -> Tensor:
    item, value = data[HAS].edge_index
    dated = data["item"].year.isfinite().nonzero()[:, 0]
    year = data["item"].year[dated].unique(return_inverse=True)[1]
    item, value = torch.cat([item, dated]), torch.cat([value, data["value"].num_nodes + year])
    items = data["item"].num_nodes
    weight = (items / torch.bincount(value)[value]).log() if idf else torch.ones(len(item))
    features = torch.zeros(items, int(value.max()) + 1).index_put((item, value), weight)
    features = F.normalize(features)
    return (features.to_sparse() @ features.T).fill_diagonal_(0)


def _scorer(cosine: Tensor, neighbours: int | None, fade: float) -> Scorer:
    if neighbours:
        least = cosine.topk(min(neighbours, len(cosine)), dim=0).values[-1]
        cosine = cosine * (cosine >= least)

    def score(histories: Histories) -> Tensor:
        weight = fade**histories.age
        return F.embedding_bag(
            histories.item, cosine, histories.ptr[:-1], mode="sum", per_sample_weights=weight
        )

    return score
