"""The score of `rcf` for the next action: RCF's two-level attention, trained on the next item.

For a history of items j and a candidate i,

    score(i) = popularity(i) + Σ_j affinity(j, i) + Σ_j Σ_{v links j and i} relation(j, v, i)

    affinity(j, i) = q_iᵀ M (w_1(j) c_j, …, w_H(j) c_j) + m · decay^age(j) · B[j,i]

relations.py has the relation term. An encoder reads the history and sets the weights w, the
first-level attention α and the linear map M. It has no term of its own, so each term belongs to one
history item. A pair's affinity goes to its paths in proportion to their attention, or to its latent
path if it has no other. A disliked item has no vector and no weight, so it lifts no candidate.

B windows of L entries are seen from P positions, and C candidates are scored. There are T relation
types, H heads for the affinity, and d numbers in a vector.
"""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.catalogue import NO_LINK, Catalogue
from kgrec.data.histories import Histories
from kgrec.data.ragged import sums
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.ranking import quality
from kgrec.models.base import Decomposition, GradientModel, Growth, Loss, Planned
from kgrec.models.rcf.cold_items import predict_cold
from kgrec.models.rcf.encoder import RATING_LEVELS, Context, ContextEncoder
from kgrec.models.rcf.item_vectors import Items, ItemVectors
from kgrec.models.rcf.next_item import Step, softmax_loss
from kgrec.models.rcf.relations import ByLink, Candidates, RelationTerms, Routes, Sources
from kgrec.models.rcf.windows import Batch, Windows, epoch, latest
from kgrec.models.retrieval import Leads, Retrievable
from kgrec.models.settings import FULL_EASE_RANK, RcfSettings
from kgrec.models.shared.attention import LR_MULTIPLIER, embedding, first_level, look_up
from kgrec.models.shared.cooccurrence import Cooccurrence
from kgrec.models.shared.ease import ItemWeights
from kgrec.models.shared.noise import Noise
from kgrec.models.shared.relation_task import RelationTask
from kgrec.ratings import disliked_up_to

RELATION_SCALE = 8.0  # fixed, so that it is α that says how much a type matters
UNORDERED_WINDOW = 100_000  # without an order there is no "latest": all of a history is read
# Without an order EASE does most of the work, so it gets a higher rank, within so many cells.
_EASE_RANK, _EASE_CELLS = 512, 1 << 25
_TINY = 1e-7
_PADDING = -1e4  # the score of a candidate without a weight
_COLD_GAINS = (1.0, 2.0, 4.0, 8.0)
_COLD_TARGETS = 50  # fewer in validation are too few to choose a gain by
_BLANKED = 0.1  # of the training windows
_WARM_UP_EPOCHS = 3  # over which dropout rises to its full rate
_RELATION_BATCH = 128
_RELATION_STEPS = 4  # the relation task joins one step in this many, with that much more weight


@dataclass(frozen=True)
class Encoding:
    """The history's side of every term."""

    windows: Windows
    c: Tensor  # [B, L, d], the entries' vectors
    context: Context  # its first H heads weigh c, and each named type has one after them
    alpha: Tensor  # [B, P, T]
    relations: RelationTerms


@dataclass(frozen=True)
class Encoded(Histories):
    _: KW_ONLY
    encoding: Encoding
    candidates: Tensor | None = None  # unless they are all items


