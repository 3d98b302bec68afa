"""Several models on one split, with paired intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from kgrec.evaluation.holdout import Holdout, RatingHoldout
from kgrec.evaluation.metrics import HEADLINE, interval, middle, per_user
from kgrec.evaluation.ratings import error_metrics, resampled_metrics


@dataclass(frozen=True)
class Standing:
    model: str
    test: dict[str, float]  # means over users and seeds
    interval: tuple[float, float]  # of the headline metric: NDCG@10 or RMSE
    difference: float  # in that metric, from the first model
    difference_interval: tuple[float, float]  # paired by user


def standings_on(test: Holdout, outcomes: Mapping[str, Sequence[Tensor]]) -> list[Standing]:
    """By errors or by ranks, whichever `test` asks for."""
    if isinstance(test, RatingHoldout):
        return rating_standings(outcomes, test.asked.row)
    return standings(outcomes, test.row)


def standings(ranks: Mapping[str, Sequence[Tensor]], row: Tensor | None = None) -> list[Standing]:
    """From each model's test ranks, one tensor for each seed."""
    gains = {}
    for model, seeds in ranks.items():
        each = [per_user(rank, row) for rank in seeds]
        gains[model] = {name: torch.stack([s[name] for s in each]).mean(0) for name in each[0]}
    first = next(iter(gains.values()))[HEADLINE]
    return [
        Standing(
            model,
            {name: values.mean().item() for name, values in gain.items()},
            interval(gain[HEADLINE]),
            (gain[HEADLINE] - first).mean().item(),
            interval(gain[HEADLINE] - first),
        )
        for model, gain in gains.items()
    ]


def rating_standings(errors: Mapping[str, Sequence[Tensor]], user: Tensor) -> list[Standing]:
    """From each model's test errors, one tensor for each seed, and the user of each."""
    stacked = {model: torch.stack([*seeds]) for model, seeds in errors.items()}
    metrics = {model: error_metrics(error) for model, error in stacked.items()}
    resampled = {model: resampled_metrics(error, user)["rmse"] for model, error in stacked.items()}
    first = next(iter(errors))
    return [
        Standing(
            model,
            metrics[model],
            middle(resampled[model]),
            metrics[model]["rmse"] - metrics[first]["rmse"],
            middle(resampled[model] - resampled[first]),
        )
        for model in errors
    ]


def as_rows(table: Sequence[Standing]) -> tuple[list[str], list[list[str]]]:
    """Column names and cells, for a terminal or for Markdown."""
    shown = [
        name for name in ("hr@10", "mrr@10", "ndcg@10", "mae", "rmse") if name in table[0].test
    ]
    columns = ["Model", *map(str.upper, shown), "95% interval", f"Against {table[0].model}"]
    return columns, [
        [
            row.model,
            *(f"{row.test[name]:.4f}" for name in shown),
            "{:.4f} to {:.4f}".format(*row.interval),
            ""
            if row is table[0]
            else "{:+.4f} ({:+.4f} to {:+.4f})".format(row.difference, *row.difference_interval),
        ]
        for row in table
    ]


def markdown(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
