"""The loss of `rcf`: a softmax over a sample of candidates that the whole batch shares."""

from typing import Any

import torch
from torch import Tensor

from kgrec.models.rcf.windows import Batch
from kgrec.models.shared.noise import uniform

_EXCLUDED = -1e4
_NEGLIGIBLE = -30.0  # exp() is slow where it underflows


def sample_candidates(
    batch: Batch, chances: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """The batch's own items and a sample of the rest: (items, log probability, column).

    Subtracting the log probability from a score makes the sample's sum an unbiased estimate of the
    full one. `column` [N] places each item among the candidates, or is -1.
    """
    chance = chances.index_fill(0, batch.target.flatten(), 1)
    chance.index_fill_(0, batch.windows.item.flatten(), 1)
    items = (uniform(chance.shape, generator) < chance).nonzero()[:, 0]
    places = torch.arange(len(items), device=items.device)
    column = torch.full_like(chance, -1, dtype=torch.long).index_copy_(0, items, places)
    return items, chance.index_select(0, items).log_(), column


def softmax_loss(scores: Tensor, batch: Batch, column: Tensor) -> Tensor:
    """The summed cross-entropy of scores [C, B · P], which it overwrites."""
    (B, P), target = batch.target.shape, column.take(batch.target).view(1, -1)
    seen = column.index_select(0, batch.seen.item)
    among = (seen >= 0).nonzero()[:, 0]
    row = (seen * B + batch.seen.row).index_select(0, among)
    position = torch.arange(P, dtype=scores.dtype, device=scores.device)
    excluded = (position + 1 - batch.seen.since.index_select(0, among)[:, None]).clamp_(0, 1)
    # A constant, so it needs no place in the gradient's graph.
    cells = scores.detach()
    wanted = cells.gather(0, target)
    cells.view(-1, P).index_add_(0, row, excluded.mul_(_EXCLUDED))
    cells.scatter_(0, target, wanted)
    loss: Tensor = _CrossEntropy.apply(scores, target, batch.asked.view(1, -1))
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
