"""EASE (Steck, WWW 2019), held as factors so that no items × items matrix is ever made.

With X = U Σ Vᵀ and s = σ² / (σ² + ridge), EASE's weight of history item j for candidate i is

    B[j,i] = Σ_k V[j,k] s_k V[i,k] / (1 - Σ_k s_k V[i,k]²)

One decomposition therefore serves every ridge, and dropping small σ gives a close approximation.
"""

from functools import cache
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.data.fitted import Fitted
from kgrec.data.histories import Histories
from kgrec.evaluation.metrics import fitness
from kgrec.evaluation.ranking import Scorer, rank_of, scored_blocks, target_ranks
from kgrec.evaluation.splits import Holdout
from kgrec.models.base import Decomposition, Model
from kgrec.models.cooccurrence import Cooccurrence
from kgrec.models.search import climb
from kgrec.models.settings import EaseSettings

RIDGES = [10.0 * 2**n for n in range(-2, 12)]
FADES = [0.5, 0.7, 0.85, 0.95, 1.0]
BLEND_WEIGHTS = [0.0, 2.0, 4.0, 8.0, 16.0, 32.0, 128.0]
_BLEND_CELLS = 1 << 25  # validation scores held while blending
_MAX_CELLS = 1 << 27  # in V: half a gigabyte


class ItemWeights(Fitted):
    """The matrix B, and the weight `fade ** age` of each history item."""

    V: Tensor  # [N, rank]
    variance: Tensor  # [rank], σ²
    ridge: Tensor
    fade: Tensor
    disliked: Tensor  # items rated up to this weigh nothing

    def __init__(self, items: int) -> None:
        super().__init__()
        self.V = nn.Buffer(torch.zeros(items, 1))
        self.variance = nn.Buffer(torch.zeros(1))
        self.ridge = nn.Buffer(torch.tensor(1.0))
        self.fade = nn.Buffer(torch.tensor(1.0))
        self.disliked = nn.Buffer(torch.tensor(-torch.inf))
        self._gain: tuple[Tensor, Tensor] | None = None

    def fit(self, together: Cooccurrence, rank: int) -> None:
        V, variance = together.axes(min(rank, max(1, _MAX_CELLS // len(self.V))))
        self.V, self.variance = V.contiguous().to(self.V.device), variance.to(self.V.device)
        self._gain = None

    def configure(self, ridge: float, fade: float) -> None:
        self.ridge.fill_(ridge)
        self.fade.fill_(fade)
        self._gain = None

    def calibrate(self, validation: Holdout, ridge: float | None, *, recency: bool) -> None:
        def quality(ridge: float, fade: float) -> float:
            self.configure(ridge, fade)
            return fitness(target_ranks(lambda rows: self(rows.to(self.V.device)), validation))

        choices = ([ridge] if ridge else RIDGES, FADES if recency else [1.0])
        self.configure(*climb(quality, choices))

    @torch.no_grad()
    def blend_into(self, main: Scorer, validation: Holdout, *, recency: bool) -> float:
        """Take the ridge and fade that help `main` most, and return the weight to be added with."""
        rows = torch.arange(len(validation))[: max(1, _BLEND_CELLS // len(self.V))]
        blocks = list(scored_blocks(main, validation.select(rows)))

        @cache
        def by_weight(ridge: float, fade: float) -> list[float]:
            self.configure(ridge, fade)
            ranks = []
            for histories, scores, allowed, target in blocks:
                own = self(histories.to(self.V.device))
                blends = (scores.add(own, alpha=weight) for weight in BLEND_WEIGHTS)
                ranks.append(torch.stack([rank_of(blend, allowed, target) for blend in blends]))
            return [fitness(rank) for rank in torch.cat(ranks, 1)]

        best = climb(
            lambda *at: max(by_weight(*at)[1:]), (RIDGES[1::2], FADES if recency else [1.0])
        )
        self.configure(*best)
        return BLEND_WEIGHTS[int(np.argmax(by_weight(*best)))]

    def forward(self, histories: Histories) -> Tensor:
        """[H, N]: Σ_j fade^age(j) B[j,i]."""
        shrink, scale = self._gains()
        weight = self.weights(histories)
        profile = F.embedding_bag(
            histories.item, self.V, histories.ptr[:-1], mode="sum", per_sample_weights=weight
        )
        return (profile * shrink) @ self.V.T * scale

    def terms(self, histories: Histories, entry: Tensor, query: Tensor, item: Tensor) -> Tensor:
        """What each history entry adds to the score of `item[query]`."""
        shrink, scale = self._gains()
        sources, source = histories.item.unique(return_inverse=True)
        targets, target = item.unique(return_inverse=True)
        wanted = self.V.index_select(0, targets) * shrink * scale[targets, None]
        B = self.V.index_select(0, sources) @ wanted.T
        cell = (source * len(targets)).index_select(0, entry) + target.index_select(0, query)
        return self.weights(histories).index_select(0, entry) * B.take(cell)

    def weights(self, histories: Histories) -> Tensor:
        return self.fade**histories.age * ~(histories.rating <= self.disliked)

    def _gains(self) -> tuple[Tensor, Tensor]:
        if self._gain is None or self._gain[0].device != self.V.device:
            shrink = self.variance / (self.variance + self.ridge)
            self._gain = shrink, 1 / (1 - self.V.square() @ shrink)
        return self._gain


class Ease(Model):
    ROWS: ClassVar = {"B.V": "item"}
    settings: EaseSettings

    def __init__(self, catalogue: Catalogue, settings: EaseSettings) -> None:
        super().__init__(catalogue, settings)
        self.B = ItemWeights(catalogue.items)

    def prepare(self, train: Histories) -> None:
        super().prepare(train)
        self.B.fit(Cooccurrence(train, self.catalogue.items, nearby=False), self.settings.rank)

    def extend(self, rows: Histories) -> None:
        self.prepare(rows)

    def calibrate(self, validation: Holdout) -> None:
        recency = self.settings.recency and self.catalogue.ordered
        self.B.calibrate(validation, self.settings.ridge, recency=recency)

    def score(self, histories: Histories) -> Tensor:
        scores: Tensor = self.B(histories)
        return scores

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        paths = self.catalogue.paths(histories, row, item)
        share = paths.even_share
        contribution = share * self.B.terms(histories, paths.entry, paths.query, item)
        attention = self.B.weights(histories)[paths.entry]
        base = torch.zeros(len(item), device=self.device)
        return Decomposition(base, paths, attention, contribution, contribution, share)
