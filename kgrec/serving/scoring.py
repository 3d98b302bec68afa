"""Scores for blocks of histories, and the items that compete in each one's list."""

import sys
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from kgrec.data.histories import Histories
from kgrec.data.id_index import IdIndex
from kgrec.data.ragged import batches_by_size
from kgrec.evaluation.ranking import BLOCK_CELLS, block_scale, blocks, competing, history_blocks
from kgrec.models.given import Given
from kgrec.request import Among
from kgrec.training.run import Run

if TYPE_CHECKING:
    from kgrec.serving.shortlist import Shortlist

SHORTLISTED_FROM = 50_000  # items. With fewer, scoring all is about as quick.
_SHORTLISTED_AT_ONCE = 8  # histories, each of which is scored on all their shortlists
_GATHER_COST = 4  # of scoring an item by itself, against scoring it among all
_BLOCK_ENTRIES = 1 << 17
_CPU = torch.device("cpu")


class BlockScorer:
    def __init__(self, run: Run, index: IdIndex, eligible: Tensor, typical: Tensor) -> None:
        """`typical` holds the items that reasons are compared with."""
        self._model, self._newcomers = run.model, run.newcomers
        self._index, self._eligible, self._typical = index, eligible, typical
        self._shortlists: dict[bool, Shortlist] = {}
        self._asked = 0  # histories

    @torch.no_grad()
    def scored(
        self,
        histories: Histories,
        allowed: Tensor | None,
        among: Among,
        on: torch.device = _CPU,
        *,
        shortlisted: bool = False,
    ) -> Iterator[tuple[Tensor, Histories, Tensor, Tensor]]:
        """For each block: its rows, its histories, and `on` that device its scores and mask.

        If `shortlisted`, then in a large catalogue the mask may leave out unlikely items.
        """
        allowed = (self._eligible if allowed is None else allowed).to(on).expand(len(histories), -1)
        # A command that asks once is done sooner without building an index.
        self._asked += len(histories)
        shortlist = self.shortlist(histories.later) if shortlisted and self._asked > 1 else None
        cells = BLOCK_CELLS // _SHORTLISTED_AT_ONCE if shortlist else len(self._eligible)
        for rows in history_blocks(histories, cells, block_scale(on)):
            block = self._model.encode(
                histories if len(rows) == len(histories) else histories.select(rows)
            )
            may = allowed.index_select(0, rows.to(on)) & self.competing(block, among, on)
            items = None
            if shortlist:
                may = shortlist.narrowed(block, may)
                block, items = self._narrowed(block, may)
            scores = self.scores(block, on, items)
            if self.needs_the_rest(block, among):
                scores = self.with_seen(scores.cpu(), block, may.cpu()).to(on)
            yield rows, block, scores, may

    @torch.no_grad()
    def shortlist(self, later: bool) -> "Shortlist | None":
        """None where all items are scored. A GPU has no need of one."""
        model, later = self._model, later and self._model.for_later is not self._model
        # On macOS, Faiss and torch each bring an OpenMP, and the two crash together.
        is_able = model.device == _CPU and sys.platform != "darwin"
        if len(self._eligible) < SHORTLISTED_FROM or not is_able or not model.retrievable(later):
            return None
        if later not in self._shortlists:
            from kgrec.serving.shortlist import Shortlist

            parts = model.retrievable(later)
            self._shortlists[later] = Shortlist(parts, model.catalogue, model.counts)
        return self._shortlists[later]

    def needs_the_rest(self, histories: Histories, among: Among) -> bool:
        """Whether a history's own items compete, and must be scored from the rest of it."""
        own = among != "new" or (histories.kind is not None and not histories.taken.all())
        return own and not self.scores_repeats(histories)

    def competing(self, histories: Histories, among: Among, on: torch.device = _CPU) -> Tensor:
        eligible = self._eligible.to(on)
        if among == "new" and (offered := self._model.offered(histories)) is not None:
            return offered.to(on) & eligible
        return competing(histories.to(on), eligible, among)

    def scores_repeats(self, histories: Histories) -> bool:
        return (self._model.for_later if histories.later else self._model).scores_repeats

    def scores(
        self, histories: Histories, on: torch.device = _CPU, items: Tensor | None = None
    ) -> Tensor:
        """[H, N]. With an empty history to go by, an item's score is its popularity.

        Histories that are narrowed to some `items` give all others 0.
        """
        scores: Tensor = self._model(histories).to(on)
        if items is not None:
            scores = torch.zeros(len(scores), len(self._eligible)).index_copy_(1, items, scores)
        if histories.lengths.all() or isinstance(self._model, Given):
            return scores
        empty = (histories.lengths == 0).nonzero()[:, 0]
        popularity = self._popularity(histories.select(empty).to(_CPU))
        return scores.index_put((empty.to(on),), popularity.to(on))

    def _popularity(self, histories: Histories) -> Tensor:
        if (newcomers := self._newcomers) is None:
            return self._model.counts.cpu()
        groups = (
            torch.zeros(len(histories), 0).long() if histories.groups is None else histories.groups
        )
        found = torch.from_numpy(newcomers.scores(groups.numpy())).float()
        scores = torch.zeros(len(histories), len(self._eligible) + 1)  # the last for retired items
        scores[:, self._trained_items] = found
        return scores[:, :-1]

    @cached_property
    def _trained_items(self) -> Tensor:
        return torch.from_numpy(self._index.numbers(self._newcomers.ids if self._newcomers else ()))

    def with_seen(self, scores: Tensor, histories: Histories, allowed: Tensor) -> Tensor:
        """Score each allowed history item from the rest of its history, as `why` does."""
        histories = histories.to(_CPU)
        asked = allowed[histories.row, histories.item]
        rows, items, scores = histories.row[asked], histories.item[asked], scores.clone()
        for part in batches_by_size(histories.lengths[rows], _BLOCK_ENTRIES):
            for block in blocks(len(part), len(self._eligible)):
                row, item = rows[part[block]], items[part[block]]
                found = self._model(histories.select(row).without(item)).cpu()
                scores[row, item] = found.gather(1, item[:, None])[:, 0]
        return scores

    def _narrowed(self, block: Histories, may: Tensor) -> tuple[Histories, Tensor | None]:
        """To the items that any list may hold, and those that their reasons are compared with."""
        wanted = torch.from_numpy(may.numpy()[block.lengths.numpy() > 0].any(0))
        items = wanted.index_fill_(0, self._typical, True).nonzero()[:, 0]
        if _GATHER_COST * len(items) > len(wanted):
            return block, None
        return self._model.narrowed(block, items), items
