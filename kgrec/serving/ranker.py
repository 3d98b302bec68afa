"""A run at work: histories in, ranked and explained items out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

import torch
from torch import Tensor

from kgrec.data.histories import Histories
from kgrec.data.id_index import IdIndex
from kgrec.data.ragged import pointers
from kgrec.errors import KgrecError
from kgrec.evaluation.ranking import (
    rank_of,
    top_items,
)
from kgrec.explain.evidence import Witness
from kgrec.explain.explainer import Explainer, Listed
from kgrec.explain.holding_back import held_back
from kgrec.explain.steering import STEP, Steering, steered_scores
from kgrec.graph.connection.database import Database
from kgrec.graph.datasets import Dataset
from kgrec.graph.read.export import read_properties
from kgrec.models.rating import RatingModel
from kgrec.request import Among, Filters, History
from kgrec.results.explanation import PUBLISHED_ITEMS, Explanation, Recommendations
from kgrec.results.wording import Wording
from kgrec.serving.batching import Batcher
from kgrec.serving.filtering import Choice, Filtering
from kgrec.serving.scoring import BlockScorer
from kgrec.serving.trend import TrendFollower
from kgrec.training.run import Run

_LONGEST_SHORTLISTED = 100
_CPU = torch.device("cpu")
_ONE_AT_A_TIME = Lock()


class _Question(NamedTuple):
    user: str | None
    history: History
    allowed: Tensor
    shared: tuple[int, bool, Among, Choice | None, Steering | None]  # by all of a batch


@contextmanager
def on_one_thread() -> Iterator[None]:
    """For a single call, whose small tensors would not repay waking torch's other threads."""
    with _ONE_AT_A_TIME, torch.inference_mode():
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


