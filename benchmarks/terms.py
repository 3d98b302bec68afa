"""What each term of the next-visit score adds: the model is fitted again without it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.bench import Bench
from benchmarks.datasets import load
from benchmarks.next_visit import DATASETS, VISIT
from benchmarks.timing import print_table
from kgrec.evaluation.comparison import standings_on
from kgrec.evaluation.metrics import HEADLINE
from kgrec.models.rcf.next_visit.network import AXIS_HEADS, Mass, Network
from kgrec.models.shared import trend


def _no_filters(_: Network, audiences: Any) -> torch.Tensor:
    return audiences.variance.new_zeros(AXIS_HEADS, audiences.variance.shape[1])


def _no_odds(*given: Any, value_mass: Any = Network.value_mass) -> Mass:
    mass = value_mass(*given)
    return replace(mass, odds=0 * mass.odds)


# For each row: the variant, and what is taken out of the model.
_WITHOUT: dict[str, tuple[str, AbstractContextManager[Any]]] = {
    "the trend's fading": ("rcf", patch.object(trend, "HALF_LIVES", trend.HALF_LIVES[-1:] * 6)),
    "the audiences' axes": ("rcf", patch.object(Network, "filters", _no_filters)),
    "the neighbours": ("rcf", patch.object(Network, "saturated", lambda _, mass: 0 * mass)),
    "all relations": ("rcf:relations=none", nullcontext()),
    "lasting taste": ("rcf", patch.object(Network, "value_mass", _no_odds)),
    "the second level": ("rcf:second_level=false", nullcontext()),
    "the trust": (
        "rcf",
        patch.object(Network, "trust", lambda _, terms, total, *__: total * 0 + 1),
    ),
}


def terms(dataset: list[str] | None = None, seeds: int = 1) -> None:
    """NDCG@10 on each user's last visit without each term, over that of the whole model."""
    table: dict[str, dict[str, float]] = {name: {} for name in _WITHOUT}
    for data in map(load, dataset or DATASETS):
        bench = Bench(data, VISIT)
        results = {"rcf": bench.ours("rcf", max(3, seeds))}
        for name, (variant, removed) in _WITHOUT.items():
            with removed:
                results[name] = Bench(data, VISIT, bench.split, name=name).ours(variant, seeds)
        figures = {row.model: row.test[HEADLINE] for row in standings_on(bench.split.test, results)}
        for name, row in table.items():
            row[data.dataset] = figures[name] / figures["rcf"]
    print_table(
        "Without", {n: row | {"mean": geometric_mean(row.values())} for n, row in table.items()}
    )
