"""A model's test summed up: overall, with intervals, and by group."""

from typing import Any

import torch
from torch import Tensor

from kgrec.evaluation.holdout import Holdout, RatingHoldout, Split
from kgrec.evaluation.metrics import coverage, interval, mean_metrics, middle, novelty, per_user
from kgrec.evaluation.ranking import LIST_LENGTH, Scorer, rank_holdout
from kgrec.evaluation.ratings import error_metrics, resampled_metrics
from kgrec.evaluation.validation import outcomes

GROUPS = 3


def summarize(model: Scorer, split: Split) -> tuple[dict[str, float], dict[str, Any]]:
    """The test metrics, and their details."""
    test, counts = split.test, item_counts(split)
    if isinstance(test, RatingHoldout):
        outcome, user, item = outcomes(model, test), test.asked.row, test.asked.item
        metrics, lengths = error_metrics(outcome), test.known.lengths[user]
        resampled = resampled_metrics(outcome[None], user)
        intervals = {name: [*middle(values)] for name, values in resampled.items()}
    else:
        metrics, intervals, outcome = summarize_ranks(model, test, split)
        user, item, lengths = test.row, test.target, test.histories.lengths[test.row]
    unit = test.protocol.unit

    def group(among: Tensor, size: Tensor) -> dict[str, float]:
        ends = {"from": int(size[among].min()), "to": int(size[among].max())}
        if test.protocol.rates:
            return ends | {unit: int(among.sum())} | error_metrics(outcome[among])
        users, row = user[among].unique(return_inverse=True)
        return ends | {unit: len(users)} | mean_metrics(outcome[among], row)

    def by_group(size: Tensor) -> list[dict[str, float]]:
        return [group(among, size) for among in groups_by(size)]

    return metrics, {
        unit: len(outcome),
        "users": len(test),
        "intervals": intervals,
        "by_history_length": by_group(lengths),
        "by_item_popularity": by_group(counts[item]),
    }


def summarize_ranks(
    model: Scorer, test: Holdout, split: Split
) -> tuple[dict[str, float], dict[str, list[float]], Tensor]:
    """The metrics, their intervals, and each target's rank."""
    ranking = rank_holdout(model, test)
    gains = per_user(ranking.rank, test.row)
    metrics = {name: values.mean().item() for name, values in gains.items()} | {
        f"coverage@{LIST_LENGTH}": coverage(ranking.top, test.eligible),
        f"novelty@{LIST_LENGTH}": novelty(ranking.top, item_counts(split), len(split.train)),
    }
    return metrics, {name: [*interval(values)] for name, values in gains.items()}, ranking.rank


def item_counts(split: Split) -> Tensor:
    return torch.bincount(split.train.item, minlength=len(split.test.eligible))


def groups_by(size: Tensor) -> list[Tensor]:
    """Masks for about equal groups, from the smallest `size` up. Ties stay together."""
    edges = size.sort().values[[(len(size) - 1) * n // GROUPS for n in range(1, GROUPS)]]
    group = torch.bucketize(size, edges)
    return [group == number for number in group.unique()]
