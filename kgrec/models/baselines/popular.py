"""The same list for everyone: the items that most people had."""

import torch
from torch import Tensor

from kgrec.data.catalogue import Paths
from kgrec.data.histories import Histories
from kgrec.models.base import Decomposition, Model


class Popular(Model):
    def _count(self, rows: Histories) -> None:
        super()._count(rows.goals())

    def score(self, histories: Histories) -> Tensor:
        return self.counts.expand(len(histories), -1)

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        none = torch.zeros(0, device=self.device)
        return Decomposition(self.counts[item], Paths(*[none.long()] * 4), none, none, none, none)
