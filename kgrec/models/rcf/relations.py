"""The relation term of `rcf`. For a history item j, a candidate i and a link v of type t:

    relation(j, v, i) = α(t) · β_t(j, v) · r(j) · strength(v, i)
    β_t(j, v)         = w_t(j) / (Σ_{j' has v} w_t(j'))^ρ

α is the paper's first-level attention (Eq. 2), β its smoothed softmax (Eq. 5), and r(j) the weight
of j's rating. β is taken over the history items that have the value, so all but `strength` can be
computed without the candidate, and the cost does not grow with pairs of items.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from kgrec.data.catalogue import Catalogue
from kgrec.data.ragged import gather_rows, pointers
from kgrec.models.rcf.windows import Windows
from kgrec.models.shared.attention import smoothing

_HUB_SHARE = 1 / 50  # of the candidates
_MAX_HUBS = 64


class _ByLink(NamedTuple):
    hub: Tensor  # [K], a link's column in `hub_strength`, or one past the last
    hub_strength: Tensor  # [C, hubs]
    ptr: Tensor  # [K + 1], into `candidate` and `strength`, for the other links
    candidate: Tensor
    strength: Tensor


@dataclass(frozen=True)
class Candidates:
    """C items to score. The links to candidate c are `ptr[c]:ptr[c + 1]`."""

    catalogue: Catalogue
    q: Tensor  # [C, d]
    popularity: Tensor  # [C]
    ptr: Tensor  # [C + 1]
    link: Tensor
    strength: Tensor  # strength(v, i), for each of those links

    @cached_property
    def by_link(self) -> _ByLink:
        """Links with many candidates are dense columns, and the rest are lists."""
        candidate = torch.repeat_interleave(self.ptr.diff())
        sizes = torch.bincount(self.link, minlength=self.catalogue.links)
        largest, hubs = sizes.topk(min(_MAX_HUBS, len(sizes)))
        hubs = hubs[largest > _HUB_SHARE * len(self.q)]
        hub = torch.full_like(sizes, len(hubs))
        hub[hubs], sizes[hubs] = torch.arange(len(hubs), device=hub.device), 0
        dense = self.strength.new_zeros(len(self.q), len(hubs) + 1)
        dense = dense.index_put((candidate, hub[self.link]), self.strength)[:, :-1].contiguous()
        rare = (hub[self.link] == len(hubs)).nonzero()[:, 0]
        rare = rare[self.link[rare].argsort(stable=True)]
        return _ByLink(hub, dense, pointers(sizes), candidate[rare], self.strength[rare])


class RelationTerms:
    """The history's side of the term, for B windows of L entries that are seen from P positions.

    A source is one link of one entry, and there are n. A slot is one link in one window, and there
    are S. A source's term is its `rated` times its slot's `scale`, times the candidate's strength.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        windows: Windows,
        w: Tensor,
        r: Tensor,
        alpha: Tensor,
        rho: float,
    ) -> None:
        """For the T named types: w [B, T, L, P] and α [B, T, P]. r is [B, L]."""
        B, T, L, P = w.shape
        filled = windows.filled.flatten().nonzero()[:, 0]
        source, link = catalogue.links_from.of(windows.item.take(filled))
        entry = filled.index_select(0, source)  # [n], among the B · L
        slots, self.slot = (link * B + entry // L).unique(return_inverse=True)
        self.link, self.window = slots // B, slots % B  # [S]
        head = self.window * T + catalogue.link_type.index_select(0, self.link) - 1  # [S]

        self.w = w.reshape(-1, P).index_select(0, head.take(self.slot) * L + entry % L)  # [n, P]
        self.rated = self.w * r.flatten().index_select(0, entry)[:, None]  # [n, P]
        self.smoothing = smoothing(self._by_slot(self.w), rho)  # [S, P]
        self.scale = alpha.reshape(-1, P).index_select(0, head) * self.smoothing  # [S, P]
        self._sources, self._links = (entry, link), catalogue.links

    def add_to(self, scores: Tensor, candidates: Candidates) -> Tensor:
        """The scores [C, B · P], which it overwrites, plus all terms."""
        value, by_link = self.scale * self._by_slot(self.rated), candidates.by_link
        P, hubs = value.shape[1], by_link.hub_strength.shape[1]
        B = scores.shape[1] // P
        cell = by_link.hub.index_select(0, self.link) * B + self.window
        dense = value.new_zeros((hubs + 1) * B, P).index_add_(0, cell, value).view(-1, B * P)
        slot, place = gather_rows(by_link.ptr, self.link)
        row = by_link.candidate.index_select(0, place) * B + self.window.index_select(0, slot)
        terms = value.index_select(0, slot) * by_link.strength.index_select(0, place)[:, None]
        scores = scores.addmm_(by_link.hub_strength, dense[:hubs])
        # Not in place: on a view, that would cost the backward pass several copies of the scores.
        return scores.view(-1, P).index_add(0, row, terms).view_as(scores)

    def of_paths(self, entry: Tensor, link: Tensor) -> tuple[Tensor, Tensor]:
        """β, and the term before the candidate's strength, for some sources. P must be 1."""
        keys = self._sources[0] * self._links + self._sources[1]  # rising
        source = torch.searchsorted(keys, entry * self._links + link)
        slot = self.slot.take(source)
        beta = self.w.take(source) * self.smoothing.take(slot)
        return beta, self.rated.take(source) * self.scale.take(slot)

    def _by_slot(self, terms: Tensor) -> Tensor:
        return terms.new_zeros(len(self.link), terms.shape[1]).index_add_(0, self.slot, terms)
