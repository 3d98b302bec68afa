"""The real job: each user's last visit, and all that comes after one cut in time."""

from dataclasses import replace
from statistics import geometric_mean

import torch
from torch_geometric.data import HeteroData

from benchmarks.bench import Bench, Outcomes
from benchmarks.datasets import load
from benchmarks.tifu_knn import tuned_tifu_knn
from benchmarks.timing import print_table
from kgrec.data.histories import Histories, scale_of
from kgrec.evaluation.comparison import standings_on
from kgrec.evaluation.holdout import Holdout, Split
from kgrec.evaluation.metrics import HEADLINE
from kgrec.evaluation.next_visit import split_by_visit
from kgrec.evaluation.protocol import Protocol, SplitKind
from kgrec.evaluation.ranking import target_ranks
from kgrec.ratings import liked_from

DATASETS = ("ml-100k", "ml-latest-small", "ml-1m-half", "movietweetings", "online-retail")
RIVALS = ("trending", "ease-recent:rank=2048")
VISIT = Protocol(SplitKind.VISIT)


def next_visit(
    dataset: list[str] | None = None,
    peer: list[str] | None = None,
    variant: list[str] | None = None,
    budget: float = 600,
    seeds: int = 3,
    cut: bool = True,
) -> None:
    """rcf and its variants against the rivals. Each peer is tuned for `budget` CPU seconds."""
    ours, summary = ["rcf", *(variant or ())], {}
    for data in map(load, dataset or DATASETS):
        benches = {"visit": (Bench(data, VISIT),) * 2} | ({"cut": at_a_cut(data)} if cut else {})
        for kind, (bench, theirs) in benches.items():
            results = {each: bench.ours(each, seeds) for each in ours}
            results |= _rivals(RIVALS, bench, theirs) | theirs.peers(peer or [], budget)
            test, title = bench.split.test, f"{data.dataset}, {kind}"
            summary[title] = _compare(bench, kind, results, test, ours)
            if whole := test.with_repeats:
                results = {each: bench.ours(each, seeds, repeats=True) for each in ours}
                results |= _rivals(["repeat"], bench, theirs, repeats=True)
                train, validation = theirs.split.train, theirs.split.validation.with_repeats
                tifu = tuned_tifu_knn(train, validation, theirs.final or train)
                results["TIFU-KNN"] = [target_ranks(tifu, whole)]
                summary[f"{title}, with repeats"] = _compare(bench, kind, results, whole, ours)
    mean = geometric_mean(row["ratio"] for row in summary.values())
    print_table("NDCG@10", summary | {"geometric mean": {"ratio": mean}})


def at_a_cut(data: HeteroData) -> tuple[Bench, Bench]:
    """Both are tested on the last tenth of the log, after a fit on all that came before it.

    The first is `kgrec train` on that past. The second validates on the tenth before the cut.
    """
    events, liked = Histories.of(data).unmerged()[0], liked_from(scale_of(data))
    cuts = [events.time.kthvalue(len(events.time) * n // 10).values for n in (8, 9)]
    items = data["item"].num_nodes

    def after(start: float, end: float) -> tuple[Histories, Holdout]:
        past = events.where(events.time <= start).merged()
        future = events.where((events.time > start) & (events.time <= end)).merged()
        future = future.where(future.liked(liked))
        eligible = torch.ones(items, dtype=torch.bool)
        asked = Holdout(
            replace(past, later=True), future.item, future.ptr, eligible, VISIT, among="all"
        )
        return past, asked.select((past.lengths * future.lengths).nonzero()[:, 0]).only("new")

    (earlier, validation), (past, test) = after(*cuts), after(cuts[1], torch.inf)
    default = replace(split_by_visit(past, liked, items, VISIT), test=test)
    splits = {"cut": default, "cuts": Split(earlier, validation, test)}
    ours, theirs = (Bench(data, VISIT, split, past, name) for name, split in splits.items())
    return ours, theirs


def _rivals(names: list[str], *benches: Bench, repeats: bool = False) -> dict[str, Outcomes]:
    """Where there are two ways to tune a rival, the one that tests better counts."""
    test = benches[0].split.test.with_repeats if repeats else benches[0].split.test

    def figure(outcomes: Outcomes) -> float:
        return standings_on(test, {"": outcomes})[0].test[HEADLINE]

    return {
        name.partition(":")[0]: max((b.ours(name, repeats=repeats) for b in benches), key=figure)
        for name in names
    }


def _compare(
    bench: Bench, kind: str, results: dict[str, Outcomes], test: Holdout, ours: list[str]
) -> dict[str, object]:
    bench.print(f"{kind}, {len(test):,} users, {test.among} items", results, test)
    figures = {row.model: row.test[HEADLINE] for row in standings_on(test, results)}
    best = max(figures.keys() - set(ours), key=figures.__getitem__)
    return {
        "rcf": figures["rcf"],
        "rival": figures[best],
        "which": best,
        "ratio": figures["rcf"] / figures[best],
    }
