"""The relation term of `rcf`. For a history item j, a candidate i and a link v of type t:

    relation(j, v, i) = α(t) · β_t(j, v) · r(j) · strength(v, i)
    β_t(j, v)         = w_t(j) / (Σ_{j' has v} w_t(j'))^ρ

α is the paper's first-level attention (Eq. 2), β its smoothed softmax (Eq. 5), and r(j) the weight
of j's rating. β is taken over the history items that have the value, so all but `strength` can be
computed without the candidate, and the cost does not grow with pairs of items.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from kgrec.data.catalogue import Catalogue
from kgrec.data.ragged import gather_rows, pointers, sums
from kgrec.models.rcf.item_vectors import Items
from kgrec.models.rcf.windows import Windows
from kgrec.models.shared.attention import look_up, smoothing

_HUB_SHARE = 1 / 50  # of the candidates
_MAX_HUBS = 64


class ByLink(NamedTuple):
    """The candidates of each link. A hub has many, and is a dense column. The rest are lists."""

    hubs: Tensor
    column: Tensor  # [K], a hub's from 1, and 0 for any other link
    ptr: Tensor  # [K + 1], into `entry`
    entry: Tensor  # among the candidates' links

    @staticmethod
    def of(catalogue: Catalogue, items: Items) -> "ByLink":
        sizes = torch.bincount(items.link, minlength=catalogue.links)
        largest, hubs = sizes.topk(min(_MAX_HUBS, len(sizes)))
        hubs = hubs[largest > _HUB_SHARE * len(items.item)]
        numbers = torch.arange(1, len(hubs) + 1, device=hubs.device)
        column = torch.zeros_like(sizes).index_copy_(0, hubs, numbers)
        rare = (look_up(column, items.link) == 0).nonzero()[:, 0]
        rare = look_up(rare, look_up(items.link, rare).argsort(stable=True))
        return ByLink(hubs, column, pointers(sizes.index_fill_(0, hubs, 0)), rare)


class Candidates(NamedTuple):
    """C items to score."""

    items: Items
    by_link: ByLink
    q: Tensor  # [C, d]
    popularity: Tensor  # [C]
    strength: Tensor  # strength(v, i), for each of their links
    hub_strength: Tensor  # the same as [C, hubs]

    @staticmethod
    def of(
        items: Items, by_link: ByLink, q: Tensor, popularity: Tensor, strength: Tensor
    ) -> "Candidates":
        width = len(by_link.hubs) + 1
        cell = items.row * width + look_up(by_link.column, items.link)
        dense = sums(strength, cell, len(q) * width).view(-1, width)[:, 1:].contiguous()
        return Candidates(items, by_link, q, popularity, strength, dense)


class Sources(NamedTuple):
    """A source is one link of one entry, and there are n. A slot is one link in one window."""

    entry: Tensor  # [n], among the B · L
    slot: Tensor  # [n]
    real: Tensor  # [n], 0 for padding
    link: Tensor  # [S]
    window: Tensor  # [S]

    @staticmethod
    def of(catalogue: Catalogue, windows: Windows) -> "Sources":
        (B, L), filled = windows.item.shape, windows.filled.flatten().nonzero()[:, 0]
        source, link = catalogue.links_from.of(windows.item.take(filled))
        entry = look_up(filled, source)
        slots, slot = (link * B + entry // L).unique(return_inverse=True)
        return Sources(entry, slot, torch.ones_like(slot).float(), slots // B, slots % B)


class Routes(NamedTuple):
    """From each slot whose link is no hub, to each candidate with that link."""

    slot: Tensor
    entry: Tensor  # among the candidates' links
    real: Tensor  # 0 for padding

    @staticmethod
    def of(sources: Sources, by_link: ByLink) -> "Routes":
        slot, place = gather_rows(by_link.ptr, sources.link)
        return Routes(slot, look_up(by_link.entry, place), torch.ones_like(slot).float())


class RelationTerms:
    """The history's side of the term, for B windows of L entries that are seen from P positions.

    A source's term is its `rated` times its slot's `scale`, times the candidate's strength.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        sources: Sources,
        w: Tensor,
        r: Tensor,
        alpha: Tensor,
        rho: float,
    ) -> None:
        """For the T named types: w [B, T, L, P] and α [B, T, P]. r is [B, L]."""
        (_, T, L, P), self.sources, self._links = w.shape, sources, catalogue.links
        head = sources.window * T + look_up(catalogue.link_type, sources.link) - 1  # [S]
        row = head.take(sources.slot) * L + sources.entry % L
        self.w = look_up(w.reshape(-1, P), row) * sources.real[:, None]  # [n, P]
        self.rated = self.w * look_up(r.flatten(), sources.entry)[:, None]  # [n, P]
        self.smoothing = smoothing(self._summed(self.w), rho)  # [S, P]
        self.scale = look_up(alpha.reshape(-1, P), head) * self.smoothing  # [S, P]

    def by_slot(self) -> Tensor:
        """[S, P]: the terms of each link in each window, before the candidate's strength."""
        return self.scale * self._summed(self.rated)

    def add_to(self, scores: Tensor, candidates: Candidates, routes: Routes) -> Tensor:
        """The scores [C, B · P], which it overwrites, plus all terms."""
        value, window = self.by_slot(), self.sources.window
        P, hubs = value.shape[1], candidates.hub_strength.shape[1]
        B = scores.shape[1] // P
        cell = look_up(candidates.by_link.column, self.sources.link) * B + window
        dense = value.new_zeros((hubs + 1) * B, P).index_add_(0, cell, value).view(-1, B * P)
        row = look_up(candidates.items.row, routes.entry) * B + look_up(window, routes.slot)
        strength = look_up(candidates.strength, routes.entry) * routes.real
        terms = look_up(value, routes.slot) * strength[:, None]
        scores = scores.addmm_(candidates.hub_strength, dense[1:])
        # Not in place: on a view, that would cost the backward pass several copies of the scores.
        return scores.view(-1, P).index_add(0, row, terms).view_as(scores)

    def of_paths(self, entry: Tensor, link: Tensor) -> tuple[Tensor, Tensor]:
        """β, and the term before the candidate's strength, for some sources. P must be 1."""
        sources = self.sources
        keys = sources.entry * self._links + sources.link.take(sources.slot)  # rising
        source = torch.searchsorted(keys, entry * self._links + link)
        slot = sources.slot.take(source)
        beta = self.w.take(source) * self.smoothing.take(slot)
        return beta, self.rated.take(source) * self.scale.take(slot)

    def _summed(self, terms: Tensor) -> Tensor:
        slots = terms.new_zeros(len(self.sources.link), terms.shape[1])
        return slots.index_add_(0, self.sources.slot, terms)
