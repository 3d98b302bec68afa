"""The lists of `hybrid`: attention over the history, trained to tell what a user takes next.

    score(i) = bias_i + Σ_j attention(j) · rating_weight(rating_j) · c_j · q_i

The attention is the paper's Eq. 2 and 3 on the item's vector, plus terms for its rating and age.
"""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import softmax

from kgrec.data.histories import Histories
from kgrec.models.base import Loss
from kgrec.models.hybrid.history import AttentionLogit
from kgrec.models.hybrid.settings import HybridSettings
from kgrec.models.rating import RatingScale
from kgrec.models.shared.attention import LR_MULTIPLIER
from kgrec.models.shared.noise import dropout, uniform

_TARGETS = 4  # the next items that one stretch of history is asked for


class ItemNetwork(nn.Module):
    """Joins what is known of each item with a vector of its own. Needed in training only."""

    features: Tensor  # [N, ·]
    popularity: Tensor  # [N]

    def __init__(self, features: Tensor, counts: Tensor, settings: HybridSettings) -> None:
        super().__init__()
        self.features = nn.Buffer(features, persistent=False)
        self.popularity = nn.Buffer(counts.log1p(), persistent=False)
        self.own = nn.Parameter(0.02 * torch.randn(len(features), 2 * settings.dim + 1))
        self.join = nn.Linear(features.shape[1], 2 * settings.dim + 1)
        self.logit = AttentionLogit(settings.dim, settings.attention_dim)

    def forward(self, items: Tensor) -> Tensor:
        """[items, 2d + 2]: c, q, the bias and the attention logit."""
        joined = F.embedding(items, self.own) + self.join(self.features[items])
        c, q, bias = joined.split(joined.shape[1] // 2, 1)
        bias = bias + 0.5 * self.popularity[items, None]
        return torch.cat([c, q, bias, self.logit(c)[:, None]], 1)


class Ranker(nn.Module):
    table: Tensor  # [N, 2d + 2], what the item network gives
    disliked: Tensor  # items rated up to this get no attention

    def __init__(self, items: int, settings: HybridSettings, ordered: bool) -> None:
        super().__init__()
        self.settings, self.ordered = settings, ordered
        self.table = nn.Buffer(torch.zeros(items, 2 * settings.dim + 2))
        self.disliked = nn.Buffer(torch.tensor(-torch.inf))
        self.by_rating = nn.Parameter(torch.zeros(RatingScale.LEVELS + 1, 2))
        self.by_age = nn.Parameter(
            -torch.arange(1.0, settings.window + 1).log() / LR_MULTIPLIER / 2
        )

    def parts(self, table: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """c, q, bias and logit."""
        d = self.settings.dim
        return table[:, :d], table[:, d:-2], table[:, -2], table[:, -1]

    def attend(self, histories: Histories, logit: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
        """Each entry's attention, and that times its rating_weight."""
        salience, rating_weight = (LR_MULTIPLIER * F.embedding(level, self.by_rating)).unbind(1)
        logit, heeded = logit + salience, ~(histories.rating <= self.disliked)
        if self.ordered:
            age, window = histories.age, len(self.by_age)
            logit = logit + LR_MULTIPLIER * self.by_age.index_select(0, age.clamp(max=window - 1))
            heeded &= age < window
        logit = logit.masked_fill(~heeded, -1e4)
        attention = softmax(logit, histories.row, num_nodes=len(histories)) * heeded
        return attention, attention * rating_weight.exp()

    def losses(self, train: Histories, network: ItemNetwork, scale: RatingScale) -> Iterator[Loss]:
        """One loss for each part of an epoch. Without an order, histories get one at random."""
        on = train.item.device
        if not self.ordered:
            train = train.sorted_by(torch.rand(len(train.item)).to(on))
        place = torch.arange(len(train.item), device=on) - train.ptr[train.row]
        phase = torch.randint(_TARGETS, (len(train),)).to(on)[train.row]
        first = ((place == 1) | (place > 1) & (place % _TARGETS == phase)).nonzero()[:, 0]
        # A stretch's targets run up to the next stretch's, or to the end of the history.
        end = torch.minimum(
            F.pad(first[1:], (0, 1), value=len(place)), train.ptr[1:][train.row[first]]
        )
        stretches = torch.stack([train.row[first], place[first], end - first], 1)
        weight = network.popularity.expm1().sqrt()
        for part in torch.randperm(len(first)).split(max(1, self.settings.part_size // _TARGETS)):
            yield partial(self._loss, train, stretches[part], network, scale, weight / weight.sum())

    def _loss(
        self,
        train: Histories,
        stretches: Tensor,
        network: ItemNetwork,
        scale: RatingScale,
        chance: Tensor,
        generator: torch.Generator,
    ) -> Tensor:
        """A softmax over sampled items, corrected for the chance that each is drawn."""
        row, place, count = stretches.T
        length = place.clamp(max=self.settings.window)
        past, future = train.cut(row, place - length, length), train.cut(row, place, count)
        draws, steps = self.settings.negatives, chance.cumsum(0)
        drawn = torch.searchsorted(steps, uniform((draws,), generator) * steps[-1]).unique()
        items, index = torch.cat([drawn, past.item, future.item]).unique(return_inverse=True)
        negative, source, target = index.split([len(drawn), len(past.item), len(future.item)])

        c, q, bias, logit = self.parts(network(items))
        _, weight = self.attend(past, logit.index_select(0, source), scale.level(past.rating))
        c = dropout(c, self.settings.dropout, generator).contiguous()
        user = F.embedding_bag(source, c, past.ptr[:-1], mode="sum", per_sample_weights=weight)
        included = -torch.expm1(-draws * chance[drawn])
        rivals = torch.addmm(bias[negative] - included.log(), user, q.index_select(0, negative).T)
        own = torch.zeros(len(row), len(items), dtype=torch.bool, device=row.device)
        own[past.row, source] = own[future.row, target] = True
        rivals = rivals.masked_fill(own[:, negative], -50).logsumexp(1)
        scores = (user.index_select(0, future.row) * q.index_select(0, target)).sum(1)
        scores = scores + bias.index_select(0, target)
        return F.softplus(rivals.index_select(0, future.row) - scores).mean()
