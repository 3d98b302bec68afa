"""The default model against the baselines and the peers."""

from dataclasses import replace

import torch

from benchmarks.bench import Bench, leave_one_out
from benchmarks.content import content_ranks
from benchmarks.datasets import load
from kgrec.data.histories import NO_USER
from kgrec.evaluation.protocol import Protocol, SplitKind
from kgrec.evaluation.ranking import target_ranks
from kgrec.evaluation.summary import groups_by, item_counts
from kgrec.models.registry import parse_variant
from kgrec.training.devices import pick_device
from kgrec.training.trainer import train_model


def accuracy(
    dataset: str, peer: list[str] | None = None, budget: float = 600, seeds: int = 3
) -> None:
    """Rank all items. Each peer is tuned for `budget` CPU seconds."""
    bench = leave_one_out(load(dataset))
    baselines = ["ease-recent"] * bench.data.ordered + ["ease", "popular"]
    ranks = {"rcf": bench.ours("rcf", seeds)} | bench.peers(peer or [], budget)
    bench.print("Accuracy", ranks | {model: bench.ours(model) for model in baselines})


def relations(dataset: str, seeds: int = 3) -> None:
    """What the relations add for all items, for rare ones, and for those without interactions."""
    bench = leave_one_out(load(dataset))
    ranks = {variant: bench.ours(variant, seeds) for variant in ("rcf", "rcf:relations=none")}
    bench.print("All items", ranks)
    rare = groups_by(item_counts(bench.split)[bench.split.test.target])[0]
    among = {variant: [rank[rare] for rank in seeded] for variant, seeded in ranks.items()}
    bench.print(
        "The rarest third of the test items", among, bench.split.test.select(rare.nonzero()[:, 0])
    )
    cold = Bench(bench.data, Protocol(SplitKind.COLD))
    content = {"content neighbours": [content_ranks(cold.data, cold.split)]}
    cold.print("Cold items", {"rcf": cold.ours("rcf", seeds)} | content)


def new_users(dataset: str, model: str = "rcf") -> None:
    """Train on each half of the users, and rank everyone by both models."""
    bench = leave_one_out(load(dataset))
    split, known = bench.split, bench.split.test.histories
    first = torch.rand(len(split.train), generator=torch.Generator().manual_seed(0)) < 0.5
    strangers = replace(known, user=torch.full_like(known.user, NO_USER))
    bare = replace(strangers, rating=known.rating * torch.nan, time=known.time * torch.nan)
    cases = {"in training": known, "left out": strangers, "left out, items only": bare}
    ranks = {case: torch.zeros(len(known), dtype=torch.long) for case in cases}
    for half in (first, ~first):
        train = split.train.where(half[split.train.row])
        validation = split.validation.select(half[split.validation.histories.user].nonzero()[:, 0])
        fitted, _ = train_model(
            *parse_variant(model), bench.data, train, validation, 0, pick_device()
        )
        for case, histories in cases.items():
            among = half[known.user] == (histories is known)
            rank = target_ranks(fitted, replace(split.test, histories=histories))
            ranks[case][among] = rank[among]
    bench.print(model, {case: [rank] for case, rank in ranks.items()})
