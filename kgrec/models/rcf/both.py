"""`rcf` as users train it: one score for the next action in this visit, and one for the next visit.

Where the data has too few return visits to learn from, the sum of the two serves for both.
"""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.next_visit import next_rows
from kgrec.evaluation.ranking import blend_qualities
from kgrec.models.base import Decomposition, Growth, Model
from kgrec.models.rcf.model import Rcf
from kgrec.models.rcf.next_visit.fitting import has_enough_users, has_enough_visits
from kgrec.models.rcf.next_visit.model import NextVisit, WithoutVisits
from kgrec.models.retrieval import Retrievable
from kgrec.models.settings import RcfSettings

_WEIGHTS = [0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 16.0]


class RcfWithVisits(Rcf):
    def __init__(self, catalogue: Catalogue, settings: RcfSettings) -> None:
        super().__init__(catalogue, settings)
        self.next_visit: NextVisit | None = None
        self.added: WithoutVisits | None = None
        self._seed = torch.initial_seed()

    @property
    def for_later(self) -> Model:
        return self.next_visit or self

    def stop_by(self, validation: Holdout) -> Holdout:
        return next_rows(validation) if validation.histories.later else validation

    def supplement(self, train: Histories) -> None:
        super().supplement(train)
        if not self.settings.visit_steps:
            return
        # From the run's seed again, so that the next action's settings do not shake this part.
        torch.manual_seed(self._seed)
        if has_enough_visits(train, self.catalogue.scale):
            self.next_visit = NextVisit(self.catalogue, self.settings).to(self.device)
            self.next_visit.prepare(train)
        elif has_enough_users(train):
            self.added = WithoutVisits(self.catalogue, self.settings).to(self.device)
            self.added.prepare(train)

    def calibrate(self, validation: Holdout) -> None:
        validation = self.stop_by(validation)
        if self.added:
            qualities = blend_qualities(self, self.added, _WEIGHTS, validation)
            self.added.weight.fill_(_WEIGHTS[qualities.index(max(qualities))])
            self.added = self.added if self.added.weight else None
        super().calibrate(validation)

    def extend(self, rows: Histories) -> None:
        super().extend(rows)
        if part := self.next_visit or self.added:
            part.extend(rows)

    def refresh(self, rows: Histories) -> None:
        """As `extend`, without any gradient step."""
        super().extend(rows)
        if part := self.next_visit or self.added:
            part.refresh(rows)

    def finish(self) -> None:
        super().finish()
        if part := self.next_visit or self.added:
            part.finish()

    def retrievable(self, later: bool) -> list[tuple[Retrievable, float]]:
        if self.next_visit and later:
            return [(self.next_visit, 1)]
        return [(self, 1), (self.added, float(self.added.weight))] if self.added else [(self, 1)]

    def narrowed(self, histories: Histories, items: Tensor) -> Any:
        if self.next_visit and histories.later:
            return self.next_visit.narrowed(histories, items)
        return super().narrowed(histories, items)

    def encode(self, histories: Histories) -> Any:
        if self.next_visit and histories.later:
            return self.next_visit.encode(histories)
        return super().encode(histories)

    def score(self, histories: Histories) -> Tensor:
        if self.next_visit and histories.later:
            return self.next_visit.score(histories)
        scores = super().score(encoded := super().encode(histories))
        if self.added and self.added.weight:
            if encoded.candidates is not None:
                histories = self.added.narrowed(histories, encoded.candidates)
            return scores.add(self.added(histories), alpha=float(self.added.weight))
        return scores

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        if self.next_visit and histories.later:
            return self.next_visit.decompose(histories, row, item)
        parts = super().decompose(histories, row, item)
        if self.added:
            return parts.plus(self.added.decompose(histories, row, item), self.added.weight)
        return parts

    def type_attention(self, histories: Histories) -> Tensor:
        if self.next_visit and histories.later:
            return self.next_visit.type_attention(histories)
        return super().type_attention(histories)

    @torch.no_grad()
    def grown(self, catalogue: Catalogue, growth: Growth) -> Self:
        model = super().grown(catalogue, growth)
        model.next_visit = self.next_visit and self.next_visit.grown(catalogue, growth)
        model.added = self.added and self.added.grown(catalogue, growth)
        return model

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        if any(key.startswith("next_visit.") for key in state_dict):
            self.next_visit = NextVisit(self.catalogue, self.settings).to(self.device)
        if any(key.startswith("added.") for key in state_dict):
            self.added = WithoutVisits(self.catalogue, self.settings).to(self.device)
        return super().load_state_dict(state_dict, *args, **kwargs)
