"""Ranking metrics as functions of each user's ranks, and their uncertainty."""

import numpy as np
import torch
from torch import Tensor

from kgrec.data.ragged import reduced

CUTOFFS = (5, 10, 20)
HEADLINE = "ndcg@10"
RESAMPLES = 2000


def per_user(rank: Tensor, row: Tensor | None = None) -> dict[str, Tensor]:
    """HR, MRR and NDCG at each cutoff, from the targets' ranks and the user of each.

    Without `row` each user has one target. Where some have several, there is recall too.
    """
    rank, row = rank.double(), torch.arange(len(rank)) if row is None else row
    targets, best = torch.bincount(row), reduced(rank, row, "amin")
    found: dict[str, Tensor] = {}
    for k in CUTOFFS:
        hit = (best <= k).double()
        found |= {f"hr@{k}": hit, f"mrr@{k}": hit / best, f"ndcg@{k}": _ndcg(rank, row, k)}
        if len(targets) < len(rank):
            found[f"recall@{k}"] = reduced((rank <= k).double(), row, "sum") / targets
    return found


def mean_metrics(rank: Tensor, row: Tensor | None = None) -> dict[str, float]:
    return {name: values.mean().item() for name, values in per_user(rank, row).items()}


def full_ndcg(rank: Tensor, row: Tensor) -> float:
    """NDCG with no cutoff: less noisy than NDCG@10, and so the better one to choose by."""
    return _ndcg(rank.double(), row, 2**62).mean().item()


def _ndcg(rank: Tensor, row: Tensor, k: int) -> Tensor:
    targets = torch.bincount(row).clamp(max=k)
    ideal = (1 / torch.log2(torch.arange(2, int(targets.max()) + 2).double())).cumsum(0)
    gains = reduced((rank <= k) / torch.log2(rank + 1), row, "sum")
    return gains / ideal[targets - 1]


def coverage(top: Tensor, eligible: Tensor) -> float:
    """The share of the eligible items that are in someone's list."""
    return len(top[top >= 0].unique()) / int(eligible.sum())


def novelty(top: Tensor, counts: Tensor, users: int) -> float:
    """The listed items' mean surprise in bits: -log2 of the share of users who had them."""
    return -torch.log2((counts[top[top >= 0]] + 1) / (users + 1)).mean().item()


def interval(values: Tensor) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean over users.

    Metrics take few distinct values, so a resample is one multinomial draw, however many users.
    """
    distinct, counts = np.unique(values.numpy(), return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(values), counts / len(values), RESAMPLES)
    return middle(drawn @ distinct / len(values))


def middle(resampled: np.ndarray) -> tuple[float, float]:
    """The ends of the middle 95%."""
    low, high = np.quantile(resampled, [0.025, 0.975])
    return float(low), float(high)
