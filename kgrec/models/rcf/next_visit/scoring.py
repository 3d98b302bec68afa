"""The next-visit terms for some histories: summed for all candidates, or path by path."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.catalogue import NO_LINK, Catalogue
from kgrec.data.ragged import sums
from kgrec.models.base import Decomposition
from kgrec.models.rcf.next_visit.audiences import KINDS, Audiences
from kgrec.models.rcf.next_visit.features import Features
from kgrec.models.rcf.next_visit.network import AXIS_HEADS, LATENT_HEADS, Gates, Network
from kgrec.models.shared.attention import look_up

_KIND_OF_HEAD = [head * KINDS // AXIS_HEADS for head in range(AXIS_HEADS)]
# Scores, so that their hidden units stay in a CPU's cache, or fill a GPU.
_AT_ONCE, _ON_A_GPU = 1 << 15, 1 << 23


class Scoring:
    """For H histories with E entries, and the C `candidates` that `gates` are for."""

    def __init__(
        self,
        network: Network,
        audiences: Audiences,
        catalogue: Catalogue,
        features: Features,
        gates: Gates,
        candidates: Tensor,
        disliked: float,
        repeats: bool,
    ) -> None:
        self.network, self.audiences, self.catalogue = network, audiences, catalogue
        self.features, self.histories, self.gates = features, features.histories, gates
        self.candidates, self.repeats = candidates, repeats
        self.attention = network.attend(features, ~(self.histories.rating <= disliked))
        self.mass = network.value_mass(features, self.attention, catalogue)
        self.filters = network.filters(audiences)

    @cached_property
    def as_new(self) -> Tensor:
        """[H, C]."""
        total, trust = self._gated
        return (self._base() + self._odds.log1p()).addcmul(total, trust)

    @cached_property
    def with_repeats(self) -> Tensor:
        """The same, but for the items that a history holds."""
        if not self.repeats:
            return self.as_new
        gates, day = self.gates, self.features.day
        entry = (self._column >= 0).nonzero()[:, 0]
        row, column = self.histories.row[entry], self._column[entry]
        cell = row * len(self.candidates) + column
        terms = [look_up(term.flatten(), cell) for term in (*self._latent, self._values)]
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
        """All items must be candidates."""
        catalogue, gates, mass, attention = self.catalogue, self.gates, self.mass, self.attention
        paths, day = catalogue.paths(self.histories, row, item), self.features.day[row]
        base = gates.base[day, item] + (gates.appeal[day, item] * attention.taste[row]).sum(1)

        named = (paths.link != NO_LINK).nonzero()[:, 0]
        query, entry, link = (c.take(named) for c in (paths.query, paths.entry, paths.link))
        tastes = self.features.tastes
        keys = tastes.entry * catalogue.links + tastes.link  # rising
        source = torch.searchsorted(keys, entry * catalogue.links + link)
        slot = tastes.slot.take(source)
        beta = attention.w[:, :LATENT_HEADS].mean(1).take(paths.entry)
        beta[named] = mass.w.take(source) / mass.total.take(slot).clamp(min=1e-30)
        strength = catalogue.share.take(catalogue.links_to.find(item.take(query), link))
        on_terms = gates.on_terms[day, item] * self._gated[1][row, item, None]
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
        own = self.with_repeats[row[query], item[query]] - base[query]
        return parts.with_repeats(query, entry, own)

    def _affinity(
        self, query: Tensor, entry: Tensor, share: Tensor, item: Tensor, gain: Tensor
    ) -> Tensor:
        """For each path, what its entry gives `item[query]` through all latent heads."""
        audiences, w = self.audiences, self.attention.w
        sources, source = self.histories.item.unique(return_inverse=True)
        targets, target = item.unique(return_inverse=True)
        cell = (source * len(targets)).take(entry) + target.take(query)
        total = torch.zeros_like(share)
        for head, kind in enumerate(_KIND_OF_HEAD):
            axes = audiences.axes[:, kind]
            pairs = axes[sources] @ (axes[targets] * self.filters[head]).T
            total += pairs.take(cell) * w[:, head].take(entry) * gain[:, head].take(query)

        # Items that are no source go to a spare last row.
        place = sources.new_full((len(audiences.counts),), len(sources))
        place[sources] = torch.arange(len(sources), device=sources.device)
        cosines = total.new_zeros(len(sources) + 1, len(targets))
        cosines.scatter_add_(0, place[audiences.neighbour[targets]].T, audiences.cosine[targets].T)
        near = cosines.take(cell) * w[:, AXIS_HEADS].take(entry)
        mass = sums(near * share, query, len(item))
        per_unit = gain[:, AXIS_HEADS] * self.network.saturated(mass) / mass.clamp(min=1e-30)
        return total + near * per_unit.take(query)

    @cached_property
    def _gated(self) -> tuple[Tensor, Tensor]:
        """[H, C] each: the sum of the gated terms, and the factor on it."""
        gates, attention, parts = self.gates, self.attention, []
        step = max(1, (_ON_A_GPU if self.candidates.is_cuda else _AT_ONCE) // len(self.candidates))
        for rows in (slice(first, first + step) for first in range(0, len(self.histories), step)):
            terms = torch.stack([term[rows] for term in (*self._latent, self._values)], 2)
            gain = F.pad(attention.gain[rows, None, :LATENT_HEADS], (0, 1), value=1)
            terms = terms * gain * self._by_day(gates.on_terms, rows)
            hidden = attention.hidden[rows, None] + self._by_day(gates.hidden, rows)
            parts.append((terms.sum(2), self.network.trust(terms, hidden)))
        total, trust = map(torch.cat, zip(*parts, strict=True))
        return total, trust

    def _by_day(self, values: Tensor, rows: slice = slice(None)) -> Tensor:
        return values if len(values) == 1 else look_up(values, self.features.day[rows])

    def _base(self) -> Tensor:
        taste, appeal = self.attention.taste, self.gates.appeal
        if len(appeal) == 1:
            return self.gates.base.addmm(taste, appeal[0].T)
        return self._by_day(self.gates.base) + (self._by_day(appeal) @ taste[:, :, None])[..., 0]

    @cached_property
    def _column(self) -> Tensor:
        """[E]: each entry's place among the candidates, or -1."""
        place = self.candidates.new_full((len(self.audiences.counts),), -1)
        place[self.candidates] = torch.arange(len(self.candidates), device=place.device)
        return place[self.histories.item]

    def _of_candidates(self, table: Tensor) -> Tensor:
        return table if len(table) == len(self.candidates) else look_up(table, self.candidates)

    @cached_property
    def _latent(self) -> list[Tensor]:
        """[H, C] for each head, before its gain and its gate."""
        histories, audiences, w = self.histories, self.audiences, self.attention.w
        axes, H = self._of_candidates(audiences.axes), len(histories)
        terms = []
        for head, kind in enumerate(_KIND_OF_HEAD):
            profile = F.embedding_bag(
                histories.item * KINDS + kind,
                audiences.axes.flatten(0, 1),
                histories.ptr[:-1],
                mode="sum",
                per_sample_weights=w[:, head].contiguous(),
            )
            terms.append((profile * self.filters[head]) @ axes[:, kind].T)
        cell = histories.item * H + histories.row
        by_item = sums(w[:, AXIS_HEADS], cell, len(audiences.counts) * H).view(-1, H)
        neighbour, cosine = map(self._of_candidates, (audiences.neighbour, audiences.cosine))
        near = F.embedding_bag(neighbour, by_item, mode="sum", per_sample_weights=cosine)
        return [*terms, self.network.saturated(near.T)]

    @cached_property
    def _values(self) -> Tensor:
        """[H, C], before the gate."""
        return self._by_values(self.mass.term, self.catalogue.share)

    @cached_property
    def _odds(self) -> Tensor:
        return self._by_values(self.mass.odds, None)

    def _by_values(self, terms: Tensor, weight: Tensor | None) -> Tensor:
        """[H, C]: the slots' `terms`, summed over each candidate's links."""
        catalogue, key, H = self.catalogue, self.features.tastes.key, len(self.histories)
        ptr, entry = catalogue.links_to.entries(self.candidates)
        # Only the links that some history has get a row, and all others share a spare one.
        links, at = (key // H).unique_consecutive(return_inverse=True)
        place = links.new_full((catalogue.links,), len(links))
        place[links] = torch.arange(len(links), device=links.device)
        by_link = sums(terms, at * H + key % H, (len(links) + 1) * H).view(-1, H)
        link, each = (
            place[catalogue.links_to.column[entry]],
            None if weight is None else weight[entry],
        )
        return F.embedding_bag(link, by_link, ptr[:-1], mode="sum", per_sample_weights=each).T