class Ranker:
    def __init__(
        self, run: Run, retired: Collection[str] = (), wording: str = "", goal: str = ""
    ) -> None:
        self.run, self.model = run, run.model
        self.index = IdIndex(run.catalogue, run.model.catalogue, goal)
        self.eligible = ~self.index.mask(retired)
        self.filtering = Filtering(self.index, self.model.catalogue.year)
        witness = Witness(self.index, self.model.catalogue, run.likes, run.info.rating_scale)
        words = Wording(self.index.domain, wording)
        self.explainer = Explainer(self.model, self.index, witness, words, run.newcomers)
        self.scorer = BlockScorer(run, self.index, self.eligible, self.explainer.typical)
        self.trend = TrendFollower(self.model.for_later, self.index, run.info, on_one_thread)
        self._asking = Batcher(self._answer)

    def follow(self, db: Database, dataset: Dataset) -> None:
        """Take in what changes without a new model: events, and the items' properties."""
        self.trend.follow(db, dataset)
        if self.filtering.revision != dataset.revision:
            self.filtering.describe(read_properties(db, dataset, "item"))
            self.filtering.revision = dataset.revision

    def histories(
        self, users: Sequence[str | None], histories: Sequence[History], later: bool = True
    ) -> Histories:
        found = self.index.histories(users, histories, later).on_scale(self.run.info.rating_scale)
        if self.run.newcomers and any(history.attributes for history in histories):
            groups = self.run.newcomers.groups_of([h.attributes or {} for h in histories])
            return replace(found, groups=torch.from_numpy(groups))
        return found

    def allowed(self, filters: Filters) -> Tensor:
        """[N], before anyone's seen items are left out."""
        return self.eligible & self.filtering.passing(filters) if filters else self.eligible

    def steering(self, more: Sequence[str], less: Sequence[str]) -> Steering | None:
        """Each is a type, a TYPE=VALUE or an item's id."""
        if not more and not less:
            return None
        if not self.model.exact:
            raise KgrecError(f"The run {self.run.info.name} has no paths in its score to scale.")
        steering = Steering.none(self.model)
        for factor, names in ((STEP, more), (1 / STEP, less)):
            for name in names:
                steering = steering.times(factor, *self.index.steered(name))
        return steering

    @torch.no_grad()
    def top(
        self,
        histories: Histories,
        k: int,
        allowed: Tensor | None = None,
        *,
        among: Among = "new",
        choice: Choice | None = None,
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """For each block of histories: their rows, their top k items or -1, and the scores."""
        for rows, _, top, scores in self._top(histories, k, allowed, among, choice):
            yield rows, top, scores

    @torch.no_grad()
    def recommend(
        self,
        users: Sequence[str | None],
        histories: Histories,
        k: int,
        allowed: Tensor | None = None,
        *,
        among: Among = "new",
        choice: Choice | None = None,
        steering: Steering | None = None,
    ) -> Iterator[Recommendations]:
        """`allowed` is [N], or [H, N] with a row for each history. `steering` is for one."""
        for rows, block, top, scores in self._top(histories, k, allowed, among, choice, steering):
            named, filled = [users[row] for row in rows.tolist()], top >= 0
            alpha = self.model.type_attention(block.to(self.model.device))
            row, place = filled.nonzero(as_tuple=True)
            listed = Listed(row, top[filled], scores[filled], place + 1)
            from_the_rest = self.scorer.needs_the_rest(block, among)
            items = list(self.explainer.lists(named, block, listed, from_the_rest, steering))
            ptr = pointers(filled.sum(1)).tolist()
            for n, (user, length) in enumerate(zip(named, block.lengths.tolist(), strict=True)):
                weights = alpha[n].tolist() if alpha is not None and length else []
                attention = dict(zip(self.model.catalogue.types, weights, strict=False))
                as_of = self.trend.as_of if histories.later else None
                yield Recommendations(user, tuple(items[ptr[n] : ptr[n + 1]]), attention, as_of)

    @on_one_thread()
    def published_lists(self, histories: Mapping[str, History]) -> list[Recommendations]:
        """For a few users, beside other threads."""
        users = [*histories]
        return [
            *self.recommend(users, self.histories(users, [*histories.values()]), PUBLISHED_ITEMS)
        ]

    def recommend_one(
        self,
        user: str | None,
        history: History,
        k: int,
        filters: Filters,
        later: bool = True,
        steering: Steering | None = None,
    ) -> Recommendations:
        """For threads, whose questions share batches."""
        choice = self.filtering.choice(filters, k)
        shared = k, later, filters.among, choice, steering
        kind = *shared[:3], id(choice), id(steering)
        return self._asking.ask(_Question(user, history, self.allowed(filters), shared), kind)

    @on_one_thread()
    def _answer(self, batch: list[_Question]) -> list[Recommendations]:
        users, rows, allowed, ((k, later, among, choice, steering), *_) = zip(*batch, strict=True)
        asked = users, self.histories(users, rows, later), k, torch.stack(allowed)
        return [*self.recommend(*asked, among=among, choice=choice, steering=steering)]

    @on_one_thread()
    def why(
        self, user: str | None, history: Histories, item_id: str, steering: Steering | None = None
    ) -> Explanation:
        """Every path to one item. If the history holds it, it is a repeat or else is left out."""
        item = self.index.number(item_id)
        rest = ranked = self.model.encode(
            history if self.scorer.scores_repeats(history) else history.without(item)
        )
        if self.scorer.needs_the_rest(history, "new") and not history.has_taken(item * 0, item):
            ranked = self.model.encode(history)  # as for a list, in which viewed items compete
        may = self.scorer.competing(ranked, "new")[0]
        plain = self.model(ranked).cpu() if len(history.item) else self.scorer.scores(history)
        if self.scorer.needs_the_rest(ranked, "new"):
            plain = self.scorer.with_seen(plain, ranked, may[None])
        plain = scores = plain[0]
        if steering and len(ranked.item):
            scores = steered_scores(self.model, ranked, plain, may, PUBLISHED_ITEMS, steering, item)
        rank = int(rank_of(scores[None], may[None], item))
        above = rank - 1 if rank <= PUBLISHED_ITEMS and may[item] else 0
        items = torch.cat([top_items(scores[None], may[None], above)[0], item])
        listed = Listed(items * 0, items, scores[items], torch.arange(rank - above, rank + 1))
        told = self.explainer.last_of(user, rest, listed, history, steering)
        can_be_steered = may[item] and self.model.exact and len(rest.item)
        if rank <= PUBLISHED_ITEMS or not can_be_steered:
            return told
        asked = rest, item, plain, scores, may, steering or Steering.none(self.model)
        return replace(told, held_back=held_back(self.model, self.index, *asked))

    @on_one_thread()
    def predict(self, history: Histories, item_id: str) -> float:
        """From the rest of the history, if it holds the item."""
        if not isinstance(self.model, RatingModel) or not self.model.rates:
            raise KgrecError(
                f"The run {self.run.info.name} ranks items and predicts no ratings. On data with "
                "ratings, `kgrec train --model hybrid` makes one that does; choose it with --run."
            )
        item = self.index.number(item_id)
        rest = history.without(item)
        return self.model.predict(rest, torch.zeros_like(item), item).item()

    def _top(
        self,
        histories: Histories,
        k: int,
        allowed: Tensor | None,
        among: Among,
        choice: Choice | None,
        steering: Steering | None = None,
    ) -> Iterator[tuple[Tensor, Histories, Tensor, Tensor]]:
        pick, on = choice or top_items, _CPU if choice or steering else self.model.device
        is_plain = k <= _LONGEST_SHORTLISTED and not steering and not (choice and choice.caps)
        scored = self.scorer.scored(histories, allowed, among, on, shortlisted=is_plain)
        for rows, block, scores, may in scored:
            if steering and len(block.item):
                asked = block, scores[0], may[0], k, steering
                scores = steered_scores(self.model, *asked, pick=pick)[None]
            is_reranking = choice is not None and choice.order is not None
            top = pick(scores * _is_known(block)[:, None].cpu() if is_reranking else scores, may, k)
            yield rows, block, top.cpu(), scores.gather(1, top.clamp(min=0)).cpu()


def _is_known(histories: Histories) -> Tensor:
    """[H]: whether there is an item or a group to go by."""
    known = histories.lengths > 0
    return known if histories.groups is None else known | (histories.groups >= 0).any(1)
