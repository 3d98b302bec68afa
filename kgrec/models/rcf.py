"""`rcf`, the default model: RCF's two-level attention, trained to predict the next item.

For a history of items j and a candidate i,

    score(i) = popularity(i) + Σ_j affinity(j, i) + Σ_j Σ_{v links j and i} relation(j, v, i)

    affinity(j, i)    = q_iᵀ M (w_1(j) c_j, …, w_H(j) c_j) + m · fade^age(j) · B[j,i]
    relation(j, v, i) = α(t) · β_t(j, v) · opinion(j) · strength(v) · share(v, i)
    β_t(j, v)         = w_t(j) / (Σ_{j' has v} w_t(j'))^ρ

An encoder reads the history and sets the weights w, the first-level attention α and the linear map
M. It has no term of its own, so each term above belongs to one history item. A pair's affinity goes
to its paths in proportion to their attention, or to its latent path if it has no other.
A disliked item has no vector and no weight, so it changes no candidate's standing.

β is the paper's smoothed softmax (Eq. 5), taken over the history items that have the value. It
then does not depend on i, so the cost grows with the candidates' values and not with item pairs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.catalogue import NO_LINK, Catalogue
from kgrec.data.histories import Histories
from kgrec.data.ragged import sums
from kgrec.evaluation.metrics import fitness
from kgrec.evaluation.ranking import target_ranks
from kgrec.evaluation.splits import Holdout
from kgrec.models import next_item, spread
from kgrec.models import windows as windowing
from kgrec.models.attention import PACE, TypeAttention, embedding, look_up, smoothing
from kgrec.models.base import Decomposition, GradientModel, Growth, Loss
from kgrec.models.cold_items import predict_cold
from kgrec.models.context import Context, ContextEncoder
from kgrec.models.cooccurrence import Cooccurrence
from kgrec.models.ease import ItemWeights
from kgrec.models.head_start import HeadStart
from kgrec.models.item_vectors import ItemVectors
from kgrec.models.noise import Noise, dropout
from kgrec.models.relation_task import RelationTask
from kgrec.models.settings import RcfSettings
from kgrec.models.spread import Candidates, Sources
from kgrec.models.windows import Windows
from kgrec.ratings import disliked_up_to

RELATION_SCALE = 8.0  # fixed, so that it is α that says how much a type matters
UNORDERED_WINDOW = 100_000  # without an order there is no "latest": all of a history is read
_TINY = 1e-7
_COLD_GAINS = (1.0, 2.0, 4.0, 8.0)
_COLD_TARGETS = 50  # fewer in validation are too few to choose a gain by


@dataclass(frozen=True)
class Reading:
    """What the model makes of some windows."""

    windows: Windows
    c: Tensor  # [B, L, d], the entries' vectors
    opinion: Tensor  # [B, L], what a rating makes of relations: a low one can turn them against
    context: Context  # its first H heads weigh c, and each named type has one after them
    alpha: Tensor  # [B, P, T]


class Rcf(GradientModel):
    ROWS: ClassVar = {
        **dict.fromkeys(("q.own", "item_bias", "ease.V"), "item"),
        **dict.fromkeys(("q.z", "strength_bias"), "vector"),
    }
    settings: RcfSettings
    ease_weight: Tensor  # m
    cold_gain: Tensor  # on the relations of items without interactions, which have little else

    def __init__(self, catalogue: Catalogue, settings: RcfSettings) -> None:
        super().__init__(catalogue, settings)
        d, heads, types = settings.dim, settings.heads, len(catalogue.types)
        self.q = ItemVectors(catalogue, d, settings.id_dropout)
        self.encoder = ContextEncoder(
            d,
            heads + types - 1,
            settings.attention_dim,
            ordered=catalogue.ordered,
            attends=settings.second_level,
        )
        self.x = embedding(types, d, std=0.5)
        self.alpha = TypeAttention(d, settings.attention_dim, enabled=settings.first_level)
        self.opinion_vector = embedding(self.encoder.rating_levels, d, std=0)
        self.opinion_bias = embedding(self.encoder.rating_levels, std=0)
        self.strength_bias = embedding(catalogue.vectors, std=0)
        self.gate = nn.Linear(d, 2 * d + heads)
        self.W_in = nn.Linear(heads * d, 2 * d, bias=False)
        self.W_out = nn.Linear(2 * d, d, bias=False)
        self.item_bias = embedding(catalogue.items, std=0)
        self.count_bias = embedding(1, std=0)
        self.ease = ItemWeights(catalogue.items)
        self.ease_weight = nn.Buffer(torch.zeros(()))
        self.cold_gain = nn.Buffer(torch.tensor(2.0))
        self.relation_task = RelationTask(catalogue)
        self._head_start: HeadStart | None = None
        self._forget()

    def train(self, mode: bool = True) -> Self:
        self._forget()
        return super().train(mode)

    @property
    def disliked_up_to(self) -> float:
        return float(self.ease.disliked)

    def prepare(self, train: Histories) -> None:
        super().prepare(train)
        settings = self.settings
        self.encoder.prepare(train.rating)
        if self.settings.ignore_disliked:
            self.ease.disliked.fill_(disliked_up_to(train.rating.cpu(), self.catalogue.scale))
        # Where there is an order, items that are close in it say most about each other.
        together = Cooccurrence(train, self.catalogue.items, nearby=self.catalogue.ordered)
        if self.catalogue.ordered and settings.head_start:
            vectors = together.vectors(settings.dim).to(self.device)
            self._head_start = HeadStart(vectors, settings.lr * settings.weight_decay)
            self._head_start.give(self.q.own, quieten=[*self.q.parameters(), self.W_out.weight])
        if self.settings.ease_rank:
            self.ease.fit(together, self.settings.ease_rank)

    @torch.no_grad()
    def extend(self, rows: Histories) -> None:
        was_cold = self.counts == 0
        super().extend(rows)
        self.item_bias[was_cold & (self.counts > 0)] = 0  # their counts take over from the guess
        if self.ease_weight:
            together = Cooccurrence(rows, self.catalogue.items, nearby=self.catalogue.ordered)
            self.ease.fit(together, self.settings.ease_rank)

    @torch.no_grad()
    def finish(self) -> None:
        self.complete()

    def constrain(self) -> None:
        if self._head_start:
            self._head_start.withdraw(self.q.own, *self.last_step)

    def complete(self) -> None:
        self._place(self.counts == 0)

    @torch.no_grad()
    def grown(self, catalogue: Catalogue, growth: Growth) -> Self:
        model = super().grown(catalogue, growth)
        model._place(growth.item.to(self.device) < 0)
        return model

    def calibrate(self, validation: Holdout) -> None:
        self._head_start = None
        self.ease_weight.zero_()
        if (self.counts.cpu()[validation.target] == 0).sum() >= _COLD_TARGETS:

            def quality(gain: float) -> float:
                self.cold_gain.fill_(gain)
                self._forget()
                return fitness(target_ranks(self, validation))

            self.cold_gain.fill_(max(_COLD_GAINS, key=quality))
            self._forget()
        if self.settings.ease_rank:
            weight = self.ease.blend_into(self, validation, recency=self.catalogue.ordered)
            self.ease_weight.fill_(weight)

    def score(self, histories: Histories) -> Tensor:
        scores = self.sum_terms(self._latest(histories), self._everything(), spread.add_relations).T
        if self.ease_weight:
            return self.ease.forward(histories).mul(self.ease_weight).add_(scores)
        return scores

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        reading, everything = self._latest(histories), self._everything()
        catalogue, heads = self.catalogue, self.settings.heads
        paths = catalogue.paths(histories, row, item)
        L, weight = reading.c.shape[1], reading.context.weight[:, :, 0].mT  # [B, L, heads]
        # Each entry's place among the B · L. Older entries count in the matrix B alone.
        position = look_up(reading.windows.at[:, 0], histories.row) - histories.age
        place = look_up(histories.row * L + position.clamp(min=0), paths.entry)
        read = look_up(position >= 0, paths.entry)

        vectors = self._M(reading, weight[..., :heads, None] * reading.c[:, :, None])  # [B, L, d]
        items, column = item.unique(return_inverse=True)
        products = vectors @ look_up(everything.q, items).T
        affinity = read * products.take(place * len(items) + look_up(column, paths.query))
        if self.ease_weight:
            terms = self.ease.terms(histories, paths.entry, paths.query, item)
            affinity = affinity + self.ease_weight * terms

        beta = read * weight[..., :heads].mean(2).take(place)
        relation, pull = torch.zeros_like(beta), torch.ones_like(beta)
        named = (paths.link != NO_LINK).nonzero()[:, 0]
        place, read, link, query = (
            column.index_select(0, named) for column in (place, read, paths.link, paths.query)
        )
        t = look_up(catalogue.link_type, link)
        w = read * weight.take(place * weight.shape[2] + heads + t - 1)
        # A slot is one link to one query's item.
        slot = catalogue.links_to.find(look_up(item, query), link)
        number = (slot * len(item) + query).unique(return_inverse=True)[1]
        beta[named] = w = w * smoothing(sums(w, number, len(w)).take(number), self.settings.rho)
        scale = reading.alpha.take(place // L * len(catalogue.types) + t)
        scale = scale * look_up(everything.reach, slot)
        relation[named] = w * scale * reading.opinion.take(place)
        pull[named] = (w + 1e-6) * scale + 1e-20

        pairs = int(histories.lengths.take(row).sum())
        share = pull / sums(pull, paths.pair, pairs).take(paths.pair)
        affinity, base = share * affinity, look_up(everything.popularity, item)
        return Decomposition(base, paths, beta, affinity + relation, affinity, share)

    def type_attention(self, histories: Histories) -> Tensor:
        return self._latest(histories).alpha[:, 0]

    def optimizer(self) -> torch.optim.Optimizer:
        decayed: list[Tensor] = []
        free: list[Tensor] = []
        for name, parameter in self.named_parameters():
            (free if "bias" in name or parameter.dim() < 2 else decayed).append(parameter)
        groups: list[dict[str, Any]] = [{"params": decayed}, {"params": free, "weight_decay": 0}]
        return torch.optim.AdamW(
            groups,
            self.settings.lr,
            betas=(0.9, 0.98),
            weight_decay=self.settings.weight_decay,
            fused=True,
        )

    def losses(self, train: Histories) -> Iterator[tuple[Loss, float]]:
        return next_item.losses(self, train)

    def candidates(self, items: Tensor, noise: Noise | None) -> Candidates:
        """The side of every term that belongs to the candidate."""
        catalogue, counts = self.catalogue, self.counts.index_select(0, items)
        ptr, entry = catalogue.links_to.entries(items)
        link = catalogue.links_to.column.index_select(0, entry)
        # Rare values say more than common ones, and each value can depart from that.
        learned = PACE * self.strength_bias.index_select(0, self.q.vector.index_select(0, entry))
        given = catalogue.rarity.index_select(0, link) * catalogue.share.index_select(0, entry)
        if noise is None:  # a candidate in training is never cold
            given = given * torch.where(counts > 0, 1, self.cold_gain).repeat_interleave(ptr.diff())
        reach = learned.sigmoid() * (2 * RELATION_SCALE * given)
        popularity = self.item_bias.index_select(0, items)
        popularity = popularity + (0.5 + PACE * self.count_bias) * counts.log1p()
        q = self.q.with_entries(items, ptr, entry, noise)
        return Candidates(catalogue, q, popularity, ptr, link, reach)

    def read(self, windows: Windows, q: Tensor, noise: Noise | None) -> Reading:
        """The side that belongs to the history. q [B, L, d] holds the entries' vectors."""
        counted = (~(windows.rating <= self.ease.disliked)).float()
        scale = ((q * q).mean(2, keepdim=True) + _TINY).rsqrt() * counted[:, :, None]
        c = q * scale
        if noise:
            c = dropout(c, noise.strength * self.settings.dropout, noise.generator)
        context = self.encoder(windows, c, counted)
        c = c * look_up(1 + PACE * self.opinion_vector, context.level)
        opinion = look_up(1 + PACE * self.opinion_bias, context.level)
        return Reading(windows, c, opinion, context, self.alpha(context.state, self.x))

    def sum_terms(
        self, reading: Reading, candidates: Candidates, add_relations: Callable[..., Tensor]
    ) -> Tensor:
        """Scores [C, B · P]."""
        windows, types = reading.windows, len(self.catalogue.types) - 1
        pooling, weight = reading.context.weight.split([self.settings.heads, types], 1)
        pooled = pooling.transpose(1, 2).flatten(1, 2).bmm(reading.c)
        user = self._M(reading, pooled.unflatten(1, (-1, self.settings.heads))).flatten(0, 1)
        scores = candidates.popularity[:, None].addmm(candidates.q, user.T)
        if not self.catalogue.links:
            return scores
        alpha = reading.alpha[..., 1:].mT
        sources = Sources(windows.item, windows.filled, weight.mT, reading.opinion, alpha)
        return add_relations(scores, sources, candidates, self.settings.rho)

    def _forget(self) -> None:
        """Outside training, what depends on the weights alone is kept, as is the last reading."""
        self._all_items: Candidates | None = None
        self._last: tuple[Histories, Reading] | None = None

    def _everything(self) -> Candidates:
        if self._all_items is not None and not torch.is_grad_enabled():
            return self._all_items
        everything = self.candidates(torch.arange(self.catalogue.items, device=self.device), None)
        if not torch.is_grad_enabled():
            self._all_items = everything
        return everything

    def _latest(self, histories: Histories) -> Reading:
        last = self._last
        if last is not None and last[0] is histories and not torch.is_grad_enabled():
            return last[1]
        size = self.settings.window if self.catalogue.ordered else UNORDERED_WINDOW
        windows = windowing.latest(histories, size)
        reading = self.read(windows, look_up(self._everything().q, windows.item), None)
        self._last = None if torch.is_grad_enabled() else (histories, reading)
        return reading

    def _M(self, reading: Reading, vectors: Tensor) -> Tensor:
        """[B, P, H, d] to [B, P, d]. Linear in `vectors`, with gates that the context sets."""
        heads, d = self.settings.heads, self.settings.dim
        mix, gate = self.gate(reading.context.state).split([heads, 2 * d], 2)
        mixed: Tensor = self.W_out(self.W_in(vectors.flatten(2)) * F.silu(gate))
        return mixed.add((mix.sigmoid()[..., None] * vectors).sum(2), alpha=2)

    def _place(self, cold: Tensor) -> None:
        """Give items without interactions the vector and popularity that their values suggest."""
        if cold.any():
            everything = self._everything()
            known = torch.cat([everything.q, everything.popularity[:, None]], 1)
            expected = predict_cold(self.q.features(), known, self.counts > 0)
            self.q.own[cold] += (expected - known)[cold, :-1]
            # Among themselves they rank by expected popularity, but no one has chosen them yet.
            self.item_bias[cold] = expected[cold, -1] - expected[self.counts == 0, -1].max()
        self._forget()
