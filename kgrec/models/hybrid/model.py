"""`hybrid`: the paper's shape, with vectors that are sampled and not learned by gradient descent.

    item    its vector given its (user, rating) history, around a prior from its content and from
            who had it (sampler.py)
    user    their vector given their (item, rating) history, in closed form (taste.py), and
            attention over that history, asked by the candidate (rating_head.py)
    rating  the vectors' product, corrected by an MLP that reads the attention
    list    attention over the history, trained by a ranking loss (ranker.py)

The MLP learns on training ratings that are hidden from all else, so no rating that it is asked for
is in either history. The sampler then goes on with those ratings put back.
"""

from collections.abc import Callable, Iterator
from typing import ClassVar, Self

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.utils import scatter

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.data.ragged import batches_by_size
from kgrec.evaluation.holdout import Holdout
from kgrec.models.base import Decomposition, GradientModel, Growth, Loss
from kgrec.models.hybrid.audience import Audience
from kgrec.models.hybrid.content import TEXT_AXES, Content
from kgrec.models.hybrid.ranker import ItemNetwork, Ranker
from kgrec.models.hybrid.rating_head import RatingHead, attend_by_links, attend_by_vectors
from kgrec.models.hybrid.settings import NO_GLOVE, HybridSettings
from kgrec.models.hybrid.taste import Chain, Taste
from kgrec.models.rating import RatingModel
from kgrec.ratings import disliked_up_to
from kgrec.terminal import progress
from kgrec.text.vectors import TextVectors

_HIDDEN_SHARE, _MOST_HIDDEN, _FEWEST_HIDDEN = 0.1, 100_000, 500
_HEAD_INPUTS = 13
_NEEDS_AUDIENCE = slice(4, 7)  # of those: the item's count, and the head that goes by audience
_ENTRIES_AT_ONCE = 1 << 16
_RANKER_AXES = 64
_FINAL_SWEEPS = (0.02, 0.2)  # the shares that settle and that are kept, on all rows


