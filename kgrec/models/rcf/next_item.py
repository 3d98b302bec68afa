"""The loss of `rcf`: a softmax over a sample of candidates that the whole batch shares.

All that depends on the sizes of things is worked out in a `Step`, before any weight is read.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from kgrec.data.catalogue import Catalogue
from kgrec.models.rcf.item_vectors import Items
from kgrec.models.rcf.relations import ByLink, Routes, Sources
from kgrec.models.rcf.windows import Batch, Windows
from kgrec.models.shared.attention import look_up
from kgrec.models.shared.noise import uniform
from kgrec.models.shared.relation_task import Triplets

_EXCLUDED = -1e4
_NEGLIGIBLE = -30.0  # exp() is slow where it underflows


class Targets(NamedTuple):
    """Items by their columns among the candidates."""

    column: Tensor  # [B, P]
    asked: Tensor  # [B, P]
    # `seen[n]` is no candidate for window `row[n]` in its last `positions[n]`.
    seen: Tensor
    row: Tensor
    positions: Tensor

    @staticmethod
    def of(batch: Batch, column: Tensor) -> "Targets":
        """`column` [N] places each item among the candidates, or is -1."""
        seen = look_up(column, batch.seen.item)
        among = (seen >= 0).nonzero()[:, 0]
        columns = seen, batch.seen.row, batch.target.shape[1] - batch.seen.since
        return Targets(
            column.take(batch.target), batch.asked, *(look_up(c, among) for c in columns)
        )


class Step(NamedTuple):
    windows: Windows
    column: Tensor  # [B, L], of the windows' items
    targets: Targets
    items: Items  # the batch's own and a sample of the rest
    weight: Tensor  # [C], one over each one's chance, so the sample's sum estimates the full one
    by_link: ByLink
    sources: Sources
    routes: Routes
    ramp: Tensor
    relations: tuple[Triplets, Items] | None = None

    @staticmethod
    def of(
        catalogue: Catalogue, batch: Batch, chances: Tensor, ramp: float, generator: torch.Generator
    ) -> "Step":
        chance = chances.index_fill(0, batch.target.flatten(), 1)
        chance.index_fill_(0, batch.windows.item.flatten(), 1)
        item = (uniform(chance.shape, generator) < chance).nonzero()[:, 0]
        places = torch.arange(len(item), device=item.device)
        column = torch.full_like(chance, -1, dtype=torch.long).index_copy_(0, item, places)
        items, sources = Items.of(catalogue, item), Sources.of(catalogue, batch.windows)
        by_link = ByLink.of(catalogue, items)
        return Step(
            batch.windows,
            column.take(batch.windows.item),
            Targets.of(batch, column),
            items,
            look_up(chance, item).reciprocal_(),
            by_link,
            sources,
            Routes.of(sources, by_link),
            chance.new_full((1,), ramp),
        )


def softmax_loss(scores: Tensor, targets: Targets) -> Tensor:
    """The summed cross-entropy of scores [C, B · P], which it overwrites."""
    (B, P), target = targets.column.shape, targets.column.view(1, -1)
    from_the_end = torch.arange(P - 1, -1, -1, dtype=scores.dtype, device=scores.device)
    excluded = (targets.positions[:, None] - from_the_end).clamp_(0, 1)
    # A constant, so it needs no place in the gradient's graph.
    cells = scores.detach()
    wanted = cells.gather(0, target)
    cells.view(-1, P).index_add_(0, targets.seen * B + targets.row, excluded.mul_(_EXCLUDED))
    cells.scatter_(0, target, wanted)
    loss: Tensor = _CrossEntropy.apply(scores, target, targets.asked.view(1, -1))
    return loss


class _CrossEntropy(torch.autograd.Function):
    """Along the first dimension, in place. Autograd would make four more copies of the scores."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, target: Tensor, asked: Tensor) -> Tensor:
        shifted = scores.detach().sub_(scores.amax(0, keepdim=True))
        wanted = shifted.gather(0, target)
        total = shifted.clamp_(min=_NEGLIGIBLE).exp_().sum(0, keepdim=True)
        ctx.gradient, ctx.scale = shifted.scatter_add_(0, target, -total), asked / total
        return ((total.log() - wanted) * asked).sum()

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor, None, None]:
        return ctx.gradient.mul_(ctx.scale * outer[0]), None, None
