"""`hybrid-paper`: Varasteh et al. (arXiv 2109.05516), with the rating left out of both histories.

    U = attention over the user's (item, rating) history                           3.3
    I = dense(dense(CNN(text)), attention over the item's (user, rating) history)  3.4
    rating = MLP(U, I)                                                             Eq. 7

A second MLP, trained by cross-entropy against sampled items, gives the lists.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.errors import KgrecError
from kgrec.evaluation.holdout import Holdout
from kgrec.models.base import Decomposition, GradientModel, Growth, Loss
from kgrec.models.hybrid.history import HistoryEncoder
from kgrec.models.hybrid.settings import NO_GLOVE, PaperHybridSettings
from kgrec.models.rating import RatingModel, RatingScale
from kgrec.models.shared.noise import dropout, uniform
from kgrec.models.shared.rating_blocks import transposed
from kgrec.text.cnn import FILTERS, WIDTHS, TextCnn
from kgrec.text.sentences import WIDTH, sentence_vectors

_SAME_ITEM = 16  # a batch takes this many ratings of an item together, so the CNN reads few texts
_TEXT_LR_SHARE = 0.2  # of the learning rate: at the full rate the text's tanh saturates
_NEGATIVES, _NEGATIVE_POOL = 4, 16
_ITEMS_AT_ONCE = 256
_PAIRS_AT_ONCE = 1 << 14


class PairMlp(nn.Module):
    """Eq. 7. The first layer is split, so that each user and item passes through it once."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.user, self.item = nn.Linear(dim, 4 * dim), nn.Linear(dim, 4 * dim, bias=False)
        self.rest = nn.Sequential(nn.ReLU(), nn.Linear(4 * dim, dim), nn.ReLU(), nn.Linear(dim, 1))

    def forward(self, user: Tensor, item: Tensor) -> Tensor:
        out: Tensor = self.rest(self.user(user) + self.item(item))[..., 0]
        return out

    def all_pairs(self, users: Tensor, items: Tensor) -> Tensor:
        hidden, step = self.item(items), max(1, _PAIRS_AT_ONCE // len(items))
        return torch.cat([self.rest(u[:, None] + hidden) for u in self.user(users).split(step)])[
            ..., 0
        ]


class PaperHybrid(RatingModel, GradientModel):
    settings: PaperHybridSettings
    basis = "attention"
    ROWS: ClassVar[dict[str, Literal["item", "vector"]]] = {
        "items": "item",
        "user_history.ids": "item",
    }
    items: Tensor  # [N, d], every I. A saved run has these, and nothing of the items' histories.

    def __init__(self, catalogue: Catalogue, settings: PaperHybridSettings) -> None:
        super().__init__(catalogue, settings)
        d = settings.dim
        self.user_history = self._encoder(catalogue.items)
        self.cnn = TextCnn()
        self.text = nn.Linear(WIDTH if settings.text == "minilm" else len(WIDTHS) * FILTERS, d)
        nn.init.normal_(self.text.weight, std=0.003)  # or the text would drown the histories
        self.join = nn.Linear(2 * d, d)
        self.rating_mlp, self.ranking_mlp = PairMlp(d), PairMlp(d)
        self.items = nn.Buffer(torch.zeros(catalogue.items, d))

    def prepare(self, train: Histories) -> None:
        super().prepare(train)
        settings = self.settings
        if not (self.rates or settings.ranking):
            raise KgrecError(
                "This data has no ratings, so with ranking=0 there is nothing to learn."
            )
        if settings.text == "cnn":
            glove = None if settings.glove == NO_GLOVE else settings.glove
            self.cnn.fit(self.catalogue.text, settings.word_dim, glove)
            word_dim = self.cnn.words.shape[1]
            if "word_dim" in settings.model_fields_set and word_dim != settings.word_dim:
                raise KgrecError(
                    f"The vectors in {glove} have {word_dim} numbers. Leave out word_dim."
                )
            self.settings = settings.model_copy(update={"word_dim": word_dim})
        self._documents = self._read_texts(self.catalogue.text)
        self.audiences = transposed(train, self.catalogue.items)
        self.item_history = self._encoder(len(train)).to(self.device)

    def optimizer(self) -> torch.optim.Optimizer:
        settings, text = self.settings, [*self.cnn.parameters(), *self.text.parameters()]
        rest = [weight for weight in self.parameters() if all(weight is not own for own in text)]
        groups: list[dict[str, Any]] = [
            {"params": rest},
            {"params": text, "lr": _TEXT_LR_SHARE * settings.lr},
        ]
        return torch.optim.AdamW(
            groups, settings.lr, weight_decay=settings.weight_decay, fused=True
        )

    def losses(self, train: Histories) -> Iterator[tuple[Loss, float]]:
        entries = len(train.item)
        train = train.sorted_by(torch.rand(entries).to(self.device))
        audiences = self.audiences.sorted_by(torch.rand(entries).to(self.device))
        group = torch.arange(entries) // min(_SAME_ITEM, max(1, self.settings.part_size // 4))
        for part in (
            torch.randperm(entries)[group].argsort(stable=True).split(self.settings.part_size)
        ):
            yield partial(self._loss, train, audiences, part.to(self.device)), len(part) / entries

    def complete(self) -> None:
        for items in torch.arange(len(self.items), device=self.device).split(_ITEMS_AT_ONCE):
            text = self._text(self._documents, items)
            self.items[items] = self._item(text, self.audiences.select(items))

    @torch.no_grad()
    def calibrate(self, validation: Holdout) -> None:
        self.complete()

    def extend(self, rows: Histories) -> None:
        super().extend(rows)
        self.audiences = transposed(rows, self.catalogue.items)

    def finish(self) -> None:
        super().finish()
        del self.item_history, self.audiences, self._documents

    @torch.no_grad()
    def grown(self, catalogue: Catalogue, growth: Growth) -> Self:
        model, new = super().grown(catalogue, growth), (growth.item < 0).nonzero()[:, 0]
        documents = model._read_texts([catalogue.text[n] for n in new.tolist()])
        for rows in torch.arange(len(new), device=self.device).split(_ITEMS_AT_ONCE):
            model.items[new[rows.cpu()]] = model._item(model._text(documents, rows), None)
        return model

    def rate(self, histories: Histories, row: Tensor, item: Tensor) -> Tensor:
        user, _ = self._pool(self.user_history, histories)
        rating: Tensor = self.rating_mlp(user[row], self.items[item])
        return rating

    def item_vectors(self) -> Tensor:
        return self.items

    def score(self, histories: Histories) -> Tensor:
        return self._list_mlp.all_pairs(self._pool(self.user_history, histories)[0], self.items)

    def decompose(self, histories: Histories, row: Tensor, item: Tensor) -> Decomposition:
        user, weight = self._pool(self.user_history, histories)
        paths = self.catalogue.paths(histories, row, item)
        none, share = torch.zeros_like(weight[paths.entry]), paths.even_share
        score = self._list_mlp(user[row], self.items[item])
        return Decomposition(score, paths, weight[paths.entry], none, none, share)

    def without(self, histories: Histories, left_out: Tensor) -> Histories:
        """Each history less the entry for `left_out[h]`. This is what keeps the answer out."""
        return histories.without(left_out)

    @property
    def _list_mlp(self) -> PairMlp:
        return self.ranking_mlp if self.settings.ranking else self.rating_mlp

    def _loss(
        self, train: Histories, audiences: Histories, entries: Tensor, generator: torch.Generator
    ) -> Tensor:
        settings, drop = (
            self.settings,
            partial(dropout, rate=self.settings.dropout, generator=generator),
        )
        row, item, rating = (c[entries] for c in (audiences.item, audiences.row, audiences.rating))
        pool = _NEGATIVE_POOL if settings.ranking else 0
        rivals = _below(item.new_full((pool,), len(self.items)), generator)
        # A rival loses one of its users too, or a missing user would give the answer away.
        lost = audiences.ptr[rivals] + _below(audiences.lengths[rivals], generator)
        users = torch.cat([row, audiences.item[lost.clamp(max=len(audiences.item) - 1)]])
        items = torch.cat([item, rivals])

        distinct, index = items.unique(return_inverse=True)
        text = drop(self._text(self._documents, distinct).index_select(0, index))
        vectors = drop(
            self._item(text, self.without(self._sample(audiences, items, generator), users))
        )
        own, others = vectors.split([len(item), pool])
        user = drop(
            self._pool(self.user_history, self.without(self._sample(train, row, generator), item))[
                0
            ]
        )

        rated, target = rating.isfinite(), self.scale.standardize(rating).nan_to_num()
        loss: Tensor = ((self.rating_mlp(user, own) - target).square() * rated).mean()
        if pool:
            chosen = _below(item.new_full((len(item), _NEGATIVES), pool), generator)
            candidates = torch.cat([own[:, None], F.embedding(chosen, others)], 1)
            logits = self.ranking_mlp(user[:, None], candidates)
            ranking = F.softplus(-logits[:, 0]) + F.softplus(logits[:, 1:]).sum(1)
            loss = loss + settings.ranking * ranking.mean()
        return loss

    def _sample(self, shuffled: Histories, rows: Tensor, generator: torch.Generator) -> Histories:
        lengths = shuffled.lengths[rows]
        taken = lengths.clamp(max=self.settings.history)
        return shuffled.cut(rows, _below(lengths - taken + 1, generator), taken)

    def _encoder(self, ids: int) -> HistoryEncoder:
        settings = self.settings
        return HistoryEncoder(ids, settings.dim, settings.attention_dim, settings.pooling)

    def _pool(self, encoder: HistoryEncoder, histories: Histories) -> tuple[Tensor, Tensor]:
        level = self.scale.level(histories.rating)
        pooled: tuple[Tensor, Tensor] = encoder(
            histories, level if self.settings.ratings else level.fill_(RatingScale.LEVELS)
        )
        return pooled

    def _read_texts(self, texts: list[str]) -> tuple[Tensor, ...]:
        if self.settings.text == "minilm":
            return (sentence_vectors(texts).to(self.device) * WIDTH**0.25,)
        return self.cnn.documents(texts) if self.settings.text == "cnn" else ()

    def _text(self, documents: tuple[Tensor, ...], items: Tensor) -> Tensor:
        if not documents:
            return self.items.new_zeros(len(items), self.settings.dim)
        q = self.cnn(documents, items) if self.settings.text == "cnn" else documents[0][items]
        return torch.tanh(self.text(q))

    def _item(self, text: Tensor, audiences: Histories | None) -> Tensor:
        history = torch.zeros_like(text)
        if audiences is not None and self.settings.item_history:
            history, _ = self._pool(self.item_history, audiences)
        item: Tensor = self.join(torch.cat([text, history], 1))
        return item


def _below(limit: Tensor, generator: torch.Generator) -> Tensor:
    return (uniform(limit.shape, generator).double() * limit).long()
