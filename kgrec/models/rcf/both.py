"""`rcf` as users train it: one score for the next action in this visit, and one for the next visit.

Where the data has too few return visits to learn from, the first serves for both.
"""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.next_visit import next_rows
from kgrec.models.base import Decomposition, Growth, Model
from kgrec.models.rcf.model import Rcf
from kgrec.models.rcf.next_visit.fitting import has_enough_visits
from kgrec.models.rcf.next_visit.model import NextVisit
from kgrec.models.settings import RcfSettings


class RcfWithVisits(Rcf):
    def __init__(self, catalogue: Catalogue, settings: RcfSettings) -> None:
        super().__init__(catalogue, settings)
        self.next_visit: NextVisit | None = None

    @property
    def for_later(self) -> Model:
        return self.next_visit or self

    def stop_by(self, validation: Holdout) -> Holdout:
        return next_rows(validation) if validation.histories.later else validation

    def supplement(self, train: Histories) -> None:
        if self.settings.visit_steps and has_enough_visits(train, self.catalogue.scale):
            self.next_visit = NextVisit(self.catalogue, self.settings).to(self.device)
            self.next_visit.prepare(train)

    def calibrate(self, validation: Holdout) -> None:
        super().calibrate(self.stop_by(validation))

    def extend(self, rows: Histories) -> None:
        super().extend(rows)
        if self.next_visit:
            self.next_visit.extend(rows)
        else:
            self.supplement(rows)

    def finish(self) -> None:
        super().finish()
        if self.next_visit:
            self.next_visit.finish()

    def encode(self, histories: Histories) -> Any:
        if self.next_visit and histories.later:
            return self.next_visit.encode(histories)
        return super().encode(histories)

    def score(self, histories: Histories) -> Tensor:
        if self.next_visit and histories.later:
            return self.next_visit.score(histories)
        return super().score(histories)

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        if self.next_visit and histories.later:
            return self.next_visit.decompose(histories, row, item)
        return super().decompose(histories, row, item)

    def type_attention(self, histories: Histories) -> Tensor:
        if self.next_visit and histories.later:
            return self.next_visit.type_attention(histories)
        return super().type_attention(histories)

    @torch.no_grad()
    def grown(self, catalogue: Catalogue, growth: Growth) -> Self:
        model = super().grown(catalogue, growth)
        model.next_visit = self.next_visit and self.next_visit.grown(catalogue, growth)
        return model

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        if any(key.startswith("next_visit.") for key in state_dict):
            self.next_visit = NextVisit(self.catalogue, self.settings).to(self.device)
        return super().load_state_dict(state_dict, *args, **kwargs)
