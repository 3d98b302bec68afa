"""A run at work: histories in, ranked and explained items out."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from kgrec.data.histories import Histories
from kgrec.data.ragged import batches_by_size, pointers, spans, sums
from kgrec.errors import KgrecError
from kgrec.evaluation.ranking import blocks, history_blocks, rank_of, top_items, unseen
from kgrec.explain.attribution import TYPICAL_ITEMS, attribute, take, typical_items
from kgrec.explain.explanation import TOP_REASONS, Basis, Explanation, Reason, Recommendations
from kgrec.explain.request import Filters, History
from kgrec.explain.vocabulary import Vocabulary
from kgrec.models.rating import RatingModel
from kgrec.training.run import Run

_BLOCK_PATHS = 1 << 17
_BLOCK_ENTRIES = 1 << 17


@dataclass(frozen=True)
class _Listed:
    """Items to explain: `item[q]` stands at `rank[q]` in the list for history `row[q]`."""

    row: Tensor
    item: Tensor
    score: Tensor
    rank: Tensor


class Explainer:
    """Not for several threads at once, since a model keeps its reading of the latest histories."""

    def __init__(self, run: Run, retired: Collection[str] = ()) -> None:
        self.run, self.model = run, run.model
        self.vocabulary = Vocabulary(run.catalogue, run.model.catalogue)
        self.eligible = ~self.vocabulary.mask(retired)
        self.typical = typical_items(self.model.counts)

    def histories(self, users: Sequence[str | None], histories: Sequence[History]) -> Histories:
        return self.vocabulary.histories(users, histories).on_scale(self.run.info.rating_scale)

    def allowed(self, filters: Filters) -> Tensor:
        """[N], before anyone's seen items are left out."""
        return self.eligible & self.vocabulary.passing(filters) if filters else self.eligible

    @torch.no_grad()
    def top(
        self, histories: Histories, k: int, allowed: Tensor | None = None, *, seen: bool = False
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """For each block of histories: their rows, their top k items or -1, and the scores."""
        for rows, _, top, scores in self._top(histories, k, allowed, seen):
            yield rows, top, scores

    @torch.no_grad()
    def recommend(
        self,
        users: Sequence[str | None],
        histories: Histories,
        k: int,
        allowed: Tensor | None = None,
        *,
        seen: bool = False,
    ) -> Iterator[Recommendations]:
        """`allowed` is [N], or [H, N] with a row for each history."""
        for rows, block, top, scores in self._top(histories, k, allowed, seen):
            named, filled = [users[row] for row in rows.tolist()], top >= 0
            alpha = self.model.type_attention(block.to(self.model.device))
            row, place = filled.nonzero(as_tuple=True)
            listed = _Listed(row, top[filled], scores[filled], place + 1)
            items = list(self._explain_all(named, block, listed, seen))
            ptr = pointers(filled.sum(1)).tolist()
            for n, (user, length) in enumerate(zip(named, block.lengths.tolist(), strict=True)):
                weights = alpha[n].tolist() if alpha is not None and length else []
                attention = dict(zip(self.model.catalogue.types, weights, strict=False))
                yield Recommendations(user, tuple(items[ptr[n] : ptr[n + 1]]), attention)

    @torch.no_grad()
    def why(self, user: str | None, history: Histories, item_id: str) -> Explanation:
        """Every path to one item. If the history holds that item, it is left out."""
        item = self.vocabulary.number(item_id)
        rest = history.where(history.item != item)
        scores = self.model(rest).cpu() if len(history.item) else self._scores(history)
        rank = rank_of(scores, unseen(rest, self.eligible), item)
        listed = _Listed(torch.zeros_like(item), item, scores[0, item], rank)
        return self._explain([user], rest, listed, history.lengths, None)[0]

    def predict(self, history: Histories, item_id: str) -> float:
        """From the rest of the history, if it holds the item."""
        if not isinstance(self.model, RatingModel) or not self.model.rates:
            raise KgrecError(
                f"The run {self.run.info.name} ranks items and predicts no ratings. On data with "
                "ratings, `kgrec train --model hybrid` makes one that does; choose it with --run."
            )
        item = self.vocabulary.number(item_id)
        rest = history.where(history.item != item)
        return self.model.predict(rest, torch.zeros_like(item), item).item()

    def _top(
        self, histories: Histories, k: int, allowed: Tensor | None, seen: bool
    ) -> Iterator[tuple[Tensor, Histories, Tensor, Tensor]]:
        allowed = (self.eligible if allowed is None else allowed).expand(len(histories), -1)
        for rows in history_blocks(histories, len(self.eligible)):
            block, may = _select(histories, rows), allowed.index_select(0, rows)
            scores = self._scores(block)
            if seen:
                scores = self._with_seen(scores, block, may)
            else:
                may[block.row, block.item] = False
            top = top_items(scores, may, k)
            yield rows, block, top, scores.gather(1, top.clamp(min=0))

    def _scores(self, histories: Histories) -> Tensor:
        """[H, N]. With an empty history to go by, an item's score is its number of interactions."""
        scores: Tensor = self.model(histories).cpu()
        if histories.lengths.all():
            return scores
        return torch.where(histories.lengths[:, None] > 0, scores, self.model.counts.cpu())

    def _with_seen(self, scores: Tensor, histories: Histories, allowed: Tensor) -> Tensor:
        """Score each allowed history item from the rest of its history, as `why` does."""
        asked = allowed[histories.row, histories.item]
        rows, items, scores = histories.row[asked], histories.item[asked], scores.clone()
        for part in batches_by_size(histories.lengths[rows], _BLOCK_ENTRIES):
            for block in blocks(len(part), len(self.eligible)):
                row, item = rows[part[block]], items[part[block]]
                found = self.model(_without(histories, row, item)).cpu()
                scores[row, item] = found.gather(1, item[:, None])[:, 0]
        return scores

    def _explain_all(
        self, users: Sequence[str | None], histories: Histories, listed: _Listed, seen: bool
    ) -> Iterator[Explanation]:
        """A bounded number of paths at a time, however long the histories and the lists are."""
        if not len(listed.row):
            return
        # The typical items are taken apart once for each history, and a seen item needs its own.
        typical = TYPICAL_ITEMS if seen else TYPICAL_ITEMS * (listed.rank == 1)
        paths = (histories.lengths[listed.row] + 1) * (1 + typical)
        if not seen and paths.sum() <= _BLOCK_PATHS:
            yield from self._explain(users, histories, listed, histories.lengths, TOP_REASONS)
            return
        for part in batches_by_size(paths, _BLOCK_PATHS):
            row, item, score, rank = (column[part] for column in vars(listed).values())
            if seen:
                rows, row = row, torch.arange(len(row))
                block = _without(histories, rows, item)
            else:
                rows, row = row.unique_consecutive(return_inverse=True)
                block = _select(histories, rows)
            named, asked = [users[n] for n in rows.tolist()], _Listed(row, item, score, rank)
            yield from self._explain(named, block, asked, histories.lengths[rows], TOP_REASONS)

    def _explain(
        self,
        users: Sequence[str | None],
        histories: Histories,
        listed: _Listed,
        whole: Tensor,
        limit: int | None,
    ) -> list[Explanation]:
        """`whole` is each history's length before the item to explain was taken out of it."""
        found = attribute(self.model, histories, listed.row, listed.item, self.typical)
        lengths = found.ptr.diff() if limit is None else found.ptr.diff().clamp_(max=limit)
        _, kept = spans(found.ptr[:-1], lengths)
        rest, rest_lift = (
            sums(terms.index_fill(0, kept, 0), found.query, len(lengths))
            for terms in (found.contribution, found.lift)
        )
        numbers = (found.link, found.attention, found.contribution, found.lift, found.affinity)
        entry = found.entry.index_select(0, kept)
        reasons = self._reasons(
            *take(entry, histories.item, histories.rating), *take(kept, *numbers)
        )

        vocabulary, ptr = self.vocabulary, pointers(lengths).tolist()
        usual: Basis = "contribution" if self.model.exact else "attention"
        explanations = []
        had, has = whole.tolist(), histories.lengths.tolist()
        columns = (found.base, found.base_lift, rest, rest_lift)
        for q, (row, item, score, rank, base, base_lift, left, left_lift) in enumerate(
            _rows(*vars(listed).values(), *columns)
        ):
            basis = usual if had[row] else "popularity"
            if basis != "contribution":
                base, base_lift = score, 0.0
            explanations.append(
                Explanation(
                    *(users[row], vocabulary.ids[item], vocabulary.names[item], score),
                    base=base,
                    base_lift=base_lift,
                    reasons=tuple(reasons[ptr[q] : ptr[q + 1]]),
                    rest=left,
                    rest_lift=left_lift,
                    rank=rank,
                    domain=vocabulary.domain,
                    personal_base=self.model.knows_users,
                    basis=basis,
                    seen=has[row] < had[row],
                )
            )
        return explanations

    def _reasons(self, *columns: Tensor) -> list[Reason]:
        ids, names, links = self.vocabulary.ids, self.vocabulary.names, self.vocabulary.links
        reasons = []
        for item, rating, link, attention, contribution, lift, affinity in _rows(*columns):
            type_, value, value_name, given = links[link]
            path = (ids[item], names[item], type_, value, value_name)
            rated = None if math.isnan(rating) else _as_typed(rating)
            reasons.append(Reason(*path, attention, contribution, lift, affinity, rated, given))
        return reasons


@lru_cache
def _as_typed(rating: float) -> float:
    """Seven digits are all that float32 holds: 3.7 stays 3.7."""
    return float(f"{rating:.7g}")


def _select(histories: Histories, rows: Tensor) -> Histories:
    """Rising, distinct rows. If they are all, the same object, so that it is read only once."""
    return histories if len(rows) == len(histories) else histories.select(rows)


def _without(histories: Histories, row: Tensor, item: Tensor) -> Histories:
    """History `row[q]` less `item[q]`, for each q."""
    copies = histories.select(row)
    return copies.where(copies.item != item[copies.row])


def _rows(*columns: Tensor) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns), strict=True)
