"""Users who were left out of training and are served from their history alone, as Markdown.

    python -m benchmarks.new_users ml-100k rcf hybrid

The users are cut into two random halves, and a model is trained on each. Everyone is then ranked by
the model that met them and by the one that did not, so both sides had as much data.
"""

import argparse
from dataclasses import replace

import torch
from torch_geometric.data import HeteroData

from benchmarks.datasets import DATASETS, load
from kgrec.data.histories import NO_USER
from kgrec.evaluation.comparison import as_rows, markdown, standings
from kgrec.evaluation.ranking import target_ranks
from kgrec.evaluation.splits import make_split
from kgrec.models.registry import parse_variant
from kgrec.training.devices import pick_device
from kgrec.training.trainer import train_model

CASES = ("in training", "left out", "left out, items only")


def ranks_by_case(data: HeteroData, variant: str, seed: int = 0) -> dict[str, torch.Tensor]:
    split, generator = make_split(data), torch.Generator().manual_seed(seed)
    first = torch.rand(len(split.train), generator=generator) < 0.5
    known = split.test.histories
    strangers = replace(known, user=torch.full_like(known.user, NO_USER))
    bare = replace(strangers, rating=known.rating * torch.nan, time=known.time * torch.nan)
    ranks = {case: torch.zeros(len(known), dtype=torch.long) for case in CASES}
    for half in (first, ~first):
        train = split.train.where(half[split.train.row])
        validation = split.validation.select(half[split.validation.histories.user].nonzero()[:, 0])
        model, _ = train_model(
            *parse_variant(variant), data, train, validation, seed, pick_device()
        )
        met = half[known.user]
        for case, histories, among in zip(
            CASES, (known, strangers, bare), (met, ~met, ~met), strict=True
        ):
            ranks[case][among] = target_ranks(model, replace(split.test, histories=histories))[
                among
            ]
    return ranks


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.new_users", description=__doc__)
    parser.add_argument("dataset", choices=DATASETS)
    parser.add_argument("models", nargs="+")
    arguments = parser.parse_args()
    data = load(arguments.dataset)
    for variant in arguments.models:
        ranks = {case: [rank] for case, rank in ranks_by_case(data, variant).items()}
        print(
            f"\n{variant} on {arguments.dataset}\n\n{markdown(*as_rows(standings(ranks)))}",
            flush=True,
        )


if __name__ == "__main__":
    main()
