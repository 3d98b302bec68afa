"""A model's test summed up: overall, with intervals, and by group."""

from typing import Any

import torch
from torch import Tensor

from kgrec.evaluation.metrics import coverage, interval, mean_metrics, middle, novelty, per_user
from kgrec.evaluation.ranking import LIST_LENGTH, Scorer, rank_holdout
from kgrec.evaluation.ratings import error_metrics, resampled_metrics
from kgrec.evaluation.splits import RatingHoldout, Split
from kgrec.evaluation.validation import metrics_of, outcomes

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
        ranking = rank_holdout(model, test)
        outcome, lengths, item = ranking.rank, test.histories.lengths, test.target
        intervals = {name: [*interval(values)] for name, values in per_user(outcome).items()}
        metrics = mean_metrics(outcome) | {
            f"coverage@{LIST_LENGTH}": coverage(ranking.top, test.eligible),
            f"novelty@{LIST_LENGTH}": novelty(ranking.top, counts, len(split.train)),
        }
    unit = test.protocol.unit

    def by_group(size: Tensor) -> list[dict[str, float]]:
        return [
            {"from": int(size[among].min()), "to": int(size[among].max()), unit: int(among.sum())}
            | metrics_of(outcome[among], test)
            for among in groups_by(size)
        ]

    return metrics, {
        "users": len(test),
        unit: len(outcome),
        "intervals": intervals,
        "by_history_length": by_group(lengths),
        "by_item_popularity": by_group(counts[item]),
    }


def item_counts(split: Split) -> Tensor:
    return torch.bincount(split.train.item, minlength=len(split.test.eligible))


def groups_by(size: Tensor) -> list[Tensor]:
    """Masks for about equal groups, from the smallest `size` up. Ties stay together."""
    edges = size.sort().values[[(len(size) - 1) * n // GROUPS for n in range(1, GROUPS)]]
    group = torch.bucketize(size, edges)
    return [group == number for number in group.unique()]