class Rcf(GradientModel, Retrievable):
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
        self.alpha = first_level(settings)
        self.rating_vector = embedding(RATING_LEVELS, d, std=0)
        self.rating_bias = embedding(RATING_LEVELS, std=0)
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
        self._all_items: Candidates | None = None  # kept until the weights change

    def encode(self, histories: Histories) -> Encoded:
        if isinstance(histories, Encoded):
            return histories
        size = self.settings.window if self.catalogue.ordered else UNORDERED_WINDOW
        windows = latest(histories.to(self.device), size)
        q, sources = (
            look_up(self._everything().q, windows.item),
            Sources.of(self.catalogue, windows),
        )
        encoding = self._encode(windows, sources, q, None)
        return Encoded(**histories.columns(), encoding=encoding)

    def narrowed(self, histories: Histories, items: Tensor) -> Encoded:
        return replace(self.encode(histories), candidates=items)

    def score(self, histories: Histories) -> Tensor:
        encoded = self.encode(histories)
        encoding, items = encoded.encoding, encoded.candidates
        candidates = self._everything() if items is None else self._as_candidates(items)
        routes = Routes.of(encoding.relations.sources, candidates.by_link)
        scores = self._sum_terms(encoding, candidates, routes).T
        if self.ease_weight:
            return self.ease.forward(histories, items).mul(self.ease_weight).add_(scores)
        return scores

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        encoding, everything = self.encode(histories).encoding, self._everything()
        catalogue, paths = self.catalogue, self.catalogue.paths(histories, row, item)
        L, w = encoding.c.shape[1], encoding.context.w[:, : self.settings.heads, 0].mT  # [B, L, H]
        # Each path's entry among the B · L. Older entries count in the matrix B alone.
        position = look_up(encoding.windows.at[:, 0], histories.row) - histories.age
        entry = look_up(histories.row * L + position.clamp(min=0), paths.entry)
        in_window = look_up(position >= 0, paths.entry)

        vectors = self._M(encoding, w[..., None] * encoding.c[:, :, None])  # [B, L, d]
        items, column = item.unique(return_inverse=True)
        products = vectors @ look_up(everything.q, items).T
        pair = in_window * products.take(entry * len(items) + look_up(column, paths.query))
        pair = pair + self.ease_weight * self.ease.terms(histories, paths.entry, paths.query, item)

        named = (paths.link != NO_LINK).nonzero()[:, 0]
        link, candidate = paths.link.take(named), item.take(paths.query.take(named))
        strength = everything.strength.take(catalogue.links_to.find(candidate, link))
        beta = in_window * w.mean(2).take(entry)  # a latent path has the affinity's attention
        relation, read = torch.zeros_like(beta), in_window.take(named)
        beta[named[read]], terms = encoding.relations.of_paths(entry[named[read]], link[read])
        relation[named[read]] = terms * strength[read]

        weight = torch.ones_like(beta)  # by which a pair's paths share its affinity
        alpha = encoding.alpha[entry.take(named) // L, 0, catalogue.link_type.take(link)]
        weight[named] = (beta.take(named) + 1e-6) * alpha * strength + 1e-20
        pairs = int(histories.lengths.take(row).sum())
        share = weight / sums(weight, paths.pair, pairs).take(paths.pair)
        affinity, base = share * pair, look_up(everything.popularity, item)
        return Decomposition(base, paths, beta, affinity + relation, affinity, share)

    def keys(self, items: Tensor) -> Tensor:
        return torch.cat([self._everything().q[items], self.ease.keys(items)], 1)

    def priors(self) -> Tensor:
        return self._everything().popularity[None]

    def leads(self, histories: Histories) -> Leads:
        encoding = self.encode(histories).encoding
        query = self._user(encoding), self.ease_weight * self.ease.profile(histories)
        window, link = encoding.relations.sources.window, encoding.relations.sources.link
        weight = encoding.relations.by_slot()[:, 0] * self._link_strength(link)
        none = weight.new_zeros(len(histories.item), 0)
        taste = weight.new_ones(len(histories), 1)
        return Leads(taste, torch.cat(query, 1), window, link, weight, none.long(), none)

    def item_vectors(self) -> Tensor:
        return self._everything().q

    def type_attention(self, histories: Histories) -> Tensor:
        return self.encode(histories).encoding.alpha[:, 0]

    @property
    def disliked_up_to(self) -> float:
        return float(self.ease.disliked)

    def prepare(self, train: Histories) -> None:
        super().prepare(train)
        self.encoder.prepare(train.rating)
        if self.settings.ignore_disliked:
            self.ease.disliked.fill_(disliked_up_to(train.rating.cpu(), self.catalogue.scale))

    def supplement(self, train: Histories) -> None:
        if self.settings.ease_rank != 0:
            self._fit_ease(train)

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
        settings, ordered = self.settings, self.catalogue.ordered
        # Items without training interactions are never drawn, so they are not learned as unwanted.
        weight = self.counts.sqrt()
        chances = (weight * (settings.negatives / weight.sum())).clamp(max=1)
        batches = list(epoch(train, settings.window, settings.part_size, ordered=ordered))
        targets = sum(count for _, count in batches)
        can_relate = bool(settings.gamma and self.relation_task.triplets)
        for n, (make_batch, count) in enumerate(batches):
            relates = can_relate and n // settings.parts % _RELATION_STEPS == 0
            # Nothing is overfitted at first, and dropout would only slow the start.
            ramp = min(1.0, 0.15 + self.epochs_done / _WARM_UP_EPOCHS)
            plan = partial(self._plan, make_batch, chances, ramp, relates)
            yield Planned(plan, self._loss), count / targets

    def train(self, mode: bool = True) -> Self:
        self._all_items = None
        return super().train(mode)

    def complete(self) -> None:
        self._place_cold(self.counts == 0)

    def calibrate(self, validation: Holdout) -> None:
        def measured(gain: float) -> float:
            self.cold_gain.fill_(gain)
            self._all_items = None
            return quality(self, validation)

        if (self.counts.cpu()[validation.target] == 0).sum() >= _COLD_TARGETS:
            self.cold_gain.fill_(max(_COLD_GAINS, key=measured))
            self._all_items = None
        if self.settings.ease_rank != 0:
            weight = self.ease.blend_into(self, validation, recency=self.catalogue.ordered)
            self.ease_weight.fill_(weight)

    @torch.no_grad()
    def extend(self, rows: Histories) -> None:
        was_cold = self.counts == 0
        super().extend(rows)
        self.item_bias[was_cold & (self.counts > 0)] = 0  # their counts take over from the guess
        if self.ease_weight:
            self._fit_ease(rows)

    @torch.no_grad()
    def grown(self, catalogue: Catalogue, growth: Growth) -> Self:
        model = super().grown(catalogue, growth)
        model._place_cold(growth.item.to(self.device) < 0)
        return model

    def _plan(
        self,
        make_batch: Callable[[], Batch],
        chances: Tensor,
        ramp: float,
        relates: bool,
        generator: torch.Generator,
    ) -> Step:
        step = Step.of(self.catalogue, make_batch(), chances, ramp, generator)
        if not relates:
            return step
        triplets = self.relation_task.sample(_RELATION_BATCH, generator)
        return step._replace(relations=(triplets, Items.of(self.catalogue, triplets.item)))

    def _loss(self, step: Step, generator: torch.Generator) -> Tensor:
        """A sampled softmax in the place of the paper's Eq. 8, and the relation task: Eq. 14."""
        noise = Noise(generator, step.ramp)
        candidates = self._candidates(step.items, step.by_link, noise)
        correction = step.weight.log().clamp_(min=_PADDING)
        candidates = candidates._replace(popularity=candidates.popularity + correction)
        windows = step.windows.blanked(_BLANKED, generator)
        encoding = self._encode(windows, step.sources, look_up(candidates.q, step.column), noise)
        scores = self._sum_terms(encoding, candidates, step.routes)
        loss = softmax_loss(scores, step.targets) / self.settings.part_size
        if step.relations:
            triplets, items = step.relations
            task = self.relation_task(triplets, self.q(items, noise), self.x, self.q.of_values)
            loss = loss + self.settings.gamma * _RELATION_STEPS * task
        return loss

    def _candidates(self, items: Items, by_link: ByLink, noise: Noise | None) -> Candidates:
        """The candidate's side of every term."""
        counts = look_up(self.counts, items.item)
        strength = self._link_strength(items.link) * items.share
        if noise is None:  # a candidate in training is never cold
            strength = strength * look_up(torch.where(counts > 0, 1, self.cold_gain), items.row)
        popularity = look_up(self.item_bias, items.item)
        popularity = popularity + (0.5 + LR_MULTIPLIER * self.count_bias) * counts.log1p()
        return Candidates.of(items, by_link, self.q(items, noise), popularity, strength)

    def _link_strength(self, link: Tensor) -> Tensor:
        """Rare values say more than common ones, and each value can depart from that."""
        learned = look_up(self.strength_bias, look_up(self.catalogue.link_vector, link))
        given = 2 * RELATION_SCALE * look_up(self.catalogue.rarity, link)
        return (LR_MULTIPLIER * learned).sigmoid() * given

    def _encode(
        self, windows: Windows, sources: Sources, q: Tensor, noise: Noise | None
    ) -> Encoding:
        """q [B, L, d] holds the entries' item vectors."""
        counted = (~(windows.rating <= self.ease.disliked)).float()
        c = q * (((q * q).mean(2, keepdim=True) + _TINY).rsqrt() * counted[:, :, None])
        if noise:
            c = noise.dropout(c, self.settings.dropout)
        context = self.encoder(windows, c, counted)
        rated = c * look_up(1 + LR_MULTIPLIER * self.rating_vector, context.level)
        r = look_up(1 + LR_MULTIPLIER * self.rating_bias, context.level)
        alpha, w = self.alpha(context.p, self.x), context.w[:, self.settings.heads :].mT
        terms = RelationTerms(self.catalogue, sources, w, r, alpha[..., 1:].mT, self.settings.rho)
        return Encoding(windows, rated, context, alpha, terms)

    def _sum_terms(self, encoding: Encoding, candidates: Candidates, routes: Routes) -> Tensor:
        """Scores [C, B · P], without the matrix B."""
        scores = candidates.popularity[:, None].addmm(candidates.q, self._user(encoding).T)
        return encoding.relations.add_to(scores, candidates, routes)

    def _user(self, encoding: Encoding) -> Tensor:
        """[B · P, d]. Its product with q_i is the sum of the vectors' affinities."""
        H = self.settings.heads
        pooled = encoding.context.w[:, :H].transpose(1, 2).flatten(1, 2).bmm(encoding.c)
        return self._M(encoding, pooled.unflatten(1, (-1, H))).flatten(0, 1)

    def _M(self, encoding: Encoding, vectors: Tensor) -> Tensor:
        """[B, P, H, d] to [B, P, d]. Linear in `vectors`, with gates that the context sets."""
        heads, d = self.settings.heads, self.settings.dim
        mix, gate = self.gate(encoding.context.p).split([heads, 2 * d], 2)
        mixed: Tensor = self.W_out(self.W_in(vectors.flatten(2)) * F.silu(gate))
        return mixed.add((mix.sigmoid()[..., None] * vectors).sum(2), alpha=2)

    def _everything(self) -> Candidates:
        if self._all_items and not torch.is_grad_enabled():
            return self._all_items
        found = self._as_candidates(torch.arange(self.catalogue.items, device=self.device))
        self._all_items = None if torch.is_grad_enabled() else found
        return found

    def _as_candidates(self, item: Tensor) -> Candidates:
        items = Items.of(self.catalogue, item)
        return self._candidates(items, ByLink.of(self.catalogue, items), None)

    def _fit_ease(self, rows: Histories) -> None:
        # Where there is an order, items that are close in it say most about each other.
        together = Cooccurrence(rows, self.catalogue.items, nearby=self.catalogue.ordered)
        affordable = min(FULL_EASE_RANK, _EASE_CELLS // self.catalogue.items)
        usual = _EASE_RANK if self.catalogue.ordered else max(_EASE_RANK, affordable)
        self.ease.fit(together, self.settings.ease_rank or usual)

    def _place_cold(self, cold: Tensor) -> None:
        """Give items without interactions the vector and popularity that their values suggest."""
        if cold.any():
            everything = self._everything()
            known = torch.cat([everything.q, everything.popularity[:, None]], 1)
            expected = predict_cold(self.q.features(), known, self.counts > 0)
            self.q.own[cold] += (expected - known)[cold, :-1]
            # Among themselves they rank by expected popularity, but no one has chosen them yet.
            self.item_bias[cold] = expected[cold, -1] - expected[self.counts == 0, -1].max()
        self._all_items = None
