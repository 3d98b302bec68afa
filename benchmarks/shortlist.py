"""How much of the exact top 10 a shortlist finds, and how much sooner."""

import time
from dataclasses import replace
from statistics import median
from unittest.mock import patch

import torch

from benchmarks.datasets import load
from benchmarks.timing import print_table, timed
from kgrec.data.histories import Histories
from kgrec.evaluation.splits import make_split
from kgrec.models.registry import parse_variant
from kgrec.serving import scoring
from kgrec.serving.ranker import Ranker, on_one_thread
from kgrec.training.run import Run, new_run
from kgrec.training.trainer import train_model

_ROUNDING = 1e-4
_SHORT = 5  # items, to which every second history is cut


def shortlist(dataset: str, model: str = "rcf", users: int = 200) -> None:
    """One list with reasons at a time. A small catalogue is given a shortlist too."""
    data, (name, settings) = load(dataset), parse_variant(model)
    split = make_split(data, None)
    cpu = torch.device("cpu")
    fitted, _ = train_model(name, settings, data, split.train, split.validation, 0, cpu)
    fitted.finish()
    compare(new_run(data, name, name, fitted), split.train, users)


def compare(run: Run, histories: Histories, users: int) -> None:
    drawn = torch.randperm(len(histories), generator=torch.Generator().manual_seed(0))[:users]
    some = histories.select(drawn)
    some, ranker, table = some.where((some.row % 2 == 0) | (some.age < _SHORT)), Ranker(run), {}

    def lists(later: bool) -> tuple[list[list[float]], float]:
        found, seconds = [], []
        for row in torch.arange(len(some)):
            history, started = replace(some.select(row[None]), later=later), time.perf_counter()
            with on_one_thread():
                (result,) = ranker.recommend([None], history, 10)
            seconds.append(time.perf_counter() - started)
            found.append([item.score for item in result.items])
        return found, 1000 * median(seconds)

    for when, later in {"later": True, "now": False}.items():
        with patch.object(scoring, "SHORTLISTED_FROM", torch.inf):
            exact, exact_ms = lists(later)
        with patch.object(scoring, "SHORTLISTED_FROM", 0):
            building = timed(ranker.scorer.shortlist, later)[1]
            found, ms = lists(later)
        # By score, since items without interactions can tie for tenth place.
        pairs = zip(exact, found, strict=True)
        hits = sum(score >= best[-1] - _ROUNDING for best, own in pairs for score in own)
        table[when] = {
            "of the exact top 10": f"{hits / sum(map(len, exact)):.1%}",
            "ms": ms,
            "ms for all items": exact_ms,
            "seconds to build the index": building,
        }
    print_table(f"{run.info.dataset}, {len(ranker.eligible):,} items", table)
