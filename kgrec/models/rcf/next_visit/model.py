"""The score of `rcf` for the next visit. For a history of items j and a candidate i,

    score(i) = base(i) + Σ_j affinity(j, i) + Σ_j Σ_{v links j and i} relation(j, v, i)

    base(i)           = trend(i) + taste · appeal(i)
    affinity(j, i)    = trust(i) · α(latent) Σ_h gate_h(i) · w_h(j) · S_h[j, i]
    relation(j, v, i) = trust(i) · α(t) · β_t(j, v) · log(1 + Σ_{j' has v} w_t(j')) · rarity(v)
                        · gate(i) + j's and v's share of log(1 + Σ_{v of i} odds(v))

α is the first-level attention over the types, and w the second, over the whole history. β is j's
share of the attention on v's items. S_h says how much two items' audiences overlap. The trend, the
appeal and the gates come from the item's faded counts, so they follow new events without training.
The odds are lasting taste: v's excess among the liked items, over the chance of its other items.
A repeat has one path, from the item to itself.
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.data.visits import Visits
from kgrec.models.base import Decomposition, Growth
from kgrec.models.rcf.next_visit import fitting
from kgrec.models.rcf.next_visit.audiences import Audiences
from kgrec.models.rcf.next_visit.encoding import Encoding
from kgrec.models.rcf.next_visit.features import describe, describe_items
from kgrec.models.rcf.next_visit.network import Gates, Network
from kgrec.models.rcf.next_visit.scoring import Scoring
from kgrec.models.retrieval import Leads, Retrievable
from kgrec.models.settings import RcfSettings
from kgrec.models.shared.trend import Counts, Events, TrendModel
from kgrec.ratings import disliked_up_to

_PERIODS, _VISITS = 4, 8000
_PRIOR_DAYS, _GATES_AT_ONCE = 1.0, 1 << 14
_FINAL_SHARE = 0.25  # the latest visits, on which the fit on all rows goes on for as many steps


@dataclass(frozen=True)
class _Encoded(Histories):
    _: KW_ONLY
    encoding: Encoding
    gates: Callable[[Tensor | None], Gates]
    repeats: bool
    candidates: Tensor | None = None  # unless they are all items

    @cached_property
    def scoring(self) -> Scoring:
        if (items := self.candidates) is None:
            items = torch.arange(self.encoding.catalogue.items, device=self.item.device)
        return Scoring(self.encoding, self.gates(self.candidates), items, self.repeats)


class NextVisit(TrendModel, Retrievable):
    ROWS: ClassVar = TrendModel.ROWS | {
        f"audiences.{name}": "item" for name in ("axes", "neighbour", "cosine", "counts")
    }
    settings: RcfSettings
    repeats: Tensor  # whether it has met enough of them to score them
    disliked: Tensor

    def __init__(self, catalogue: Catalogue, settings: RcfSettings) -> None:
        super().__init__(catalogue, settings)
        self.audiences = Audiences()
        self.network = Network(len(catalogue.types), len(catalogue.kinds), settings)
        self.repeats = nn.Buffer(torch.tensor(False))
        self.disliked = nn.Buffer(torch.tensor(-torch.inf))
        self._kept: tuple[Counts, Gates] | None = None
        self._priors: tuple[float, Tensor] | None = None  # with their day

    @property
    def scores_repeats(self) -> bool:
        return bool(self.repeats)

    def prepare(self, train: Histories) -> None:
        if self.settings.ignore_disliked:
            self.disliked.fill_(disliked_up_to(train.rating, self.catalogue.scale))
        self._fit(train, share=1, periods=_PERIODS)

    def extend(self, rows: Histories) -> None:
        self._fit(rows, share=_FINAL_SHARE, periods=1)

    def refresh(self, rows: Histories) -> None:
        self._fit(rows, share=0, periods=0)

    def follow(self, events: Events) -> None:
        super().follow(events)
        if self._priors:
            items = events.item.unique()
            self._priors[1][:, items] = self._priors_of(items)

    def rewind(self) -> None:
        super().rewind()
        self._priors = None

    def keys(self, items: Tensor) -> Tensor:
        return self.audiences.axes[items].flatten(1)

    def priors(self) -> Tensor:
        """An item's follow its own events at once, and their fading only daily."""
        day = self.trend.now.day
        if self._priors is None or day - self._priors[0] > _PRIOR_DAYS:
            blocks = torch.arange(self.catalogue.items).split(_GATES_AT_ONCE)
            self._priors = day, torch.cat([*map(self._priors_of, blocks)], 1)
        return self._priors[1]

    def leads(self, histories: Histories) -> Leads:
        return self.encode(histories).encoding.leads()

    def encode(self, histories: Histories) -> _Encoded:
        if isinstance(histories, _Encoded):
            return histories
        histories = histories.to(self.device)
        days, day = self.trend.at(histories.asked_at, len(histories))
        features = describe(histories, self.trend, days, day, self.catalogue, self.audiences)
        parts = self.network, self.audiences, self.catalogue
        return _Encoded(
            **histories.columns(),
            encoding=Encoding(*parts, features, float(self.disliked)),
            gates=partial(self._gates, days),
            repeats=self.scores_repeats,
        )

    def narrowed(self, histories: Histories, items: Tensor) -> _Encoded:
        return replace(self.encode(histories), candidates=items)

    def score(self, histories: Histories) -> Tensor:
        return self.encode(histories).scoring.with_repeats

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        if not isinstance(histories, _Encoded):
            histories = self.narrowed(histories, item.unique())
        return histories.scoring.decompose(row, item)

    def type_attention(self, histories: Histories) -> Tensor:
        return self.encode(histories).encoding.attention.alpha

    @torch.no_grad()
    def grown(self, catalogue: Catalogue, growth: Growth) -> Self:
        model = super().grown(catalogue, growth)
        kept = (growth.item >= 0).nonzero()[:, 0].to(self.device)
        place = kept.new_full((self.catalogue.items,), -1)
        place[growth.item.to(self.device)[kept]] = kept
        neighbour = place[model.audiences.neighbour]
        model.audiences.cosine *= neighbour >= 0
        model.audiences.neighbour = neighbour.clamp(min=0)
        return model

    @torch.no_grad()
    def _gates(self, days: list[Counts], items: Tensor | None) -> Gates:
        """Those of all items on one day are kept, since the next question is mostly of the same."""
        is_kept, kept = items is None and len(days) == 1, self._kept
        if is_kept and kept and kept[0] is days[0]:
            return kept[1]
        which = slice(None) if items is None else items
        year, counts = self.catalogue.year, self.audiences.counts
        gates = self.network.gates(describe_items(days, year, counts, which))
        if is_kept:
            self._kept = days[0], gates
        return gates

    def _priors_of(self, items: Tensor) -> Tensor:
        gates = self._gates([self.trend.now], items)
        return torch.cat([gates.base, gates.appeal[0].T])

    def _fit(self, rows: Histories, share: float, periods: int) -> None:
        """On the CPU, whose small steps a GPU would not speed up."""
        device, rows = self.device, rows.to(torch.device("cpu"))
        self.cpu()
        super().prepare(rows)
        found = self._batches(rows, share, periods) if share else []
        self.repeats |= fitting.has_repeats(found)
        steps = min(share * self.settings.visit_steps, fitting.MOST_EPOCHS * len(found))
        fitting.descend(
            self.network,
            self.catalogue,
            found,
            math.ceil(steps),
            float(self.disliked),
            self.scores_repeats,
            share**0.5,
        )
        self.audiences.fit(rows, self.catalogue, self.settings.audience_rank)
        self.to(device)

    def _batches(self, rows: Histories, share: float, periods: int) -> list[fitting.Batch]:
        visits, rank = Visits.of(rows), self.settings.audience_rank
        asked = fitting.return_visits(visits, self.trend.liked_from)
        asked = asked[int((1 - share) * len(asked)) :]
        most = int(share * _VISITS)
        return fitting.batches(visits, asked, self.trend, self.catalogue, periods, most, rank)


class WithoutVisits(NextVisit):
    """The same terms for data that has none. They are added to the next action's score."""

    weight: Tensor  # chosen on validation data

    def __init__(self, catalogue: Catalogue, settings: RcfSettings) -> None:
        super().__init__(catalogue, settings)
        self.weight = nn.Buffer(torch.zeros(()))

    def _batches(self, rows: Histories, share: float, periods: int) -> list[fitting.Batch]:
        if share < 1:  # all rows are no newer than those that it was fitted on
            return []
        parts = self.trend, self.catalogue, _VISITS, self.settings.audience_rank
        found = fitting.batches_without_visits(rows, *parts)
        TrendModel.prepare(self, rows)
        return found
