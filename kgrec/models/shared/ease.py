"""EASE (Steck, WWW 2019), held as factors so that no items × items matrix is ever made.

With X = U Σ Vᵀ and s = σ² / (σ² + ridge), EASE's weight of history item j for candidate i is

    B[j,i] = Σ_k V[j,k] s_k V[i,k] / (1 - Σ_k s_k V[i,k]²)

One decomposition therefore serves every ridge, and dropping small σ gives a close approximation.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.fitted import Fitted
from kgrec.data.histories import Histories
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.metrics import full_ndcg
from kgrec.evaluation.ranking import Scorer, quality, rank_of, scored_blocks
from kgrec.models.shared.cooccurrence import MAX_CELLS, Cooccurrence
from kgrec.models.shared.search import hill_climb

RIDGES = [10.0 * 2**n for n in range(-2, 12)]
DECAYS = [0.5, 0.7, 0.85, 0.95, 1.0]
BLEND_WEIGHTS = [0.0, 2.0, 4.0, 8.0, 16.0, 32.0, 128.0]
_BLEND_CELLS = 1 << 25  # validation scores held while blending


class ItemWeights(Fitted):
    """The matrix B, and the weight `decay ** age` of each history item."""

    V: Tensor  # [N, rank]
    variance: Tensor  # [rank], σ²
    ridge: Tensor
    decay: Tensor
    disliked: Tensor  # items rated up to this weigh nothing

    def __init__(self, items: int) -> None:
        super().__init__()
        self.V = nn.Buffer(torch.zeros(items, 1))
        self.variance = nn.Buffer(torch.zeros(1))
        self.ridge = nn.Buffer(torch.tensor(1.0))
        self.decay = nn.Buffer(torch.tensor(1.0))
        self.disliked = nn.Buffer(torch.tensor(-torch.inf))
        self._gain: tuple[Tensor, Tensor] | None = None

    def fit(self, together: Cooccurrence, rank: int) -> None:
        V, variance = together.axes(min(rank, max(1, MAX_CELLS // len(self.V))))
        self.V, self.variance = V.contiguous().to(self.V.device), variance.to(self.V.device)
        self._gain = None

    def configure(self, ridge: float, decay: float) -> None:
        self.ridge.fill_(ridge)
        self.decay.fill_(decay)
        self._gain = None

    def calibrate(self, validation: Holdout, ridge: float | None, *, recency: bool) -> None:
        def measured(ridge: float, decay: float) -> float:
            self.configure(ridge, decay)
            return quality(lambda rows: self(rows.to(self.V.device)), validation)

        choices = ([ridge] if ridge else RIDGES, DECAYS if recency else [1.0])
        self.configure(*hill_climb(measured, choices))

    @torch.no_grad()
    def blend_into(self, main: Scorer, validation: Holdout, *, recency: bool) -> float:
        """Take the ridge and decay that help `main` most. Returns the weight to add them with."""
        rows = torch.arange(len(validation))[: max(1, _BLEND_CELLS // len(self.V))]
        validation = validation.select(rows)
        blocks = list(scored_blocks(main, validation))

        @cache
        def by_weight(ridge: float, decay: float) -> list[float]:
            self.configure(ridge, decay)
            ranks = []
            for histories, scores, *asked in blocks:
                own = self(histories.to(self.V.device))
                blends = (scores.add(own, alpha=weight) for weight in BLEND_WEIGHTS)
                ranks.append(torch.stack([rank_of(blend, *asked) for blend in blends]))
            return [full_ndcg(rank, validation.row) for rank in torch.cat(ranks, 1).cpu()]

        best = hill_climb(
            lambda *at: max(by_weight(*at)[1:]), (RIDGES[1::2], DECAYS if recency else [1.0])
        )
        self.configure(*best)
        return BLEND_WEIGHTS[int(np.argmax(by_weight(*best)))]

    def forward(self, histories: Histories, items: Tensor | None = None) -> Tensor:
        """[H, N], or [H, C] for some `items`: Σ_j decay^age(j) B[j,i]."""
        if items is not None:
            return self.profile(histories) @ self.keys(items).T
        return self.profile(histories) @ self.V.T * self._gains()[1]

    def keys(self, items: Tensor) -> Tensor:
        """[C, rank]. Their products with a `profile` are the scores."""
        return self.V[items] * self._gains()[1][items, None]

    def profile(self, histories: Histories) -> Tensor:
        """[H, rank]."""
        weight = self.weights(histories)
        summed = F.embedding_bag(
            histories.item, self.V, histories.ptr[:-1], mode="sum", per_sample_weights=weight
        )
        return summed * self._gains()[0]

    def terms(self, histories: Histories, entry: Tensor, query: Tensor, item: Tensor) -> Tensor:
        """What each history entry adds to the score of `item[query]`."""
        sources, source = histories.item.unique(return_inverse=True)
        targets, target = item.unique(return_inverse=True)
        B = self.V.index_select(0, sources) @ (self.keys(targets) * self._gains()[0]).T
        cell = (source * len(targets)).index_select(0, entry) + target.index_select(0, query)
        return self.weights(histories).index_select(0, entry) * B.take(cell)

    def weights(self, histories: Histories) -> Tensor:
        return self.decay**histories.age * ~(histories.rating <= self.disliked)

    def _gains(self) -> tuple[Tensor, Tensor]:
        if self._gain is None or self._gain[0].device != self.V.device:
            shrink = self.variance / (self.variance + self.ridge)
            self._gain = shrink, 1 / (1 - self.V.square() @ shrink)
        return self._gain
