"""The encoder of `rcf`. It reads a history and sets weights; it adds nothing to a score itself."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kgrec.models import lstm_kernel
from kgrec.models.attention import PACE, embedding, look_up
from kgrec.models.windows import Windows

_RATING_LEVELS = 16
_GAP_LEVELS = 24
_HIDDEN = 1e4  # taken off a logit
_MAX_AGE = 128  # older entries share one learned weight


@dataclass(frozen=True)
class Context:
    state: Tensor  # [B, P, d], which stands in for the paper's p_u
    weight: Tensor  # [B, heads, P, L], each row a softmax over the visible entries
    level: Tensor  # [B, L], the rating's level, 0 for none


class ContextEncoder(nn.Module):
    rating_edges: Tensor

    def __init__(self, dim: int, heads: int, width: int, *, ordered: bool, attends: bool) -> None:
        super().__init__()
        self.heads, self.width, self.attends = heads, width, attends
        self.rating_edges = nn.Buffer(torch.zeros(_RATING_LEVELS - 2))
        self.ratings = embedding(_RATING_LEVELS, dim, std=0.05)
        self.norm = nn.LayerNorm(dim)
        self.query = nn.Linear(dim, heads * width)
        self.key = nn.Linear(dim, heads * width)
        self.lstm = nn.LSTM(dim, dim, batch_first=True) if ordered else None
        if ordered:
            self.gaps = embedding(_GAP_LEVELS, dim, std=0.05)
            # The heads start out between looking at the last few entries and looking at all.
            steepness = torch.tensor([1.5, 0.3] + [0.7] * heads)[:heads, None]
            self.age_bias = nn.Parameter(-steepness * torch.log1p(torch.arange(_MAX_AGE)))
            self.time_bias = nn.Parameter(torch.full((heads,), -0.5))

    @property
    def rating_levels(self) -> int:
        return _RATING_LEVELS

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
        visible = windows.visible.float() * counted[:, None]
        x = c.add(look_up(self.ratings, level), alpha=PACE)
        bias = ((visible - 1) * _HIDDEN)[:, None]
        if self.lstm is None:
            keys, state = x, self.norm(visible @ x)
        else:
            x = x.add(look_up(self.gaps, _gap_level(windows)), alpha=PACE)
            fused = self.training and x.is_cpu and x.shape[2] <= lstm_kernel.MAX_DIM
            keys = state = self.norm(lstm_kernel.lstm(self.lstm, x) if fused else self.lstm(x)[0])
            if windows.at.shape[1] < keys.shape[1]:
                state = keys.take_along_dim(windows.at[:, :, None], 1)
            if self.attends:
                bias = self._recency(windows).add_(bias)

        logit = bias.expand(-1, self.heads, -1, -1)
        if self.attends:
            query, key = self._split(self.query(state)), self._split(self.key(keys))
            logit = logit.flatten(0, 1).baddbmm(query, key.mT, alpha=self.width**-0.5)
            logit = logit.unflatten(0, (-1, self.heads))
        return Context(state, logit.softmax(-1) * visible[:, None], level)

    def _split(self, projected: Tensor) -> Tensor:
        """[B, P, heads · width] to [B · heads, P, width]."""
        return projected.view(*projected.shape[:2], self.heads, -1).transpose(1, 2).flatten(0, 1)

    def _recency(self, windows: Windows) -> Tensor:
        """[B, heads, P, L], from how many entries and how much time lie between."""
        at, position = windows.at, torch.arange(windows.item.shape[1], device=windows.at.device)
        age = (at[:, :, None] - position).clamp_(0, _MAX_AGE - 1)
        by_age = self.age_bias.index_select(1, age.flatten()).view(-1, *age.shape).transpose(0, 1)
        seconds = (windows.time.take_along_dim(at, 1)[:, :, None] - windows.time[:, None]).float()
        elapsed = seconds.nan_to_num_(0).abs_().div_(60).add_(1).log_()
        slope = F.softplus(PACE * self.time_bias).view(-1, 1, 1)
        return by_age.addcmul(slope, elapsed[:, None], value=-1)


def _gap_level(windows: Windows) -> Tensor:
    """[B, L]: 0 for unknown, 1 for a tie, then the time since the entry before, by its log."""
    gap = F.pad(windows.time.diff(dim=1), (1, 0), value=torch.nan).abs()
    return (1 + (0.7 * torch.log2(1 + gap)).ceil()).nan_to_num(0).clamp(max=_GAP_LEVELS - 1).long()
