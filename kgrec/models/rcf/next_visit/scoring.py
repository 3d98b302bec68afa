"""The next-visit terms for some histories: summed for all candidates, or path by path."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.catalogue import NO_LINK
from kgrec.data.ragged import matches, places, sums
from kgrec.models.base import Decomposition
from kgrec.models.rcf.next_visit.audiences import KINDS
from kgrec.models.rcf.next_visit.encoding import Encoding
from kgrec.models.rcf.next_visit.network import AXIS_HEADS, LATENT_HEADS, Gates
from kgrec.models.shared.attention import look_up

# Scores, so that their hidden units stay in a CPU's cache, or fill a GPU.
_AT_ONCE, _ON_A_GPU = 1 << 15, 1 << 23


class Scoring:
    """For H histories with E entries, and the C `candidates`, rising, that `gates` are for."""

    def __init__(self, encoding: Encoding, gates: Gates, candidates: Tensor, repeats: bool) -> None:
        self.encoding, self.gates, self.candidates = encoding, gates, candidates
        self.network, self.audiences = encoding.network, encoding.audiences
        self.catalogue, self.features = encoding.catalogue, encoding.features
        self.histories, self.attention = encoding.histories, encoding.attention
        self.repeats = repeats

    @cached_property
    def as_new(self) -> Tensor:
        """[H, C]."""
        total, trust = self._gated
        return (self._base() + self._by_values[1].log1p()).addcmul(total, trust)

    @cached_property
    def with_repeats(self) -> Tensor:
        """The same, but for the items that a history holds."""
        if not self.repeats:
            return self.as_new
        gates, day = self.gates, self.features.day
        entry, column = matches(self.histories.item, self.candidates)
        row = self.histories.row[entry]
        cell = row * len(self.candidates) + column
        terms = [look_up(term.flatten(), cell) for term in self._terms]
        inputs = [
            self.features.entry[entry],
            gates.features[day[row], column],
            look_up(self.attention.user, row),
            torch.stack(terms, 1).asinh(),
        ]
        again = 3 * self.network.again(torch.cat(inputs, 1))[:, 0] + 2
        base = look_up(gates.base.flatten(), day[row] * len(self.candidates) + column)
        return self.as_new.index_put((row, column), again + base / 2)

    def decompose(self, row: Tensor, item: Tensor) -> Decomposition:
        """The items must be among the candidates."""
        catalogue, gates, attention = self.catalogue, self.gates, self.attention
        mass, column = self.encoding.mass, torch.searchsorted(self.candidates, item)
        paths, day = catalogue.paths(self.histories, row, item), self.features.day[row]
        base = gates.base[day, column] + (gates.appeal[day, column] * attention.taste[row]).sum(1)

        named = (paths.link != NO_LINK).nonzero()[:, 0]
        query, entry, link = (c.take(named) for c in (paths.query, paths.entry, paths.link))
        tastes = self.features.tastes
        keys = tastes.entry * catalogue.links + tastes.link  # rising
        source = torch.searchsorted(keys, entry * catalogue.links + link)
        slot = tastes.slot.take(source)
        beta = attention.w[:, :LATENT_HEADS].mean(1).take(paths.entry)
        beta[named] = mass.w.take(source) / mass.total.take(slot).clamp(min=1e-30)
        strength = catalogue.share.take(catalogue.links_to.find(item.take(query), link))
        on_terms = gates.on_terms[day, :, column] * self._gated[1][row, column, None]
        relation, gate = torch.zeros_like(beta), on_terms[:, -1].take(query)
        odds = mass.odds.take(slot) * tastes.part.take(source)
        together = sums(odds, query, len(item))
        taste = odds * (together.log1p() / together.clamp(min=1e-30)).take(query)
        relation[named] = beta[named] * mass.term.take(slot) * strength * gate + taste

        # A pair's affinity goes to its paths in proportion to their relation terms.
        weight = relation.masked_fill(paths.link == NO_LINK, 1) + 1e-20
        pairs = int(self.histories.lengths[row].sum())
        share = weight / sums(weight, paths.pair, pairs).take(paths.pair)
        gain = attention.gain[row, :LATENT_HEADS] * on_terms[:, :-1]
        affinity = share * self._affinity(paths.query, paths.entry, share, item, gain)
        parts = Decomposition(base, paths, beta, affinity + relation, affinity, share)
        query, entry = self.histories.find(row, item) if self.repeats else (row[:0], row[:0])
        if not len(query):
            return parts
        own = self.with_repeats[row[query], column[query]] - base[query]
        return parts.with_repeats(query, entry, own)

    def _affinity(
        self, query: Tensor, entry: Tensor, share: Tensor, item: Tensor, gain: Tensor
    ) -> Tensor:
        """For each path, what its entry gives `item[query]` through all latent heads."""
        audiences, w = self.audiences, self.attention.w
        sources, source = self.histories.item.unique(return_inverse=True)
        targets, target = item.unique(return_inverse=True)
        cell = (source * len(targets)).take(entry) + target.take(query)
        axes = look_up(audiences.axes, sources), look_up(audiences.axes, targets)
        own, other = (each.transpose(0, 1)[:, None] for each in axes)
        pairs = own @ (other * self.encoding.filters.view(KINDS, -1, 1, other.shape[3])).mT
        by_head = look_up(pairs.view(AXIS_HEADS, -1).T, cell)
        total = (by_head * look_up(w[:, :AXIS_HEADS], entry) * look_up(gain[:, :-1], query)).sum(1)

        # Items that are no source go to a spare last row.
        place = places(audiences.neighbour[targets].T, sources, len(audiences.counts))
        cosines = total.new_zeros(len(sources) + 1, len(targets))
        cosines.scatter_add_(0, place, audiences.cosine[targets].T)
        near = cosines.take(cell) * w[:, AXIS_HEADS].take(entry)
        mass = sums(near * share, query, len(item))
        per_unit = gain[:, AXIS_HEADS] * self.network.saturated(mass) / mass.clamp(min=1e-30)
        return total + near * per_unit.take(query)

    @cached_property
    def _gated(self) -> tuple[Tensor, Tensor]:
        """[H, C] each: the sum of the gated terms, and the factor on it."""
        gates, attention, parts = self.gates, self.attention, []
        gain = F.pad(attention.gain[:, :LATENT_HEADS], (0, 1), value=1)[:, :, None]
        step = max(1, (_ON_A_GPU if self.candidates.is_cuda else _AT_ONCE) // len(self.candidates))
        for rows in (slice(first, first + step) for first in range(0, len(self.histories), step)):
            terms = torch.stack([term[rows] for term in self._terms], 1)
            terms = terms * gain[rows] * self._by_day(gates.on_terms, rows)
            hidden = attention.hidden[rows], self._by_day(gates.hidden, rows)
            parts.append((total := terms.sum(1), self.network.trust(terms, total, *hidden)))
        total, trust = map(torch.cat, zip(*parts, strict=True))
        return total, trust

    def _by_day(self, values: Tensor, rows: slice = slice(None)) -> Tensor:
        return values if len(values) == 1 else look_up(values, self.features.day[rows])

    def _base(self) -> Tensor:
        taste, appeal = self.attention.taste, self.gates.appeal
        if len(appeal) == 1:
            return self.gates.base.addmm(taste, appeal[0].T)
        return self._by_day(self.gates.base) + (self._by_day(appeal) @ taste[:, :, None])[..., 0]

    def _of_candidates(self, table: Tensor) -> Tensor:
        return table if len(table) == len(self.candidates) else look_up(table, self.candidates)

    @cached_property
    def _terms(self) -> list[Tensor]:
        """[H, C] for each latent head and for the values, before its gain and its gate."""
        return [*self._along_axes(), self._by_neighbours(), self._by_values[0]]

    def _along_axes(self) -> list[Tensor]:
        """The heads of one kind share a pass over the candidates' axes."""
        axes, H = self._of_candidates(self.audiences.axes), len(self.histories)
        by_kind = self.encoding.profiles.view(KINDS, -1, axes.shape[2])
        products = (own @ axes[:, kind].T for kind, own in enumerate(by_kind))
        return [term for product in products for term in product.split(H)]

    def _by_neighbours(self) -> Tensor:
        histories, audiences, H = self.histories, self.audiences, len(self.histories)
        neighbour, cosine = map(self._of_candidates, (audiences.neighbour, audiences.cosine))
        item, items = histories.item, len(audiences.counts)
        if neighbour.numel() < items * H:  # then a row for every item would cost the most
            sources, item = item.unique(return_inverse=True)
            neighbour, items = places(neighbour, sources, items), len(sources) + 1
        w = self.attention.w[:, AXIS_HEADS]
        by_item = sums(w, item * H + histories.row, items * H).view(-1, H)
        near = F.embedding_bag(neighbour, by_item, mode="sum", per_sample_weights=cosine)
        return self.network.saturated(near.T)

    @cached_property
    def _by_values(self) -> tuple[Tensor, Tensor]:
        """[H, C] each: the slots' terms and their odds, summed over each candidate's links."""
        catalogue, key, H = self.catalogue, self.features.tastes.key, len(self.histories)
        ptr, link, share = catalogue.links_to.ptr, catalogue.links_to.column, catalogue.share
        if len(self.candidates) < catalogue.items:
            ptr, entry = catalogue.links_to.entries(self.candidates)
            link, share = link.take(entry), share.take(entry)
        # Only the links that some history has get a row, and all others share a spare one.
        links, at = (key // H).unique_consecutive(return_inverse=True)
        row, cell = places(link, links, catalogue.links), at * H + key % H

        def summed(terms: Tensor, weight: Tensor | None) -> Tensor:
            by_link = sums(terms, cell, (len(links) + 1) * H).view(-1, H)
            return F.embedding_bag(row, by_link, ptr[:-1], mode="sum", per_sample_weights=weight).T

        return summed(self.encoding.mass.term, share), summed(self.encoding.mass.odds, None)
