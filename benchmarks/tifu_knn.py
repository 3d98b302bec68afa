"""TIFU-KNN (Hu et al., SIGIR 2020), a rival for repeats. It has no package of its own."""

from itertools import product

import torch
from torch import Tensor

from kgrec.data.histories import Histories
from kgrec.data.visits import Visits
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.ranking import Scorer, quality

_GROUPS = 7


def tuned_tifu_knn(train: Histories, validation: Holdout, final: Histories) -> Scorer:
    """Settings are chosen on `validation`, and the neighbours are the users of `final`."""
    items = len(validation.eligible)
    choices = product((0.7, 0.9, 1.0), (0.5, 0.7, 1.0), (100, 300), (0.3, 0.7))
    best = max(choices, key=lambda choice: quality(_scorer(train, items, *choice), validation))
    return _scorer(final, items, *best)


def _scorer(
    users: Histories, items: int, within: float, between: float, neighbours: int, own: float
) -> Scorer:
    def frequencies(histories: Histories) -> Tensor:
        """Baskets fade within each group of them, and the groups fade too."""
        visits = Visits.of(histories)
        groups = visits.counts.clamp(max=_GROUPS)[visits.row]
        size = (visits.counts[visits.row] / groups).ceil()
        weight = within ** (visits.age % size) * between ** (visits.age // size) / (size * groups)
        cells = visits.events.row, visits.events.item
        return torch.zeros(len(histories), items).index_put(cells, weight[visits.of_event], True)

    known = frequencies(users)
    squares, sparse = known.square().sum(1), known.to_sparse()

    def score(histories: Histories) -> Tensor:
        asked = frequencies(histories)
        distance = squares - 2 * (sparse @ asked.T).T
        distance[torch.arange(len(asked)), histories.user] = torch.inf
        nearest = distance.topk(min(neighbours, len(known) - 1), largest=False).indices
        others = torch.nn.functional.embedding_bag(nearest, known, mode="mean")
        return own * asked + (1 - own) * others

    return score
