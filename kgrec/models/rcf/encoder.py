"""The encoder of `rcf`. It reads a history and sets weights; it adds nothing to a score itself.

B windows of L entries are seen from P positions. d is the vectors' size and H the number of heads.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.models.rcf.windows import Windows
from kgrec.models.shared.attention import LR_MULTIPLIER, embedding, look_up

RATING_LEVELS = 16
_GAP_LEVELS = 24
_MASKED = 1e4  # taken off a logit
_MAX_AGE = 128  # older entries share one learned weight


@dataclass(frozen=True)
class Context:
    p: Tensor  # [B, P, d], which stands in for the paper's user vector p_u
    w: Tensor  # [B, H, P, L], each row a softmax over the visible entries
    level: Tensor  # [B, L], the rating's level, 0 for none


class ContextEncoder(nn.Module):
    """`summary` gives the user's vector and the keys, and `attention` the logits from those."""

    rating_edges: Tensor

    def __init__(self, dim: int, heads: int, width: int, *, ordered: bool, attends: bool) -> None:
        super().__init__()
        self.heads = heads
        self.rating_edges = nn.Buffer(torch.zeros(RATING_LEVELS - 2))
        self.ratings = embedding(RATING_LEVELS, dim, std=0.05)
        attention = RecencyAttention if ordered else ContentAttention
        self.attention = attention(dim, heads, width) if attends else UniformAttention()
        self.summary = SequenceSummary(dim) if ordered else SetSummary(dim)

    def prepare(self, ratings: Tensor) -> None:
        """Levels are quantiles, so any rating scale will do."""
        known = ratings[~ratings.isnan()].sort().values
        if len(known):
            # In whole numbers, since float32 cannot count past 16.7 million.
            steps = torch.arange(len(self.rating_edges), device=known.device)
            self.rating_edges.copy_(known[steps * (len(known) - 1) // (len(steps) - 1)])

    def forward(self, windows: Windows, c: Tensor, counted: Tensor) -> Context:
        """c [B, L, d] holds the entries' item vectors, of which only the `counted` get a weight."""
        level = 1 + torch.bucketize(windows.rating.contiguous(), self.rating_edges)
        level = level * ~windows.rating.isnan()
        visible = windows.visible.float() * counted[:, None]  # [B, P, L]
        rated = c.add(look_up(self.ratings, level), alpha=LR_MULTIPLIER)
        p, keys = self.summary(windows, rated, visible)
        mask = ((visible - 1) * _MASKED)[:, None].expand(-1, self.heads, -1, -1)
        logits = self.attention(windows, p, keys, mask)
        return Context(p, logits.softmax(-1) * visible[:, None], level)


class SetSummary(nn.Module):
    """For a history without an order: the sum of what is visible."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(dim)

    def forward(self, windows: Windows, x: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """From x [B, L, d]: p [B, P, d] and the keys [B, L, d]."""
        return self.norm(visible @ x), x


class SequenceSummary(SetSummary):
    """For an ordered one: an LSTM over the entries and the time between them."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        self.lstm = nn.LSTM(dim, dim, batch_first=True)
        self.gaps = embedding(_GAP_LEVELS, dim, std=0.05)

    def forward(self, windows: Windows, x: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        timed = x.add(look_up(self.gaps, _gap_level(windows)), alpha=LR_MULTIPLIER)
        keys = self.norm(self.lstm(timed)[0])
        everywhere = windows.at.shape[1] == keys.shape[1]
        return keys if everywhere else keys.take_along_dim(windows.at[:, :, None], 1), keys


class UniformAttention(nn.Module):
    """The paper's Avg-2."""

    def forward(self, windows: Windows, p: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        return mask


class ContentAttention(nn.Module):
    """Scaled dot-product attention. It adds its logits [B, H, P, L] to the mask's."""

    def __init__(self, dim: int, heads: int, width: int) -> None:
        super().__init__()
        self.heads, self.width = heads, width
        self.query = nn.Linear(dim, heads * width)
        self.key = nn.Linear(dim, heads * width)

    def forward(self, windows: Windows, p: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        query, key = self._split(self.query(p)), self._split(self.key(keys))
        return mask.flatten(0, 1).baddbmm(query, key.mT, alpha=self.width**-0.5).view(mask.shape)

    def _split(self, projected: Tensor) -> Tensor:
        """[B, P, H · width] to [B · H, P, width]."""
        return projected.view(*projected.shape[:2], self.heads, -1).transpose(1, 2).flatten(0, 1)


class RecencyAttention(ContentAttention):
    """The same, with a bias for how many entries and how much time lie between."""

    def __init__(self, dim: int, heads: int, width: int) -> None:
        super().__init__(dim, heads, width)
        # The heads start out between looking at the last few entries and looking at all.
        steepness = torch.tensor([1.5, 0.3] + [0.7] * heads)[:heads, None]
        self.age_bias = nn.Parameter(-steepness * torch.log1p(torch.arange(_MAX_AGE)))
        self.time_bias = nn.Parameter(torch.full((heads,), -0.5))

    def forward(self, windows: Windows, p: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        at, position = windows.at, torch.arange(windows.item.shape[1], device=windows.at.device)
        age = (at[:, :, None] - position).clamp_(0, _MAX_AGE - 1)
        by_age = self.age_bias.index_select(1, age.flatten()).view(-1, *age.shape).transpose(0, 1)
        seconds = (windows.time.take_along_dim(at, 1)[:, :, None] - windows.time[:, None]).float()
        elapsed = seconds.nan_to_num_(0).abs_().div_(60).add_(1).log_()
        decay = F.softplus(LR_MULTIPLIER * self.time_bias).view(-1, 1, 1)
        recency = by_age.addcmul(decay, elapsed[:, None], value=-1)
        return super().forward(windows, p, keys, recency.add_(mask))


def _gap_level(windows: Windows) -> Tensor:
    """[B, L]: 0 for unknown, 1 for a tie, then the time since the entry before, by its log."""
    gap = F.pad(windows.time.diff(dim=1), (1, 0), value=torch.nan).abs()
    return (1 + (0.7 * torch.log2(1 + gap)).ceil()).nan_to_num(0).clamp(max=_GAP_LEVELS - 1).long()