class Hybrid(RatingModel, GradientModel):
    settings: HybridSettings
    steps_change_ratings = False
    ROWS: ClassVar = {
        **dict.fromkeys(("content.text", "audience.vectors", "ranker.table"), "item"),
        **dict.fromkeys(("taste.vectors", "taste.variance", "taste.reliability"), "item"),
    }

    def __init__(self, catalogue: Catalogue, settings: HybridSettings) -> None:
        super().__init__(catalogue, settings)
        glove = None if settings.glove == NO_GLOVE else settings.glove
        encoder = None if settings.text == "none" else TextVectors(settings.text, TEXT_AXES, glove)
        self.content, self.audience, self.taste = Content(encoder), Audience(), Taste()
        self.head = RatingHead(_HEAD_INPUTS)
        self.ranker = Ranker(catalogue.items, settings, catalogue.ordered)

    @property
    def disliked_up_to(self) -> float:
        return float(self.ranker.disliked)

    def prepare(self, train: Histories) -> None:
        super().prepare(train)
        self.content.fit(self.catalogue.text)
        content = self.content.groups(self.catalogue)
        self._chain = Chain(len(train), self.catalogue.items, self.settings.factors, self.device)
        if self.rates:
            self._fit_ratings(train, content)
            content.append(self.taste.vectors[:, -1])
        else:
            self.audience.fit(train, self.catalogue.items, self.settings.audience)
            self.taste.blank(self.catalogue.items)
        known = torch.cat([*content, F.normalize(self.audience.vectors[:, :_RANKER_AXES])], 1)
        known = F.pad(known, (0, 1))  # never without a column
        self.ranker.disliked.fill_(disliked_up_to(train.rating.cpu(), self.catalogue.scale))
        self.network = ItemNetwork(known, self.counts, self.settings).to(self.device)

    def optimizer(self) -> torch.optim.Optimizer:
        groups = [
            {"params": self.network.parameters(), "weight_decay": self.settings.weight_decay},
            {"params": self.ranker.parameters(), "weight_decay": 0},
        ]
        return torch.optim.AdamW(groups, self.settings.lr, fused=True)

    def losses(self, train: Histories) -> Iterator[tuple[Loss, float]]:
        losses = list(self.ranker.losses(train, self.network, self.scale))
        return ((loss, 1 / len(losses)) for loss in losses)

    def complete(self) -> None:
        items = torch.arange(self.catalogue.items, device=self.device)
        self.ranker.table.copy_(self.network(items))

    def calibrate(self, validation: Holdout) -> None:
        self._fill_table()

    def extend(self, rows: Histories) -> None:
        super().extend(rows)
        self.network.popularity.copy_(self.counts.log1p())
        if self.rates:
            content, share = self.content.groups(self.catalogue), sum(_FINAL_SWEEPS)
            with progress("Sampling", share * self.settings.sweeps) as advance:
                self._sample(rows, content, *_FINAL_SWEEPS, advance)

    def finish(self) -> None:
        self._fill_table()
        del self.network, self._chain

    @torch.no_grad()
    def grown(self, catalogue: Catalogue, growth: Growth) -> Self:
        model, new = super().grown(catalogue, growth), (growth.item < 0).to(self.device)
        model.content.add(new, [catalogue.text[n] for n in new.nonzero()[:, 0].tolist()])
        if self.rates:
            model._rate_by_content(new)
        model._rank_by_content(new)
        return model

    def rate(self, histories: Histories, row: Tensor, item: Tensor) -> Tensor:
        inputs = self._read(histories, row, item)
        rating: Tensor = inputs[:, 0] + self.head(inputs)
        return rating

    def item_vectors(self) -> Tensor:
        return self.ranker.parts(self.ranker.table)[1]

    def score(self, histories: Histories) -> Tensor:
        _, q, bias, _ = self.ranker.parts(self.ranker.table)
        user = scatter(self._history(histories)[1], histories.row, dim_size=len(histories))
        return torch.addmm(bias, user, q.T)

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        _, q, bias, _ = self.ranker.parts(self.ranker.table[item])
        attention, vectors = self._history(histories)
        paths = self.catalogue.paths(histories, row, item)
        share = paths.even_share
        terms = share * (vectors[paths.entry] * q[paths.query]).sum(1)
        return Decomposition(bias, paths, share * attention[paths.entry], terms, terms, share)

    @torch.no_grad()
    def _fill_table(self) -> None:
        self.complete()
        if not self.rates:
            self.content.weigh_text(self.catalogue, self.ranker.table, self.counts)
        self._rank_by_content(self.counts == 0)

    def _history(self, histories: Histories) -> tuple[Tensor, Tensor]:
        """Each entry's attention, and what it adds to its user's vector."""
        c, _, _, logit = self.ranker.parts(self.ranker.table[histories.item])
        attention, weight = self.ranker.attend(histories, logit, self.scale.level(histories.rating))
        return attention, weight[:, None] * c

    def _fit_ratings(self, train: Histories, content: list[Tensor]) -> None:
        settings, rated = self.settings, train.rating.isfinite()
        count = min(int(_HIDDEN_SHARE * rated.sum()), _MOST_HIDDEN)
        with progress("Sampling", settings.sweeps) as advance:

            def sample(known: Histories, settling: float, kept: float) -> None:
                self._sample(known, content, settling, kept, advance)

            if not settings.attention or count < _FEWEST_HIDDEN:
                return sample(train, 0.2, 0.8)
            hidden = torch.zeros_like(rated)
            hidden[rated.nonzero()[torch.randperm(int(rated.sum()))[:count], 0]] = True
            known, asked = train.where(~hidden), train.where(hidden)
            sample(known, 0.15, 0.2)
            inputs = self._read(known, asked.row, asked.item)
            self.head.fit(inputs, self.scale.standardize(asked.rating) - inputs[:, 0])
            return sample(train, 0.05, 0.6)

    def _sample(
        self,
        known: Histories,
        content: list[Tensor],
        settling: float,
        kept: float,
        advance: Callable[[float], None],
    ) -> None:
        """Fit all but the MLP to `known`, with those shares of the sweeps."""
        chain, items, rated = self._chain, self.catalogue.items, self.scale.rated(known)
        self._count(known)
        of_item = self.audience.fit(known, items, self.settings.audience)
        chain.read(rated, self.audience(known), [*of_item, *content])
        for _ in range(round(settling * self.settings.sweeps)):
            chain.sweep()
            advance(1)
        self.taste.fit(chain, round(kept * self.settings.sweeps), advance)
        ratings = chain.items.blocks.lengths
        self.content.weigh_text(self.catalogue, chain.effects(), ratings.float())
        self._rate_by_content(ratings == 0)

    def _read(self, histories: Histories, row: Tensor, item: Tensor) -> Tensor:
        """[Q, inputs] for the MLP. The first is the rating that the taste vectors expect."""
        inputs = self.counts.new_zeros(len(row), _HEAD_INPUTS)
        for rows in batches_by_size(histories.lengths, _ENTRIES_AT_ONCE):
            among = (row >= rows[0]) & (row <= rows[-1])
            inputs[among] = self._read_block(
                histories.select(rows), row[among] - rows[0], item[among]
            )
        return inputs

    def _read_block(self, histories: Histories, row: Tensor, item: Tensor) -> Tensor:
        taste, rated = self.taste, self.scale.rated(histories)
        users, noise_precision = taste(rated, torch.cat(self.audience(histories), 1))
        residual = rated.rating - taste.expected(users, rated.row, rated.item)
        alike = (self.audience.vectors, 2), (taste.vectors[:, -1, :-1], 6), (self.content.text, 4)
        facts = [
            taste.expected(users, row, item),
            taste.vectors[item, :, -1].mean(1),
            rated.lengths[row].log1p(),
            noise_precision[row].log(),
            self.counts[item].log1p(),
        ]
        asked = rated, residual, row, item
        heads = attend_by_vectors(alike, *asked), attend_by_links(self.catalogue, *asked)
        inputs = torch.cat([torch.stack(facts, 1), *heads], 1)
        # The MLP meets too few items that no one has had to learn what their zeros mean.
        inputs[self.counts[item] == 0, _NEEDS_AUDIENCE] = torch.nan
        return inputs

    def _rate_by_content(self, cold: Tensor) -> None:
        """Give items without ratings the vectors that their content suggests."""
        if cold.any() and self.counts[~cold].any():
            taste, counts = self.taste, self.counts * ~cold
            expected = self.content.regress(self.catalogue, taste.vectors.flatten(1), counts)
            taste.vectors[cold] = expected.view_as(taste.vectors)[cold]
            taste.variance[cold] = taste.variance[~cold].amax(0)
            taste.reliability[cold] = taste.reliability[~cold].mean(0)

    def _rank_by_content(self, cold: Tensor) -> None:
        if cold.any() and self.counts.any():
            table = self.ranker.table
            expected = self.content.regress(self.catalogue, table, self.counts)
            table[cold] = expected[cold]
