"""`ease` and `ease-recent`: EASE's item-item weights alone."""

from typing import ClassVar

import torch
from torch import Tensor

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.evaluation.holdout import Holdout
from kgrec.models.base import Decomposition, Model
from kgrec.models.settings import EaseSettings
from kgrec.models.shared.cooccurrence import Cooccurrence
from kgrec.models.shared.ease import ItemWeights

_VECTOR_SIZE = 64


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

    def item_vectors(self) -> Tensor:
        """The main directions of co-occurrence, the strongest first."""
        return (self.B.V * self.B.variance.sqrt())[:, -_VECTOR_SIZE:].flip(1)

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
