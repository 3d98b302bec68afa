"""Ranking metrics as functions of each user's rank, and their uncertainty."""

import numpy as np
import torch
from torch import Tensor

CUTOFFS = (5, 10, 20)
HEADLINE = "ndcg@10"
RESAMPLES = 2000


def per_user(rank: Tensor) -> dict[str, Tensor]:
    """HR, MRR and NDCG at each cutoff, with one relevant item for each user."""
    rank = rank.double()
    gains = {"hr": torch.ones_like(rank), "mrr": 1 / rank, "ndcg": 1 / torch.log2(rank + 1)}
    return {f"{name}@{k}": gain * (rank <= k) for k in CUTOFFS for name, gain in gains.items()}


def mean_metrics(rank: Tensor) -> dict[str, float]:
    return {name: values.mean().item() for name, values in per_user(rank).items()}


def full_ndcg(rank: Tensor) -> float:
    """NDCG with no cutoff: less noisy than NDCG@10, and so the better one to choose by."""
    return (1 / torch.log2(rank + 1)).mean().item()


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
