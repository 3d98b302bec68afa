"""Runs that go on from one another night after night, against a whole training."""

from dataclasses import replace

import torch
from torch_geometric.data import HeteroData

from benchmarks.datasets import source
from benchmarks.next_visit import at_a_cut
from benchmarks.timing import print_table, timed
from kgrec.data.export import to_heterodata
from kgrec.data.histories import Histories
from kgrec.evaluation.holdout import Holdout
from kgrec.evaluation.metrics import HEADLINE
from kgrec.evaluation.validation import measure
from kgrec.events import all_events
from kgrec.models.registry import settings_for
from kgrec.training.continuing import continue_run
from kgrec.training.devices import pick_device
from kgrec.training.run import Run, train_run

_ROWS = 5000


def nightly(dataset: str, nights: int = 20, seeds: int = 1) -> None:
    """Each night adds 1% of a timed log, up to 90%. All are tested on its last tenth."""
    tables = source(dataset).tables()
    events = all_events(tables.interactions, tables.repeats)
    times = events["time"].sort_values().to_numpy()
    test = at_a_cut(everything := to_heterodata(tables))[0].split.test
    now = _rows_after(times[len(times) * 9 // 10], Histories.of(everything), test)

    def cut(nights_before: int) -> float:
        return times[len(times) * (90 - nights_before) // 100 - 1]

    def export(nights_before: int) -> HeteroData:
        rows = events[events["time"] <= cut(nights_before)]
        return to_heterodata(replace(tables, interactions=rows, repeats=rows[:0]).tidy())

    def whole(nights_before: int, seed: int) -> tuple[Run, float]:
        given = settings_for("rcf", {}), None, seed, pick_device()
        return timed(train_run, export(nights_before), "whole", "rcf", *given)

    def night(run: Run, nights_before: int) -> tuple[Run, float]:
        rows = Histories.of(data := export(nights_before)).unmerged()[0]
        older = rows.where(rows.time <= cut(nights_before + 1)).merged()
        return timed(continue_run, run, data, older, "nightly", nights_before)

    table = {}

    def record(label: str, run: Run, seconds: float) -> None:
        visit, action = (measure(run.model, each)[HEADLINE] for each in (test, now))
        table[label] = {"next visit": visit, "next action": action, "seconds": seconds}

    for seed in range(seeds):
        record(f"whole, seed {seed}", *whole(0, seed))
        for count in (1, nights):
            run, seconds = whole(count, seed)
            for nights_before in reversed(range(count)):
                run, seconds = night(run, nights_before)
            record(f"after {count} nights, seed {seed}", run, seconds)
    print_table(f"NDCG@10 on {dataset}, {len(test):,} users", table)


def _rows_after(time: float, rows: Histories, like: Holdout) -> Holdout:
    """A sample of the rows after that time, each given those before it."""
    later = ((rows.time > time) & (rows.age < rows.lengths[rows.row] - 1)).nonzero()[:, 0]
    entry = later[torch.randperm(len(later), generator=torch.Generator().manual_seed(0))[:_ROWS]]
    row = rows.row[entry]
    before = rows.cut(row, row * 0, entry - rows.ptr[row])
    return Holdout(
        before, rows.item[entry], torch.arange(len(row) + 1), like.eligible, like.protocol
    )
