"""Listed items with their reasons, in outside ids and names."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from kgrec.data.histories import Histories
from kgrec.data.id_index import IdIndex
from kgrec.data.newcomers import Newcomers
from kgrec.data.ragged import batches_by_size, pointers, spans, sums
from kgrec.explain.attribution import TYPICAL_ITEMS, attribute, take, typical_items
from kgrec.explain.evidence import Witness
from kgrec.explain.steering import Steering
from kgrec.explain.telling import Teller
from kgrec.explain.without_paths import graph_evidence, of_group, told_as_evidence
from kgrec.models.base import Model
from kgrec.results.explanation import PUBLISHED_ITEMS, Explanation
from kgrec.results.reasons import TOP_REASONS, Basis, Evidence, Reason
from kgrec.results.wording import Wording

_BLOCK_PATHS = 1 << 17


@dataclass(frozen=True)
class Listed:
    """Items to explain: `item[q]` stands at `rank[q]` in the list for history `row[q]`."""

    row: Tensor
    item: Tensor
    score: Tensor
    rank: Tensor


class Explainer:
    def __init__(
        self,
        model: Model,
        index: IdIndex,
        witness: Witness,
        wording: Wording,
        newcomers: Newcomers | None,
    ) -> None:
        self.model, self.index, self.typical = model, index, typical_items(model.counts)
        self._witness, self._wording = witness, wording
        self._newcomers = newcomers
        self._trained_place = {id_: n for n, id_ in enumerate(newcomers.ids if newcomers else ())}

    def lists(
        self,
        users: Sequence[str | None],
        histories: Histories,
        listed: Listed,
        from_the_rest: bool,
        steering: Steering | None = None,
    ) -> Iterator[Explanation]:
        """A bounded number of paths at a time, however long the histories and the lists are.

        With `from_the_rest`, each item is explained from its history without it.
        """
        if not len(listed.row):
            return
        # The typical items are taken apart once for each history, and a seen item needs its own.
        compared = TYPICAL_ITEMS if from_the_rest else TYPICAL_ITEMS * (listed.rank == 1)
        paths = (histories.lengths[listed.row] + 1) * (1 + compared)
        asking = partial(
            self._explain, limit=torch.tensor(TOP_REASONS), teller=Teller(), steering=steering
        )
        if not from_the_rest and paths.sum() <= _BLOCK_PATHS:
            yield from asking(users, histories, listed, histories)
            return
        for part in batches_by_size(paths, _BLOCK_PATHS):
            row, item, score, rank = (column[part] for column in vars(listed).values())
            if from_the_rest:
                rows, row = row, torch.arange(len(row))
                block = (whole := histories.select(rows)).without(item)
            else:
                rows, row = row.unique_consecutive(return_inverse=True)
                block = whole = histories.select(rows)
            named, asked = [users[n] for n in rows.tolist()], Listed(row, item, score, rank)
            yield from asking(named, block, asked, whole)

    def last_of(
        self,
        user: str | None,
        history: Histories,
        listed: Listed,
        whole: Histories,
        steering: Steering | None,
    ) -> Explanation:
        """With all its paths. The items above it are given since its sentence depends on theirs."""
        limit = torch.zeros_like(listed.row)
        limit[-1] = torch.iinfo(limit.dtype).max
        told = self._explain([user], history, listed, whole, limit, Teller(), steering)[-1]
        lift = told.base_lift + sum(reason.lift for reason in told.reasons)
        if lift >= 0 or listed.rank[-1] <= PUBLISHED_ITEMS:
            return told
        far = Evidence("base", told.base_lift, {"unlifted": 1})
        evidence = far, *(each for each in told.evidence if each.kind != "base")
        return replace(told, sentence=self._wording.tell(far), evidence=evidence)

    def _explain(
        self,
        users: Sequence[str | None],
        histories: Histories,
        listed: Listed,
        whole: Histories,
        limit: Tensor,
        teller: Teller,
        steering: Steering | None,
    ) -> list[Explanation]:
        """`whole` has the histories before the item to explain was taken out of each."""
        usual, asked = self.model.basis, (histories, listed.row, listed.item)
        if usual == "evidence":
            found = graph_evidence(self.model.catalogue, self._witness, *asked)
        else:
            found = attribute(self.model, *asked, self.typical, steering)
        histories = histories.to(found.base.device)
        strands = self._witness.strands(found, histories, listed.item)
        if usual == "evidence":
            found = replace(found, lift=found.contribution, affinity=found.contribution)
        lengths = found.ptr.diff().minimum(limit)
        _, kept = spans(found.ptr[:-1], lengths)
        rest, rest_lift = (
            sums(terms.index_fill(0, kept, 0), found.query, len(lengths))
            for terms in (found.contribution, found.lift)
        )
        numbers = (found.link, found.attention, found.contribution, found.lift, found.affinity)
        entry = found.entry.index_select(0, kept)
        reasons = _reasons(
            self.index, *take(entry, histories.item, histories.rating), *take(kept, *numbers)
        )

        ptr = pointers(lengths).tolist()
        explanations = []
        whole = whole.to(found.base.device)
        had, seen = whole.lengths.tolist(), whole.has_taken(listed.row, listed.item).tolist()
        from_paths = sums(found.lift, found.query, len(lengths))
        columns = (found.base, found.base_lift, rest, rest_lift, from_paths)
        for q, (row, item, score, rank, base, base_lift, left, left_lift, lift) in enumerate(
            _rows(*vars(listed).values(), *columns)
        ):
            basis: Basis = usual if had[row] or usual == "evidence" else "popularity"
            if basis != "contribution":
                base, base_lift = score, 0.0
            own, personal = tuple(reasons[ptr[q] : ptr[q + 1]]), self.model.knows_users
            on_base = self._witness.base(item, base_lift, personal=personal and bool(had[row]))
            if basis == "evidence":
                evidence = told_as_evidence(teller, rank, strands[q])
            elif basis == "attention" and own:
                evidence = (Evidence("attention", 0, {}, own[0].item, own[0].item_name),)
            elif basis == "popularity" and (group := self._of_group(histories, row, item)):
                evidence = group, on_base
            else:
                evidence = teller.choose(rank, strands[q], on_base, lift)
            explanations.append(
                Explanation(
                    *(users[row], self.index.ids[item], self.index.names[item], score),
                    base=base,
                    base_lift=base_lift,
                    reasons=own,
                    rest=left,
                    rest_lift=left_lift,
                    rank=rank,
                    domain=self.index.domain,
                    personal_base=personal,
                    basis=basis,
                    seen=seen[q],
                    sentence=self._wording.tell(evidence[0]),
                    evidence=evidence,
                )
            )
        return explanations

    def _of_group(self, histories: Histories, row: int, item: int) -> Evidence | None:
        if self._newcomers is None or histories.groups is None:
            return None
        place = self._trained_place.get(self.index.ids[item], -1)
        return of_group(self._newcomers, histories.groups[row].tolist(), place)


def _reasons(index: IdIndex, *columns: Tensor) -> list[Reason]:
    ids, names, links = index.ids, index.names, index.links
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


def _rows(*columns: Tensor) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns), strict=True)
