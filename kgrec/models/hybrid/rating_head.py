"""From attention over a history's residuals to a rating.

A residual is a rating less what the taste vectors expect. Each head attends to the history items
that are like the candidate in one way, and reads their mean residual. An MLP weighs the heads.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from kgrec.data.catalogue import Catalogue, Incidence
from kgrec.data.histories import Histories
from kgrec.data.matrices import sparse
from kgrec.data.ragged import pointers
from kgrec.models.hybrid.content import is_hub
from kgrec.models.shared.rating_blocks import pad, similar_lengths

_SINK = 0.3  # the weight of attending to nothing
_HIDDEN = 16
_PENALTY = 30.0
_STEPS = 100
_FEWEST = 100  # examples


def attend_by_vectors(
    vectors: Sequence[tuple[Tensor, int]],
    rated: Histories,
    residual: Tensor,
    row: Tensor,
    item: Tensor,
) -> Tensor:
    """[Q, 2 · heads]. Each head has item vectors [N, ·], and a power to raise their cosine to."""
    order, asked = row.argsort(), torch.bincount(row, minlength=len(rated))
    ptr, sums = pointers(asked), residual.new_zeros(len(row), len(vectors), 2)
    for rows in similar_lengths(rated.lengths * (asked > 0)):
        (entry, real), (place, wanted) = pad(rated.ptr, rows), pad(ptr, rows)
        query, values = order[place], torch.stack([residual[entry] * real, real], 2)
        for head, (table, power) in enumerate(vectors):
            keys, queries = (_unit(table, items) for items in (rated.item[entry], item[query]))
            sums[query[wanted], head] = ((queries @ keys.mT).relu_().pow_(power) @ values)[wanted]
    return _reading(sums)


def attend_by_links(
    catalogue: Catalogue, rated: Histories, residual: Tensor, row: Tensor, item: Tensor
) -> Tensor:
    """[Q, 2]. The weight is the squared cosine between two items' rarer links, by IDF."""
    rarity = (catalogue.items / catalogue.targets.sizes).log().square() * ~is_hub(catalogue)

    def links(incidence: Incidence, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        owner, link = incidence.of(items)
        owner, link = owner[rarity[link] > 0], link[rarity[link] > 0]
        return owner, link, (rarity[link] / scatter(rarity[link], owner)[owner]).sqrt()

    entry, source, given = links(catalogue.links_from, rated.item)
    query, target, taken = links(catalogue.links_to, item)
    keys = torch.cat([rated.row[entry], row[query]]) * catalogue.links + torch.cat([source, target])
    distinct, key = keys.unique(return_inverse=True)
    places = torch.arange(len(entry), device=entry.device)
    asking, found = Incidence(key[: len(entry)], places, len(distinct)).of(key[len(entry) :])
    shape = len(item), len(rated.item)
    weight = sparse(query[asking], entry[found], taken[asking] * given[found], shape) ** 2
    return _reading((weight @ torch.stack([residual, torch.ones_like(residual)], 1))[:, None])


def _unit(table: Tensor, items: Tensor) -> Tensor:
    return F.normalize(F.embedding(items, table), dim=-1)


def _reading(sums: Tensor) -> Tensor:
    """Each head's mean residual, and how much of its attention found something."""
    return (sums / (sums[..., 1:] + _SINK)).flatten(1)


class RatingHead(nn.Module):
    """A correction to the expected rating. It is zero until it is fitted.

    An input that is NaN counts as an average one.
    """

    limits: Tensor  # [4, inputs]: lowest, highest, mean and standard deviation in training

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.limits = nn.Buffer(torch.tensor([0.0, 0, 0, 1])[:, None].repeat(1, inputs))
        self.hidden = nn.Linear(inputs, _HIDDEN)
        self.out = nn.Linear(_HIDDEN, 1)
        self.requires_grad_(False)
        for parameter in self.out.parameters():
            parameter.zero_()

    def forward(self, inputs: Tensor) -> Tensor:
        low, high, mean, spread = self.limits
        standard = ((inputs.clamp(low, high) - mean) / spread).nan_to_num()
        correction: Tensor = self.out(F.silu(self.hidden(standard)))
        return correction[:, 0]

    def fit(self, inputs: Tensor, error: Tensor) -> None:
        whole = inputs.isfinite().all(1)
        if whole.sum() < _FEWEST:
            return
        inputs, error = inputs[whole], error[whole]
        self.limits = torch.stack([*inputs.aminmax(dim=0), inputs.mean(0), inputs.std(0) + 1e-6])
        self.out.reset_parameters()
        self.requires_grad_(True)
        search = torch.optim.LBFGS(
            self.parameters(), max_iter=_STEPS, history_size=10, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            search.zero_grad()
            size = self.hidden.weight.square().sum() + self.out.weight.square().sum()
            total = F.mse_loss(self(inputs), error) + _PENALTY / len(inputs) * size
            total.backward()
            return total

        search.step(loss)
        search.zero_grad()
        self.requires_grad_(False)
